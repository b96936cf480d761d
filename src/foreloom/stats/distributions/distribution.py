"""What every forecast distribution can answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from foreloom.core.arrays import Bools, Floats

WIDEST_SCORE = 4.0
"""Normal scores are held within this, so a distribution ends at about its 0.00003 and 0.99997 quantiles."""
SCORES = np.linspace(-WIDEST_SCORE, WIDEST_SCORE, 81)
"""The grid on which a quantile function is tabulated."""
_FINE_SCORES = np.linspace(-WIDEST_SCORE, WIDEST_SCORE, 1601)
_FINE_LEVELS = np.array([NormalDist().cdf(score) for score in _FINE_SCORES])
_BISECTIONS = 16
_THE_SAME_FOR_ALL_SEEDS = ("low", "high", "whole", "step", "unit")


def scores_of(levels: Sequence[float]) -> Floats:
    """Return the standard normal quantile at each level."""
    return np.array([NormalDist().inv_cdf(level) for level in levels])


def normal_weights(scores: Floats) -> Floats:
    """Return the weights that turn values at evenly spaced normal scores into their mean."""
    density = np.exp(-(scores**2) / 2)
    return density / density.sum()


@dataclass(frozen=True, eq=False, kw_only=True)
class Distribution(ABC):
    """The distribution of each of H steps of N forecasts. Every field that is an array starts with those two axes."""

    low: Floats
    """(N, H) The lowest value that a step may take."""
    high: Floats
    whole: Bools
    """(N, H) Whether the series holds counts, so that a draw from it is a whole number."""

    @abstractmethod
    def _unbounded(self, scores: np.ndarray) -> Floats:
        """Return the (N, H, S) values at normal scores that broadcast to that shape."""

    @abstractmethod
    def mean(self) -> Floats:
        """Return the (N, H) expected values."""

    @abstractmethod
    def quantiles(self, levels: Sequence[float]) -> Floats:
        """Return the (N, H, Q) quantiles at any levels."""

    def draws(self, scores: np.ndarray) -> Floats:
        """Return the (N, H, S) values at some normal scores. Standard normal ones give a sample."""
        return self.finished(self._unbounded(scores))

    @property
    def switches(self) -> int:
        """How many uniform draws each path needs beside its scores."""
        return 0

    def paths(self, scores: np.ndarray, switches: np.ndarray) -> Floats:
        """Return (N, H, S) paths, given dependent normal scores of that shape and (N, switches, S) uniform draws."""
        return self.draws(scores)

    def finished(self, values: Floats) -> Floats:
        """Round counts and apply the bounds, in place."""
        low, high = self.low, self.high
        if self.whole.any():
            np.rint(values, out=values, where=True if self.whole.all() else self.whole[..., None])
            inside = self.whole & (np.ceil(low) <= high)
            low, high = np.where(inside, np.ceil(low), low), np.where(inside, np.floor(high), high)
        np.maximum(values, low[..., None], out=values)
        return np.minimum(values, high[..., None], out=values)

    def above(self, value: float) -> Floats:
        """Return the (N, H) chance of exceeding a value."""
        ends = self.draws(np.array([-WIDEST_SCORE, WIDEST_SCORE])) > value
        scores = np.zeros((*self.low.shape, 1))
        for halving in range(1, _BISECTIONS + 1):
            scores += np.where(self.draws(scores) > value, -1, 1) * WIDEST_SCORE / 2**halving
        chance = 1 - np.interp(scores[..., 0], _FINE_SCORES, _FINE_LEVELS)
        return np.where(ends[..., 0], 1.0, np.where(ends[..., 1], chance, 0.0))

    def within(self, low: Floats, high: Floats) -> Self:
        """Return the distribution with all that lies beyond some bounds moved onto them."""
        return replace(self, low=np.broadcast_to(low, self.low.shape), high=np.broadcast_to(high, self.low.shape))

    def __getitem__(self, which: Any) -> Self:
        """Return some of the forecasts, or with `[:, start:stop]` some of their steps."""
        return replace(self, **{name: values[which] for name, values in self._arrays().items()})

    def averaged_with(self, others: Sequence[Self]) -> Self:
        """Return the distribution whose parameters are the mean of this one's and those of other seeds."""
        own = {name: values for name, values in self._arrays().items() if name not in _THE_SAME_FOR_ALL_SEEDS}
        means = {name: np.mean([own[name], *(getattr(each, name) for each in others)], axis=0) for name in own}
        return replace(self, **means)

    def _arrays(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: each for name, each in values.items() if isinstance(each, np.ndarray)}

    def _bounded(self, values: Floats) -> Floats:
        return values.clip(self.low[..., None], self.high[..., None])
