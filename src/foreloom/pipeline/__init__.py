"""The forecaster: the steps from a panel to finished forecasts, with a model among them."""
