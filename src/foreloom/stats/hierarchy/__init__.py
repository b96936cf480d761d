"""Series that add up, and the reconciliation of their forecasts."""
