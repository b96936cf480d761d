"""Totals as the sums of sample paths, for forecasts and backtests alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from foreloom.core.arrays import Floats, Ints, ranges
from foreloom.core.quantiles import tails
from foreloom.core.totals import Layout
from foreloom.pipeline.paths import Paths

_FEWEST_PATHS, _MOST_PATHS, _PATHS_IN_A_TAIL = 1_000, 20_000, 20


def paths_for(levels: tuple[float, ...]) -> int:
    """Return how many paths to draw for totals at these levels. It must not depend on the other series in a call.

    With a thousand, the standard error of the 0.1 and 0.9 quantiles is about 2% of the interval between them.
    """
    return round(np.clip(_PATHS_IN_A_TAIL / max(tails(levels).min(), 1e-9), _FEWEST_PATHS, _MOST_PATHS))


def summed_paths(
    paths: Paths, layouts: Sequence[Layout], samples: int, seed: int, first: int = 0
) -> Iterator[tuple[Ints, list[Floats]]]:
    """Yield the numbers of a few windows at a time, with their (w, P, samples) totals in each layout.

    The layouts share their windows, and `paths` holds their forecasts from number `first` on, in whole windows. Members
    are drawn window by window, so that only one window's running sums are ever kept between two chunks.
    """
    count = len(paths.distribution.low)
    own = layouts[0].windows[first : first + count]
    order = np.argsort(own, kind="stable")
    if (np.diff(own) < 0).any():
        paths = paths.take(order)
    windows = np.append(own[order], -1)
    unfinished: list[Floats] = []
    for part, drawn in paths.chunks(samples, seed):
        start, stop, _ = part.indices(count)
        present = np.unique(windows[start:stop])
        sums = [_sums_of(layout, first + order[part], present, drawn) for layout in layouts]
        for each, earlier in zip(sums, unfinished, strict=False):
            each[:1] += earlier
        finished = len(present) - int(windows[stop] == present[-1])
        unfinished = [each[finished:] for each in sums] if finished < len(present) else []
        if finished:
            yield present[:finished], [each[:finished] for each in sums]


def _sums_of(layout: Layout, forecasts: Ints, windows: Ints, drawn: Floats) -> Floats:
    """Return what the (n, steps, S) paths of some forecasts add to the (w, P, S) totals of their windows."""
    from scipy.sparse import csc_array

    (_, steps, samples), width = drawn.shape, layout.steps.shape[1]
    columns = layout.matrix[:, ranges(forecasts * steps, np.full(len(forecasts), steps))]
    window, period = np.divmod(columns.indices, width)
    entries = (columns.data, np.searchsorted(windows, window) * width + period, columns.indptr)
    matrix = csc_array(entries, shape=(len(windows) * width, columns.shape[1]))
    return (matrix @ drawn.reshape(-1, samples)).reshape(-1, width, samples)


class TotalSummary(NamedTuple):
    """What the paths of (W, P) totals show. It is filled in a few windows at a time."""

    levels: tuple[float, ...]
    thresholds: tuple[float, ...]
    median: Floats
    quantiles: Floats
    """The (W, P, Q) quantiles at the levels. Each is one path's total, so that a total of counts stays whole."""
    above: Floats
    """The (W, P, T) share of the paths that exceed each threshold."""

    @classmethod
    def blank(cls, layout: Layout, levels: tuple[float, ...], thresholds: tuple[float, ...] = ()) -> Self:
        shape = layout.steps.shape
        return cls(
            levels, thresholds, np.empty(shape), *(np.empty((*shape, len(each))) for each in (levels, thresholds))
        )

    def record(self, windows: Ints, sums: Floats) -> None:
        """Fill in some windows from their (w, P, S) totals."""
        samples = sums.shape[-1]
        ranks = np.ceil(np.array([0.5, *self.levels]) * samples - 1e-9).astype(np.int64).clip(1) - 1
        found = np.sort(sums, axis=-1)[..., ranks]
        self.median[windows], self.quantiles[windows] = found[..., 0], found[..., 1:]
        for i, threshold in enumerate(self.thresholds):
            self.above[windows, :, i] = (sums > threshold).mean(axis=-1)
