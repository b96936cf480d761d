"""The random draws behind one GOOSE move, and the formulas of the authors' second version (June 2024)."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foreloom.core.arrays import Floats

GRAVITY = 9.81
SPEED_OF_SOUND = 343.2
HEAVY = 12  # The least weight of a heavy stone.


@dataclass(frozen=True, slots=True, eq=False)
class Draw:
    """The random numbers of one move, in which a guard goose drops a stone and its sound wakes the flock.

    The paper's symbols are in the comments.
    """

    phase: float  # r
    chance: float  # p
    coefficient: float  # c
    weight: int  # w
    fall: Floats  # a, (D,): the time the stone takes to land.
    sound: Floats  # s, (D,): the time its sound takes to arrive.

    @classmethod
    def of(cls, uniforms: Floats) -> "Draw":
        """Read a draw from one row of `uniforms`."""
        phase, chance, coefficient, weight = uniforms[:4].tolist()
        fall, sound = uniforms[4:].reshape(2, -1)
        return cls(phase, chance, min(coefficient, 0.17), 5 + int(21 * weight), fall, sound)

    @staticmethod
    def uniforms(rng: np.random.Generator, draws: int, dimensions: int) -> Floats:
        return rng.random((draws, 4 + 2 * dimensions))

    @property
    def move(self) -> Literal["wake", "heavy", "light"]:
        """The branch that the paper intends: its rules E, A and B."""
        if self.phase < 0.5:
            return "wake"
        return "heavy" if self.chance > 0.2 and self.weight >= HEAVY else "light"

    @property
    def total_time(self) -> float:
        """The paper's τ: the mean time for the stone to land and for its sound to arrive."""
        return float(self.fall.sum() + self.sound.sum()) / len(self.fall)

    def heavy_offset(self) -> Floats:
        """Return rule A's (D,) offset from the best point."""
        return self._distance() - GRAVITY * math.sqrt(self.weight) * self.fall

    def light_offset(self) -> Floats:
        """Return rule B's (D,) offset from the best point."""
        return GRAVITY * self.coefficient * self.weight * self.fall * self._distance()

    def _distance(self) -> Floats:
        return SPEED_OF_SOUND / 2 * self.sound * (self.total_time / 2) ** 2
