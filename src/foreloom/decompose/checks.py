"""The limits on sizes and values, and the checks that turn user input into arrays within them."""

import math
from collections.abc import Sized
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from foreloom.core.errors import DataError, SettingError
from foreloom.decompose.arrays import Floats

MOST_SAMPLES = 10_000_000
MOST_VALUES = 250_000_000  # In any one working array: 2 GB.
MOST_SIFTS = 999
MOST_TRIALS = 10_000
MOST_MODES = 100
MOST_WORKERS = 1024
MOST_SEED = 2**64 - 1
SHORTEST_WINDOW = 4
LONGEST_WINDOW = 65_536
LARGEST_VALUE = 1e300  # Modes can overshoot the signal, and must stay finite.
LARGEST_NOISE = 1e6


def whole_number(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise SettingError(f"{name}={value!r} is not allowed. Give a whole number from {low:,} to {high:,}.")
    return int(value)


def window_length(window: object) -> int:
    return whole_number("window", window, SHORTEST_WINDOW, LONGEST_WINDOW)


def require_room(fix: str, **sizes: int) -> None:
    """Refuse a working array whose axes have these sizes if it would be too large."""
    total = math.prod(sizes.values())
    if total > MOST_VALUES:
        product = " × ".join(f"{size:,} {name}" for name, size in sizes.items())
        raise SettingError(f"{product} make {total:,} values, and the limit is {MOST_VALUES:,}. {fix}")


def as_signal(x: ArrayLike) -> Floats:
    """One finite series as float64. It may share memory with `x`, so it must not be written to."""
    if isinstance(x, Sized) and getattr(x, "shape", None) != () and len(x) > MOST_SAMPLES:
        raise DataError(
            f"The signal has {len(x):,} samples, and the limit is {MOST_SAMPLES:,}. "
            "Resample it, or decompose it in parts."
        )
    signal = as_floats(x, "signal")
    if signal.ndim != 1:
        raise DataError(f"The signal has shape {signal.shape}, but must have one axis. Pass one column at a time.")
    if not len(signal):
        raise DataError("The signal is empty. Pass at least one sample.")
    require_finite(signal, "signal")
    return signal


def as_noise(noise: ArrayLike, trials: int, length: int) -> Floats:
    values = as_floats(noise, "noise")
    if values.shape != (trials, length):
        raise SettingError(
            f"The noise has shape {values.shape}, but {trials:,} trials of {length:,} samples need "
            f"{(trials, length)}. Give one row for each trial, and set trials= to their number."
        )
    require_finite(values, "noise", LARGEST_NOISE)
    return values


def as_floats(values: ArrayLike, name: str) -> Floats:
    try:
        array = np.asarray(values)
        if array.size > MOST_VALUES:
            problem = f"has {array.size:,} values, and the limit is {MOST_VALUES:,}. Pass it in parts."
        elif array.dtype.kind not in "biufO":
            problem = f"holds values of type {array.dtype}. Convert them to real numbers first."
        elif np.ma.is_masked(values):
            problem = "has masked values. Fill them first."
        else:
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        problem = f"is not an array of numbers ({error}). Convert it to real numbers first."
    raise DataError(f"The {name} {problem}")


def require_finite(values: Floats, name: str, largest: float = LARGEST_VALUE) -> None:
    if not values.size or (values.min() >= -largest and values.max() <= largest):
        return
    bad = ~np.isfinite(values)
    if not bad.any():
        raise DataError(f"The {name} reaches {np.abs(values).max():.3g}, and the limit is {largest:g}. Rescale it.")
    index = ", ".join(str(axis) for axis in np.unravel_index(bad.argmax(), bad.shape))
    raise DataError(
        f"The {name} has missing or infinite values: {bad.sum():,} of {bad.size:,}, the first at index {index}. "
        "Fill or remove them first."
    )
