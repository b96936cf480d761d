"""Parameters as axes of the unit cube, in which the geese move.

Values are in Optuna's internal form: a number, or the index of a choice. NaN stands for an absent parameter.
"""

import math
from dataclasses import dataclass

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from foreloom.core.arrays import Floats


@dataclass(frozen=True, slots=True)
class NumberAxis:
    """A linear or logarithmic range. With a step, each value owns a cell one step wide."""

    low: float
    high: float
    step: float = 0.0
    log: bool = False
    # Where in its cell a value stands. Drawn for each trial, it lets a move shorter than a step change the value
    # with a chance in proportion to its length.
    offset: float = 0.5

    @property
    def size(self) -> float:
        """The number of values on the axis, which is infinite without a step."""
        return round((self.high - self.low) / self.step) + 1 if self.step else math.inf

    @property
    def span(self) -> float:
        """The axis's length in the parameter's own units, or in those of its logarithm."""
        start, end = self._edges()
        return end - start

    def encode(self, values: Floats) -> Floats:
        inside = np.minimum(np.maximum(values, self.low), self.high) + (self.offset - 0.5) * self.step
        start, end = self._edges()
        return ((np.log(inside) if self.log else inside) - start) / (end - start)

    def decode(self, position: float) -> float:
        start, end = self._edges()
        value = start + position * (end - start)
        if self.log:
            value = math.exp(value)
        if self.step:
            value = self.low + math.floor((value - self.low) / self.step + 0.5) * self.step
        return min(max(value, self.low), self.high)

    def tolerance(self, value: float) -> float:
        """Return the distance within which another value differs from this one by rounding error alone."""
        return 1e-6 * self.step or 1e-12 * (value if self.log else self.high - self.low)

    def values(self) -> list[float]:
        """Return every value of a stepped axis."""
        return [min(self.low + index * self.step, self.high) for index in range(int(self.size))]

    def _edges(self) -> tuple[float, float]:
        start, end = self.low - self.step / 2, self.high + self.step / 2
        return (math.log(start), math.log(end)) if self.log else (start, end)


@dataclass(frozen=True, slots=True)
class ChoiceAxis:
    """Choices in equal cells. Shuffling them for each trial leaves no two choices closer than any other two."""

    order: tuple[int, ...]  # The choice that each cell holds.
    offset: float = 0.5

    @property
    def size(self) -> float:
        return len(self.order)

    @property
    def span(self) -> float:
        return self.size

    def encode(self, values: Floats) -> Floats:
        cells = np.argsort(self.order)[np.nan_to_num(values).astype(np.intp)]
        return np.where(np.isnan(values), np.nan, (cells + self.offset) / self.size)

    def decode(self, position: float) -> float:
        return float(self.order[min(int(position * self.size), len(self.order) - 1)])

    def tolerance(self, value: float) -> float:
        return 0.0

    def values(self) -> list[float]:
        return [float(index) for index in range(len(self.order))]


Axis = NumberAxis | ChoiceAxis


def draw_axis(distribution: BaseDistribution, rng: np.random.Generator) -> Axis:
    """Return the axis on which one trial sees a parameter."""
    if isinstance(distribution, CategoricalDistribution):
        return ChoiceAxis(tuple(rng.permutation(len(distribution.choices)).tolist()), rng.random())
    if isinstance(distribution, FloatDistribution | IntDistribution):
        low, high, step = float(distribution.low), float(distribution.high), float(distribution.step or 0)
        return NumberAxis(low, high, step, distribution.log, rng.random())
    raise TypeError(f"GOOSE samples real, integer and categorical parameters, not {distribution!r}.")
