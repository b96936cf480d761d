"""Searching for a model's settings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foreloom.search.goose import GooseSampler
    from foreloom.search.spaces import default_space

__all__ = ["GooseSampler", "default_space"]

_HOMES = {"GooseSampler": "goose", "default_space": "spaces"}


def __getattr__(name: str) -> Any:
    """Optuna is imported on first use, since backtests need only the pools."""
    if name not in _HOMES:
        raise AttributeError(f"module 'foreloom.search' has no attribute {name!r}")
    return getattr(import_module(f"foreloom.search.{_HOMES[name]}"), name)
