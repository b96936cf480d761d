"""Ridge regression on windows."""
