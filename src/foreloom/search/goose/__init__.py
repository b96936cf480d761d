"""GOOSE (Hamad and Rashid, 2024) as an Optuna sampler."""

from foreloom.search.goose.sampler import GooseSampler

__all__ = ["GooseSampler"]
