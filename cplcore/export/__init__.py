"""Results in forms that people take away."""
