"""Backtests, and the tests of whether their differences are significant."""
