"""The dependence between steps and between series, as a Gaussian copula with a few shared factors.

A series' normal scores are a process of its own plus factors that it shares: with every series, with those of the same
category, and among a few series also with any others that its errors followed. Memory so grows with the series alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from foreloom.core.arrays import Floats, Ints, State
from foreloom.stats.distributions.correlation import USUAL_WEIGHTS, cholesky
from foreloom.stats.distributions.distribution import Distribution

MOST_SHARED = 0.995
_CHUNK_VALUES = 400_000


class Places(NamedTuple):
    """Which series and time each of N forecasts is for."""

    ticks: Ints
    """(N,) The origins' ticks. Only forecasts from the same tick depend on each other."""
    identities: Ints
    """(N,) Each series' number in training, or 0 for a new one."""
    series: Ints
    """(N,) Each series' place in the panel."""
    groups: Ints
    """(N, G) Each series' group in each grouping, or 0 for none. The first grouping puts all series in one."""

    def take(self, which: slice | np.ndarray) -> "Places":
        return Places._make(each[which] for each in self)


@dataclass(frozen=True, eq=False)
class Copula:
    own: Floats
    """The weights of the correlation between steps in a series' own process."""
    shared: Floats
    """The same for the factors."""
    shares: Floats
    """(G,) The share of a series' variance that comes from its group's factor in each grouping."""
    loadings: Floats
    """(identities, F) How much of each further factor a series has. F is 0 where the series are many."""

    @classmethod
    def usual(cls, groupings: int) -> Self:
        """Return what is assumed where nothing was held out."""
        return cls(USUAL_WEIGHTS, USUAL_WEIGHTS, np.r_[0.2, np.zeros(groupings - 1)], np.zeros((1, 0)))

    def state(self) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, eq=False)
class PathSampler:
    """A source of paths whose dependence is a copula's.

    Each series and factor has a random stream of its own, so that a series' draws depend neither on the other series
    in a call nor on how the work is divided.
    """

    copula: Copula
    horizon: int
    season: int
    samples: int
    seed: int

    @cached_property
    def _triangles(self) -> list[np.ndarray]:
        return [cholesky(weights, self.horizon, self.season) for weights in (self.copula.own, self.copula.shared)]

    def chunks(self, distribution: Distribution, places: Places, steps: slice | Ints) -> Iterator[tuple[slice, Floats]]:
        """Yield a few forecasts at a time, with the (n, steps, S) paths of a distribution of these of the steps."""
        size, count = max(1, _CHUNK_VALUES // (self.horizon * self.samples)), distribution.switches
        factors: dict[tuple[int, ...], np.ndarray] = {}
        for start in range(0, len(places.ticks), size):
            some = places.take(part := slice(start, start + size))
            names = np.where(some.identities > 0, some.identities, -1 - some.series).tolist()
            streams = [self._stream(tick, 0, name) for tick, name in zip(some.ticks.tolist(), names, strict=True)]
            scores = self._scores(some, streams, factors)[:, steps]
            switches = np.stack([each.random((count, self.samples), dtype=np.float32) for each in streams])
            yield part, distribution[part].paths(scores, switches)

    def _stream(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *(each % 2**63 for each in key)])

    def _noise(self, stream: np.random.Generator) -> np.ndarray:
        return stream.standard_normal((self.horizon, self.samples), dtype=np.float32)

    def _scores(
        self, places: Places, streams: list[np.random.Generator], factors: dict[tuple[int, ...], np.ndarray]
    ) -> np.ndarray:
        copula, (own, shared) = self.copula, self._triangles
        loadings = copula.loadings[np.where(places.identities < len(copula.loadings), places.identities, 0)]
        weights = np.hstack([np.sqrt(copula.shares) * (places.groups > 0), loadings]).astype(np.float32)
        codes = np.hstack([places.groups, np.ones(loadings.shape, dtype=np.int64)]).tolist()
        scores = own @ np.stack([self._noise(each) for each in streams])
        scores *= np.sqrt(np.maximum(1 - (weights**2).sum(axis=1), 0))[:, None, None]
        for row, factor in zip(*np.nonzero(weights), strict=True):
            if (key := (int(places.ticks[row]), int(factor) + 1, codes[row][factor])) not in factors:
                if len(factors) * self.horizon * self.samples > 50 * _CHUNK_VALUES:
                    factors.clear()
                factors[key] = shared @ self._noise(self._stream(*key))
            scores[row] += weights[row, factor] * factors[key]
        return scores
