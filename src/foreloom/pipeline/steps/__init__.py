"""The steps of the forecaster, each with its exportable form beside it."""
