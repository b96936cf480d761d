"""The step that cleans a model's inputs, and the step that takes its forecasts back to the user's units."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from foreloom.core.arrays import Floats, State
from foreloom.core.cleaning import LARGEST_LOG, clip_outliers, clip_span, differences, is_flag, repair_zeros
from foreloom.core.errors import DataError
from foreloom.core.model import Fitted, Prediction, ValidationForecasts
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task
from foreloom.pipeline.steps.step import Forecasts, Predict, Step

if TYPE_CHECKING:
    from foreloom.pipeline.steps.step_graph import StepGraph


@dataclass(frozen=True, eq=False)
class Cleaner(Step):
    """Apply the task's cleaning in the order zeros, clip, log, difference."""

    task: Task
    logarithm: Floats
    """The number that is added before the log is taken, and the one that stands in for a sum that is not positive."""

    @classmethod
    def of(cls, panel: Panel, task: Task) -> Self:
        if "log" not in task.clean:
            return cls(task, np.zeros(2))
        if (low := np.nanmin(panel.target)) < 0:
            raise DataError(
                "negative-log",
                "The target goes down to {low:g}, which has no logarithm; leave log out of `clean`.",
                low=float(low),
            )
        positive = panel.target[panel.target > 0]
        small = max(positive.min(), np.median(positive) / 100) if len(positive) else 1.0
        has_zeros = (repair_zeros(panel) if "zeros" in task.clean else panel).target == 0
        return cls(task, np.array([small, small] if has_zeros.any() else [0.0, positive.min() / 2]))

    @property
    def inner_task(self) -> Task:
        """The task that the model is given. A model of changes forecasts their means, as medians do not add up."""
        return self.task.replace(point="mean") if "difference" in self.task.clean else self.task

    def levels(self, panel: Panel) -> Panel:
        """Return the panel after every step but differencing."""
        task = self.task
        if "zeros" in task.clean:
            panel = repair_zeros(panel)
        if "clip" in task.clean:
            span, columns = clip_span(task), list(panel.columns)
            for i in task.select("past", categorical=False):
                columns[i] = np.where(is_flag(columns[i]), columns[i], clip_outliers(columns[i], panel, span))
            panel = replace(panel, target=clip_outliers(panel.target, panel, span), columns=tuple(columns))
        if "log" in task.clean:
            revision = panel.revision and panel.revision._replace(values=self._log(panel.revision.values))
            panel = replace(panel, target=self._log(panel.target), revision=revision)
        return panel

    def _inputs(self, levels: Panel) -> Panel:
        return replace(levels, target=differences(levels), revision=None) if "difference" in self.task.clean else levels

    def cleaned(self, panel: Panel) -> Panel:
        """Return the panel as the model reads it."""
        return self._inputs(self.levels(panel))

    def apply(self, forecasts: Forecasts) -> Forecasts:
        levels = self.levels(forecasts.panel)
        return replace(forecasts, levels=levels, inputs=self._inputs(levels))

    def graph(self) -> "StepGraph":
        from foreloom.pipeline.steps.cleaning_graph import clean_graph

        return clean_graph(self.task, self.logarithm)

    def state(self) -> State:
        return {"model/logarithm": self.logarithm} if self.task.clean else {}

    def around(self, model: Fitted) -> tuple[Step, ...]:
        """Return the steps that take a panel to a model's uncalibrated forecasts, in the user's units."""
        return self, Predict(model), Undo(self)

    def validate(self, model: Fitted, panel: Panel, origins: Origins) -> ValidationForecasts:
        """Return uncalibrated forecasts from as many of these held-out origins as the model finds worth their cost."""
        cleaned = self.apply(Forecasts.at(panel, origins))
        origins, prediction = model.validate(cleaned.inputs, origins)
        return ValidationForecasts(
            origins, Undo(self).apply(replace(cleaned, origins=origins, prediction=prediction)).prediction
        )

    def centre(self, model: Fitted) -> str:
        """Return what a model's point forecast estimates once the cleaning is undone: "median" or "mean"."""
        if "log" in self.task.clean:
            return "median"
        return "mean" if "difference" in self.task.clean and self.task.point == "mean" else model.centre

    def _log(self, values: Floats) -> Floats:
        shifted = values + self.logarithm[0]
        return np.log(np.where(shifted <= 0, self.logarithm[1], shifted))

    def exp(self, values: Floats) -> Floats:
        """Return logarithms in the user's units."""
        return np.exp(np.minimum(values, LARGEST_LOG)) - self.logarithm[0]


@dataclass(frozen=True, eq=False)
class Undo(Step):
    """Add up forecast changes and undo the logarithm. Quantiles of changes do not add up, and so are dropped."""

    cleaner: Cleaner

    def apply(self, forecasts: Forecasts) -> Forecasts:
        point, quantiles = forecasts.prediction
        if "difference" in self.cleaner.task.clean:
            point, quantiles = forecasts.levels.filled[forecasts.origins.rows, None] + point.cumsum(axis=1), None
        if "log" in self.cleaner.task.clean:
            point, quantiles = self.cleaner.exp(point), None if quantiles is None else self.cleaner.exp(quantiles)
        return replace(forecasts, prediction=Prediction(point, quantiles))

    def graph(self) -> "StepGraph":
        from foreloom.pipeline.steps.cleaning_graph import undo_graph

        return undo_graph(self.cleaner.task, self.cleaner.logarithm)
