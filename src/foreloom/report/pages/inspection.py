"""The page of an inspection, and its form as lines of text.

Both end with a command to run, so both spell options as the command line does.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Floats
from foreloom.core.notice import Notice, joined, worded
from foreloom.report.charts.chart import Chart
from foreloom.report.charts.inspection import overview_chart, series_chart, sketch_series
from foreloom.report.command_line import as_flag
from foreloom.report.page import Code, Fact, Report, Section, Summary, Table, Terms
from foreloom.report.pages.provenance import Provenance
from foreloom.report.survey import PROFILED_STEPS, Survey
from foreloom.report.text import counted, percent
from foreloom.report.timeline import Timeline, Which
from foreloom.stats.profile import Season, autocorrelation
from foreloom.tables.digest import reading_notes
from foreloom.tables.rows.duplicates import REPEAT_CODES

_LISTED_COLUMNS = 60


@dataclass(frozen=True, eq=False)
class InspectionPage:
    """What was found in a table."""

    survey: Survey
    contents: str
    """The line that says how many values and series the table holds."""
    roles: list[tuple[str, str, str]]
    """Each column's name, its role and the reason for that role."""
    seasons: list[Season]
    assumptions: list[str]

    def summary(self) -> Summary:
        """Return the head of the page: the table's size, gaps, outliers and seasons."""
        panel, gaps = self.survey.panel, self.survey.gaps[1]
        periods, missing = " and ".join(f"{each.period:,}" for each in self.seasons), int(gaps.sum())
        answer = [
            joined(["The table holds", self.contents], " "),
            f"It repeats every {periods} steps." if periods else "No season was found in it.",
            *(f"Assumed {assumption}" for assumption in self.assumptions),
        ]
        facts = [
            Fact("Series", f"{panel.count:,}", f"the longest has {counted(int(panel.lengths.max()), 'step')}"),
            Fact("Missing steps", percent(missing / len(panel.target)), f"{missing:,} in {counted(len(gaps), 'gap')}"),
            Fact("Outliers", f"{self.survey.outliers:,}", "beyond 3σ of their series' mean"),
            Fact("Seasons", periods.replace(" and", ",") or "None", self._timeline.step_label if periods else ""),
        ]
        return Summary("Inspection", self._timeline.subject, answer, facts, table=self._role_table)

    def report(self, command: str, provenance: Provenance) -> Report:
        """Return the whole page, with a `command` that forecasts the table."""
        several = self.survey.panel.count > 1
        sections = [Section("The longest series" if several else "The series", [self.series_chart()])]
        if several:
            listed = Table.of("Each series", self.survey.series_table, folded=True)
            sections.append(Section("All series", [self.overview_chart(), listed]))
        found = Section("How the data was read", [Terms(self._findings), self._role_table])
        return provenance.report(self.summary(), [*sections, found, Section("To start", [Code("", command)])])

    def lines(self, command: str) -> list[str]:
        """Return the page as a terminal shows it, with a `command` that forecasts the table."""
        rows, listed = self.survey.rows, self._worded_roles[:_LISTED_COLUMNS]
        width = min(max(len(name) for name, _, _ in listed), 32) + 2
        columns = [f"{name + ' ':{width}}{role:10}{why}" for name, role, why in listed]
        if unlisted := len(self.roles) - len(listed):
            columns.append(f"and {unlisted:,} more columns")
        series, values, correlations = self._profile(None)
        first = int(self.survey.panel.starts[series])
        span = rows.when(series, first), rows.when(series, first + len(values) - 1)
        return [
            *(f"{'Assumed':12}{assumption}" for assumption in self.assumptions),
            *(f"{name:12}{text}" for name, text in self._findings.items()),
            "",
            *columns,
            *sketch_series(self._timeline.title(series), span, values, correlations),
            "",
            "To start:",
            command,
        ]

    def series_chart(self, which: Which | None = None) -> Chart:
        """Return the chart of one series, by default the longest, with its distribution and autocorrelation."""
        series, _, correlations = self._profile(which)
        return series_chart(self._timeline, series, correlations, [season.period for season in self.seasons])

    def overview_chart(self, wanted: Which | list[Which] | None = None) -> Chart:
        """Return the chart of the whole history of some series, by default the largest."""
        return overview_chart(self._timeline, self._timeline.titles(np.arange(self.survey.panel.count), None, wanted))

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline.of(self.survey.rows, self.survey.panel)

    @property
    def _worded_roles(self) -> list[tuple[str, str, str]]:
        return [(name, role, worded(why, as_flag)) for name, role, why in self.roles]

    @property
    def _role_table(self) -> Table:
        return Table.of("", role_table(self._worded_roles), most=_LISTED_COLUMNS)

    @cached_property
    def _findings(self) -> dict[str, str]:
        rows, source = self.survey.rows, self.survey.rows.source
        shape = f"{source.title}: {source.table.num_rows:,} rows, {len(source.names):,} columns"
        repeats = [note for note in rows.notes if isinstance(note, Notice) and note.code in REPEAT_CODES]
        seasons = ", ".join(f"{each.period} steps (strength {each.strength:.2f})" for each in self.seasons)
        findings = {
            "Read": joined([shape, *reading_notes(rows)]),
            "Series": self.contents,
            "Gaps": self.survey.gap_line(),
            "Duplicates": joined(repeats) or "none",
            "Outliers": self.survey.outlier_line(),
            "Seasons": seasons or "none found",
            "Trend": self.survey.trend_line(),
        }
        return {name: f"{worded(text, as_flag).removesuffix('.')}." for name, text in findings.items()}

    def _profile(self, which: Which | None) -> tuple[int, Floats, Floats]:
        """Return the position, the values and the autocorrelations of one series, by default the longest."""
        series = int(self.survey.panel.lengths.argmax()) if which is None else self._timeline.find(which)
        values = self.survey.values(series)
        lags = min(max(71, 2 * min((season.period for season in self.seasons), default=0)), len(values) // 2)
        return series, values, autocorrelation(values[-PROFILED_STEPS:], lags)


def role_table(roles: list[tuple[str, str, str]]) -> pa.Table:
    """Return a table of each `column`, its `role` and `why` it has that role."""
    return pa.table(list(zip(*roles, strict=True)), ["column", "role", "why"])
