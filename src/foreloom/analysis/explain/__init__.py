"""Which inputs and which earlier values a model's forecasts depend on."""
