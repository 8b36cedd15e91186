"""Understanding a view: who is in each group, trust, drift, known groups and prediction."""
