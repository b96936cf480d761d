"""Decompositions of many series stored end to end, each on its own. `offsets` holds where each starts, then the end."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from foreloom.core.arrays import Floats, Ints, ratio
from foreloom.decompose.chain import with_channels
from foreloom.decompose.checks import SHORTEST_WINDOW, require_room
from foreloom.decompose.methods import Method
from foreloom.decompose.splitter import Splitter
from foreloom.decompose.threads import partition

Reporter = Callable[[int, int], object]
"""A reporter is called with the amount of work that is done, and the total."""

_BATCH_VALUES = 2**22  # Components held at once: 32 MB.
_LONGEST_BATCHED, _FEWEST_BATCHED = 512, 8
"""Series share a splitter only where that saves more than it costs to sift and keep its noise."""


def whole_of_each(
    values: Floats,
    offsets: Ints,
    method: Method,
    seed: int = 0,
    workers: int | None = None,
    progress: Reporter | None = None,
) -> Floats:
    """Return `(components, values)`: what `method.whole` gives each series, with zeros for modes that it lacks."""
    lengths, found, done = np.diff(offsets), [], 0
    for length in np.unique(lengths).tolist():
        starts = offsets[:-1][lengths == length]
        is_worth_batching = SHORTEST_WINDOW <= length <= _LONGEST_BATCHED and len(starts) >= _FEWEST_BATCHED
        noise_values = getattr(method, "trials", 1) * method.channels(length) * length
        split = method.prepare(length, seed) if is_worth_batching and noise_values <= 2 * _BATCH_VALUES else None
        for batch in partition(len(starts), _BATCH_VALUES // (split.channels * length) if split else 1):
            rows = starts[batch, None] + np.arange(length)
            if split:
                parts = split(values[rows], workers)
                used = np.flatnonzero(parts[:, :-1].any(axis=(0, 2))).max(initial=-1) + 1
                found.append((rows, parts[:, np.r_[:used, -1]].swapaxes(0, 1)))
            else:
                found.append((rows[0], method.whole(values[rows[0]], seed, workers)))
            done += rows.size
            if progress:
                progress(done, len(values))
    result = np.empty((max(len(parts) for _, parts in found), len(values)))
    for rows, parts in found:
        result[:, rows] = with_channels(parts, len(result))
    return result


def causal_of_each(
    values: Floats, offsets: Ints, split: Splitter, workers: int | None = None, progress: Reporter | None = None
) -> Floats:
    """Return `(components, values)`: each window's last sample, and NaN before a series' first whole window."""
    window, lengths = split.window, np.diff(offsets)
    require_room("Use fewer modes, or a shorter signal.", channels=split.channels, samples=int(lengths.max()))
    ends = np.flatnonzero(np.arange(len(values)) - offsets[:-1].repeat(lengths) >= window - 1)
    windows, result = sliding_window_view(values, window), np.full((split.channels, len(values)), np.nan)
    for batch in partition(len(ends), _BATCH_VALUES // (split.channels * window)):
        result[:, ends[batch]] = split(windows[ends[batch] + 1 - window], workers)[:, :, -1].T
        if progress:
            progress(batch.stop, len(ends))
    return result


def summaries(parts: Floats, offsets: Ints) -> tuple[Floats, Floats]:
    """Return the `(series, components)` mean periods and shares of variance. Each series needs a column with no NaN."""
    kept, count = ~np.isnan(parts).any(axis=0), len(offsets) - 1
    series, rows = np.arange(count).repeat(np.diff(offsets))[kept], parts[:, kept]
    starts, lengths = np.searchsorted(series, np.arange(count)), np.bincount(series)
    rows -= rows[:, starts][:, series]  # Makes a constant row exactly zero, which subtracting its mean might not.
    sizes = np.maximum.reduceat(np.abs(rows).max(axis=0), starts)
    rows /= np.where(sizes > 0, sizes, 1.0)[series]
    rows -= (np.add.reduceat(rows, starts, axis=1) / lengths)[:, series]
    squares = np.add.reduceat(rows**2, starts, axis=1)
    periods = np.array([_periods(row, series, count) for row in rows])
    return periods.T, ratio(squares, squares.sum(axis=0), 0.0).T


def _periods(centred: Floats, series: Ints, count: int) -> Floats:
    """Return twice the mean distance between each series' crossings of zero."""
    signed = np.flatnonzero(centred)
    crossings = signed[1:][np.diff(centred[signed] > 0) & (np.diff(series[signed]) == 0)]
    counts = np.bincount(series[crossings], minlength=count)
    ends, padded = np.cumsum(counts), np.append(crossings, 0)
    return ratio(2.0 * (padded[ends - 1] - padded[ends - counts]), counts - 1)
