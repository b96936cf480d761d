"""The verb `inspect` and its result."""

import os
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from foreloom.api.job import Job
from foreloom.api.options import Horizon, OutputPath, TableOptions
from foreloom.api.provenance import given_options, read_panel, repeat_section, source_line
from foreloom.api.report_options import ReportOptions
from foreloom.api.reporting import Summarised
from foreloom.core.arrays import Floats, Ints
from foreloom.core.cleaning import brief_zeros
from foreloom.core.panel import Panel
from foreloom.core.task import MAX_HORIZON
from foreloom.evaluation.profile import Season, autocorrelation, shared_seasons, trend
from foreloom.report.chart import Chart
from foreloom.report.figures import check_figure_path, save_figure
from foreloom.report.inspection import overview_chart, series_chart, sketch_series
from foreloom.report.page import Block, Code, Fact, Report, Section, Summary, Table, Terms
from foreloom.report.text import counted, percent, printable
from foreloom.report.timeline import Timeline, Which
from foreloom.tables.digest import digest, reading_notes
from foreloom.tables.encoding import encode
from foreloom.tables.frames import check_key_names, join_columns, to_frame
from foreloom.tables.loading import open_table, to_rows
from foreloom.tables.roles import explain_columns, infer_schema
from foreloom.tables.schema import Schema
from foreloom.tables.source import OpenQuestion
from foreloom.tables.writing import check_outputs, write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PROFILED_SERIES, _PROFILED_STEPS, _LISTED_COLUMNS = 20, 100_000, 60
_STRONG_TREND = 0.3


