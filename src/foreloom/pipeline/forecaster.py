"""A fitted model among the steps that make its forecasts keep foreloom's promises."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from foreloom.core.arrays import Floats, State, nest, unnest
from foreloom.core.errors import DataError
from foreloom.core.model import Context, Fitted, Prediction, Spec, ValidationForecasts, Workspace
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import Plan
from foreloom.core.task import Task
from foreloom.models.demand import is_intermittent
from foreloom.models.unread_inputs import note_unused_inputs
from foreloom.pipeline.paths import Paths, groupings, places_of
from foreloom.pipeline.reconciliation import ReconciledForecasts, ReconciledPaths, Reconciliation
from foreloom.pipeline.steps.bounds import Bound
from foreloom.pipeline.steps.calibration import Calibrate
from foreloom.pipeline.steps.cleaning import Cleaner, Undo
from foreloom.pipeline.steps.distribution import Distribute, DistributeDemand
from foreloom.pipeline.steps.regression import HideTarget
from foreloom.pipeline.steps.step import Forecasts, Predict, Step
from foreloom.pipeline.steps.tracking import Track
from foreloom.pipeline.widening import checked_widening, level_origins, level_widening
from foreloom.stats.distributions.anchored import Anchored, Shape
from foreloom.stats.distributions.copula import Copula
from foreloom.stats.distributions.demand import Demand, DemandModel
from foreloom.stats.distributions.dependence import HeldOutErrors
from foreloom.stats.hierarchy.structure import NodePanel, own_values
from foreloom.stats.intervals import Intervals, effective_windows, validation_origins
from foreloom.stats.losses import kind_of

_FITTING_SHARE = 0.96
"""The share of a budget that the fit may take. The rest is left for calibration and for what follows."""
_MOST_TRACKED = 200
"""With more series than this, remaking their latest forecasts would cost more than it is worth."""
_SMALLEST_UPDATE = 0.5
"""An update needs this share of the values that the fit had, or the model would forget more than it learns."""


@dataclass(frozen=True, eq=False)
class Forecaster:
    """A forecaster holds what was learned for each step. Forecasts, backtests and exports all run its `steps`."""

    task: Task
    hide: HideTarget | None
    """The first step of a regression, which a forecast does without."""
    cleaner: Cleaner
    model: Fitted
    intervals: Intervals
    distribute: Distribute | DistributeDemand
    bound: Bound
    seen_until: int
    """The last tick that it has learned from."""
    seen_values: int
    """The number of observed targets that the fit had."""
    errors: HeldOutErrors | Copula | None = field(default=None, repr=False)
    """The held-out errors, or in a loaded model the copula that was fitted to them. An old file has neither."""
    validation: ValidationForecasts | None = field(default=None, repr=False)
    """The uncalibrated forecasts of the validation rows, made before learning from them. They are not saved."""
    widening: Floats | None = None
    """In a hierarchy, the factor by which the distributions of each level are widened before they are reconciled."""
    tracking: bool = True
    """Whether the intervals follow the model's latest errors, if it has a quick form to remake them with."""

    @property
    def spec(self) -> Spec:
        return self.model.spec

    @property
    def centre(self) -> str:
        """The statistic that the point forecast estimates once the cleaning is undone: "median" or "mean"."""
        return self.cleaner.centre(self.model)

    @property
    def gives_mean(self) -> bool:
        """Whether the point forecast is a mean, because the task asks for one or the model has no other."""
        return self.task.point == "mean" or (self.centre == "mean" and isinstance(self.distribute, Distribute))

    @property
    def copula(self) -> Copula:
        """The dependence between steps and between series that paths are drawn with."""
        if isinstance(self.errors, HeldOutErrors):
            return self.errors.copula
        return self.errors or Copula.usual(1 + len(groupings(self.task)))

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The steps in their order: hide the target, clean, predict, undo, calibrate, track, distribute and bound."""
        calibrate = Calibrate(self.intervals, self.task)
        steps = [*self.cleaner.around(self.model), calibrate]
        if isinstance(self.distribute, DistributeDemand):
            return (*steps, self.distribute, self.bound)
        if self.hide:
            steps.insert(0, self.hide)
        elif self.tracking and len(self.bound.signed) <= _MOST_TRACKED + 1 and (quick := self.model.tracking_model):
            steps.append(Track((*self.cleaner.around(quick), calibrate), self.task, self.seen_until))
        return (*steps, self.distribute, self.bound)

    @classmethod
    def fit(cls, spec: Spec, panel: Panel, task: Task, context: Context) -> "Forecaster":
        """Fit, calibrate on the rows that the fit has not learned from, and only then let it learn from them."""
        if context.deadline is None and spec.default_budget:
            context = replace(context, deadline=time.monotonic() + spec.default_budget)
        context, hide = context.share(_FITTING_SHARE), None
        if task.regression:
            spec, hide = spec.for_regression(), HideTarget.of(panel, task)
            panel = hide.measured(panel)
        note_unused_inputs(context, spec, task, panel)
        # A baseline stays what its name says, rather than becoming the mean of a distribution of demand.
        intermittent = not spec.baseline and spec.can_give_mean and is_intermittent(panel, task)
        cleaner = Cleaner.of(panel, _for_the_mean(task) if intermittent else task)
        held = context.plan.validation(panel, task.horizon)
        model = spec.fit(cleaner.cleaned(panel), cleaner.inner_task, context)
        intervals, judged = _calibrated(cleaner, model, panel, held)
        seen = _last_tick(panel), len(own_values(panel))
        distribute: Distribute | DistributeDemand
        if intermittent:
            demand, actual = Demand.at(panel, judged.origins, task), panel.actuals(judged.origins, task.horizon)
            distribute = DistributeDemand(DemandModel.of(judged.prediction.point, demand, actual, judged.origins), task)
        else:
            distribute = Distribute.of(judged, cleaner.centre(model), panel, task)
        fitted = cls(task, hide, cleaner, model, intervals, distribute, Bound.of(panel, task), *seen, validation=judged)
        fitted = fitted.with_errors(judged, panel)
        if isinstance(panel, NodePanel) and len(held):
            of_levels = cleaner.validate(model, panel, level_origins(panel, held))
            fitted = replace(fitted, widening=level_widening(fitted.finished(of_levels, panel), task))
        if context.plan.refresh:
            fitted = replace(fitted, model=model.refresh(cleaner.cleaned(panel), context))
        return fitted

    def update(self, panel: Panel, context: Context) -> "Forecaster":
        """Calibrate on the rows that are new to the model, then let it learn from them and the other recent ones."""
        if (count := len(own_values(panel))) < _SMALLEST_UPDATE * self.seen_values:
            raise DataError(
                "update-too-small",
                "The model learned from {seen:,} values, and would forget them if it were updated on these {count:,} "
                "alone; give it the whole history with the new rows, or forecast without updating.",
                seen=self.seen_values,
                count=count,
            )
        panel = self.measured(panel)
        unseen = Plan(self.seen_until).validation(panel, self.task.horizon)
        intervals = self.intervals.followed_by(_calibrated(self.cleaner, self.model, panel, unseen)[0])
        context = replace(context, plan=Plan(min(self.seen_until, context.plan.train_end)))
        model, bound = self.model.refresh(self.cleaner.cleaned(panel), context), self.bound.having_seen(panel)
        return replace(
            self, model=model, intervals=intervals, bound=bound, seen_until=_last_tick(panel), validation=None
        )

    def forecast(self, panel: Panel, origins: Origins) -> Forecasts:
        """Return the forecasts of all the task's steps, those of the gap included, with their limits.

        The nodes of a hierarchy are reconciled, for which all of them are forecast from the origins' ticks.
        """
        if not isinstance(panel, NodePanel):
            return Forecasts.at(panel, origins).through(self.steps)
        every, chosen = panel.completed(origins)
        base = Forecasts.at(panel, every).through(self.steps)
        paths = Paths(base.distribution, places_of(panel, every, self.task), self.copula, self.task.season)
        reconciliation = Reconciliation.of(base, paths, self.widening, keeps_points=self.spec.baseline)
        return ReconciledForecasts.of(base, reconciliation, chosen, self.task)

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        return self.forecast(panel, origins).prediction

    def paths(self, forecasts: Forecasts, steps: int | None = None) -> Paths:
        """Return the paths of these forecasts over the delivered steps, or over the first `steps` of those."""
        task = self.task
        delivered = forecasts.distribution[:, task.gap : task.gap + (steps or task.delivered)]
        parts = delivered, places_of(forecasts.panel, forecasts.origins, task), self.copula, task.season, task.gap
        if isinstance(forecasts, ReconciledForecasts):
            return ReconciledPaths(*parts, reconciliation=forecasts.reconciliation, chosen=forecasts.chosen)
        return Paths(*parts)

    def with_errors(self, held_out: ValidationForecasts, panel: Panel) -> "Forecaster":
        """Return the forecaster with the shape and the dependence of its errors in some uncalibrated forecasts."""
        task, origins, forecaster = self.task, held_out.origins, replace(self, tracking=False)
        actual, distribution = panel.actuals(origins, task.horizon), forecaster.finished(held_out, panel).distribution
        distribute = self.distribute
        if isinstance(distribute, Distribute) and isinstance(distribution, Anchored):
            shape = Shape.of(distribution, actual, effective_windows(panel, origins, task.horizon))
            distribute, distribution = replace(distribute, shape=shape), replace(distribution, shape=shape)
        # In a hierarchy only the bottom series are drawn from the copula.
        if isinstance(panel, NodePanel) and (bottom := origins.series >= panel.hierarchy.upper).any():
            distribution, actual, origins = distribution[bottom], actual[bottom], origins[bottom]
        errors = HeldOutErrors(distribution, actual, places_of(panel, origins, task), task.season)
        return replace(self, distribute=distribute, errors=errors)

    def finished(self, earlier: ValidationForecasts, panel: Panel) -> Forecasts:
        """Return uncalibrated forecasts that were made earlier, after the steps that follow the model's own."""
        later = (step for step in self.steps if not isinstance(step, Cleaner | Predict | Undo))
        return Forecasts.at(panel, *earlier).through(later)

    def measured(self, panel: Panel) -> Panel:
        """Return a panel as calibration must read it, which in a regression is with the unit of each series' errors."""
        return self.hide.measured(panel) if self.hide else panel

    def for_probing(self, workspace: Workspace) -> "Forecaster":
        """Return a form to ask again and again with altered inputs, whose intervals ignore the errors they cause."""
        return replace(self, model=self.model.sharing(workspace), tracking=False)

    def state(self) -> State:
        state = {name: array for step in self.steps for name, array in step.state().items()}
        state |= nest("copula", self.copula.state()) if self.errors else {}
        state |= {} if self.widening is None else {"widening": self.widening}
        return state | {"seen": np.array([self.seen_until, self.seen_values])}

    @classmethod
    def restore(cls, spec: Spec, state: State, task: Task, device: str) -> "Forecaster":
        own = unnest("model", state)
        cleaner = Cleaner(
            _for_the_mean(task) if "demand" in state else task, own.pop("logarithm") if task.clean else np.zeros(2)
        )
        hide = HideTarget(state["spreads"], task) if task.regression else None
        model, intervals = spec.restore(own, cleaner.inner_task, device), Intervals.restore(unnest("intervals", state))
        until, values = state["seen"].tolist()
        distribute: Distribute | DistributeDemand
        if "demand" in state:
            distribute = DistributeDemand(DemandModel(*state["demand"].tolist()), task)
        else:
            distribute = Distribute.restore(state, task)
        copula = Copula(**arrays) if (arrays := unnest("copula", state)) else None
        bound, widening = Bound(state["signed"], task), checked_widening(state.get("widening"))
        return cls(task, hide, cleaner, model, intervals, distribute, bound, until, values, copula, widening=widening)


def mean_forecasts(several: Sequence[Forecasts]) -> Forecasts:
    """Return the mean of the forecasts that one model's seeds made from the same origins."""
    first, *others = several
    if not others:
        return first
    distribution = first.distribution.averaged_with([each.distribution for each in others])
    mean = replace(first, prediction=Prediction.mean([each.prediction for each in several]), distribution=distribution)
    return mean.with_paths_of(several) if isinstance(mean, ReconciledForecasts) else mean


def _for_the_mean(task: Task) -> Task:
    """Return the task that the model is given. A metric that a median does best at would pull its means down."""
    return task.replace(point="mean", metric=task.metric if task.metric and kind_of(task.metric) == "squared" else None)


def _calibrated(cleaner: Cleaner, model: Fitted, panel: Panel, held: Origins) -> tuple[Intervals, ValidationForecasts]:
    """Return the intervals that forecasts from a sample of these held-out origins call for, and those forecasts."""
    judged = cleaner.validate(model, panel, validation_origins(panel, held, cleaner.task))
    return replace(Intervals.of(judged, cleaner.centre(model), panel, cleaner.task), evidence=len(held)), judged


def _last_tick(panel: Panel) -> int:
    return int(panel.ticks_at(panel.last_observed()).max())
