"""The step that gives forecasts their intervals."""

from dataclasses import dataclass, replace

from foreloom.core.arrays import State, nest
from foreloom.core.task import Task
from foreloom.pipeline.step import Forecasts, Step
from foreloom.stats.intervals import Intervals


@dataclass(frozen=True, eq=False)
class Calibrate(Step):
    """Turn the model's output into quantiles that held on the validation rows."""

    intervals: Intervals
    task: Task

    def apply(self, forecasts: Forecasts) -> Forecasts:
        calibrated = self.intervals.apply(forecasts.prediction, forecasts.panel, forecasts.origins, self.task)
        return replace(forecasts, prediction=calibrated)

    def state(self) -> State:
        return nest("intervals", self.intervals.state())
