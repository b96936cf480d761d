"""Checks of whether a column or a user's feature code has seen the future."""
