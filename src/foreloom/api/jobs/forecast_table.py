"""From a request to the forecast table: quantiles or paths, of steps or of totals, and for each scenario."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from foreloom.api.jobs.fitted_model import FittedModel
from foreloom.api.jobs.output import MOST_SAMPLED_VALUES, Output
from foreloom.api.jobs.request import Request
from foreloom.core.arrays import Floats
from foreloom.core.errors import DataError, SettingError, warn
from foreloom.core.model import Prediction
from foreloom.core.notice import Notice
from foreloom.core.task import Task
from foreloom.core.totals import Layout
from foreloom.pipeline.forecaster import Forecaster, mean_forecasts
from foreloom.pipeline.paths import Paths
from foreloom.pipeline.steps.step import Forecasts, Limits
from foreloom.pipeline.summaries import chosen_statistics
from foreloom.pipeline.totals import TotalSummary, paths_for, summed_paths
from foreloom.report.charts.series import Outlook
from foreloom.tables.panel.future_table import SCENARIO
from foreloom.tables.panel.totals import Summing, TotalsWanted, report_absent, summing
from foreloom.tables.write.excel import check_length
from foreloom.tables.write.results import (
    KeyColumns,
    chance_columns,
    forecast_columns,
    join_columns,
    sample_table,
    total_columns,
)


def forecast_table(model: FittedModel, requests: list[Request], output: Output) -> pa.Table:
    """Return the mean of the seeds' forecasts for each request in turn, as the kind of table that `output` asks for."""
    first = requests[0]
    tables: list[pa.Table] = []
    if output.totals or output.samples:
        model = model.with_copula(first.panel.until(int(first.rows.ends.max())))
    if sums := _totals_for(requests, output.totals) if output.totals else None:
        report_absent(sums, first.rows, model.schema)
    for request in requests:
        of_seeds = [each.forecast(request.panel, request.origins) for each in model.forecasters]
        scenario = _Scenario(model.forecaster, request, of_seeds, output)
        if request is first and model.task.min is None:
            mean = scenario.forecasts
            _report_floor(request, mean.prediction.steps(*scenario.span).point, mean.limits.steps(*scenario.span))
        if sums:
            tables += scenario.paths_of_totals(sums) if output.samples else scenario.totals(sums)
        else:
            tables.append(scenario.paths_of_steps() if output.samples else scenario.steps())
    return pa.concat_tables(tables)


