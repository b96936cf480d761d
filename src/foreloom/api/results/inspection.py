"""What `inspect` returns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pyarrow as pa

from foreloom.api.jobs.job import Job
from foreloom.api.options.base import Horizon, OutputPath
from foreloom.api.options.command_line import as_arguments, as_flag, as_path, shell_line
from foreloom.api.options.report import ReportOptions
from foreloom.api.options.table import TableOptions
from foreloom.core.arrays import Floats
from foreloom.core.file_kinds import FIGURE
from foreloom.core.notice import Notice, joined, worded
from foreloom.core.panel import Panel
from foreloom.core.task import MAX_HORIZON
from foreloom.report.charts.chart import Chart
from foreloom.report.charts.inspection import overview_chart, series_chart, sketch_series
from foreloom.report.page import Block, Code, Fact, Report, Section, Summarised, Summary, Table, Terms
from foreloom.report.survey import PROFILED_STEPS, Survey
from foreloom.report.text import counted, percent, printable
from foreloom.report.timeline import Timeline, Which
from foreloom.stats.profile import Season, autocorrelation, shared_seasons
from foreloom.tables.digest import digest, reading_notes
from foreloom.tables.panel.roles import explain_columns
from foreloom.tables.rows.duplicates import REPEAT_CODES
from foreloom.tables.schema.schema import Schema
from foreloom.tables.write.results import check_key_names, join_columns, to_frame
from foreloom.tables.write.table_kinds import SERIES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LISTED_COLUMNS = 60


class InspectOptions(TableOptions, ReportOptions):
    horizon: Horizon | None = None
    out: Annotated[OutputPath | None, SERIES] = None
    figure: Annotated[OutputPath | None, FIGURE] = None


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Summarised):
    """How a table was understood, and what its target looks like. Printing it gives the report."""

    assumptions: list[str]
    """The questions that the table left open, and the options that were tried for them."""
    _guessed: tuple[str, ...]
    """The columns among those options."""
    _data: Any
    _job: Job[InspectOptions]
    _schema: Schema
    _panel: Panel

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.lines()))

    @property
    def notes(self) -> list[str]:
        """The digest that the other verbs give."""
        return digest(self._job.rows, self._schema)

    @cached_property
    def columns(self) -> Any:
        """A frame of each `column`, its `role` and `why`."""
        return to_frame(self._columns, self._job.frame)

    @cached_property
    def series(self) -> Any:
        """A frame with a row for each series: its span, counts, gaps and outliers."""
        return to_frame(self.series_table(), self._job.frame)

    @cached_property
    def seasons(self) -> list[Season]:
        """The periods that at least a third of the longest series keep, with their median strength."""
        calendar, stated = self._schema.calendar, self._job.seasons
        return shared_seasons(self._survey.profiled, stated or calendar.seasons())

    @cached_property
    def command(self) -> str:
        """A command line that forecasts this table."""
        return self._command(as_path(self._data))

    def _command(self, path: str) -> str:
        rows, options, calendar = self._job.rows, self._job.options, self._schema.calendar
        given = {name: getattr(options, name) for name in TableOptions.model_fields if name in options.model_fields_set}
        given = {"target": rows.keys.targets} | given | {"frame": None}
        if not options.season and not calendar.seasons() and self.seasons:
            given["season"] = (max(self.seasons, key=lambda season: season.strength).period,)
        season = (self._job.seasons or given.get("season") or calendar.seasons() or (10,))[0]
        usual = max(1, min(season, MAX_HORIZON, int(self._panel.lengths.max()) // 4))
        given["horizon"] = usual if options.horizon is None else options.horizon
        return shell_line(["foreloom", "forecast", path, *as_arguments(given)])

    def series_table(self) -> pa.Table:
        rows = self._job.rows
        check_key_names(rows, [name for name in self._survey.series_columns if name != rows.keys.time])
        return join_columns(rows.index.columns, self._survey.series_columns)

    def plot(self, series: Which | None = None) -> "Figure":
        """The series with that position or id, or else the longest, with its distribution and autocorrelation."""
        return self._chart(series).figure()

    def plot_overview(self, series: Which | list[Which] | None = None) -> "Figure":
        """The whole history of these series, or else of the largest."""
        return self._overview(series).figure()

    def report(self) -> Report:
        from foreloom.report.pages.provenance import given_options, read_panel, repeat_section, source_line

        rows, several = self._job.rows, self._panel.count > 1
        found: list[Block] = [Terms(self._facts), self._role_table()]
        listed = Table.of("Each series", join_columns(rows.index.columns, self._survey.series_columns), folded=True)
        sections = [
            Section("The longest series" if several else "The series", [self._chart(None)]),
            Section("All series", [self._overview(None), listed] if several else []),
            Section("How the data was read", found),
            Section("To start", [Code("", self._command(Path(as_path(self._data)).name))]),
            repeat_section("inspect", given_options(self._job.options), rows, read_panel(rows, self._schema)),
        ]
        return Report(self._answer(), source_line(rows, self._timeline), sections)

    def _answer(self) -> Summary:
        panel, missing = self._panel, int(self._survey.gaps[1].sum())
        periods = " and ".join(f"{each.period:,}" for each in self.seasons)
        answer = [
            f"The table holds {worded(self.notes[0], as_flag)}",
            f"It repeats every {periods} steps." if periods else "No season was found in it.",
            *(f"Assumed {assumption}" for assumption in self.assumptions),
        ]
        facts = [
            Fact("Series", f"{panel.count:,}", f"the longest has {counted(int(panel.lengths.max()), 'step')}"),
            Fact(
                "Missing steps",
                percent(missing / len(panel.target)),
                f"{missing:,} in {counted(len(self._survey.gaps[1]), 'gap')}",
            ),
            Fact("Outliers", f"{self._survey.outliers:,}", "beyond 3σ of their series' mean"),
            Fact("Seasons", periods.replace(" and", ",") or "None", self._timeline.step_label * bool(periods)),
        ]
        return Summary("Inspection", self._timeline.subject, answer, facts, table=self._role_table())

    def _role_table(self) -> Table:
        return Table.of("", self._columns, most=_LISTED_COLUMNS)

    @property
    def _columns(self) -> pa.Table:
        return pa.table(list(zip(*self._roles, strict=True)), ["column", "role", "why"])

    @cached_property
    def _survey(self) -> Survey:
        return Survey(self._job.rows, self._panel)

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline.of(self._job.rows, self._panel)

    def _chart(self, which: Which | None) -> Chart:
        series, _, correlations = self._drawn(which)
        return series_chart(self._timeline, series, correlations, [season.period for season in self.seasons])

    def _overview(self, wanted: Which | list[Which] | None) -> Chart:
        return overview_chart(self._timeline, self._timeline.titles(np.arange(self._panel.count), None, wanted))

    @cached_property
    def _facts(self) -> dict[str, str]:
        rows, source = self._job.rows, self._job.rows.source
        shape = f"{source.title}: {source.table.num_rows:,} rows, {len(source.names):,} columns"
        repeats = [note for note in rows.notes if isinstance(note, Notice) and note.code in REPEAT_CODES]
        facts = {
            "Read": joined([shape, *reading_notes(rows)]),
            "Series": self.notes[0],
            "Gaps": self._survey.gap_line(),
            "Duplicates": joined(repeats) if repeats else "none",
            "Outliers": self._survey.outlier_line(),
            "Seasons": ", ".join(f"{each.period} steps (strength {each.strength:.2f})" for each in self.seasons)
            or "none found",
            "Trend": self._survey.trend_line(),
        }
        return {name: f"{worded(text, as_flag).removesuffix('.')}." for name, text in facts.items()}

    def lines(self) -> list[str]:
        """What the command line prints."""
        rows = self._job.rows
        listed = self._roles[:_LISTED_COLUMNS]
        width = min(max(len(name) for name, _, _ in listed), 32) + 2
        series, values, correlations = self._drawn(None)
        first = int(self._panel.starts[series])
        span = rows.when(series, first), rows.when(series, first + len(values) - 1)
        return [
            *(f"{'Assumed':12}{assumption}" for assumption in self.assumptions),
            *(f"{name:12}{text}" for name, text in self._facts.items()),
            "",
            *(f"{name + ' ':{width}}{role:10}{why}" for name, role, why in listed),
            *[f"and {len(self._roles) - len(listed):,} more columns"] * (len(listed) < len(self._roles)),
            *sketch_series(self._timeline.title(series), span, values, correlations),
            "",
            "To start:",
            self.command,
        ]

    @cached_property
    def _roles(self) -> list[tuple[str, str, str]]:
        options = self._job.options
        found = explain_columns(self._job.rows, options.roles, (*options.target, *options.time, *options.id))
        return [(name, role, "assumed" if name in self._guessed else why) for name, role, why in found]

    def _drawn(self, which: Which | None) -> tuple[int, Floats, Floats]:
        series = int(self._panel.lengths.argmax()) if which is None else self._timeline.find(which)
        values = self._survey.values(series)
        lags = min(max(71, 2 * min((season.period for season in self.seasons), default=0)), len(values) // 2)
        return series, values, autocorrelation(values[-PROFILED_STEPS:], lags)
