"""A model that reads a cleaned panel and answers in the user's units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foreloom.core.arrays import Floats, State
from foreloom.core.cleaning import clip_outliers, differences, repair_zeros
from foreloom.core.errors import DataError
from foreloom.core.model import Context, Fitted, Judged, Prediction, Spec, Standing
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task

LARGEST_LOG = 230.0
"""About that of the largest value that a table may hold."""


@dataclass(frozen=True, eq=False)
class Cleaner:
    """The task's cleaning steps, in the order zeros, clip, log, difference, and the way back from the last two."""

    task: Task
    logarithm: Floats
    """What is added before the log, and what stands in for a sum that is not positive."""

    @classmethod
    def of(cls, panel: Panel, task: Task) -> Self:
        if "log" not in task.clean:
            return cls(task, np.zeros(2))
        if (low := np.nanmin(panel.target)) < 0:
            raise DataError(f"The target goes down to {low:g}, which has no logarithm; leave log out of --clean.")
        positive = panel.target[panel.target > 0]
        small = max(positive.min(), np.median(positive) / 100) if len(positive) else 1.0
        has_zeros = (repair_zeros(panel) if "zeros" in task.clean else panel).target == 0
        return cls(task, np.array([small, small] if has_zeros.any() else [0.0, positive.min() / 2]))

    @property
    def inner_task(self) -> Task:
        """Changes are added up, and only their means add up to anything."""
        return self.task.replace(point="mean") if "difference" in self.task.clean else self.task

    @property
    def clip_span(self) -> int:
        """How many earlier steps an outlier is judged against; 0 where none is clipped."""
        return min(max(100, 4 * self.task.season), 2016) if "clip" in self.task.clean else 0

    def levels(self, panel: Panel) -> Panel:
        """The panel after every step but differencing."""
        task = self.task
        if "zeros" in task.clean:
            panel = repair_zeros(panel)
        if "clip" in task.clean:
            span, columns = self.clip_span, list(panel.columns)
            for i in task.select("past", categorical=False):
                flag = (columns[i] == 0) | (columns[i] == 1)  # A rare flag is far from its mean by nature.
                columns[i] = np.where(flag, columns[i], clip_outliers(columns[i], panel, span))
            panel = replace(panel, target=clip_outliers(panel.target, panel, span), columns=tuple(columns))
        if "log" in task.clean:
            revision = panel.revision and panel.revision._replace(values=self._log(panel.revision.values))
            panel = replace(panel, target=self._log(panel.target), revision=revision)
        return panel

    def inputs(self, levels: Panel) -> Panel:
        return replace(levels, target=differences(levels), revision=None) if "difference" in self.task.clean else levels

    def undo(self, prediction: Prediction, levels: Panel, origins: Origins) -> Prediction:
        """Quantiles of changes do not add up, so those of a differenced series are left to calibration."""
        if "difference" in self.task.clean:
            prediction = Prediction(levels.filled[origins.rows, None] + prediction.point.cumsum(axis=1))
        if "log" not in self.task.clean:
            return prediction
        point, quantiles = prediction
        return Prediction(self._exp(point), None if quantiles is None else self._exp(quantiles))

    def _log(self, values: Floats) -> Floats:
        shifted = values + self.logarithm[0]
        return np.log(np.where(shifted <= 0, self.logarithm[1], shifted))

    def _exp(self, values: Floats) -> Floats:
        return np.exp(np.minimum(values, LARGEST_LOG)) - self.logarithm[0]


@dataclass(eq=False)
class Cleaned(Fitted):
    model: Fitted
    cleaner: Cleaner

    def __post_init__(self) -> None:
        self.spec = self.model.spec

    @property
    def quick_form(self) -> Fitted | None:
        return (quick := self.model.quick_form) and Cleaned(quick, self.cleaner)

    @property
    def standings(self) -> tuple[Standing, ...]:
        return self.model.standings

    @property
    def centre(self) -> str:
        task = self.cleaner.task
        if "log" in task.clean:
            return "median"
        return "mean" if "difference" in task.clean and task.point == "mean" else self.model.centre

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        levels = self.cleaner.levels(panel)
        return self.cleaner.undo(self.model.predict(self.cleaner.inputs(levels), origins), levels, origins)

    def judge(self, panel: Panel, origins: Origins) -> Judged:
        levels = self.cleaner.levels(panel)
        origins, prediction = self.model.judge(self.cleaner.inputs(levels), origins)
        return Judged(origins, self.cleaner.undo(prediction, levels, origins))

    def unwrap(self, panel: Panel) -> tuple[Fitted, Panel]:
        return self.model.unwrap(self.cleaner.inputs(self.cleaner.levels(panel)))

    def refresh(self, panel: Panel, context: Context) -> Fitted:
        return Cleaned(self.model.refresh(self.cleaner.inputs(self.cleaner.levels(panel)), context), self.cleaner)

    def state(self) -> State:
        return self.model.state() | {"logarithm": self.cleaner.logarithm}


def fit_cleaned(spec: Spec, panel: Panel, task: Task, context: Context) -> Fitted:
    """`spec.fit`, with the task's cleaning. The result takes panels as they are and forecasts in their units."""
    if not task.clean:
        return spec.fit(panel, task, context)
    cleaner = Cleaner.of(panel, task)
    return Cleaned(spec.fit(cleaner.inputs(cleaner.levels(panel)), cleaner.inner_task, context), cleaner)


def restore_cleaned(spec: Spec, state: State, task: Task, device: str) -> Fitted:
    if not task.clean:
        return spec.restore(state, task, device)
    cleaner = Cleaner(task, state["logarithm"])
    own = {name: array for name, array in state.items() if name != "logarithm"}
    return Cleaned(spec.restore(own, cleaner.inner_task, device), cleaner)
