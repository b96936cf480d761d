"""How a fitted model reads a later table: as its fit did, but for what the caller restates."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from foreloom.api.jobs.kinds import TaskKind
from foreloom.api.jobs.request import Request, rows_at_origin
from foreloom.api.options.fitted import RequestOptions
from foreloom.api.options.table import LaterTableOptions
from foreloom.core.errors import SettingError, warn_of_cautions
from foreloom.core.notice import Notice
from foreloom.core.task import Task
from foreloom.tables.calendar.durations import steps_a_day
from foreloom.tables.calendar.instants import SECOND
from foreloom.tables.digest import cell_notes
from foreloom.tables.loader import read_later
from foreloom.tables.panel.origins import clock_after, cutoff_of, is_dated
from foreloom.tables.panel.totals import one_level
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema


def layout_key(note: str) -> str:
    """Return what identifies a note on a file's layout, however it is worded: its code and its fields."""
    if not isinstance(note, Notice):
        return note
    fields = (layout_key(each) if isinstance(each, str) else str(each) for each in note.fields.values())
    return f"{note.code}({', '.join(fields)})"


@dataclass(frozen=True, eq=False)
class TableReader:
    """What a fit settled about reading its table, and about the forecasts to make from one."""

    schema: Schema
    task: Task
    kind: TaskKind
    saved: dict[str, Any]
    """The options that the fit was given."""
    layout: tuple[str, ...]
    """The `layout_key` of each note that the fit gave on its file."""

    def read(self, data: Any, options: LaterTableOptions, *, history: bool = True) -> tuple[Rows, Schema]:
        """Return a table's rows, and the schema with what the options restate. `history` requires a target."""
        schema = self.schema.replace(reading=options.restated(self.schema.reading))
        return read_later(data, schema, options.static_file, self.known_file(options), history=history), schema

    def known_file(self, options: LaterTableOptions) -> Any:
        """Return the known table that the options give, or else the fit's. A value of False asks for none."""
        if options.known_file is None:
            return self.saved.get("known_file")
        if options.known_file is False:
            return None
        if not any(each.outside for each in self.schema.covariates):
            raise SettingError(
                "no-known-table", "The model was fitted without a `known_file`; leave it out, or fit again with it."
            )
        return options.known_file

    def requests(self, data: Any, future: Any, options: LaterTableOptions) -> tuple[list[Request], tuple[str, ...]]:
        """Read a table, and return a request for each scenario, with the totals to make of their forecasts."""
        given = RequestOptions.of(options)
        self.kind.refuse_options([name for name, value in given.given().items() if (name, value) != ("horizon", 0)])
        rows, schema = self.read(data, options, history=not self.kind.regression)
        wanted = self.completed(given, rows)
        seen = rows_at_origin(rows, wanted)
        requests = self.kind.requests(seen, schema, future, wanted, self.task.delivered, self.task.gap)
        self.warn_of_changes(rows, requests[0].notes)
        return requests, wanted.total

    def completed(self, given: RequestOptions, rows: Rows) -> RequestOptions:
        """Fill in the fit's options for those not given. A dated origin leaves only the time of day, for a gap."""
        saved = {name: self.saved[name] for name in ("origin", "max_age", "total") if name in self.saved}
        if "total" in saved:
            saved["total"] = one_level(saved["total"], rows)
        if is_dated(origin := str(saved.get("origin", "now"))):
            del saved["origin"]
            if self.task.gap and (steps_a_day(rows.calendar) or 1) > 1 and not given.origin:
                saved["origin"] = str(timedelta(seconds=clock_after(rows, cutoff_of(rows, origin)) // SECOND))
        options = RequestOptions(**saved | given.given())
        return options.replace(total=()) if options.total == ("none",) else options

    def warn_of_changes(self, rows: Rows, more_notes: tuple[str, ...] = ()) -> None:
        """Warn of what was done to the table's values. Call it once the rows are encoded, and so have been read.

        What the fit said of its file's layout is not said again of a later file that is laid out alike.
        """
        layout = [note for note in rows.source.notes if layout_key(note) not in self.layout]
        warn_of_cautions(rows.source.title, [*layout, *rows.notes, *cell_notes(rows), *more_notes])
