"""A fit's forecasts of its validation rows, in the form of a backtest."""

from dataclasses import replace

import numpy as np

from foreloom.core.model import Context, Judged, Prediction
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan
from foreloom.evaluation.backtest import Results
from foreloom.models.baselines import baselines
from foreloom.pipeline.forecaster import Forecaster
from foreloom.stats.intervals import Intervals
from foreloom.stats.metrics import Outcomes, Yardsticks


def held_out_results(model: Forecaster, panel: Panel, plan: Plan) -> tuple[list[str], Results] | None:
    """The labels and forecasts of the model and the baselines, on the same windows. None if nothing was held out."""
    assert model.judged is not None
    task, origins = model.task, model.judged.origins
    panel = model.measured(panel)
    said = {model.spec.label: (model.judged, model.centre)}
    for spec in baselines(task.regression):
        baseline = spec.fit(panel, task, Context(plan))
        said.setdefault(spec.label, (Judged(origins, baseline.predict(panel, origins)), baseline.centre))
    actual = panel.actuals(origins, task.horizon)[:, task.gap :]
    if not len(seen := np.flatnonzero(np.count_nonzero(~np.isnan(actual), axis=1))):
        return None
    made = (_crossed(model, _part(judged, seen), centre, panel) for judged, centre in said.values())
    repeats = [[Outcomes(origins.series[seen], actual[seen], *each, task.quantiles)] for each in made]
    yardsticks = Yardsticks.of(plan.training(panel), task.season)
    return list(said), Results(panel.ticks_at(origins[seen]), repeats, yardsticks, task)


def _part(judged: Judged, chosen: np.ndarray) -> Judged:
    point, quantiles = judged.prediction
    return Judged(judged.origins[chosen], Prediction(point[chosen], None if quantiles is None else quantiles[chosen]))


def _crossed(model: Forecaster, judged: Judged, centre: str, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Each half of the period gets its intervals from the other. Fitted to their own rows, they could never miss."""
    ticks = panel.ticks_at(judged.origins)
    early = ticks <= (ticks.min() + ticks.max()) // 2
    point = np.empty_like(judged.prediction.point)
    quantiles = np.empty((*point.shape, len(model.task.quantiles)))
    for own in (half for half in (early, ~early) if half.any()):
        intervals = Intervals.of(_part(judged, own if own.all() else ~own), centre, panel, model.task)
        point[own], quantiles[own] = replace(model, intervals=intervals).finish(_part(judged, own), panel)
    return point[:, model.task.gap :], quantiles[:, model.task.gap :]
