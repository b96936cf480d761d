"""Measures of which inputs and which earlier values a model's forecasts depend on."""
