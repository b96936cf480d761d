"""The step that keeps forecasts within their bounds, and at zero on closed rows."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from foreloom.core.arrays import Bools, State
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task
from foreloom.pipeline.steps.signs import signed_at, signed_series
from foreloom.pipeline.steps.step import Forecasts, Limits, Step
from foreloom.stats.hierarchy.structure import NodePanel

if TYPE_CHECKING:
    from foreloom.pipeline.steps.step_graph import StepGraph


@dataclass(frozen=True, eq=False)
class Bound(Step):
    """Hold forecasts within the task's bounds. With no lower one, a series that stays above zero has a floor there."""

    signed: Bools
    """Whether the series of each identity went below zero in training, stray returns aside."""
    task: Task

    @classmethod
    def of(cls, panel: Panel, task: Task) -> Self:
        return cls(np.zeros(panel.identities.max() + 1, dtype=np.bool_), task).having_seen(panel)

    def having_seen(self, panel: Panel) -> Self:
        """Return the step with the series marked that go below zero in the panel. Unknown series share no mark."""
        signed = self.signed.copy()
        signed[panel.identities[signed_series(panel)]] = True
        signed[0] = False
        return replace(self, signed=signed)

    def limits(self, panel: Panel, origins: Origins) -> Limits:
        """Return the lowest and highest value that each forecast from these origins may take."""
        task, signed = self.task, signed_at(panel, origins) | self.signed[panel.identities[origins.series]]
        low = np.where(signed, -np.inf, 0.0)[:, None]
        high = np.full_like(low, np.inf if task.max is None else task.max)
        low = np.minimum(low, high) if task.min is None else np.full_like(low, task.min)
        if isinstance(panel, NodePanel):  # A sum's bounds must hold whichever of its members are closed.
            sizes = panel.members_at(origins)[:, None]
            low = np.where(sizes > 1, np.minimum(low, 0.0) * sizes, low)
            high = np.where(sizes > 1, np.maximum(high, 0.0) * sizes, high)
        if task.open is None:
            return Limits(low, high)
        closed = panel.ahead(task.open, origins, task.horizon) == 0
        return Limits(np.where(closed, 0.0, low), np.where(closed, 0.0, high))

    def apply(self, forecasts: Forecasts) -> Forecasts:
        limits = self.limits(forecasts.panel, forecasts.origins)
        prediction, distribution = limits.clip(forecasts.prediction), forecasts.distribution.within(*limits)
        return replace(forecasts, prediction=prediction, limits=limits, distribution=distribution)

    def graph(self) -> "StepGraph":
        from foreloom.pipeline.steps.bounds_graph import bound_graph

        return bound_graph(self.signed, self.task)

    def state(self) -> State:
        return {"signed": self.signed}
