"""What `components` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from foreloom.api.jobs.job import Job
from foreloom.api.options.base import OutputPath, Seed
from foreloom.api.options.report import ReportOptions
from foreloom.api.options.table import TableOptions
from foreloom.core.arrays import Floats
from foreloom.core.file_kinds import FIGURE
from foreloom.core.model import Progress
from foreloom.core.panel import Panel
from foreloom.decompose.many import summaries
from foreloom.decompose.summary import summarise
from foreloom.report.charts.chart import Chart
from foreloom.report.charts.components import components_chart
from foreloom.report.page import Fact, Report, Section, Summarised, Summary, Table
from foreloom.report.text import amount, counted, percent
from foreloom.report.timeline import Timeline, Which
from foreloom.tables.write.results import KeyColumns, join_columns, key_columns, to_frame
from foreloom.tables.write.table_kinds import COMPONENTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DecomposeOptions(TableOptions, ReportOptions):
    method: str = "ceemdan"
    causal: int | None = Field(None, ge=4, le=65_536)
    set: dict[str, Any] = Field(default_factory=dict)
    seed: Seed = 0
    workers: int | None = Field(None, ge=1)
    out: Annotated[OutputPath | None, COMPONENTS] = None
    figure: Annotated[OutputPath | None, FIGURE] = None
    progress: Callable[[Progress], None] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition(Summarised):
    """A target's components. Tables are frames of the kind given."""

    names: list[str]
    notes: list[str]
    _job: Job[DecomposeOptions]
    _panel: Panel
    _parts: Floats
    """(components, rows of the panel)"""

    def __repr__(self) -> str:
        return "\n".join(self._answer().lines())

    @cached_property
    def table(self) -> Any:
        """The ids, the time, the target and one column for each component, at every observed step."""
        return to_frame(self.arrow_table(), self._job.frame)

    @cached_property
    def summary(self) -> Any:
        """For each series and component, the mean `period` in steps and the `share` of the variance."""
        return to_frame(self._summary, self._job.frame)

    def arrow_table(self) -> pa.Table:
        panel, rows, seen = self._panel, self._job.rows, self._panel.observed
        target = rows.keys.targets[0] if len(rows.keys.targets) == 1 else "value"
        keys = key_columns(rows, panel.series[seen], panel.ticks[seen], 1)
        return join_columns(
            keys, {target: panel.target[seen]}, dict(zip(self.names, self._parts[:, seen], strict=True))
        )

    def plot(self, series: Which = 0) -> "Figure":
        """The target and its components, for the series with that position or id."""
        return self._chart(self._timeline.find(series)).figure()

    def report(self) -> Report:
        """The page, which draws the largest series."""
        from foreloom.report.pages.provenance import given_options, reading_section, repeat_section, source_line

        rows, timeline, summary = self._job.rows, self._timeline, self._answer()
        assert summary.table
        sections = [
            Section("Components", [self._chart(self._largest), summary.table]),
            reading_section(self.notes),
            repeat_section("decompose", given_options(self._job.options), rows, self._panel),
        ]
        return Report(summary, source_line(rows, timeline), sections)

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline.of(self._job.rows, self._panel)

    @property
    def _largest(self) -> int:
        return int(self._timeline.sizes.argmax())

    def _parts_of(self, series: int) -> Floats:
        return self._parts[:, slice(*self._panel.offsets[series : series + 2])]

    def _chart(self, series: int) -> Chart:
        parts = self._parts_of(series)
        return components_chart(self._timeline, series, self.names, parts, summarise(parts))

    def _answer(self) -> Summary:
        options, timeline, series = self._job.options, self._timeline, self._largest
        periods, shares = summarise(self._parts_of(series))
        top, several = int(shares.argmax()), len(timeline.index) > 1
        cycle = f"a period of about {amount(periods[top])} steps" if np.isfinite(periods[top]) else "no period"
        whose = f"In the largest series, {timeline.name(series)}, the" if several else "The"
        answer = [
            f"{options.method.upper()} splits {timeline.subject} into {counted(len(self.names), 'component')}. {whose} "
            f"strongest is {self.names[top]}, with {cycle} and {shares[top]:.0%} of the variance.",
            f"Each value comes from the {options.causal:,} steps up to it alone, so it can serve as a model's input."
            if options.causal
            else "Each value depends on later ones, so these components describe the series but must not feed a "
            "forecast. For that, use --causal, or a model such as ceemdan-ridge.",
        ]
        facts = [
            Fact("Components", str(len(self.names)), "they add up to the series"),
            Fact("Strongest", percent(shares[top]), f"of the variance, in {self.names[top]}"),
            Fact(
                "Safe for forecasting",
                "Yes" if options.causal else "No",
                "causal" if options.causal else "whole series",
            ),
        ]
        formats = {"share": percent, "period": lambda period: "" if period is None else amount(period)}
        table = Table.of("Periods in steps, and shares of the variance", self._summary, formats)
        return Summary("Decomposition", timeline.subject, answer, facts, table=table)

    @cached_property
    def _summary(self) -> pa.Table:
        periods, shares = summaries(self._parts, self._panel.offsets)
        series, places = np.indices(periods.shape).reshape(2, -1)
        ids = {name: column.take(series) for name, column in self._job.rows.index.columns.items()}
        named = {"component": pa.array(self.names).take(places)}
        return join_columns(KeyColumns(ids), named, {"period": periods.ravel(), "share": shares.ravel()})
