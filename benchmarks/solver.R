# Times methods of quantreg on a table of doubles, stored by column with the response last.
# Usage: Rscript solver.R FILE ROWS COLUMNS METHOD... Prints CPU seconds and objectives.
suppressMessages(library(quantreg))
arguments <- commandArgs(trailingOnly = TRUE)
m <- as.integer(arguments[2])
n <- as.integer(arguments[3])
table <- matrix(readBin(arguments[1], "double", m * (n + 1)), m)
x <- table[, 1:n]
y <- table[, n + 1]
cpu <- function() sum(proc.time()[1:2])
set.seed(0)

# The clock ticks in milliseconds, so a quick fit is timed in batches. The best batch counts.
measure <- function(method) {
  setTimeLimit(cpu = 5)  # a method that is still going by then is not the fastest
  on.exit(setTimeLimit())
  best <- Inf
  began <- cpu()
  repeat {
    start <- cpu()
    fits <- 0
    while (cpu() - start < 0.05) {
      fit <- suppressWarnings(rq.fit(x, y, tau = 0.5, method = method))
      fits <- fits + 1
    }
    best <- min(best, (cpu() - start) / fits)
    if (cpu() - began > 0.3) break
  }
  cat("result", method, best, sprintf("%.17g", sum(abs(y - x %*% fit$coefficients))), "\n")
  flush(stdout())
}
for (method in arguments[-(1:3)]) try(measure(method), silent = TRUE)
