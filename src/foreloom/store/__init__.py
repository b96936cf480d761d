"""The files in which fitted models are kept."""
