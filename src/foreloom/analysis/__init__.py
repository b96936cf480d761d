"""Questions about a model or a table that a backtest does not answer."""
