"""The outermost layer of every model: calibrated intervals, and the floor at zero."""

from dataclasses import dataclass

import numpy as np

from foreloom.core.arrays import Bools, State, latest, nest, unnest
from foreloom.core.model import Context, Fitted, Prediction, Spec
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task
from foreloom.evaluation.calibration import Intervals
from foreloom.models.cleaned import fit_cleaned, restore_cleaned

_FITTING_SHARE = 0.96
"""Of a budget. The rest is left for calibration and for what follows the fit."""


@dataclass(eq=False)
class Forecaster(Fitted):
    """A fitted model whose forecasts keep foreloom's promises."""

    model: Fitted
    task: Task
    intervals: Intervals
    signed: Bools
    """(identities,) Whether each series was ever negative in training."""

    def __post_init__(self) -> None:
        self.spec = self.model.spec

    @classmethod
    def fit(cls, spec: Spec, panel: Panel, task: Task, context: Context) -> "Forecaster":
        """Fit, calibrate on the rows that the fit has not learned from, and only then let it learn from them."""
        context = context.share(_FITTING_SHARE)
        model = fit_cleaned(spec, panel, task, context)
        intervals = Intervals.fit(model, panel, context.plan.validation(panel, task.horizon), task)
        if context.plan.refresh:
            model = model.refresh(panel, context)
        signed = np.zeros(panel.identities.max() + 1, dtype=np.bool_)
        signed[panel.identities[panel.series[panel.target < 0]]] = True
        return cls(model, task, intervals, signed)

    @classmethod
    def restore(cls, spec: Spec, state: State, task: Task, device: str) -> "Forecaster":
        intervals = Intervals(state["offsets"])
        return cls(restore_cleaned(spec, unnest("model", state), task, device), task, intervals, state["signed"])

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        prediction = self.intervals.apply(self.model.predict(panel, origins), panel, origins, self.task)
        assert prediction.quantiles is not None
        signed = latest(panel.target < 0, panel.first)[origins.rows] >= 0
        floor = np.where(signed | self.signed[panel.identities[origins.series]], -np.inf, 0.0)[:, None]
        return Prediction(np.maximum(prediction.point, floor), np.maximum(prediction.quantiles, floor[..., None]))

    def state(self) -> State:
        return nest("model", self.model.state()) | {"offsets": self.intervals.offsets, "signed": self.signed}
