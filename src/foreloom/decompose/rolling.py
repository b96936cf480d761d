"""The causal form of a decomposition, as one series for each component."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from foreloom.core.arrays import Floats
from foreloom.core.errors import DataError, SettingError, suggest
from foreloom.decompose.checks import as_signal
from foreloom.decompose.many import causal_of_each
from foreloom.decompose.methods import METHODS, Method


def causal(
    x: ArrayLike,
    method: str | Method = "ceemdan",
    window: int = 256,
    seed: int = 0,
    workers: int | None = None,
    progress: Callable[[int, int], object] | None = None,
    **settings: object,
) -> Floats:
    """Return components that never see the future, of shape `(modes + 1, len(x))`.

    Column t is the last sample of the decomposition of the `window` samples that end at t. It is NaN before the
    first whole window, and sums to `x[t]` from there on. `settings` are the method's, such as `modes` and `trials`.
    `progress` is called after each batch with the number of windows done and their total.
    """
    signal = as_signal(x)
    splitter = choose_method(method, settings).prepare(window, seed)
    if len(signal) < window:
        raise DataError(
            "short-signal",
            "The signal has {samples:,} samples, fewer than one window of {window:,}. "
            "Add {lacking:,} earlier samples, or use a shorter window.",
            samples=len(signal),
            window=window,
            lacking=window - len(signal),
        )
    return causal_of_each(signal, np.array([0, len(signal)]), splitter, workers, progress)


def choose_method(method: str | Method, settings: dict[str, Any]) -> Method:
    """Return the method with this name, or a copy of the given one, with these settings."""
    if isinstance(method, Method):
        return method.replace(**settings)
    if not isinstance(method, str) or method not in METHODS:
        raise SettingError(
            "unknown-method",
            "There is no decomposition {method!r}; {fix}",
            method=method,
            fix=suggest(str(method), METHODS),
        )
    return METHODS[method](**settings)
