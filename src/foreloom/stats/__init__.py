"""Scores, losses, intervals and the description of a series, all on NumPy arrays."""
