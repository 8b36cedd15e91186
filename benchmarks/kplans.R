# Fits flexmix's mixture of regressions to a table of doubles, stored by column, response first.
# Usage: Rscript kplans.R FILE ROWS COLUMNS K RESTARTS. Prints CPU seconds, then each row's group.
suppressMessages(library(flexmix))
arguments <- commandArgs(trailingOnly = TRUE)
sizes <- as.integer(arguments[-1])
table <- as.data.frame(matrix(readBin(arguments[1], "double", sizes[1] * sizes[2]), sizes[1]))
set.seed(0)
invisible(flexmix(V1 ~ ., data = table[1:50, 1:2], k = 1))  # loading its code is not timed
took <- system.time(
  fit <- stepFlexmix(V1 ~ ., data = table, k = sizes[3], nrep = sizes[4], verbose = FALSE)
)
cat(sum(took[1:2]), clusters(fit), "\n")
