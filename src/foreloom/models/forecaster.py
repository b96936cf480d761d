"""The outermost layer of every model: calibrated intervals, and the floor at zero."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Floats, State, latest, nest, unnest
from foreloom.core.errors import DataError
from foreloom.core.model import Context, Fitted, Prediction, Spec, Standing
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import Plan
from foreloom.core.task import Task
from foreloom.evaluation.calibration import Intervals
from foreloom.models.cleaned import fit_cleaned, restore_cleaned

_FITTING_SHARE = 0.96
"""Of a budget. The rest is left for calibration and for what follows the fit."""
_SMALLEST_UPDATE = 0.5
"""An update needs this share of the values that the fit had, or the model would forget more than it learns."""


class Limits(NamedTuple):
    """The lowest and highest value that each forecast may take. Each broadcasts to (N, H)."""

    low: Floats
    high: Floats


@dataclass(eq=False)
class Forecaster(Fitted):
    """A fitted model whose forecasts keep foreloom's promises."""

    model: Fitted
    task: Task
    intervals: Intervals
    signed: Bools
    """(identities,) Whether each series was ever negative in training."""
    seen_until: int
    """The last tick that it has learned from."""
    seen_values: int
    """How many targets the fit had."""

    def __post_init__(self) -> None:
        self.spec = self.model.spec

    @property
    def standings(self) -> tuple[Standing, ...]:
        return self.model.standings

    @classmethod
    def fit(cls, spec: Spec, panel: Panel, task: Task, context: Context) -> "Forecaster":
        """Fit, calibrate on the rows that the fit has not learned from, and only then let it learn from them."""
        if context.deadline is None and spec.default_budget:
            context = replace(context, deadline=time.monotonic() + spec.default_budget)
        context = context.share(_FITTING_SHARE)
        model = fit_cleaned(spec, panel, task, context)
        intervals = Intervals.fit(model, panel, context.plan.validation(panel, task.horizon), task)
        if context.plan.refresh:
            model = model.refresh(panel, context)
        signed = _signed(panel, np.zeros(panel.identities.max() + 1, dtype=np.bool_))
        return cls(model, task, intervals, signed, _last_tick(panel), int(panel.observed.sum()))

    def update(self, panel: Panel, context: Context) -> "Forecaster":
        """Calibrate on the rows that are new to the model, then let it learn from them and the other recent ones."""
        if (count := int(panel.observed.sum())) < _SMALLEST_UPDATE * self.seen_values:
            raise DataError(
                f"The model learned from {self.seen_values:,} values, and would forget them if it were updated on "
                f"these {count:,} alone; give it the whole history with the new rows, or forecast without updating."
            )
        unseen = Plan(self.seen_until).validation(panel, self.task.horizon)
        intervals = self.intervals.followed_by(Intervals.fit(self.model, panel, unseen, self.task))
        model = self.model.refresh(panel, replace(context, plan=Plan(min(self.seen_until, context.plan.train_end))))
        signed = _signed(panel, self.signed)
        return replace(self, model=model, intervals=intervals, signed=signed, seen_until=_last_tick(panel))

    @classmethod
    def restore(cls, spec: Spec, state: State, task: Task, device: str) -> "Forecaster":
        model = restore_cleaned(spec, unnest("model", state), task, device)
        return cls(model, task, Intervals.restore(unnest("intervals", state)), state["signed"], *state["seen"].tolist())

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        point, quantiles = self.intervals.apply(self.model.predict(panel, origins), panel, origins, self.task)
        assert quantiles is not None
        low, high = self.limits(panel, origins)
        return Prediction(point.clip(low, high), quantiles.clip(low[..., None], high[..., None]))

    def limits(self, panel: Panel, origins: Origins) -> Limits:
        signed = latest(panel.target < 0, panel.first)[origins.rows] >= 0
        low = np.where(signed | self.signed[panel.identities[origins.series]], -np.inf, 0.0)[:, None]
        return Limits(low, np.full_like(low, np.inf))

    def state(self) -> State:
        own = {"signed": self.signed, "seen": np.array([self.seen_until, self.seen_values])}
        return nest("model", self.model.state()) | nest("intervals", self.intervals.state()) | own


def _last_tick(panel: Panel) -> int:
    return int(panel.ticks_at(panel.last_observed()).max())


def _signed(panel: Panel, before: Bools) -> Bools:
    """`before`, with the series marked that are negative anywhere in the panel. Unknown series share no mark."""
    signed = before.copy()
    signed[panel.identities[panel.series[panel.target < 0]]] = True
    signed[0] = False
    return signed
