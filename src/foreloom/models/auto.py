"""The default model: whichever simple one forecasts the validation rows best."""

import time
from typing import ClassVar

import numpy as np

from foreloom.core.arrays import State
from foreloom.core.errors import FileError
from foreloom.core.model import Context, Fitted, Spec
from foreloom.core.panel import Panel
from foreloom.core.scaling import error_units
from foreloom.core.task import Task
from foreloom.models.baselines import Naive, SeasonalNaive
from foreloom.models.ridge import Ridge


class Auto(Spec):
    """Chooses among naive, seasonal naive and ridge. What it returns is the chosen model itself."""

    name: ClassVar[str] = "auto"

    def fit(self, panel: Panel, task: Task, context: Context) -> Fitted:
        origins = context.plan.validation(panel, task.horizon).sample(4096)
        members = [spec.fit(panel, task, context) for spec in (SeasonalNaive(), Naive())]
        if not len(origins):
            return members[0]
        if context.deadline is None or time.monotonic() < context.deadline:
            members.append(Ridge().fit(panel, task, context))
        actual, units = panel.actuals(origins, task.horizon), error_units(panel)[origins.series, None]
        power = 2 if task.point == "mean" else 1
        losses = [np.nanmean((np.abs(actual - m.predict(panel, origins).point) / units) ** power) for m in members]
        best = members[int(np.argmin(losses))]
        table = ", ".join(f"{member.spec.label} {loss:.3f}" for member, loss in zip(members, losses, strict=True))
        context.notes.append(f"auto chose {best.spec.label} by scaled validation error: {table}.")
        return best

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        raise FileError("The model file names no chosen model; fit and save it again.")
