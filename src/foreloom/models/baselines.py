"""The forecasts that every other model has to beat."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from foreloom.core.arrays import State, nest, unnest
from foreloom.core.model import Context, Cost, Fitted, Prediction, Spec
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task
from foreloom.core.windows.scaling import Statistics, window_scale
from foreloom.core.windows.seasons import at_same_phase, phase_mean
from foreloom.models.registry import register

_RECENT = 256
"""The number of latest steps whose mean stands in for that of a series which training did not meet."""


@dataclass(eq=False)
class Repetition(Fitted):
    """A model that repeats the latest value at each step's phase, or the latest of all if that phase was not seen."""

    spec: Spec
    period: int
    horizon: int

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        steps = np.arange(1, self.horizon + 1)
        values = at_same_phase(phase_mean(panel, self.period), panel, origins, steps, self.period)
        return Prediction(np.where(np.isnan(values), panel.filled[origins.rows, None], values))


class Baseline(Spec):
    """A model that takes no time, and so is always among `auto`'s members."""

    baseline: ClassVar[bool] = True

    def cost(self, task: Task) -> Cost:
        return Cost(share=0.0, least=-np.inf)


@register
class Naive(Baseline):
    """A model that forecasts the last observed value."""

    name: ClassVar[str] = "naive"

    def fit(self, panel: Panel, task: Task, context: Context) -> Fitted:
        return self.restore({}, task, context.device)

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        return Repetition(self, 1, task.horizon)


@register
class SeasonalNaive(Naive):
    """A model that forecasts the value one season earlier."""

    name: ClassVar[str] = "seasonal-naive"
    season: int | None = Field(None, ge=1, le=10**9)
    """The period in steps. By default it is the task's main season."""

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        return Repetition(self, self.season or task.season, task.horizon)


@register
class Mean(Baseline):
    """A model that forecasts each series' mean in training, and needs nothing of the target once it is fitted."""

    name: ClassVar[str] = "mean"
    can_regress: ClassVar[bool] = True

    def fit(self, panel: Panel, task: Task, context: Context) -> Fitted:
        return Level(self, task, Statistics.of(context.plan.training(panel), task))

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        return Level(self, task, Statistics(**unnest("statistics", state)))


@dataclass(eq=False)
class Level(Fitted):
    """The fitted form of `Mean`."""

    spec: Spec
    task: Task
    statistics: Statistics

    @property
    def centre(self) -> str:
        return "mean"

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        if self.task.regression:
            level = self.statistics.fixed_scale(panel, origins).level
        else:
            scales = (
                self.statistics.series_scale(panel, chunk, window_scale(panel, chunk, _RECENT))
                for chunk in origins.chunks(4096)
            )
            level = np.concatenate([scale.level for scale in scales])
        return Prediction(level[:, None].repeat(self.task.horizon, axis=1))

    def refresh(self, panel: Panel, context: Context) -> Fitted:
        return replace(self, statistics=Statistics.of(panel, self.task))

    def state(self) -> State:
        return nest("statistics", self.statistics.state())


def baselines(regression: bool) -> tuple[Spec, ...]:
    """Return the baselines that a model has to beat, the main one first."""
    return (Mean(),) if regression else (SeasonalNaive(), Naive())
