"""The grouping of forecasts into totals over series and over periods."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints, group_mean, offsets_of
from foreloom.core.panel import Panel

if TYPE_CHECKING:
    from scipy.sparse import csc_array


@dataclass(frozen=True, eq=False)
class Totals:
    """A choice of the series, and of the steps, whose forecasts are added together.

    At most one of `periods`, `length` and `lead` is given. With none of them, the steps are kept apart.
    """

    groups: Ints
    """The (series,) group of each series. The series of one group are added."""
    periods: Ints | None = None
    """The ascending first tick of each calendar period whose steps are added."""
    length: int | None = None
    """The number of steps in each period, where periods are counted from a forecast's first step."""
    lead: Ints | None = None
    """The (groups,) number of a forecast's first steps that make up its only total."""
    name: str = ""
    """What the user called the period."""
    averaged: bool = False
    """Whether each total is divided by the number of values in it."""
    weights: Callable[[Ints], Floats] | None = None
    """A function that gives the factor by which the value at each tick is multiplied."""

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def joins_steps(self) -> bool:
        return not (self.periods is None and self.length is None and self.lead is None)

    def layout(self, series: Ints, starts: Ints, steps: int) -> "Layout":
        """Return the totals into which N forecasts of `steps` steps fall.

        Only forecasts with the same start are added.
        """
        from scipy.sparse import csc_array

        (groups, firsts), windows = np.unique([self.groups[series], starts], axis=1, return_inverse=True)
        windows, ticks = windows.ravel(), firsts[:, None] + np.arange(steps)
        place = self._places(groups, ticks)
        width = int(place.max()) + 1
        cells = np.arange(len(groups))[:, None] * width + place
        counts = np.bincount(cells[place >= 0], minlength=len(groups) * width).reshape(-1, width)
        weights = self._weights_at(ticks)
        if self.averaged:
            weights = weights / (np.take_along_axis(counts, place, axis=1) * np.bincount(windows)[:, None])
        used = (place >= 0)[windows].ravel()
        entries = (weights[windows].ravel()[used], cells[windows].ravel()[used], offsets_of(used.astype(np.int64)))
        examples = np.empty(len(groups), dtype=np.int64)
        examples[windows] = series
        begins = firsts[:, None] + np.cumsum(counts, axis=1) - counts
        return Layout(groups, examples, begins, counts, windows, csc_array(entries, shape=(counts.size, used.size)))

    def summed(self, history: Panel) -> Panel:
        """Return the history as one series of totals for each group, without the partial periods at its ends."""
        group, ticks = self.groups[history.series], history.ticks
        values = history.target * self._weights_at(ticks)
        if self.periods is None:
            length = (self.length or 1) if self.lead is None else self.lead[group]
            period, span = (ticks - ticks.max() - 1) // length, int(np.ptp(ticks)) + 1
            values[(-period * length > span) & (span >= 2 * length)] = np.nan
        else:
            period = np.searchsorted(self.periods, ticks, "right")
            if np.ptp(period) > 2:
                values[(period == period.min()) | (period == period.max())] = np.nan
        width = int(np.ptp(period)) + 1
        cells = group * width + period - period.min()
        sums = group_mean(values, cells, self.count * width)
        if not self.averaged:
            sums *= np.bincount(cells, history.observed, self.count * width)
        numbers = np.arange(self.count)
        return Panel(offsets_of(np.full(self.count, width)), 0 * numbers, numbers + 1, sums)

    def _places(self, groups: Ints, ticks: Ints) -> Ints:
        """Return which of its window's totals holds each of some (W, steps) ticks, or -1 where none does."""
        if self.periods is not None:
            period = np.searchsorted(self.periods, ticks, "right")
            return period - period[:, :1]
        ahead = ticks - ticks[:, :1]
        if self.lead is not None:
            return np.where(ahead < self.lead[groups, None], 0, -1)
        return ahead // (self.length or 1)

    def _weights_at(self, ticks: Ints) -> Floats:
        if self.weights is None:
            return np.ones(ticks.shape)
        return self.weights(np.arange(ticks.min(), ticks.max() + 1))[ticks - ticks.min()]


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
    windows: Ints
    """The (N,) window that each forecast is added into."""
    matrix: "csc_array"
    """The (W * P, N * steps) summing matrix, which takes the flattened forecasts to the flattened totals."""

    def add(self, values: np.ndarray) -> Floats:
        """Return the (W, P) totals of (N, steps) values."""
        return (self.matrix @ values.astype(np.float64).ravel()).reshape(self.steps.shape)

    def actuals(self, actual: Floats, closed: Bools) -> Floats:
        """Return the (W, P) observed totals, with NaN where an open step was not observed or no step was open."""
        return np.where(self.add(~closed) > 0, self.add(np.where(closed, 0.0, actual)), np.nan)
