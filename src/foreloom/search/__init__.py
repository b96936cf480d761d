"""Searching for a model's settings."""

from foreloom.search.goose import GooseSampler

__all__ = ["GooseSampler"]
