"""A fitted model as users hold it."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from foreloom.api.options import OutputPath, restated, write_config
from foreloom.core.errors import FileError, ForeloomError, ForeloomWarning, SettingError
from foreloom.core.model import Context, Progress, Spec
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import Plan
from foreloom.core.settings import Settings
from foreloom.core.storage import read_container, write_container
from foreloom.core.task import Task
from foreloom.models.forecaster import Forecaster
from foreloom.models.registry import configure, describe
from foreloom.tables.digest import blanked
from foreloom.tables.encoding import encode
from foreloom.tables.frames import forecast_columns, join_columns, key_columns, to_frame
from foreloom.tables.future import forecast_starts
from foreloom.tables.loading import open_future, read_later
from foreloom.tables.rows import Rows
from foreloom.tables.schema import Schema
from foreloom.tables.source import FrameKind
from foreloom.tables.writing import check_outputs, write_table

if TYPE_CHECKING:
    from foreloom.api.explaining import Explanation
    from foreloom.api.exporting import Export

_KIND, FORMAT = "model", 1
_UPDATED = "Updated with the rows up to"


class _PredictOptions(Settings):
    horizon: int = Field(ge=1)
    out: OutputPath | None
    save: OutputPath | None
    frame: FrameKind | None

    @classmethod
    def _title(cls) -> str:
        return "option"


@dataclass(frozen=True, eq=False)
class Request:
    """A table made ready to forecast from: every check has passed."""

    rows: Rows
    panel: Panel
    origins: Origins
    horizon: int

    @classmethod
    def of(cls, rows: Rows, schema: Schema, future: Any, horizon: int, trained: int) -> "Request":
        if horizon > trained:
            raise SettingError(
                f"The model was fitted for {trained} steps, not {horizon}; fit again with --horizon {horizon}."
            )
        source = None if future is None else open_future(future, schema)
        starts, future_rows = forecast_starts(rows, schema, horizon, trained, source)
        panel = encode(rows, schema, starts + horizon - 1, future_rows, warn=True)
        return cls(rows, panel, panel.origins(panel.offsets[1:] - horizon - 1), horizon)

    def keys(self) -> dict[str, pa.Array]:
        return key_columns(self.rows, self.origins.series, self.panel.ticks_at(self.origins) + 1, self.horizon)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `fit` and `load` return."""

    forecaster: Forecaster
    schema: Schema
    options: dict[str, Any]
    """The options that the fit was given, less the model and its settings."""
    notes: tuple[str, ...]
    """How the table was understood and how the fit went."""
    path: Path | None = None
    """The file it was loaded from."""

    def __repr__(self) -> str:
        return f"<foreloom model: {self.spec.label}, {self.task.horizon} steps of {self.schema.calendar.describe()}>"

    @property
    def spec(self) -> Spec:
        """The model's settings, with every choice that fitting made."""
        return self.forecaster.spec

    @property
    def task(self) -> Task:
        return self.forecaster.task

    @property
    def config(self) -> dict[str, Any]:
        """Keywords that repeat this fit exactly on the same data and machine, even if it ran against a budget."""
        name, settings = describe(self.spec)
        return self.options | {"model": name, "set": settings}

    @property
    def leaderboard(self) -> Any:
        """For `auto`, a pandas frame of each member's weight, validation loss, gain and time; else None."""
        table = self.leaderboard_table()
        return None if table is None else to_frame(table, "pandas")

    def leaderboard_table(self) -> pa.Table | None:
        standings = self.forecaster.standings
        return pa.Table.from_pylist([each._asdict() for each in standings]) if standings else None

    def update(
        self, data: Any, *, static_file: Any = None, progress: Callable[[Progress], None] | None = None, **reading: Any
    ) -> "Model":
        """A new model that has learned from the rows added since this one was made, and is recalibrated on them.

        `data` is the whole history, old rows and new. It is read as `predict` reads it.
        """
        rows = self._read(data, static_file, reading)[0]
        model = self._updated(rows, progress)
        self._report_surprises(rows)
        return model

    def _updated(self, rows: Rows, progress: Callable[[Progress], None] | None) -> "Model":
        ends = rows.extent(rows.observed)[1]
        if ends.max() <= self.forecaster.seen_until:
            note = f"The model is unchanged, as {rows.source.title} has nothing newer than it has seen."
            warnings.warn(note, ForeloomWarning, stacklevel=3)
            return self
        panel = encode(rows, self.schema, ends)
        plan = Plan.default(panel, self.task.horizon)
        context = Context(plan, self.options.get("seed", 0), progress=progress or Context.progress)
        forecaster = self.forecaster.update(panel, context)
        note = f"{_UPDATED} {rows.when(int(ends.argmax()), int(ends.max()))}."
        notes = (*(each for each in self.notes if not each.startswith(_UPDATED)), note)
        return replace(self, forecaster=forecaster, notes=notes)

    def predict(
        self,
        data: Any,
        future: Any = None,
        *,
        horizon: int | None = None,
        out: str | os.PathLike[str] | None = None,
        frame: FrameKind | None = None,
        static_file: Any = None,
        update: bool = False,
        save: str | os.PathLike[str] | None = None,
        progress: Callable[[Progress], None] | None = None,
        **reading: Any,
    ) -> Any:
        """Forecast the steps after each series' last observed target, or those of a `future` table.

        `horizon` may be shorter than the fitted one. The result is a frame of the kind given, or of the
        kind that `frame` names, and is also written to `out`. The table is read as the fit's was, unless
        `sheet`, `encoding`, `separator`, `header`, `decimal`, `missing`, `date_order` or `duplicates` says otherwise.
        `static_file` is needed only for series that the fit did not meet. With `update`, the forecast is made by
        what `self.update(data)` returns, and `save` is where to keep that model.
        """
        horizon = self.task.horizon if horizon is None else horizon
        options = _PredictOptions(horizon=horizon, out=out, save=save, frame=frame)
        if save and not update:
            raise SettingError("--save keeps an updated model, and this one would not change; add --update.")
        check_outputs({"out": options.out}, [data, future, static_file, self.path], tables=["out"])
        check_outputs({"out": options.out, "save": options.save}, [data, future, static_file], tables=["out"])
        request = self._request(data, future, options.horizon, static_file, reading)
        model = self._updated(request.rows, progress) if update else self
        table = model.answer(request)
        if options.save:
            model.save(options.save)
        if options.out:
            write_table(table, options.out)
        return to_frame(table, options.frame or request.rows.source.kind)

    def answer(self, request: Request) -> pa.Table:
        """The forecast table for a request that has been checked already."""
        point, quantiles = self.forecaster.predict(request.panel, request.origins)
        steps = slice(request.horizon)
        return join_columns(
            request.keys(), forecast_columns(point[:, steps], np.asarray(quantiles)[:, steps], self.task.quantiles)
        )

    def weights(self, data: Any, future: Any = None) -> Any:
        """A TFT's variable selection and attention weights for the forecast that `predict` would make."""
        from foreloom.api.weights import tft_weights

        return tft_weights(self.forecaster.model, self._request(data, future, self.task.horizon))

    def explain(self, data: Any, **options: Any) -> "Explanation":
        """Which inputs the forecasts depend on, measured on held-out windows; for a TFT, also what it attends to.

        Takes `rows`, `windows`, `budget`, `seed`, `out`, `figures`, `frame`, `progress` and the reading options of
        `predict`.
        """
        from foreloom.api.explaining import explain

        return explain(self, data, **options)

    def export(self, path: str | os.PathLike[str]) -> "Export":
        """Write a network or ridge as one ONNX file that works in the table's units, once it agrees with `predict`."""
        from foreloom.api.exporting import export

        return export(self, path)

    def _request(
        self, data: Any, future: Any, horizon: int, static_file: Any = None, reading: dict[str, Any] | None = None
    ) -> Request:
        rows, schema = self._read(data, static_file, reading or {})
        request = Request.of(rows, schema, future, horizon, self.task.horizon)
        self._report_surprises(rows)
        return request

    def _read(self, data: Any, static_file: Any, reading: dict[str, Any]) -> tuple[Rows, Schema]:
        schema = self.schema
        if stated := {name: value for name, value in reading.items() if value not in (None, [], ())}:
            schema = schema.replace(reading=restated(schema.reading, stated))
        return read_later(data, schema, static_file), schema

    def _report_surprises(self, rows: Rows) -> None:
        """Call it once the rows are encoded, as a column's cells are read only then."""
        surprises = [note for note in rows.source.notes if "skipped" in note and note not in " ".join(self.notes)]
        if surprises := surprises + ([] if rows.reading.missing and not rows.cells.strays else blanked(rows)):
            warnings.warn(f"In {rows.source.title}, {'; '.join(surprises)}.", ForeloomWarning, stacklevel=4)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one safetensors file. It holds arrays and JSON, and no code."""
        name, settings = describe(self.spec, complete=True)
        content = {
            "model": name,
            "settings": settings,
            "task": self.task.model_dump(mode="json"),
            "schema": self.schema.model_dump(mode="json"),
            "options": self.options,
            "notes": self.notes,
        }
        write_container(Path(path).expanduser(), _KIND, FORMAT, content, self.forecaster.state())

    def save_config(self, path: str | os.PathLike[str]) -> None:
        """Write `config` as the TOML file that `--config` reads."""
        write_config(self.config, path)


def load(path: str | os.PathLike[str], *, device: str = "auto") -> Model:
    """Read a model that `save` wrote."""
    file = Path(path).expanduser()
    content, state = read_container(file, _KIND, FORMAT)
    try:
        [spec] = configure([content["model"]], content["settings"])
        task, schema = Task(**content["task"]), Schema(**content["schema"])
        options, notes = dict(content["options"]), tuple(map(str, content["notes"]))
    except (ForeloomError, KeyError, TypeError, AttributeError) as error:
        raise FileError(
            f"{str(path)!r} holds a model that this foreloom cannot read ({error}); upgrade or fit again."
        ) from None
    try:
        return Model(Forecaster.restore(spec, state, task, device), schema, options, notes, file)
    except (KeyError, TypeError, RuntimeError, AssertionError):
        raise FileError(f"{str(path)!r} is damaged: its arrays do not match its settings; fit it again.") from None
