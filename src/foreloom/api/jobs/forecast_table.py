"""From a request to the forecast table: step by step or in totals, and for each scenario."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from foreloom.api.jobs.fitted_model import FittedModel
from foreloom.api.jobs.request import Request
from foreloom.core.arrays import Floats
from foreloom.core.errors import DataError, warn
from foreloom.core.notice import Notice
from foreloom.core.plan import Plan
from foreloom.core.task import Task
from foreloom.core.totals import Totals
from foreloom.pipeline.forecaster import Forecaster, mean_forecasts
from foreloom.pipeline.steps.step import Limits
from foreloom.pipeline.totals import add_up
from foreloom.report.charts.series import Outlook
from foreloom.stats.dependence import Dependence
from foreloom.tables.panel.future_table import SCENARIO
from foreloom.tables.panel.totals import Summing, summing
from foreloom.tables.write.excel import check_length
from foreloom.tables.write.results import forecast_columns, join_columns, total_columns


def forecast_table(model: FittedModel, requests: list[Request], total: tuple[str, ...]) -> pa.Table:
    """Return the mean of the seeds' forecasts for each request in turn, as steps or as these totals."""
    forecasters, dependence = model.forecasters, model.dependence_within(total)
    levels, tables = forecasters[0].task.quantiles, []
    if total:
        totals, groups = _totals_for(requests, total)
        dependence = dependence or _measured(forecasters[0], requests[0], totals)
    for request in requests:
        of_seeds = [each.forecast(request.panel, request.origins) for each in forecasters]
        delivered, mean = (request.gap, request.gap + request.horizon), mean_forecasts(of_seeds)
        prediction, limits = mean.prediction.steps(*delivered), mean.limits.steps(*delivered)
        points = [each.prediction.steps(*delivered).point for each in of_seeds]
        if request is requests[0] and forecasters[0].task.min is None:
            _report_floor(request, prediction.point, limits)
        if total:
            layout = totals.layout(request.origins.series, request.starts, request.horizon)
            prediction = add_up(prediction, limits, layout, dependence, levels)
            points = [layout.add(each) for each in points]
            keys, kept = total_columns(request.rows, groups, layout), layout.steps.ravel() > 0
        else:
            keys, kept = request.keys(), None
        values = forecast_columns(prediction.point, np.asarray(prediction.quantiles), levels)
        spread = {"spread": np.std(points, axis=0, ddof=1).ravel()} if len(points) > 1 else {}
        plan = {} if request.scenario is None else {SCENARIO: pa.repeat(request.scenario, prediction.point.size)}
        table = join_columns(plan, keys, values, spread)
        tables.append(table if kept is None else table.filter(kept))
    return pa.concat_tables(tables)


def outlooks_of(task: Task, requests: list[Request], table: pa.Table) -> dict[str, Outlook]:
    """Return each scenario's forecast as a page draws it, from a table that holds each request's steps in turn."""
    outlooks, start = {}, 0
    for each in requests:
        ticks = (each.starts[:, None] + np.arange(each.horizon)).ravel()
        own, start = table[start : start + len(ticks)], start + len(ticks)
        quantiles = np.column_stack([own[str(level)].to_numpy() for level in task.quantiles])
        series, point = each.origins.series.repeat(each.horizon), own["forecast"].to_numpy()
        outlook = Outlook(series, ticks, point, quantiles, task.quantiles)
        if task.open is not None:  # The history leaves closed rows out too.
            ahead = each.panel.ahead(task.open, each.origins, each.gap + each.horizon)[:, each.gap :]
            outlook = outlook.where(ahead.ravel() != 0) if ahead.any() else outlook
        outlooks[each.scenario or "forecast"] = outlook
    return outlooks


def _report_floor(request: Request, point: Floats, limits: Limits) -> None:
    """Warn where the floor at zero decided the forecast of a series that has never rested at zero."""
    panel, origins, (low, high) = request.panel, request.origins, limits
    if not (point == 0).any():
        return
    zeros, positive = (
        np.bincount(panel.series[each], minlength=panel.count) for each in (panel.target == 0, panel.target > 0)
    )
    held = ((point == 0) & (low == 0) & (high > 0)).any(axis=1) & (zeros <= 1)[origins.series]
    held &= (positive > zeros)[origins.series]
    if len(series := np.unique(origins.series[held])):
        lowest = -(10 ** int(np.log10(np.nanmax(np.abs(panel.target))) + 3))
        warn(
            Notice(
                "floor",
                "The forecast of {series}{others} would go below zero, and is held there because its history "
                "stays above zero; if it can be negative, lower the floor with `min={lowest}`.",
                series=request.rows.index.name(series[0]),
                others=f" and {len(series) - 1:,} more series" if len(series) > 1 else "",
                lowest=lowest,
            )
        )


def check_output(requests: list[Request], total: tuple[str, ...], out: Path | None) -> None:
    """Refuse, before any training, totals that cannot be made and a table that `out` cannot hold."""
    if total:
        _totals_for(requests, total)
    else:
        check_length(out, sum(len(each.origins) * each.horizon for each in requests))


def _totals_for(requests: list[Request], total: tuple[str, ...]) -> Summing:
    """Return the totals. Series that start apart are refused, as a total that lacked some would pass for a fall."""
    request = requests[0]
    found = summing(request.rows, total, max(int(each.starts.max()) + each.horizon for each in requests))
    groups = found.totals.groups[request.origins.series]
    if np.unique([groups, request.starts], axis=1).shape[1] > len(np.unique(groups)):
        origin = request.rows.when(0, int(request.starts.max()) - request.gap)
        raise DataError(
            "series-misaligned",
            "Series that end at different times cannot be added; align them with `origin={origin}`.",
            origin=origin,
        )
    return found


def _measured(forecaster: Forecaster, request: Request, totals: Totals) -> Dependence | None:
    """Measure the dependence within totals that the fit was not given, from forecasts of the table's latest rows."""
    history, task = request.panel.until(int(request.rows.ends.max())), forecaster.task
    try:
        origins = Plan.default(history, task.horizon).validation(history, task.horizon)
    except DataError:
        origins = history.last_observed()[:0]
    if found := forecaster.dependence_in(totals, history, origins):
        return found
    template = "There is too little history to calibrate these totals, so their intervals are wider than they need be."
    warn(Notice("totals-uncalibrated", template))
    return None
