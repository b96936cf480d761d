"""The record of a network's training run."""

import math
from dataclasses import asdict, dataclass, field
from typing import Literal, Self

from foreloom.core.arrays import State, packed, unpacked


@dataclass
class History:
    """The steps and losses of each round of training.

    A round that took no steps, or diverged, has None for its losses.
    """

    steps: list[int] = field(default_factory=list)
    training_loss: list[float | None] = field(default_factory=list)
    validation_loss: list[float | None] = field(default_factory=list)
    best_round: int = -1
    recoveries: int = 0
    """The number of times that a non-finite loss sent training back to the best weights."""
    outcome: Literal["finished", "stopped early", "out of time", "interrupted"] | None = None

    @property
    def best_loss(self) -> float:
        return min((loss for loss in self.validation_loss if loss is not None), default=math.inf)

    @property
    def steps_to_best(self) -> int:
        return sum(self.steps[: self.best_round + 1])

    @property
    def rounds_since_best(self) -> int:
        return sum(loss is not None for loss in self.validation_loss[self.best_round + 1 :])

    def add(self, steps: int, training: float | None = None, validation: float | None = None) -> None:
        self.steps.append(steps)
        self.training_loss.append(training)
        self.validation_loss.append(validation)

    def state(self) -> State:
        return {"json": packed(asdict(self))}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**unpacked(state["json"]))
