"""The outermost layer of every model: calibrated intervals, bounds and closed rows."""

import time
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Floats, State, nest, unnest
from foreloom.core.errors import DataError
from foreloom.core.model import Context, Fitted, Judged, Prediction, Spec, Standing
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import Plan
from foreloom.core.task import Task
from foreloom.core.totals import Totals
from foreloom.models.regression import for_regression
from foreloom.models.unread_inputs import tell_unlearned, tell_unread
from foreloom.pipeline.cleaning import fit_cleaned, restore_cleaned
from foreloom.pipeline.signs import signed_at, signed_series
from foreloom.pipeline.tracking import tracked
from foreloom.stats.dependence import Dependence
from foreloom.stats.intervals import Intervals

_FITTING_SHARE = 0.96
"""Of a budget. The rest is left for calibration and for what follows the fit."""
_MOST_TRACKED = 200
"""With more series than this, remaking their latest forecasts would cost more than it is worth."""
_SMALLEST_UPDATE = 0.5
"""An update needs this share of the values that the fit had, or the model would forget more than it learns."""


class Limits(NamedTuple):
    """The lowest and highest value that each forecast may take. Each broadcasts to (N, H)."""

    low: Floats
    high: Floats

    def steps(self, start: int, stop: int | None = None) -> "Limits":
        return Limits(*(each if each.shape[1] == 1 else each[:, start:stop] for each in self))


