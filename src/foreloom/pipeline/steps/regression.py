"""The step that makes a forecaster a regression, which estimates each row without the target's past."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from foreloom.core.arrays import Floats, State
from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.pipeline.steps.step import Forecasts, Step

if TYPE_CHECKING:
    from foreloom.pipeline.steps.step_graph import StepGraph


@dataclass(frozen=True, eq=False)
class HideTarget(Step):
    """Blank the target, so that no later step can read it."""

    spreads: Floats
    """The deviation of each identity in training. Errors are measured in it, in place of the recent movement."""
    task: Task

    @classmethod
    def of(cls, panel: Panel, task: Task) -> Self:
        """Return the step for these training rows. A series that they lack gets the others' mean deviation."""
        spreads = np.full(panel.identities.max() + 1, np.nan)
        spreads[panel.identities] = panel.moments()[1]
        return cls(np.nan_to_num(spreads, nan=float(np.nanmean(spreads))), task)

    def measured(self, panel: Panel) -> Panel:
        """Return the panel with the unit of each series' errors, and with its target still there to learn from."""
        return replace(panel, movement=self.spreads[panel.identities])

    def apply(self, forecasts: Forecasts) -> Forecasts:
        hidden = replace(self.measured(forecasts.panel), target=np.full_like(forecasts.panel.target, np.nan))
        return Forecasts.at(hidden, forecasts.origins, forecasts.prediction)

    def graph(self) -> "StepGraph":
        from foreloom.pipeline.steps.regression_graph import hide_graph

        return hide_graph(self.spreads, self.task)

    def state(self) -> State:
        return {"spreads": self.spreads}
