"""The summary of a fitted model, and the page of a forecast that it made.

Each function takes the model's `evidence`, or else the sentence that says why it has none.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from foreloom.core.notice import joined
from foreloom.core.task import Task
from foreloom.pipeline.forecaster import Forecaster
from foreloom.report.charts.chart import Chart
from foreloom.report.charts.series import Outlook, forecast_chart
from foreloom.report.diagnosis import diagnose
from foreloom.report.evidence import Evidence
from foreloom.report.page import Report, Section, Summary, Table
from foreloom.report.pages.provenance import Provenance
from foreloom.report.sections import evidence_sections, members_table
from foreloom.report.timeline import Timeline, Which
from foreloom.report.verdict import outlook_in_words, performance_in_words

_LISTED_ROWS, _OPEN_ROWS = 200, 20
_UNRECONCILED = (
    "The scores below pool all nodes, and are those of each node's own forecast before it was reconciled. "
    "The report of a backtest scores the reconciled forecasts of each level, beside bottom-up."
)


def model_summary(model: Forecaster, evidence: Evidence | str, learned_from: str) -> Summary:
    """Return what a model learned from, and how it did on its validation rows."""
    table = members_table(model.model.leaderboard_rows) if model.model.leaderboard_rows else None
    headline = joined(["It learned from", learned_from], " ")
    if isinstance(evidence, str):
        return Summary("Model", model.spec.label, [headline, evidence], table=table)
    lines, facts = performance_in_words(evidence)
    return Summary("Model", model.spec.label, [headline, *lines], facts, diagnose(evidence), table)


def outlook_chart(
    timeline: Timeline,
    outlooks: dict[str, Outlook],
    task: Task,
    evidence: Evidence | str,
    wanted: Which | list[Which] | None = None,
) -> Chart:
    """Return the chart of a forecast for the series wanted, or else for the largest and those validated worst."""
    errors = None
    if isinstance(evidence, Evidence):
        places = np.array([evidence.timeline.index.positions.get(each, -1) for each in timeline.index.labels])
        errors = np.append(evidence.series_errors(evidence.lead), np.nan)[places]
    return forecast_chart(timeline, outlooks, task.season, errors, wanted)


def forecast_page(
    model: Summary,
    evidence: Evidence | str,
    task: Task,
    outlooks: dict[str, Outlook],
    table: pa.Table,
    total: Sequence[str],
    provenance: Provenance,
) -> Report:
    """Return the page of a forecast. The `outlooks` hold its single steps, and the `table` any totals of them."""
    timeline = Timeline.of(provenance.rows)
    lines, fact = outlook_in_words(timeline, outlooks, task)
    summary = replace(
        model, kind="Forecast", title=timeline.subject, answer=[*lines, *model.answer[1:]], facts=[fact, *model.facts]
    )
    title = f"The totals by {', '.join(total)}" if total else "The forecast as a table"
    listed = Table.of(title, table, most=_LISTED_ROWS, folded=not total or len(table) > _OPEN_ROWS)
    sections = [Section("Forecast", [outlook_chart(timeline, outlooks, task, evidence), listed])]
    if isinstance(evidence, Evidence):
        sections += [Section("Levels", [_UNRECONCILED])] if timeline.has_levels else []
        sections += evidence_sections(evidence, evidence.scores)
    return provenance.report(summary, [*sections, provenance.fit_section(task.clean)])
