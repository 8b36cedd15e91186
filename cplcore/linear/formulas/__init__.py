"""The search for formulas: columns that are computed from others, to the last digit written.

`pursuit` proposes terms for a column, `settling` makes a formula of them, `score` prices it, and
`selection` keeps the cheapest formulas that say everything once.
"""
