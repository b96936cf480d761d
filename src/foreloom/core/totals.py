"""Which forecasts are added together."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints, group_mean, offsets_of, ranges
from foreloom.core.panel import Origins, Panel

_FEWEST_TICKS, _MOST_ORIGINS = 24, 2048


@dataclass(frozen=True, eq=False)
class Totals:
    """What is added together."""

    groups: Ints
    """(series,) The series of one group are added."""
    periods: Ints | None = None
    """The ascending first tick of each period whose steps are added; None to keep the steps apart."""

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    def period(self, ticks: Ints) -> Ints:
        return ticks if self.periods is None else np.searchsorted(self.periods, ticks, "right")

    def layout(self, series: Ints, starts: Ints, steps: int) -> "Layout":
        """For N forecasts of `steps` steps from their `starts`. Only those that start together are added."""
        (groups, firsts), window = np.unique([self.groups[series], starts], axis=1, return_inverse=True)
        period = self.period(firsts[:, None] + np.arange(steps))
        place = np.cumsum(np.diff(period, axis=1, prepend=period[:, :1]) > 0, axis=1)
        width = int(place.max()) + 1
        cells = np.arange(len(groups))[:, None] * width + place
        counts = np.bincount(cells.ravel(), minlength=len(groups) * width).reshape(-1, width)
        ticks = firsts[:, None] + np.cumsum(counts, axis=1) - counts
        examples = np.empty(len(groups), dtype=np.int64)
        examples[window.ravel()] = series
        return Layout(groups, examples, ticks, counts, cells[window.ravel()])

    def summed(self, history: Panel) -> Panel:
        """The history as one series of totals for each group, without the part periods at its ends."""
        period, group = self.period(history.ticks), self.groups[history.series]
        width = int(np.ptp(period)) + 1
        cells = group * width + period - period.min()
        means = group_mean(history.target, cells, self.count * width)
        sums = (means * np.bincount(cells, history.observed, self.count * width)).reshape(-1, width)
        if self.periods is not None and width > 3:
            sums[:, [0, -1]] = np.nan
        numbers = np.arange(self.count)
        return Panel(offsets_of(np.full(self.count, width)), 0 * numbers, numbers + 1, sums.ravel())

    def sample(self, panel: Panel, origins: Origins) -> Origins:
        """Origins to learn from. Where series are added, the same ones are taken at each of some ticks."""
        if self.count == len(self.groups) or len(origins) <= _MOST_ORIGINS:
            return origins.sample(_MOST_ORIGINS)
        rng, ticks = np.random.default_rng(0), panel.ticks_at(origins)
        sizes = np.bincount(self.groups)
        taken = np.minimum(sizes, max(8, _MOST_ORIGINS // _FEWEST_TICKS // self.count))
        shuffled = np.lexsort((rng.random(len(self.groups)), rng.permutation(self.count)[self.groups]))
        heads = np.flatnonzero(np.diff(self.groups[shuffled], prepend=-1))
        series = shuffled[ranges(heads, taken[self.groups[shuffled[heads]]])][: _MOST_ORIGINS // _FEWEST_TICKS]
        chosen = rng.permutation(np.unique(ticks))[: _MOST_ORIGINS // len(series)]
        return origins[np.isin(origins.series, series) & np.isin(ticks, chosen)]


class Layout(NamedTuple):
    """W windows, each of one group from one start, by the P periods that the longest of them touches."""

    groups: Ints
    """(W,)"""
    examples: Ints
    """(W,) One of each window's series."""
    ticks: Ints
    """(W, P) The first step in each total."""
    steps: Ints
    """(W, P) How many steps are in it; 0 for a period that the window does not reach."""
    cells: Ints
    """(N, steps) Each forecast's total, counted along the rows."""

    def add(self, values: np.ndarray) -> Floats:
        """(W, P) The sums of (N, steps) values."""
        flat = np.broadcast_to(values, self.cells.shape).ravel()
        return np.bincount(self.cells.ravel(), flat, self.steps.size).astype(np.float64).reshape(self.steps.shape)

    def actuals(self, actual: Floats, closed: Bools) -> Floats:
        """(W, P) NaN where an open step was not observed, or where none was open."""
        return np.where(self.add(~closed) > 0, self.add(np.where(closed, 0.0, actual)), np.nan)
