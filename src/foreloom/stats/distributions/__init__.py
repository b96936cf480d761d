"""Whole forecast distributions for each step, and the dependence that joins them into paths."""
