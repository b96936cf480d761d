"""The forecasts that every other model has to beat."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from foreloom.core.arrays import State
from foreloom.core.model import Context, Fitted, Prediction, Spec
from foreloom.core.panel import Origins, Panel
from foreloom.core.seasons import at_same_phase, phase_mean
from foreloom.core.task import Task


@dataclass(eq=False)
class Repetition(Fitted):
    """The latest value observed at each step's phase; the latest of all where that phase was never seen."""

    spec: Spec
    period: int
    horizon: int

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        steps = np.arange(1, self.horizon + 1)
        values = at_same_phase(phase_mean(panel, self.period), panel, origins, steps, self.period)
        return Prediction(np.where(np.isnan(values), panel.filled[origins.rows, None], values))


class Naive(Spec):
    """The last observed value."""

    name: ClassVar[str] = "naive"

    def fit(self, panel: Panel, task: Task, context: Context) -> Fitted:
        return self.restore({}, task, context.device)

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        return Repetition(self, 1, task.horizon)


class SeasonalNaive(Naive):
    """The value one season earlier."""

    name: ClassVar[str] = "seasonal-naive"
    season: int | None = Field(None, ge=1, le=10**9)
    """In steps. By default the task's main season."""

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        return Repetition(self, self.season or task.season, task.horizon)
