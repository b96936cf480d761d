"""Finding out whether a function looks ahead, by changing the future and watching the past."""

from collections.abc import Callable, Iterator

import numpy as np

from foreloom.core.arrays import Bools, Ints
from foreloom.core.errors import DataError

Columns = dict[str, np.ndarray]

_SHARES = (0.23, 0.41, 0.58, 0.77, 0.93)
_MOST_GAP_CUTOFFS = 8


def probe(function: Callable[[Columns], Columns], data: Columns, times: Ints, seed: int) -> dict[str, int]:
    """Return for each output column how many steps up to a cutoff changed when the later data did, or 0 if none.

    `data` holds the number columns that may be changed, and `times` each row's step, counted from 0.
    """
    baseline = function(data)
    if any(moved.any() for moved in _moved(baseline, function(data)).values()):
        raise DataError(
            "random-function",
            "The function gives different results for the same data, which hides a leak; fix its seed.",
        )
    lookahead, rng = dict.fromkeys(baseline, 0), np.random.default_rng(seed)
    for cutoff in _cutoffs(data, times):
        later = times > cutoff
        for output in _outputs(function, data, later, rng):
            for name, moved in _moved(baseline, output).items():
                earliest = int(times[moved & ~later].min(initial=cutoff + 1))
                lookahead[name] = max(lookahead.get(name, 0), cutoff + 1 - earliest)
    return lookahead


def _cutoffs(data: Columns, times: Ints) -> list[int]:
    """Return cutoffs spread over the data, and more at the ends of gaps, where filling can borrow from the future."""
    last = int(times.max())
    cutoffs = [min(int(share * last), last - 1) for share in _SHARES]
    gap_ends = []
    for values in data.values():
        blank = np.unique(times[np.isnan(values)])
        if len(ends := blank[~np.isin(blank + 1, blank) & (blank < last)]):
            gap_ends += [int(ends[len(ends) // 2]), int(ends[-1])]
    return sorted({*cutoffs, *(gap_ends[::2] + gap_ends[1::2])[:_MOST_GAP_CUTOFFS]})


def _outputs(
    function: Callable[[Columns], Columns], data: Columns, later: Bools, rng: np.random.Generator
) -> Iterator[Columns]:
    """Yield the function's results with the later rows above all other values, and then below them."""
    for upward in (True, False):
        try:
            yield function({name: _pushed(values, later, upward, rng) for name, values in data.items()})
        except Exception:  # The function takes only a certain range, so it gets values that it has had before.
            yield function({name: np.where(later, rng.permutation(values), values) for name, values in data.items()})


def _pushed(values: np.ndarray, later: Bools, upward: bool, rng: np.random.Generator) -> np.ndarray:
    if np.isnan(values).all():
        return values
    low, high, draws = float(np.nanmin(values)), float(np.nanmax(values)), rng.uniform(0.1, 0.9, len(values))
    span = (high - low) or abs(high) or 1.0
    # Values that were never negative stay so, for functions that take logarithms or roots.
    lowered = low - span * draws if low < 0 else low * draws
    pushed = high + span * draws if upward else lowered
    if values.dtype.kind != "f":
        limits = np.iinfo(values.dtype)
        pushed = np.ceil(pushed).clip(limits.min, limits.max)
    return np.where(later, pushed.astype(values.dtype), values)


def _moved(before: Columns, after: Columns) -> dict[str, Bools]:
    """Flag each column's rows that differ by more than rounding.

    A column that one side lacks, such as a further mode, is zero there.
    """
    moved = {}
    for name, either in (after | before).items():
        old, new = (side.get(name, np.zeros_like(either)) for side in (before, after))
        if old.dtype.kind not in "fiub" or new.dtype.kind not in "fiub":
            moved[name] = old.astype(str) != new.astype(str)
            continue
        finite = either[np.isfinite(either)].astype(np.float64)
        rounding = 1e-5 if np.float32 in (old.dtype, new.dtype) else 1e-12
        tolerance = 1e-7 * finite.std() + rounding * np.abs(finite).max() if len(finite) else 0.0
        moved[name] = ~np.isclose(old.astype(np.float64), new.astype(np.float64), 0, tolerance, equal_nan=True)
    return moved
