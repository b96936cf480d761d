"""Array types, and operations on many series stored end to end."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
State = dict[str, np.ndarray]


def offsets_of(lengths: Ints) -> Ints:
    """Return where each of several runs starts when they are laid end to end, followed by their total length."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Return the concatenation of `arange(start, start + length)` for every pair."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def latest(present: Bools, first: Ints, period: int = 1) -> Ints:
    """Return for each row the latest present row a whole number of periods back, itself included, or -1 for none.

    `first` is the first row of each row's series, so that nothing is taken from the series before.
    """
    count = len(present)
    period = min(period, max(count, 1))
    rows = np.full(-(-count // period) * period, -1)
    rows[:count] = np.where(present, np.arange(count), -1)
    found = np.maximum.accumulate(rows.reshape(-1, period), axis=0).ravel()[:count]
    return np.where(found >= first, found, -1)


def carry(values: Floats, first: Ints, period: int = 1) -> Floats:
    """Fill each blank from the latest value a whole number of periods back. Blanks with none stay blank."""
    blank = np.isnan(values)
    if not blank.any():
        return values
    source = latest(~blank, first, period)
    return np.where(source >= 0, values[source], np.nan)


def ratio(top: np.ndarray, bottom: np.ndarray, undefined: float = np.nan) -> Floats:
    """Return `top / bottom`, with `undefined` where the denominator is not positive."""
    out = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), undefined)
    return np.divide(top, bottom, out=out, where=bottom > 0)


def seen_mean(values: Floats, axis: int = -1) -> Floats:
    """Return the mean of the values that are not NaN along an axis, or zero where all are NaN."""
    return ratio(np.nansum(values, axis=axis), (~np.isnan(values)).sum(axis=axis), 0.0)


def group_mean(values: Floats, groups: Ints, count: int) -> Floats:
    """Return the (count,) mean of each group's values that are not NaN, or NaN for a group with none."""
    seen = ~np.isnan(values)
    return ratio(np.bincount(groups, np.where(seen, values, 0.0), count), np.bincount(groups, seen, count))


def group_moments(values: Floats, groups: Ints, count: int) -> tuple[Floats, Floats]:
    """Return each group's mean and population standard deviation, which is exactly zero for a constant group."""
    anchor = np.full(count, np.nan)
    np.fmax.at(anchor, groups, values)
    shifted = values - anchor[groups]
    mean = group_mean(shifted, groups, count)
    return anchor + mean, np.sqrt(group_mean((shifted - mean[groups]) ** 2, groups, count))


def packed(value: object) -> np.ndarray:
    """Return a value's JSON as an array of bytes, which a `State` can hold."""
    return np.frombuffer(json.dumps(value).encode(), dtype=np.uint8)


def unpacked(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def nest(prefix: str, state: Mapping[str, np.ndarray]) -> State:
    """Name a part's arrays for storing beside those of other parts."""
    return {f"{prefix}/{name}": array for name, array in state.items()}


def unnest(prefix: str, state: Mapping[str, np.ndarray]) -> State:
    """Return the arrays that `nest` stored under a prefix, with their own names."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in state.items() if name.startswith(f"{prefix}/")}
