"""Joint sample paths: each step's distribution, tied to the others' by a copula."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task
from foreloom.stats.distributions.copula import Copula, PathSampler, Places
from foreloom.stats.distributions.distribution import Distribution


def groupings(task: Task) -> list[int]:
    """Return the positions of the static categories, ids among them, whose series may share their errors."""
    return task.select("static", categorical=True)


def places_of(panel: Panel, origins: Origins, task: Task) -> Places:
    groups = [np.ones(len(origins), dtype=np.int64), *(panel.columns[i][origins.rows] for i in groupings(task))]
    return Places(panel.ticks_at(origins), panel.identities[origins.series], origins.series, np.column_stack(groups))


@dataclass(frozen=True, eq=False)
class Paths:
    """All that is needed to draw the paths of N forecasts. Sample s is the same draw for every series of an origin."""

    distribution: Distribution
    """The distribution of each of the steps that are drawn."""
    places: Places
    copula: Copula
    season: int
    gap: int = 0
    """How many steps lie between the origin and the first that is drawn."""

    def take(self, which: slice | np.ndarray) -> "Paths":
        """Return the paths of some of the forecasts. Their draws are the same as among the others."""
        return Paths(self.distribution[which], self.places.take(which), self.copula, self.season, self.gap)

    def affordable(self, samples: int) -> int:
        """Return how many of these paths to draw where the user has not said. Only a large hierarchy takes fewer."""
        return samples

    def chunks(self, samples: int, seed: int) -> Iterator[tuple[slice, Floats]]:
        """Yield a few of the forecasts at a time, with their (n, steps, samples) paths."""
        sampler = PathSampler(self.copula, self.gap + self.distribution.low.shape[1], self.season, samples, seed)
        return sampler.chunks(self.distribution, self.places, slice(self.gap, None))

    def draw(self, samples: int, seed: int) -> Floats:
        """Return all the (N, steps, samples) paths at once."""
        values = np.empty((*self.distribution.low.shape, samples))
        for part, drawn in self.chunks(samples, seed):
            values[part] = drawn
        return values
