"""How a fitted model reads a later table: as its fit did, but for what the caller restates."""

from abc import ABC, abstractmethod
from datetime import timedelta
from typing import Any

from foreloom.api.jobs.request import Asked, Request, forecast_requests, regression_requests
from foreloom.api.options.table import restated
from foreloom.core.errors import SettingError, warn_of_cautions
from foreloom.core.task import Task
from foreloom.tables.calendar.durations import steps_a_day
from foreloom.tables.calendar.instants import SECOND
from foreloom.tables.digest import cell_notes
from foreloom.tables.loader import read_later
from foreloom.tables.panel.origins import clock_after, cutoff_of, is_dated
from foreloom.tables.panel.totals import one_level
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema


class Rereading(ABC):
    schema: Schema
    options: dict[str, Any]
    notes: tuple[str, ...]

    @property
    @abstractmethod
    def task(self) -> Task: ...

    def _requests(
        self, data: Any, future: Any, asked: Asked, static_file: Any, reading: dict[str, Any]
    ) -> tuple[list[Request], Asked]:
        task = self.task
        self._refuse_in_regression(asked.model_fields_set - ({"horizon"} if asked.horizon == 0 else set()))
        rows, schema = self._read(data, static_file, reading, history=not task.regression)
        asked = self._completed(asked, rows)
        if task.regression:
            requests = regression_requests(rows, schema, future)
        else:
            requests = forecast_requests(asked.seen(rows), schema, future, asked, task.delivered, task.gap)
        self._report_surprises(rows, requests[0].notes)
        return requests, asked

    def _refuse_in_regression(self, given: set[str]) -> None:
        if self.task.regression and given:
            raise SettingError(f"The model was fitted with --horizon 0, so it takes no {min(given)}; leave that out.")

    def _completed(self, asked: Asked, rows: Rows) -> Asked:
        """With the fit's options for those not given. Of a dated origin, only the time of day that a gap needs."""
        saved = {name: self.options[name] for name in ("origin", "max_age", "total") if name in self.options}
        if "total" in saved:
            saved["total"] = one_level(saved["total"], rows)
        if is_dated(origin := str(saved.get("origin", "now"))):
            del saved["origin"]
            if self.task.gap and (steps_a_day(rows.calendar) or 1) > 1 and not asked.origin:
                saved["origin"] = str(timedelta(seconds=clock_after(rows, cutoff_of(rows, origin)) // SECOND))
        asked = Asked(**saved | {name: value for name, value in asked if value not in (None, ())})
        return asked.replace(total=()) if asked.total == ("none",) else asked

    def _known_file(self, reading: dict[str, Any]) -> Any:
        """The one that is given, or else the fit's. False asks for none."""
        given = reading.get("known_file")
        if given is not None and given is not False and not any(each.outside for each in self.schema.covariates):
            raise SettingError("The model was fitted without a --known-file; leave it out, or fit again with it.")
        return self.options.get("known_file") if given is None else None if given is False else given

    def _read(self, data: Any, static_file: Any, reading: dict[str, Any], history: bool = True) -> tuple[Rows, Schema]:
        schema = self.schema
        stated = {
            name: value for name, value in reading.items() if name != "known_file" and value not in (None, [], ())
        }
        schema = schema.replace(reading=restated(schema.reading, stated))
        return read_later(data, schema, static_file, self._known_file(reading), history=history), schema

    def _report_surprises(self, rows: Rows, remarks: tuple[str, ...] = ()) -> None:
        """Warn of what was done to the table's values. Call it once the rows are encoded, and so have been read.

        What the fit said of its file's layout is not said again of a later file that is laid out alike.
        """
        told = " ".join(self.notes)
        layout = [note for note in rows.source.notes if note not in told]
        warn_of_cautions(rows.source.title, [*layout, *rows.notes, *cell_notes(rows), *remarks])
