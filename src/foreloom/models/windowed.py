"""The settings of every model that learns from windows, and how they frame the data."""

from typing import ClassVar, Literal

from pydantic import Field

from foreloom.core.arrays import State, unnest
from foreloom.core.model import Spec
from foreloom.core.panel import Panel
from foreloom.core.task import MAX_LOOKBACK, Task
from foreloom.core.windows.framing import Framing
from foreloom.core.windows.scaling import Statistics


class WindowedSpec(Spec):
    """A model that reads the panel through `Windows`, and so gets covariates, components and regression for free."""

    reads_inputs: ClassVar[bool] = True
    reads_components: ClassVar[bool] = True
    can_regress: ClassVar[bool] = True

    lookback: int | None = Field(None, ge=1, le=MAX_LOOKBACK)
    scaling: Literal["window", "series"] = "window"
    seasonal_inputs: bool = True
    calendar_inputs: bool = True

    def choose_lookback(self, training: Panel, task: Task) -> int:
        """Return the model's look-back, else the task's, else two horizons or seasons as far as the series allow."""
        if chosen := self.lookback or task.lookback:
            return chosen
        wanted = max(2 * task.horizon, min(2 * task.season, 96), 28)
        return max(2, min(wanted, 512, int(training.median_length) * 2 // 3))

    def framing(self, task: Task, statistics: Statistics) -> Framing:
        """Return the framing of this model's windows. The look-back must have been chosen."""
        assert self.lookback is not None
        if task.regression:
            return Framing(task, statistics, self.lookback, "series", (), self.calendar_inputs)
        periods = task.seasons if self.seasonal_inputs else ()
        return Framing(task, statistics, self.lookback, self.scaling, periods, self.calendar_inputs)

    def restore_framing(self, state: State, task: Task) -> Framing:
        return self.framing(task, Statistics(**unnest("statistics", state)))
