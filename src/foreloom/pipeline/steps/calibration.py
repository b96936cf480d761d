"""The step that gives forecasts their intervals."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from foreloom.core.arrays import State, nest
from foreloom.core.task import Task
from foreloom.pipeline.steps.step import Forecasts, Step
from foreloom.stats.intervals import Intervals

if TYPE_CHECKING:
    from foreloom.pipeline.steps.step_graph import StepGraph


@dataclass(frozen=True, eq=False)
class Calibrate(Step):
    """Turn the model's output into quantiles that held on the validation rows."""

    intervals: Intervals
    task: Task

    def apply(self, forecasts: Forecasts) -> Forecasts:
        calibrated = self.intervals.apply(forecasts.prediction, forecasts.panel, forecasts.origins, self.task)
        return replace(forecasts, prediction=calibrated)

    def graph(self) -> "StepGraph":
        from foreloom.pipeline.steps.calibration_graph import calibrate_graph

        return calibrate_graph(self.intervals, self.task)

    def state(self) -> State:
        return nest("intervals", self.intervals.state())