@dataclass(frozen=True, eq=False)
class _Scenario:
    """The forecasts for one request, and each table that can be made of them."""

    forecaster: Forecaster
    request: Request
    of_seeds: list[Forecasts]
    output: Output

    @cached_property
    def forecasts(self) -> Forecasts:
        return mean_forecasts(self.of_seeds)

    @property
    def span(self) -> tuple[int, int]:
        """The first step that is delivered, and the one after the last."""
        return self.request.gap, self.request.gap + self.request.horizon

    def steps(self) -> pa.Table:
        prediction, above = self._prediction(self.forecasts, self._levels), self.output.above
        distribution = self.forecasts.distribution[:, slice(*self.span)]
        chances = np.stack([distribution.above(each) for each in above], axis=-1) if above else np.empty(0)
        return join_columns(
            self._plan(prediction.point.size),
            self.request.keys(),
            forecast_columns(prediction.point, np.asarray(prediction.quantiles), self._levels),
            chance_columns(chances, above),
            _spread(self._points_of_seeds),
        )

    def totals(self, sums: Summing) -> Iterator[pa.Table]:
        output, layouts = self.output, _layouts(self.request, sums)
        summaries = [TotalSummary.blank(layout, self._levels, output.above) for layout in layouts]
        paths = self._paths
        for windows, drawn in summed_paths(paths, layouts, paths.affordable(paths_for(self._levels)), output.seed):
            for summary, each in zip(summaries, drawn, strict=True):
                summary.record(windows, each)
        means = self._prediction(self.forecasts).point if self._point == "mean" else None
        for layout, keys, summary in zip(layouts, self._total_keys(sums, layouts), summaries, strict=True):
            point = summary.median if means is None else layout.add(means)
            table = join_columns(
                self._plan(point.size),
                keys,
                forecast_columns(point, summary.quantiles, self._levels),
                chance_columns(summary.above, output.above),
                _spread([layout.add(each) for each in self._points_of_seeds]),
            )
            yield table.filter(layout.steps.ravel() > 0)

    def paths_of_steps(self) -> pa.Table:
        request, samples = self.request, self.output.samples or 0
        values = np.empty((samples, len(request.origins), request.horizon))
        for part, drawn in self._paths.chunks(samples, self.output.seed):
            values[:, part] = drawn.transpose(2, 0, 1)
        return sample_table(join_columns(self._plan(values[0].size), request.keys()), values.reshape(samples, -1))

    def paths_of_totals(self, sums: Summing) -> Iterator[pa.Table]:
        samples, layouts = self.output.samples or 0, _layouts(self.request, sums)
        values = [np.empty((samples, *layout.steps.shape)) for layout in layouts]
        for windows, drawn in summed_paths(self._paths, layouts, samples, self.output.seed):
            for whole, each in zip(values, drawn, strict=True):
                whole[:, windows] = each.transpose(2, 0, 1)
        for layout, keys, whole in zip(layouts, self._total_keys(sums, layouts), values, strict=True):
            kept = layout.steps > 0
            yield sample_table(join_columns(self._plan(kept.size), keys).filter(kept.ravel()), whole[:, kept])

    @property
    def _point(self) -> str:
        return self.output.point or self.forecaster.task.point

    @property
    def _levels(self) -> tuple[float, ...]:
        return self.output.quantiles or self.forecaster.task.quantiles

    @property
    def _paths(self) -> Paths:
        return self.forecaster.paths(self.forecasts, self.request.horizon)

    @cached_property
    def _points_of_seeds(self) -> list[Floats]:
        """Each seed's point forecasts, or none where there is only one seed."""
        return [self._prediction(each).point for each in self.of_seeds] if len(self.of_seeds) > 1 else []

    def _prediction(self, forecasts: Forecasts, levels: tuple[float, ...] | None = None) -> Prediction:
        levels = levels or self.forecaster.task.quantiles
        return chosen_statistics(self.forecaster, forecasts, self._point, levels).steps(*self.span)

    def _plan(self, size: int) -> dict[str, pa.Array]:
        return {} if self.request.scenario is None else {SCENARIO: pa.repeat(self.request.scenario, size)}

    def _total_keys(self, sums: Summing, layouts: list[Layout]) -> Iterator[KeyColumns]:
        for totals, layout in zip(sums.totals, layouts, strict=True):
            yield total_columns(self.request.rows, sums.keys, layout, totals.name if len(layouts) > 1 else None)


def _spread(points: list[Floats]) -> dict[str, Floats]:
    return {"spread": np.std(points, axis=0, ddof=1).ravel()} if points else {}


def _layouts(request: Request, sums: Summing) -> list[Layout]:
    return [each.layout(request.origins.series, request.starts, request.horizon) for each in sums.totals]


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


def check_output(requests: list[Request], output: Output, out: Path | None) -> None:
    """Refuse, before any training, totals that cannot be made and a table that is too long for memory or for `out`."""
    if output.totals:
        sums = _totals_for(requests, output.totals)
        rows = sum(int((layout.steps > 0).sum()) for each in requests for layout in _layouts(each, sums))
    else:
        rows = sum(len(each.origins) * each.horizon for each in requests)
    most = MOST_SAMPLED_VALUES // max(rows, requests[0].gap + requests[0].horizon)
    if output.samples and output.samples > most:
        raise SettingError(
            "too-many-samples",
            "Paths are limited to {limit:,} values, which here allows {most:,} of them; "
            "ask for fewer `samples`, fewer series at a time, or a shorter `horizon`.",
            limit=MOST_SAMPLED_VALUES,
            most=most,
        )
    check_length(out, rows * (output.samples or 1))


def _totals_for(requests: list[Request], wanted: TotalsWanted) -> Summing:
    """Return the totals. Series that start apart are refused, as a total that lacked some would pass for a fall."""
    request = requests[0]
    last = max(int(each.starts.max()) + each.horizon for each in requests)
    found = summing(request.rows, wanted, last, request.horizon)
    groups = found.groups[request.origins.series]
    if np.unique([groups, request.starts], axis=1).shape[1] > len(np.unique(groups)):
        origin = request.rows.when(0, int(request.starts.max()) - request.gap)
        raise DataError(
            "series-misaligned",
            "Series that end at different times cannot be added; align them with `origin={origin}`.",
            origin=origin,
        )
    return found
