"""Searching for a model's settings."""

from foreloom.search.goose.sampler import GooseSampler
from foreloom.search.spaces import default_space

__all__ = ["GooseSampler", "default_space"]
