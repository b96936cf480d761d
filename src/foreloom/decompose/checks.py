"""The limits on sizes and values, and the checks that turn user input into arrays within them."""

import math
from collections.abc import Sized
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from foreloom.core.arrays import Floats
from foreloom.core.errors import DataError, SettingError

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
    """Return an argument as an integer, or refuse it if it is not one from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise SettingError(
            "out-of-range",
            "{name}={value} is not allowed. Give a whole number from {low:,} to {high:,}.",
            name=name,
            value=repr(value),
            low=low,
            high=high,
        )
    return int(value)


def window_length(window: object) -> int:
    """Return a window's length as an integer, or refuse it if it is out of range."""
    return whole_number("window", window, SHORTEST_WINDOW, LONGEST_WINDOW)


def require_room(fix: str, **sizes: int) -> None:
    """Refuse a working array whose axes have these sizes if it would be too large."""
    total = math.prod(sizes.values())
    if total > MOST_VALUES:
        product = " × ".join(f"{size:,} {name}" for name, size in sizes.items())
        raise SettingError(
            "too-large",
            "{product} make {total:,} values, and the limit is {limit:,}. {fix}",
            product=product,
            total=total,
            limit=MOST_VALUES,
            fix=fix,
        )


def as_signal(x: ArrayLike) -> Floats:
    """Return one finite series as float64. It may share memory with `x`, so it must not be written to."""
    if isinstance(x, Sized) and getattr(x, "shape", None) != () and len(x) > MOST_SAMPLES:
        raise DataError(
            "too-large",
            "The signal has {samples:,} samples, and the limit is {limit:,}. Resample it, or decompose it in parts.",
            samples=len(x),
            limit=MOST_SAMPLES,
        )
    signal = as_floats(x, "signal")
    if signal.ndim != 1:
        raise DataError(
            "wrong-shape",
            "The signal has shape {shape}, but must have one axis. Pass one column at a time.",
            shape=signal.shape,
        )
    if not len(signal):
        raise DataError("empty-signal", "The signal is empty. Pass at least one sample.")
    require_finite(signal, "signal")
    return signal


def as_noise(noise: ArrayLike, trials: int, length: int) -> Floats:
    """Return a user's noise as `(trials, length)` finite floats."""
    values = as_floats(noise, "noise")
    if values.shape != (trials, length):
        raise SettingError(
            "wrong-shape",
            "The noise has shape {shape}, but {trials:,} trials of {length:,} samples need ({trials}, {length}). "
            "Give one row for each trial, and set `trials` to their number.",
            shape=values.shape,
            trials=trials,
            length=length,
        )
    require_finite(values, "noise", LARGEST_NOISE)
    return values


def as_floats(values: ArrayLike, name: str) -> Floats:
    """Return an array-like of real numbers as float64. Messages call it `name`."""
    try:
        array = np.asarray(values)
        if array.size > MOST_VALUES:
            template = "The {name} has {size:,} values, and the limit is {limit:,}. Pass it in parts."
            error = DataError("too-large", template, name=name, size=array.size, limit=MOST_VALUES)
        elif array.dtype.kind not in "biufO":
            template = "The {name} holds values of type {type}. Convert them to real numbers first."
            error = DataError("not-numbers", template, name=name, type=str(array.dtype))
        elif np.ma.is_masked(values):
            error = DataError("missing-values", "The {name} has masked values. Fill them first.", name=name)
        else:
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as cause:
        template = "The {name} is not an array of numbers ({cause}). Convert it to real numbers first."
        error = DataError("not-numbers", template, name=name, cause=str(cause))
    raise error


def require_finite(values: Floats, name: str, largest: float = LARGEST_VALUE) -> None:
    """Refuse values that are missing, infinite or larger in size than `largest`."""
    if not values.size or (values.min() >= -largest and values.max() <= largest):
        return
    bad = ~np.isfinite(values)
    if not bad.any():
        raise DataError(
            "huge-value",
            "The {name} reaches {size:.3g}, and the limit is {limit:g}. Rescale it.",
            name=name,
            size=float(np.abs(values).max()),
            limit=largest,
        )
    index = ", ".join(str(axis) for axis in np.unravel_index(bad.argmax(), bad.shape))
    raise DataError(
        "missing-values",
        "The {name} has missing or infinite values: {count:,} of {size:,}, the first at index {index}. "
        "Fill or remove them first.",
        name=name,
        count=int(bad.sum()),
        size=bad.size,
        index=index,
    )