@dataclass(eq=False)
class Forecaster(Fitted):
    """A fitted model whose forecasts keep foreloom's promises."""

    model: Fitted
    task: Task
    intervals: Intervals
    signed: Bools
    """(identities,) Whether each series went below zero in training, stray returns aside."""
    seen_until: int
    """The last tick that it has learned from."""
    seen_values: int
    """How many targets the fit had."""
    spreads: Floats | None = None
    """(identities,) In a regression, each series' deviation in training, which its errors are measured in."""
    dependence: Dependence | None = None
    """Of the errors within the totals that the fit was given."""
    judged: Judged | None = field(default=None, repr=False)
    """What the model said of the validation rows before it learned from them, uncalibrated. It is not saved."""

    def __post_init__(self) -> None:
        self.spec = self.model.spec

    @property
    def standings(self) -> tuple[Standing, ...]:
        return self.model.standings

    @classmethod
    def fit(cls, spec: Spec, panel: Panel, task: Task, context: Context, totals: Totals | None = None) -> "Forecaster":
        """Fit, calibrate on the rows that the fit has not learned from, and only then let it learn from them."""
        if context.deadline is None and spec.default_budget:
            context = replace(context, deadline=time.monotonic() + spec.default_budget)
        context = context.share(_FITTING_SHARE)
        spec, spreads = (for_regression(spec), _spreads(panel)) if task.regression else (spec, None)
        panel = _measured(panel, spreads)
        if spec.innermost.reads_inputs:
            tell_unlearned(context, spec.label, task, panel)
        else:
            known = [each.name for i, each in enumerate(task.columns) if each.role == "known" and i != task.open]
            tell_unread(context, spec.label, task, known, "it reads only the target")
        model, held = fit_cleaned(spec, panel, task, context), context.plan.validation(panel, task.horizon)
        intervals, judged = Intervals.fit(model, panel, held, task)
        signed = _signed(panel, np.zeros(panel.identities.max() + 1, dtype=np.bool_))
        fitted = cls(
            model, task, intervals, signed, _last_tick(panel), int(panel.observed.sum()), spreads, judged=judged
        )
        dependence = fitted.dependence_in(totals, panel, held) if totals else None
        return replace(
            fitted, model=model.refresh(panel, context) if context.plan.refresh else model, dependence=dependence
        )

    def dependence_in(self, totals: Totals, panel: Panel, origins: Origins) -> Dependence | None:
        """How far the errors within each total moved together in forecasts from some of these origins."""
        if not len(origins):
            return None
        panel, task = _measured(panel, self.spreads), self.task
        origins, prediction = self.model.judge(panel, totals.sample(panel, origins))
        layout = totals.layout(origins.series, panel.ticks_at(origins) + 1 + task.gap, task.delivered)
        finished = self._finished(prediction, panel, origins).steps(task.gap)
        return Dependence.of(layout, finished, panel.actuals(origins, task.horizon)[:, task.gap :], task.quantiles)

    def update(self, panel: Panel, context: Context) -> "Forecaster":
        """Calibrate on the rows that are new to the model, then let it learn from them and the other recent ones."""
        if (count := int(panel.observed.sum())) < _SMALLEST_UPDATE * self.seen_values:
            raise DataError(
                f"The model learned from {self.seen_values:,} values, and would forget them if it were updated on "
                f"these {count:,} alone; give it the whole history with the new rows, or forecast without updating."
            )
        panel = _measured(panel, self.spreads)
        unseen = Plan(self.seen_until).validation(panel, self.task.horizon)
        intervals = self.intervals.followed_by(Intervals.fit(self.model, panel, unseen, self.task)[0])
        model = self.model.refresh(panel, replace(context, plan=Plan(min(self.seen_until, context.plan.train_end))))
        signed = _signed(panel, self.signed)
        return replace(self, model=model, intervals=intervals, signed=signed, seen_until=_last_tick(panel), judged=None)

    @classmethod
    def restore(cls, spec: Spec, state: State, task: Task, device: str) -> "Forecaster":
        model = restore_cleaned(spec, unnest("model", state), task, device)
        intervals, (until, values) = Intervals.restore(unnest("intervals", state)), state["seen"].tolist()
        dependence = Dependence(*state["dependence"]) if "dependence" in state else None
        return cls(model, task, intervals, state["signed"], until, values, state.get("spreads"), dependence)

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        """All of the task's steps, those of the gap included."""
        if self.task.regression:
            panel = _measured(replace(panel, target=np.ones_like(panel.target)), self.spreads)
        return self._finished(self.model.predict(panel, origins), panel, origins)

    def _finished(self, prediction: Prediction, panel: Panel, origins: Origins) -> Prediction:
        prediction = self.intervals.apply(prediction, panel, origins, self.task)
        if not self.task.regression and len(self.signed) <= _MOST_TRACKED + 1 and (quick := self.model.quick_form):

            def remake(earlier: Origins) -> Prediction:
                return self.intervals.apply(quick.predict(panel, earlier), panel, earlier, self.task)

            prediction = tracked(prediction, remake, panel, origins, self.task, self.seen_until)
        point, quantiles = prediction
        assert quantiles is not None
        low, high = self.limits(panel, origins)
        return Prediction(point.clip(low, high), quantiles.clip(low[..., None], high[..., None]))

    def limits(self, panel: Panel, origins: Origins) -> Limits:
        task = self.task
        signed = signed_at(panel, origins) & (not task.regression)
        low = np.where(signed | self.signed[panel.identities[origins.series]], -np.inf, 0.0)[:, None]
        high = np.full_like(low, np.inf if task.max is None else task.max)
        low = np.minimum(low, high) if task.min is None else np.full_like(low, task.min)
        if task.open is None:
            return Limits(low, high)
        closed = panel.ahead(task.open, origins, task.horizon) == 0
        return Limits(np.where(closed, 0.0, low), np.where(closed, 0.0, high))

    def state(self) -> State:
        own = {"signed": self.signed, "seen": np.array([self.seen_until, self.seen_values])}
        own |= {} if self.spreads is None else {"spreads": self.spreads}
        own |= {} if self.dependence is None else {"dependence": np.array(self.dependence)}
        return nest("model", self.model.state()) | nest("intervals", self.intervals.state()) | own


def _spreads(panel: Panel) -> Floats:
    """(identities,) An unknown series gets the others' mean."""
    spreads = np.full(panel.identities.max() + 1, np.nan)
    spreads[panel.identities] = panel.moments()[1]
    return np.nan_to_num(spreads, nan=float(np.nanmean(spreads)))


def _measured(panel: Panel, spreads: Floats | None) -> Panel:
    return panel if spreads is None else replace(panel, movement=spreads[panel.identities])


def _last_tick(panel: Panel) -> int:
    return int(panel.ticks_at(panel.last_observed()).max())


def _signed(panel: Panel, before: Bools) -> Bools:
    """`before`, with the series marked that go below zero anywhere in the panel. Unknown series share no mark."""
    signed = before.copy()
    signed[panel.identities[signed_series(panel)]] = True
    signed[0] = False
    return signed
