"""Backtests, scores and calibration, written on the protocols in `core`."""
