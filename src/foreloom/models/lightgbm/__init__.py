"""Gradient-boosted trees. Only a fit or a load imports LightGBM."""
