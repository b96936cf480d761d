"""A fitted model's report, figures and diagnoses."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from foreloom.api.jobs.request import Asked, Request
from foreloom.core.model import Spec
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan
from foreloom.core.task import Task
from foreloom.models.baselines import baselines
from foreloom.pipeline.forecaster import Forecaster
from foreloom.report.charts.chart import Chart
from foreloom.report.charts.series import Outlook, forecast_chart
from foreloom.report.comparisons import Comparisons
from foreloom.report.evidence import Evidence
from foreloom.report.evidenced import Evidenced
from foreloom.report.fit_record import FitRecord
from foreloom.report.held_out import held_out_results
from foreloom.report.page import Report, Section, Summary, Table
from foreloom.report.pages.provenance import read_panel, reading_section, repeat_section, source_line
from foreloom.report.sections import evidence_sections, members_table, score_table
from foreloom.report.timeline import Timeline, Which
from foreloom.report.verdict import gain_in_words, outlook_in_words, trust_in_words
from foreloom.stats.losses import aim
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LISTED_ROWS, _OPEN_ROWS = 200, 20
_NOT_KEPT = "A model that was loaded or updated has no held-out forecasts; fit it again, or run a backtest."
_NONE_HELD = "The history is too short to hold any rows out, so nothing shows how far to trust this model."


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What a model keeps of its fit until its evidence is asked for: the target, and no inputs."""

    asked: Spec
    panel: Panel
    plan: Plan
    timeline: Timeline

    @classmethod
    def of(cls, asked: Spec, rows: Rows, panel: Panel, plan: Plan, task: Task) -> Self:
        columns = [
            each if i == task.open else np.broadcast_to(each.dtype.type(0), each.shape)
            for i, each in enumerate(panel.columns)
        ]
        return cls(asked, replace(panel, columns=tuple(columns), issues={}), plan, Timeline.of(rows, panel))


class ForecastReport(Evidenced):
    forecaster: Forecaster
    schema: Schema
    notes: tuple[str, ...]
    held_out: HeldOut | None

    @property
    @abstractmethod
    def config(self) -> dict[str, Any]: ...

    @abstractmethod
    def _requests(
        self, data: Any, future: Any, asked: Asked, static_file: Any, reading: dict[str, Any]
    ) -> tuple[list[Request], Asked]: ...

    @abstractmethod
    def answer(self, requests: list[Request], total: tuple[str, ...]) -> pa.Table: ...

    def plot(
        self, data: Any, future: Any = None, *, series: Which | list[Which] | None = None, **options: Any
    ) -> "Figure":
        """The recent history, and the forecast that `predict` gives, with its bands.

        `series` is a position, an id or a list of them. By default the largest and the worst are drawn.
        """
        requests = self._asked(data, future, options)[0]
        outlooks = self._outlooks(requests, self.answer(requests, ()))
        return self._chart(Timeline.of(requests[0].rows), outlooks, series).figure()

    def report(self, data: Any, future: Any = None, **options: Any) -> Report:
        """The page for the forecast that `predict` gives. Its `save` writes it, and `save_figures` its figures.

        As in `plot`, the options are those of `predict` that say what to read and what to forecast.
        """
        requests, asked = self._asked(data, future, options)
        return self.page(requests, asked.total, self.answer(requests, asked.total), future)

    def _asked(self, data: Any, future: Any, options: dict[str, Any]) -> tuple[list[Request], Asked]:
        asked = Asked(**{name: options.pop(name) for name in Asked.model_fields if name in options})
        return self._requests(data, future, asked, options.pop("static_file", None), options)

    def page(self, requests: list[Request], total: tuple[str, ...], table: pa.Table, future: Any) -> Report:
        """The report of a `table` that answers these requests."""
        request, own, evidence, task = requests[0], self._answer(), self._evidence, self.forecaster.task
        timeline = Timeline.of(request.rows)
        outlooks = self._outlooks(requests, self.answer(requests, ()) if total else table)
        lines, fact = outlook_in_words(timeline, outlooks, task.replace(horizon=task.gap + request.horizon))
        summary = replace(
            own, kind="Forecast", title=timeline.subject, answer=[*lines, *own.answer[1:]], facts=[fact, *own.facts]
        )
        title = f"The totals by {', '.join(total)}" if total else "The forecast as a table"
        listed = Table.of(title, table, most=_LISTED_ROWS, folded=not total or len(table) > _OPEN_ROWS)
        config = self.config | ({} if future is None else {"future": future})
        read = request.panel if task.regression else read_panel(request.rows, self.schema)
        sections = [
            Section("Forecast", [self._chart(timeline, outlooks, None), listed]),
            *([] if isinstance(evidence, str) else evidence_sections(evidence, score_table(evidence))),
            reading_section(self.notes, config | {"gaps": self.schema.reading.gaps}),
            repeat_section("forecast", config, request.rows, read),
        ]
        return Report(summary, source_line(request.rows, timeline), sections)

    def _outlooks(self, requests: list[Request], table: pa.Table) -> dict[str, Outlook]:
        """`table` holds each request's steps in turn."""
        task, outlooks, start = self.forecaster.task, {}, 0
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

    def _chart(self, timeline: Timeline, outlooks: dict[str, Outlook], wanted: Which | list[Which] | None) -> Chart:
        errors = None
        if not isinstance(evidence := self._evidence, str):
            places = np.array([evidence.timeline.index.positions.get(each, -1) for each in timeline.index.labels])
            errors = np.append(evidence.series_errors(evidence.lead), np.nan)[places]
        return forecast_chart(timeline, outlooks, self.forecaster.task.season, errors, wanted)

    @cached_property
    def _evidence(self) -> Evidence | str:
        model, held = self.forecaster, self.held_out
        if held is None or model.judged is None:
            return _NOT_KEPT
        if (found := held_out_results(model, held.panel, held.plan)) is None:
            return _NONE_HELD
        fits = {model.spec.label: FitRecord.of(held.asked, model, held.panel, held.plan)}
        (labels, results), simple = found, frozenset(each.label for each in baselines(model.task.regression))
        compared = Comparisons(results, labels, aim(model.task), simple)
        return Evidence(labels, results, held.timeline, compared, fits, True, model.spec.label)

    def _answer(self) -> Summary:
        model, evidence = self.forecaster, self._evidence
        table = members_table(model.model.standings) if model.model.standings else None
        headline = f"It learned from {self.notes[0]}"
        if isinstance(evidence, str):
            return Summary("Model", model.spec.label, [headline, evidence], table=table)
        (gains, gain), (trust, figures) = gain_in_words(evidence), trust_in_words(evidence)
        return Summary("Model", model.spec.label, [headline, *gains, *trust], [*gain, *figures], self.diagnoses, table)
