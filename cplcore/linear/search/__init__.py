"""Step 3 of Algorithm 1 as a search: propose planes, fit them, keep those that beat chance.

Everything here works on a sample of distinct rows, in scaled columns.
"""
