"""The stages of a search, and the part of the space in which each looks."""

import math
from dataclasses import dataclass

import numpy as np

from foreloom.core.arrays import Bools, Floats

FINE_RADIUS = 0.3


@dataclass(frozen=True, slots=True)
class Stage:
    start: int  # The number of its first trial.
    length: int
    fine: bool


@dataclass(frozen=True, slots=True)
class Schedule:
    trials: int
    population: int
    stages: int

    def stage(self, number: int) -> Stage:
        """Return the stage of a trial.

        The fine stage takes the last third of the iterations, and past `trials` the last stage repeats.
        """
        iterations = math.ceil(self.trials / self.population)
        coarse = (iterations - round(iterations / 3)) * self.population
        if self.stages == 1 or coarse >= self.trials:
            return Stage(number - number % self.trials, self.trials, fine=False)
        if number < coarse:
            return Stage(0, coarse, fine=False)
        length = self.trials - coarse
        return Stage(number - (number - coarse) % length, length, fine=True)


@dataclass(frozen=True, slots=True, eq=False)
class Box:
    """A part of the unit cube."""

    low: Floats
    high: Floats

    @classmethod
    def whole(cls, dimensions: int) -> "Box":
        return cls(np.zeros(dimensions), np.ones(dimensions))

    @classmethod
    def around(cls, centre: Floats, ordered: Bools) -> "Box":
        """Return the fine stage's box. An axis keeps its whole length if it has no order, or the centre lacks it."""
        centre = np.where(ordered, centre, np.nan)
        return cls(np.fmax(centre - FINE_RADIUS, 0.0), np.fmin(centre + FINE_RADIUS, 1.0))

    @property
    def width(self) -> Floats:
        return self.high - self.low

    def draw(self, rng: np.random.Generator) -> Floats:
        return self.low + self.width * rng.random(len(self.low))

    def clip(self, point: Floats) -> Floats:
        return np.minimum(np.maximum(point, self.low), self.high)

    def reflect(self, point: Floats) -> Floats:
        return self.clip(self.high - np.abs((point - self.low) % (2 * self.width) - self.width))