class InspectOptions(TableOptions, ReportOptions):
    horizon: Horizon | None = None
    out: OutputPath | None = None
    figure: OutputPath | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Summarised):
    """How a table was understood, and what its target looks like. Printing it gives the report."""

    assumptions: list[str]
    """The questions that the table left open, and the options that were tried for them."""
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
        return shared_seasons(self._profiled, stated or calendar.seasons())

    @cached_property
    def command(self) -> str:
        """A command line that forecasts this table."""
        return self._command(_as_argument(self._data))

    def _command(self, path: str) -> str:
        rows, options, calendar = self._job.rows, self._job.options, self._schema.calendar
        given = {name: getattr(options, name) for name in TableOptions.model_fields if name in options.model_fields_set}
        given = {"target": rows.keys.targets} | given | {"frame": None}
        if not options.season and not calendar.seasons() and self.seasons:
            given["season"] = (max(self.seasons, key=lambda season: season.strength).period,)
        season = (self._job.seasons or given.get("season") or calendar.seasons() or (10,))[0]
        usual = max(1, min(season, MAX_HORIZON, int(self._panel.lengths.max()) // 4))
        given["horizon"] = usual if options.horizon is None else options.horizon
        return shlex.join(["foreloom", "forecast", path, *_as_arguments(given)])

    def series_table(self) -> pa.Table:
        rows = self._job.rows
        check_key_names(rows, [name for name in self._series_columns if name != rows.keys.time])
        return join_columns(rows.index.columns, self._series_columns)

    @cached_property
    def _series_columns(self) -> dict[str, Any]:
        panel, rows, every = self._panel, self._job.rows, np.arange(self._panel.count)
        starts, lengths = self._gaps
        longest = np.zeros(panel.count, dtype=np.int64)
        np.maximum.at(longest, panel.series[starts], lengths)
        mean, spread = panel.moments()
        counted = {"values": panel.observed, "missing": ~panel.observed, "zeros": panel.target == 0}
        return {
            "first": rows.times(every, panel.starts),
            "last": rows.times(every, panel.starts + panel.lengths - 1),
            **{name: np.bincount(panel.series[chosen], minlength=panel.count) for name, chosen in counted.items()},
            "gaps": np.bincount(panel.series[starts], minlength=panel.count),
            "longest_gap": longest,
            "outliers": np.bincount(panel.series[self._scores > 3], minlength=panel.count),
            "mean": mean,
            "deviation": spread,
        }

    def plot(self, series: Which | None = None) -> "Figure":
        """The series with that position or id, or else the longest, with its distribution and autocorrelation."""
        return self._chart(series).figure()

    def plot_overview(self, series: Which | list[Which] | None = None) -> "Figure":
        """The whole history of these series, or else of the largest."""
        return self._overview(series).figure()

    def report(self) -> Report:
        rows, several = self._job.rows, self._panel.count > 1
        found: list[Block] = [Terms(self._facts), self._role_table()]
        listed = Table.of("Each series", join_columns(rows.index.columns, self._series_columns), folded=True)
        sections = [
            Section("The longest series" if several else "The series", [self._chart(None)]),
            Section("All series", [self._overview(None), listed] if several else []),
            Section("How the data was read", found),
            Section("To start", [Code("", self._command(Path(_as_argument(self._data)).name))]),
            repeat_section("inspect", given_options(self._job.options), rows, read_panel(rows, self._schema)),
        ]
        return Report(self._answer(), source_line(rows, self._timeline), sections)

    def _answer(self) -> Summary:
        panel, missing = self._panel, int(self._gaps[1].sum())
        periods = " and ".join(f"{each.period:,}" for each in self.seasons)
        answer = [
            f"The table holds {self.notes[0]}",
            f"It repeats every {periods} steps." if periods else "No season was found in it.",
            *(f"Assumed {assumption}" for assumption in self.assumptions),
        ]
        facts = [
            Fact("Series", f"{panel.count:,}", f"the longest has {counted(int(panel.lengths.max()), 'step')}"),
            Fact(
                "Missing steps",
                percent(missing / len(panel.target)),
                f"{missing:,} in {counted(len(self._gaps[1]), 'gap')}",
            ),
            Fact("Outliers", f"{int((self._scores > 3).sum()):,}", "beyond 3σ of their series' mean"),
            Fact("Seasons", periods.replace(" and", ",") or "None", self._timeline.step_label * bool(periods)),
        ]
        return Summary("Inspection", self._timeline.subject, answer, facts, table=self._role_table())

    def _role_table(self) -> Table:
        return Table.of("", self._columns, most=_LISTED_COLUMNS)

    @property
    def _columns(self) -> pa.Table:
        return pa.table(list(zip(*self._roles, strict=True)), ["column", "role", "why"])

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
        facts = {
            "Read": "; ".join([shape, *reading_notes(rows)]),
            "Series": self.notes[0],
            "Gaps": self._gap_line(),
            "Duplicates": "; ".join(note for note in rows.notes if "repeat" in note or "duplicate" in note) or "none",
            "Outliers": self._outlier_line(),
            "Seasons": ", ".join(f"{each.period} steps (strength {each.strength:.2f})" for each in self.seasons)
            or "none found",
            "Trend": self._trend_line(),
        }
        return {name: f"{text.removesuffix('.')}." for name, text in facts.items()}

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
        return explain_columns(self._job.rows, options.roles, (*options.target, *options.time, *options.id))

    def _values(self, series: int) -> Floats:
        return self._panel.target[slice(*self._panel.offsets[series : series + 2])]

    @cached_property
    def _profiled(self) -> list[Floats]:
        longest = np.argsort(-self._panel.lengths, kind="stable")[:_PROFILED_SERIES]
        return [self._values(series)[-_PROFILED_STEPS:] for series in longest]

    @cached_property
    def _gaps(self) -> tuple[Ints, Ints]:
        """The first row and the length of each. Series start and end with a value, so none spans two."""
        edges = np.flatnonzero(np.diff(self._panel.observed)) + 1
        return edges[::2], edges[1::2] - edges[::2]

    @cached_property
    def _scores(self) -> Floats:
        """(rows,) How many standard deviations each value is from its series' mean."""
        panel = self._panel
        mean, spread = panel.moments()
        return np.nan_to_num(
            np.abs(panel.target - mean[panel.series]) / np.where(spread > 0, spread, np.inf)[panel.series]
        )

    def _drawn(self, which: Which | None) -> tuple[int, Floats, Floats]:
        series = int(self._panel.lengths.argmax()) if which is None else self._timeline.find(which)
        values = self._values(series)
        lags = min(max(71, 2 * min((season.period for season in self.seasons), default=0)), len(values) // 2)
        return series, values, autocorrelation(values[-_PROFILED_STEPS:], lags)

    def _place(self, row: int) -> str:
        panel, rows = self._panel, self._job.rows
        origin = panel.origins(np.array([row]))
        when = rows.when(origin.series[0], panel.ticks_at(origin)[0])
        return f"{when} in {rows.index.name(origin.series[0])}" if panel.count > 1 else when

    def _gap_line(self) -> str:
        starts, lengths = self._gaps
        if not len(starts):
            return "none"
        line = f"{len(starts):,}, of {lengths.sum():,} steps in all; the longest is {lengths.max():,} from "
        line += self._place(starts[lengths.argmax()])
        rows = self._job.rows
        zeros_left_out = rows.observed.all() and (rows.target > 0).all() and lengths.sum() > len(rows.target) / 20
        return line + "; no value is zero, so if absent rows mean none, add --gaps zero" * bool(zeros_left_out)

    def _outlier_line(self) -> str:
        count, worst, drops = int((self._scores > 3).sum()), int(self._scores.argmax()), brief_zeros(self._panel)
        line = f"{count:,} beyond 3σ of their series' mean" if count else "none beyond 3σ"
        if count:
            line += f", the furthest {self._panel.target[worst]:.6g} at {self._place(worst)} (--clean clip limits them)"
        return line + f"; {drops:,} brief drops to zero (--clean zeros repairs them)" * bool(drops)

    def _trend_line(self) -> str:
        trends = [trend(values) for values in self._profiled]
        strong = [each for each in trends if each.share >= _STRONG_TREND]
        advice = " (--clean difference takes a trend out)" * (len(strong) > len(trends) / 2)
        if len(trends) > 1:
            rising = sum(each.slope > 0 for each in strong)
            return f"of the {len(trends)} longest series, {rising} rise and {len(strong) - rising} fall clearly{advice}"
        slope, share = trends[0]
        direction = "little or none" if not strong else "rising" if slope > 0 else "falling"
        return f"{direction}; a line of {slope:+.3g} a step explains {share:.0%} of the variance{advice}"


def inspect(data: Any, **options: Any) -> Inspection:
    """Say how a table is read and what its target looks like. Takes the reading keywords of `fit`, and:

    - `figure` to draw the longest series, `out` to write the table of series, and `horizon` for the command;
    - `report` and `figures` for the page and its figures.

    Where a forecast would stop for want of a target, an id or a rule for repeated or irregular times, this goes on
    with the likeliest option and lists it among the `assumptions`.
    """
    given = InspectOptions.gather(options)
    check_figure_path(given.figure)
    inputs = [data, given.static_file, options.get("config")]
    check_outputs({"out": given.out, "figure": given.figure}, inputs, tables=["out"])
    given.check_report(data)
    source, ids = open_table(data, given.reading, given.named, given.static_file)
    assumptions: list[str] = []
    while True:
        try:
            rows = to_rows(source, given.reading, given.named._replace(ids=given.id or ids))
            break
        except OpenQuestion as question:
            if all(getattr(given, name) == value for name, value in question.answer.items()):
                raise
            given = given.replace(**question.answer)
            assumptions.append(f"{shlex.join(_as_arguments(question.answer))}, as a forecast would stop: {question}")
    schema = infer_schema(rows, given.roles)
    result = Inspection(
        assumptions, data, Job(rows, given), schema, encode(rows, schema, rows.extent(rows.observed)[1])
    )
    if given.out:
        write_table(result.series_table(), given.out)
    if given.figure:
        save_figure(result.plot(), given.figure)
    given.write_report(result.report)
    return result


def _as_argument(data: Any) -> str:
    return os.fspath(data) if isinstance(data, str | os.PathLike) else "FILE"


def _as_arguments(options: dict[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            words.append(flag if value else f"--no-{name}")
        elif value is not None and (value != () or name in ("past", "static")):
            value = (
                ",".join(map(str, value))
                if name == "season"
                else _as_argument(value)
                if name == "static_file"
                else value
            )
            words += [
                word
                for each in (value or ("",) if isinstance(value, tuple) else (value,))
                for word in (flag, str(each))
            ]
    return words
