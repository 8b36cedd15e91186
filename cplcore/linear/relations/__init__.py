"""What an ordinary table holds in the place of formulas: the regressions that a statistician fits.

variables → screening (which column next) → stepwise (which terms) → evidence (more than chance?)
→ coefficients → statement. `listing` runs these, and weighs the results against earlier findings.
"""
