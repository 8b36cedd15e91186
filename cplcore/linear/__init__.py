"""Linear dependencies: Algorithm 1, K-plans and K-centres."""
