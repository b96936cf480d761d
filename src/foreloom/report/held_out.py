"""A fit's forecasts of its validation rows, in the form of a backtest."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foreloom.core.model import Context, Prediction, Spec, ValidationForecasts
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan
from foreloom.core.task import Task
from foreloom.evaluation.backtest import Results
from foreloom.models.baselines import baselines
from foreloom.pipeline.forecaster import Forecaster
from foreloom.report.comparisons import Comparisons
from foreloom.report.evidence import Evidence
from foreloom.report.fit_record import FitRecord
from foreloom.report.timeline import Timeline
from foreloom.stats.intervals import Intervals
from foreloom.stats.losses import aim
from foreloom.stats.metrics import Outcomes, SeriesScales
from foreloom.tables.rows.rows import Rows


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What a model keeps of its fit until its evidence is asked for: the target, and no inputs."""

    given: Spec
    """The model as the user gave it, before fitting chose any settings."""
    panel: Panel
    plan: Plan
    timeline: Timeline

    @classmethod
    def of(cls, given: Spec, rows: Rows, panel: Panel, plan: Plan, task: Task) -> Self:
        """Keep what is needed of a fit's panel. Its inputs become zeros that take no memory, but for the open flag."""
        columns = [
            each if i == task.open else np.broadcast_to(each.dtype.type(0), each.shape)
            for i, each in enumerate(panel.columns)
        ]
        return cls(given, replace(panel, columns=tuple(columns), issues={}), plan, Timeline.of(rows, panel))

    def evidence(self, model: Forecaster) -> Evidence | None:
        """Return the forecasts of the model and the baselines on the same windows, or None if none were held out."""
        assert model.validation is not None
        task, origins, panel = model.task, model.validation.origins, model.measured(self.panel)
        actual = panel.actuals(origins, task.horizon)[:, task.gap :]
        if not len(seen := np.flatnonzero(np.count_nonzero(~np.isnan(actual), axis=1))):
            return None
        forecasts, simple = {model.spec.label: (model.validation, model.centre)}, baselines(task.regression)
        for spec in simple:
            baseline = spec.fit(panel, task, Context(self.plan))
            forecasts.setdefault(
                spec.label, (ValidationForecasts(origins, baseline.predict(panel, origins)), baseline.centre)
            )
        finished = (_cross_calibrated(model, _part(each, seen), centre, panel) for each, centre in forecasts.values())
        repeats = [[Outcomes(origins.series[seen], actual[seen], *each, task.quantiles)] for each in finished]
        series_scales = SeriesScales.of(self.plan.training(panel), task.season)
        labels, results = list(forecasts), Results(panel.ticks_at(origins[seen]), repeats, series_scales, task)
        compared = Comparisons(results, labels, aim(task), frozenset(each.label for each in simple))
        fits = {model.spec.label: FitRecord.of(self.given, model, self.panel, self.plan)}
        return Evidence(labels, results, self.timeline, compared, fits, validation=True, subject=model.spec.label)


def _part(judged: ValidationForecasts, chosen: np.ndarray) -> ValidationForecasts:
    point, quantiles = judged.prediction
    return ValidationForecasts(
        judged.origins[chosen], Prediction(point[chosen], None if quantiles is None else quantiles[chosen])
    )


def _cross_calibrated(
    model: Forecaster, judged: ValidationForecasts, centre: str, panel: Panel
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points and quantiles. Each half of the period is calibrated on the other, or it could never miss."""
    ticks = panel.ticks_at(judged.origins)
    early = ticks <= (ticks.min() + ticks.max()) // 2
    point = np.empty_like(judged.prediction.point)
    quantiles = np.empty((*point.shape, len(model.task.quantiles)))
    for own in (half for half in (early, ~early) if half.any()):
        intervals = Intervals.of(_part(judged, own if own.all() else ~own), centre, panel, model.task)
        point[own], quantiles[own] = replace(model, intervals=intervals).finished(_part(judged, own), panel).prediction
    return point[:, model.task.gap :], quantiles[:, model.task.gap :]
