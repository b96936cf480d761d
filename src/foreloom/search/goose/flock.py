"""The state of the search from which one goose moves."""

from dataclasses import dataclass

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.search.goose.stages import Box, Schedule, Stage


@dataclass(frozen=True, slots=True, eq=False)
class Flock:
    """The N trials of a study, indexed by number, as points with D parameters."""

    schedule: Schedule
    seed: int
    number: int  # The trial to be placed.
    points: Floats  # (N, D) in the unit cube, NaN where a trial lacks the parameter.
    ranking: Ints  # The numbers of the finished trials, best first.
    spans: Floats  # (D,) The cube's sides in the parameters' own units.
    ordered: Bools  # (D,)

    @property
    def stage(self) -> Stage:
        return self.schedule.stage(self.number)

    @property
    def turn(self) -> int:
        """The number of trials of this stage that came before this one."""
        return self.number - self.stage.start

    @property
    def box(self) -> Box:
        stage = self.stage
        return Box.around(self.best(before=stage.start), self.ordered) if stage.fine else Box.whole(len(self.spans))

    def best(self, before: int | None = None) -> Floats:
        """Return the best point. A parameter that it lacks comes from the best trial that has one, or else is NaN."""
        ranking = self.ranking if before is None else self.ranking[self.ranking < before]
        return _first_known(self.points[ranking])

    def leader(self) -> Floats:
        """Return the best point at the start of this iteration."""
        return self.best(before=self.number - self.turn % self.schedule.population)

    def position(self) -> Floats:
        """Return the point where this goose last stood. The geese take the trials of a stage in turn."""
        population = self.schedule.population
        return _first_known(self.points[self.stage.start + self.turn % population : self.number : population][::-1])


def _first_known(points: Floats) -> Floats:
    """Return each column's first entry that is not NaN."""
    rows, columns = points.shape
    if not rows:
        return np.full(columns, np.nan)
    return points[np.isnan(points).argmin(axis=0), np.arange(columns)]
