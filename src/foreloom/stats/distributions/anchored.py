"""A distribution through a model's calibrated quantiles, with the shape of its held-out errors elsewhere.

The quantiles are its anchors. A value's position is the normal score that straight lines through the anchors give it.
Were the errors normal, a value's position would be its true score. `Shape` records how the two really relate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foreloom.core.arrays import Floats, ratio
from foreloom.stats.distributions.distribution import SCORES, WIDEST_SCORE, Distribution, normal_weights, scores_of

_USUAL_POSITIONS = SCORES * (1 + SCORES**2 / 20)
"""Forecast errors usually have about these tails, which are close to Student's with six degrees of freedom."""
_PRIOR_VALUES = 8
"""Where this many independent held-out values lie beyond a score, they count as much as the usual shape does there."""
_FARTHEST_POSITION = 30.0
_TAIL_REACH = 1.0
"""A tail's slope is measured from its outermost anchor to one at least this many scores inside, if there is one."""
_CHUNK_CELLS = 20_000
_WEIGHTS = normal_weights(SCORES)
_LEVELS = np.cumsum(_WEIGHTS) - _WEIGHTS / 2


class Shape(NamedTuple):
    """The position that belongs to each of the normal scores in `SCORES`. It rises strictly."""

    positions: Floats

    @classmethod
    def usual(cls) -> Self:
        return cls(_USUAL_POSITIONS)

    @classmethod
    def of(cls, held_out: "Anchored", actual: Floats, windows: float) -> Self:
        """Learn from (N, H) held-out values, which amount to so many independent windows."""
        positions = held_out.positions_of(actual)
        # A value on a bound says only that its position is at least that far out, so one is drawn from beyond it.
        levels, draws = np.interp(positions, _USUAL_POSITIONS, _LEVELS), np.random.default_rng(0).random(actual.shape)
        levels = np.where(actual <= held_out.low, levels * draws, 1 - (1 - levels) * draws)
        bounded = (actual <= held_out.low) | (actual >= held_out.high)
        positions = np.where(bounded, np.interp(levels, _LEVELS, _USUAL_POSITIONS), positions)
        if len(positions := positions[np.isfinite(positions)]) < _PRIOR_VALUES:
            return cls.usual()
        seen = np.quantile(positions.clip(-_FARTHEST_POSITION, _FARTHEST_POSITION), _LEVELS)
        beyond = np.minimum(_LEVELS, 1 - _LEVELS) * min(len(positions), windows * np.sqrt(actual.shape[1]) * 2)
        trust = (beyond / (beyond + _PRIOR_VALUES))[:-1]
        # Slopes are blended rather than positions, so that a tail goes on from where the evidence ends.
        middle = np.abs(SCORES[:-1]) < 1.5
        slopes, usual = np.diff(seen), np.diff(_USUAL_POSITIONS)
        slopes *= ratio(usual[middle].sum(), slopes[middle].sum(), 0.0)
        return cls(np.concatenate([[0.0], np.cumsum(usual + trust * (slopes - usual))]))


@dataclass(frozen=True, eq=False, kw_only=True)
class Anchored(Distribution):
    anchors: Floats
    """(N, H, A) Ascending values, two or more."""
    levels: tuple[float, ...]
    """The level of each anchor."""
    shape: Shape

    def quantiles(self, levels: Sequence[float]) -> Floats:
        return self._bounded(self._at(scores_of(levels)))

    def mean(self) -> Floats:
        size = max(1, _CHUNK_CELLS // self.low.shape[1])
        parts = (self[start : start + size] for start in range(0, len(self.low), size))
        centre = self._bounded(self.anchors[..., :1])  # Measured from an anchor, a constant keeps all its digits.
        tables = (part._bounded(part._at(SCORES)) - part._bounded(part.anchors[..., :1]) for part in parts)
        return centre[..., 0] + np.concatenate([table @ _WEIGHTS for table in tables])

    def positions_of(self, values: Floats) -> Floats:
        """Return the position of each of some (N, H) values. It is NaN where the anchors there do not differ."""
        knots, (lower, upper) = self._knots(), self._slope_spans()
        places = (self.anchors < values[..., None]).sum(axis=-1)
        start, stop = (np.take_along_axis(self.anchors, each[places][..., None], -1)[..., 0] for each in (lower, upper))
        nearest = np.maximum(places - 1, 0)
        offset = values - np.take_along_axis(self.anchors, nearest[..., None], -1)[..., 0]
        return knots[nearest] + ratio(offset, stop - start) * (knots[upper] - knots[lower])[places]

    def _unbounded(self, scores: np.ndarray) -> Floats:
        if scores.ndim == 1:
            return self._at(scores)
        table, places = self._at(SCORES), (scores + WIDEST_SCORE) * ((len(SCORES) - 1) / (2 * WIDEST_SCORE))
        np.clip(places, 0, len(SCORES) - 1.001, out=places)
        index = places.astype(np.intp)
        places -= index
        index += (np.arange(self.low.size) * len(SCORES)).reshape(*self.low.shape, 1)
        values = np.diff(table, append=0.0).take(index)
        values *= places
        return np.add(values, table.take(index), out=values)

    def _knots(self) -> Floats:
        """Return the position of each anchor."""
        return self._positions(scores_of(self.levels))

    def _positions(self, scores: Floats) -> Floats:
        inside = scores.clip(-WIDEST_SCORE, WIDEST_SCORE)
        return np.interp(inside, SCORES, self.shape.positions) + scores - inside

    def _slope_spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each of the A + 1 stretches that the anchors bound, the two anchors that give its slope."""
        scores, last = scores_of(self.levels), len(self.levels) - 1
        inner_low = min(int(np.searchsorted(scores, scores[0] + _TAIL_REACH)), last)
        inner_high = max(int(np.searchsorted(scores, scores[-1] - _TAIL_REACH, "right")) - 1, 0)
        return np.r_[0, np.arange(last), inner_high], np.r_[inner_low, np.arange(1, last + 1), last]

    def _at(self, scores: Floats) -> Floats:
        """Return the (N, H, S) values at scores that all steps share. An anchor's own score gives just that anchor."""
        knots, (lower, upper), positions = self._knots(), self._slope_spans(), self._positions(scores)
        places = np.searchsorted(knots, positions, "right")
        nearest, lower, upper = np.maximum(places - 1, 0), lower[places], upper[places]
        shares = (positions - knots[nearest]) / (knots[upper] - knots[lower])
        return self.anchors[..., nearest] + shares * (self.anchors[..., upper] - self.anchors[..., lower])
