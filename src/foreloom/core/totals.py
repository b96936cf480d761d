"""The grouping of forecasts into totals over series and over periods."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints, group_mean, offsets_of, ranges
from foreloom.core.panel import Origins, Panel

_FEWEST_TICKS, _MOST_ORIGINS = 24, 2048


@dataclass(frozen=True, eq=False)
class Totals:
    """A choice of the series, and of the steps, whose forecasts are added together."""

    groups: Ints
    """The (series,) group of each series. The series of one group are added."""
    periods: Ints | None = None
    """The ascending first tick of each period whose steps are added. It is None to keep the steps apart."""

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    def period(self, ticks: Ints) -> Ints:
        """Return the number of the period that holds each tick."""
        return ticks if self.periods is None else np.searchsorted(self.periods, ticks, "right")

    def layout(self, series: Ints, starts: Ints, steps: int) -> "Layout":
        """Return the totals into which N forecasts of `steps` steps fall.

        Only forecasts with the same start are added.
        """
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
        """Return the history as one series of totals for each group, without the partial periods at its ends."""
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
        """Return a sample of the origins. Where series are added, the same series are taken at each sampled tick."""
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
    """The places of forecasts in a table of totals with W windows and P periods.

    Each window is one group's forecast from one start, and P is the number of periods that the longest window touches.
    """

    groups: Ints
    """The (W,) group of each window."""
    examples: Ints
    """The (W,) number of one series in each window's group."""
    ticks: Ints
    """The (W, P) tick of the first step in each total."""
    steps: Ints
    """The (W, P) number of steps in each total, which is 0 for a period that the window does not reach."""
    cells: Ints
    """The (N, steps) position of each forecast's total in the flattened (W, P) table."""

    def add(self, values: np.ndarray) -> Floats:
        """Return the (W, P) sums of (N, steps) values."""
        flat = np.broadcast_to(values, self.cells.shape).ravel()
        return np.bincount(self.cells.ravel(), flat, self.steps.size).astype(np.float64).reshape(self.steps.shape)

    def actuals(self, actual: Floats, closed: Bools) -> Floats:
        """Return the (W, P) observed totals, with NaN where an open step was not observed or no step was open."""
        return np.where(self.add(~closed) > 0, self.add(np.where(closed, 0.0, actual)), np.nan)
