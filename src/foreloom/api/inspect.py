"""The verb `inspect`, and its result."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from foreloom.api.jobs.job import Job, history_panel
from foreloom.api.options.base import documented
from foreloom.api.options.command_line import as_arguments, as_path
from foreloom.api.options.inspection import InspectOptions
from foreloom.api.options.keywords import InspectKeywords
from foreloom.api.options.table import TableOptions
from foreloom.core.notice import worded
from foreloom.core.task import MAX_HORIZON
from foreloom.report.charts.figures import save_figure
from foreloom.report.command_line import as_flag, shell_line
from foreloom.report.page import Report, Summarised, Summary
from foreloom.report.pages.inspection import InspectionPage, role_table
from foreloom.report.survey import Survey
from foreloom.report.text import printable
from foreloom.report.timeline import Which
from foreloom.stats.profile import Season, shared_seasons
from foreloom.tables.digest import digest
from foreloom.tables.loader import open_table, to_rows
from foreloom.tables.panel.roles import explain_columns
from foreloom.tables.parse.times.instants import read_times
from foreloom.tables.rows.log_columns import likeliest_quantity
from foreloom.tables.schema.keys import choose_keys
from foreloom.tables.schema.schema import Schema
from foreloom.tables.source import OpenQuestion, Source
from foreloom.tables.write.files import write_table
from foreloom.tables.write.results import to_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Summarised):
    """How a table was understood, and what its target looks like. Printing it gives the report."""

    assumptions: list[str]
    """The questions that the table left open, and the options that were tried for them."""
    _guessed: tuple[str, ...]
    """The columns among those options."""
    _path: str
    _job: Job[InspectOptions]
    _schema: Schema
    _survey: Survey

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.lines()))

    @property
    def notes(self) -> list[str]:
        """The lines on the table that the other verbs give."""
        return digest(self._job.rows, self._schema)

    @cached_property
    def columns(self) -> Any:
        """A frame of each `column`, its `role` and `why`."""
        return to_frame(role_table(self._page.roles), self._job.frame)

    @cached_property
    def series(self) -> Any:
        """A frame with a row for each series: its span, counts, gaps and outliers."""
        return to_frame(self._survey.series_table, self._job.frame)

    @cached_property
    def seasons(self) -> list[Season]:
        """The periods that at least a third of the longest series keep, with their median strength."""
        return shared_seasons(self._survey.profiled, self._job.seasons or self._schema.calendar.seasons())

    @cached_property
    def command(self) -> str:
        """A command line that forecasts this table."""
        return self._command(self._path)

    def lines(self) -> list[str]:
        """Return what the command line prints."""
        return self._page.lines(self.command)

    def plot(self, series: Which | None = None) -> "Figure":
        """Draw the series with that position or id, or else the longest, with its distribution and autocorrelation."""
        return self._page.series_chart(series).figure()

    def plot_overview(self, series: Which | list[Which] | None = None) -> "Figure":
        """Draw the whole history of these series, or else of the largest."""
        return self._page.overview_chart(series).figure()

    def report(self) -> Report:
        """Return the page. Its `save(path)` writes it, and `save_figures(folder, format)` writes its figures."""
        return self._page.report(self._command(Path(self._path).name), self._job.provenance("inspect", self.notes))

    def _answer(self) -> Summary:
        return self._page.summary()

    @cached_property
    def _page(self) -> InspectionPage:
        options = self._job.options
        found = explain_columns(self._job.rows, options.roles, (*options.target, *options.time, *options.id))
        roles = [(name, role, "assumed" if name in self._guessed else why) for name, role, why in found]
        return InspectionPage(self._survey, self.notes[0], roles, self.seasons, self.assumptions)

    def _command(self, path: str) -> str:
        rows, options, calendar = self._job.rows, self._job.options, self._schema.calendar
        given = {name: getattr(options, name) for name in TableOptions.model_fields if name in options.model_fields_set}
        given = {"target": rows.keys.targets} | given | {"frame": None}
        if not options.season and not calendar.seasons() and self.seasons:
            given["season"] = (max(self.seasons, key=lambda season: season.strength).period,)
        season = (self._job.seasons or given.get("season") or calendar.seasons() or (10,))[0]
        usual = max(1, min(season, MAX_HORIZON, int(self._survey.panel.lengths.max()) // 4))
        given["horizon"] = usual if options.horizon is None else options.horizon
        return shell_line(["foreloom", "forecast", path, *as_arguments(given)])


@documented(InspectOptions)
def inspect(data: Any, **options: Unpack[InspectKeywords]) -> Inspection:
    """Say how a table is read and what its target looks like.

    Where a forecast would stop for want of a target, an id or a rule for repeated, irregular or absent times, this
    goes on with the likeliest option and lists it among the `assumptions`.
    """
    given = InspectOptions.gather(options, data)
    source, ids = open_table(data, given.reading, given.named, given.static_file)
    assumptions: list[str] = []
    named = (*given.target, *given.id)
    while True:
        try:
            rows = to_rows(source, given.reading, given.named._replace(ids=given.id or ids))
            break
        except OpenQuestion as question:
            answer = question.answer
            if "target" in answer:
                answer = {"target": _likeliest_target(source, given.replace(id=given.id or ids, **answer))}
            if all(getattr(given, name) == value for name, value in answer.items()):
                raise
            given, cause = given.replace(**answer), worded(question.notice, as_flag)
            assumptions.append(f"{shell_line(as_arguments(answer))}, as a forecast would stop: {cause}")
    job = Job(rows, given)
    schema = job.schema()
    guessed = tuple(name for name in (*given.target, *given.id) if name not in named)
    survey = Survey(rows, history_panel(rows, schema))
    result = Inspection(assumptions, guessed, as_path(data), job, schema, survey)
    if given.out:
        write_table(survey.series_table, given.out)
    if given.figure:
        save_figure(result.plot(), given.figure)
    given.write_report(result.report)
    return result


def _likeliest_target(source: Source, guessed: InspectOptions) -> tuple[str, ...]:
    """Return a log's quantity, or else the target that was guessed from the columns alone."""
    keys = choose_keys(source, guessed.named)[1]
    times = read_times(source, keys.parts, guessed.date_order, guessed.time_format)
    quantity = likeliest_quantity(source, keys, times.instants)
    return guessed.target if quantity in (None, *map(source.find, guessed.named.inputs)) else (str(quantity),)
