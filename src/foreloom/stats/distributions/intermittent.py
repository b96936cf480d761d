"""The distribution of demand that is often zero: a negative binomial number of units, around a forecast of the mean."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foreloom.core.arrays import Floats, ratio
from foreloom.stats.distributions.demand import DemandModel
from foreloom.stats.distributions.distribution import SCORES, WIDEST_SCORE, Distribution, normal_weights, scores_of

MOST_DISPERSION = 8.0
"""Demand is counted in units so large that its variance is at most this many times its mean."""
LEAST_DISPERSION = 1.001
MANY_UNITS = 24.0
"""From this mean on, a gamma distribution stands in for the count."""
MOST_UNITS = 200
"""No count with a smaller mean reaches this within the widest score."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Intermittent(Distribution):
    """A count of k units is spread evenly from k - 1/2 to k + 1/2, and a count of none is exactly zero."""

    model: DemandModel
    step: Floats
    """(N, H) Each step's number, counted from the origin."""
    lingering: Floats
    """(N, H) The chance that a pause which had begun by the origin still lasts."""
    skipped: Floats
    """(N, H) The chance that a step outside a pause has no order at all."""
    paused: Floats
    """(N, H) The chance of either of those, or of a later pause. Demand is then zero."""
    rate: Floats
    """(N, H) The mean unless demand has paused, before the bounds."""
    dispersion: Floats
    """(N, H) The variance over that mean, in the target's units."""
    unit: Floats
    """(N, H) The smallest unit in which demand is counted: 1 for whole numbers."""

    def quantiles(self, levels: Sequence[float]) -> Floats:
        return self.draws(scores_of(levels))

    @property
    def switches(self) -> int:
        return self.low.shape[1] + 1

    def paths(self, scores: np.ndarray, switches: np.ndarray) -> Floats:
        selling = switches[:, -1:] >= self.lingering[..., None].astype(switches.dtype)
        stops, starts = self.model.switches(np.diff(self.step[0], prepend=0))
        state, skipped = np.ones(selling[:, 0].shape, dtype=np.bool_), self.skipped[..., None].astype(switches.dtype)
        for i, (stop, start) in enumerate(zip(stops.tolist(), starts.tolist(), strict=True)):
            state = (switches[:, i] >= stop) & (state | (switches[:, i] < stop + start))
            # A draw's later digits are as good as a second draw, and cost less.
            later = switches[:, i] * 256
            selling[:, i] &= state & (later - np.floor(later) >= skipped[:, i])
        values = self._while_selling(scores)
        return self.finished(np.multiply(values, selling, out=values))

    def mean(self) -> Floats:
        expected = self.rate * (1 - self.paused)
        bounded = (self.low > 0) | np.isfinite(self.high)
        mean, cut = (
            expected.clip(self.low, self.high),
            np.flatnonzero((bounded & (self.low < self.high)).any(axis=1)),
        )
        weights = normal_weights(SCORES)
        for rows in np.array_split(cut, len(cut) * self.low.shape[1] // 20_000 + 1):
            values = self[rows]._unbounded(SCORES)
            lost = (self[rows]._bounded(values) - values) @ weights
            mean[rows] = (expected[rows] + lost).clip(self.low[rows], self.high[rows])
        return mean

    def in_units(self) -> tuple[Floats, Floats, Floats]:
        """Return the (N, H) size of the unit, and the mean and the dispersion of the number of such units."""
        unit = np.maximum(self.unit, self.dispersion / MOST_DISPERSION)
        return unit, ratio(self.rate, unit, 0.0), np.maximum(ratio(self.dispersion, unit, 1.0), LEAST_DISPERSION)

    def _unbounded(self, scores: np.ndarray) -> Floats:
        from scipy.special import ndtr, ndtri

        paused = self.paused[..., None]
        levels = (ndtr(scores.clip(-WIDEST_SCORE, WIDEST_SCORE)) - paused) / (1 - paused)
        return self._while_selling(ndtri(levels.clip(0))) * (levels > 0)

    def _while_selling(self, scores: np.ndarray) -> Floats:
        unit, mean, dispersion = (each.ravel() for each in self.in_units())
        scores = scores.clip(-WIDEST_SCORE, WIDEST_SCORE)
        scores = scores.reshape(len(mean), scores.shape[-1])
        counts, many, exact = np.empty(scores.shape), mean >= MANY_UNITS, self.whole.ravel() & (unit == 1)
        for spread in (False, True):
            cells = np.flatnonzero(~many & (exact != spread))
            counts[cells] = _negative_binomial(mean[cells], dispersion[cells], scores[cells], spread)
        ninth = (dispersion[many] / mean[many] / 9)[:, None]  # This is Wilson and Hilferty's form of a gamma.
        counts[many] = mean[many, None] * np.maximum(1 - ninth + scores[many] * np.sqrt(ninth), 0) ** 3
        counts *= unit[:, None]
        return counts.reshape(*self.low.shape, counts.shape[1])


def _negative_binomial(mean: Floats, dispersion: Floats, scores: np.ndarray, spread: bool) -> np.ndarray:
    """Return the (cells, S) counts at these normal scores, by adding up each count's chance until all are passed."""
    from scipy.special import ndtr, ndtri

    # With the longest tails first, the cells that are still open at any count are nearly a leading slice.
    order = np.argsort(-(mean + WIDEST_SCORE * (np.sqrt(mean * dispersion) + dispersion)))
    scores, size, fade = scores[order], (mean / (dispersion - 1))[order], (1 - 1 / dispersion)[order]
    chance = dispersion[order] ** -size
    below, highest = chance.copy(), ndtr(scores.max(axis=1, initial=-WIDEST_SCORE))
    if spread:
        levels = ndtr(scores)
    counts = 0.5 * (levels > below[:, None]) if spread else np.zeros(scores.shape, dtype=np.uint8)
    for count in range(1, MOST_UNITS):
        if not len(open_cells := np.flatnonzero(highest > below)):
            break
        chance *= fade * (size + count - 1) / count
        part = slice(open_cells[-1] + 1)
        if spread:
            counts[part] += ((levels[part] - below[part, None]) / (chance[part, None] + 1e-300)).clip(0, 1)
        else:  # The few thresholds are cheaper to convert than the many scores.
            counts[part] += scores[part] > ndtri(np.minimum(below[part, None], 1.0)).astype(scores.dtype)
        below += chance
    return counts[np.argsort(order)]
