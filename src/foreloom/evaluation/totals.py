"""Sums of forecasts over periods and series, with intervals of their own.

Quantiles add up only if every error moves together. A sum reaches √((1 − ρ)·Σr² + ρ·(Σr)²) from its centre, where r
is the reach of each part, and ρ is set so that held-out sums are covered as often as their parts were.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints, group_mean, offsets_of, ranges, ratio
from foreloom.core.model import Prediction
from foreloom.core.panel import Origins, Panel

_FEWEST_SUMS = 10
_FEWEST_TICKS, _MOST_ORIGINS = 24, 2048
_BISECTIONS = 14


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
        return np.bincount(self.cells.ravel(), flat, self.steps.size).reshape(self.steps.shape)

    def actuals(self, actual: Floats, closed: Bools) -> Floats:
        """(W, P) NaN where an open step was not observed, or where none was open."""
        return np.where(self.add(~closed) > 0, self.add(np.where(closed, 0.0, actual)), np.nan)


def _reaches(prediction: Prediction, levels: tuple[float, ...]) -> tuple[Floats, Floats]:
    """The (N, H) median, or else the point forecast, and (Q, N, H) how far each quantile is above it."""
    assert prediction.quantiles is not None
    centre = prediction.quantiles[..., levels.index(0.5)] if 0.5 in levels else prediction.point
    return centre, np.moveaxis(prediction.quantiles - centre[..., None], -1, 0)


def _joint(squares: Floats, sums: Floats, correlation: float) -> Floats:
    return np.sqrt((1 - correlation) * squares + correlation * sums**2)


class Dependence(NamedTuple):
    """(Q,) each: how far the errors in a total move together."""

    correlations: Floats
    factors: Floats
    """What a reach is multiplied by where no correlation between 0 and 1 gives the right one."""

    @classmethod
    def complete(cls, levels: tuple[float, ...]) -> Self:
        """With no evidence, quantiles are added, which errs on the wide side."""
        return cls(np.ones(len(levels)), np.ones(len(levels)))

    @classmethod
    def of(cls, layout: Layout, prediction: Prediction, actual: Floats, levels: tuple[float, ...]) -> Self | None:
        """From past forecasts and what followed them. None if they are too few."""
        centre, reaches = _reaches(prediction, levels)
        seen = ~np.isnan(actual)
        errors, counts = np.where(seen, actual - centre, 0.0), layout.add(seen)
        # A stub of a period says little about whole ones.
        telling = counts >= max(np.median(counts[counts > 0]) / 2, 1) if seen.any() else counts > 0
        if telling.sum() < _FEWEST_SUMS:
            return None
        found, missed = cls.complete(levels), np.abs(layout.add(errors))
        for i, (level, reach) in enumerate(zip(levels, np.abs(reaches) * seen, strict=True)):
            squares, sums, share = layout.add(reach**2), layout.add(reach), abs(2 * level - 1)
            if (usable := telling & (sums > 0)).sum() < _FEWEST_SUMS:
                continue
            wanted = np.quantile(np.abs(errors[reach > 0]) / reach[reach > 0], share)
            low, high = 0.0, 1.0
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                needed = np.quantile(missed[usable] / _joint(squares[usable], sums[usable], middle), share)
                low, high = (middle, high) if needed > wanted else (low, middle)
            found.correlations[i], found.factors[i] = middle, ratio(needed, wanted, 1.0)
        return found

    def add(self, layout: Layout, prediction: Prediction, levels: tuple[float, ...]) -> Prediction:
        """(W, P) totals. The point forecast is the sum of its parts."""
        centre, reaches = _reaches(prediction, levels)
        spans = []
        for reach, correlation, factor in zip(reaches, *self, strict=True):
            sums = layout.add(reach)
            spans.append(np.sign(sums) * factor * _joint(layout.add(reach**2), sums, correlation))
        quantiles = layout.add(centre)[..., None] + np.stack(spans, axis=-1)
        return Prediction(layout.add(prediction.point), np.sort(quantiles, axis=-1))
