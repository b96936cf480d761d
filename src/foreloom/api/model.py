"""A fitted model as users hold it."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import pyarrow as pa

from foreloom.api.jobs.forecast_table import answer, check_answer
from foreloom.api.jobs.later_tables import Rereading
from foreloom.api.jobs.request import Asked, Request
from foreloom.api.options.base import Keywords, OutputPath
from foreloom.api.options.config import write_config
from foreloom.core.errors import ForeloomWarning, SettingError
from foreloom.core.file_kinds import MODEL, refuse_replacing
from foreloom.core.model import Context, Progress, Spec
from foreloom.core.plan import Plan
from foreloom.core.storage import all_or_none
from foreloom.core.task import Task
from foreloom.models.registry import describe
from foreloom.pipeline.forecaster import Forecaster
from foreloom.report.pages.forecast import ForecastReport, HeldOut
from foreloom.stats.dependence import Dependence
from foreloom.store.model_file import Saved, read_model, write_model
from foreloom.tables.panel.builder import encode
from foreloom.tables.panel.origins import as_of
from foreloom.tables.rows.history import to_history
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema
from foreloom.tables.source import FrameKind
from foreloom.tables.write.files import write_table
from foreloom.tables.write.future_template import future_template
from foreloom.tables.write.results import to_frame
from foreloom.tables.write.table_kinds import FORECASTS, blank_plan

if TYPE_CHECKING:
    from foreloom.api.explain import Explanation
    from foreloom.api.export import Export
    from foreloom.api.results.backtest import Backtest

_UPDATED = "Updated with the rows up to"


class _PredictOptions(Keywords):
    out: Annotated[OutputPath | None, FORECASTS]
    save: Annotated[OutputPath | None, MODEL]
    frame: FrameKind | None


@dataclass(frozen=True, eq=False, repr=False)
class Model(Rereading, ForecastReport):
    """What `fit` and `load` return."""

    forecaster: Forecaster
    schema: Schema
    options: dict[str, Any]
    """The options that the fit was given, less the model and its settings."""
    notes: tuple[str, ...]
    """How the table was understood and how the fit went."""
    path: Path | None = None
    """The file it was loaded from."""
    others: tuple[Forecaster, ...] = ()
    """The fits from further seeds. The forecast is the mean of all."""
    held_out: HeldOut | None = None
    stated: tuple[str, ...] = ()
    """The names of the settings that the user gave, as against those that the fit chose."""
    device: str = "auto"
    """The device that it was fitted on or loaded to."""

    def __repr__(self) -> str:
        steps = (
            "regression"
            if self.task.regression
            else f"{self.task.delivered} steps of {self.schema.calendar.describe()}"
        )
        return f"<foreloom model: {self.spec.label}, {steps}>"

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
        standings = self.forecaster.model.standings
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
        forecaster, *others = (
            each.update(panel, Context(plan, seed, self.device, progress=progress or Context.progress))
            for seed, each in enumerate((self.forecaster, *self.others), self.options.get("seed", 0))
        )
        note = f"{_UPDATED} {rows.when(int(ends.argmax()), int(ends.max()))}."
        notes = (*(each for each in self.notes if not each.startswith(_UPDATED)), note)
        return replace(self, forecaster=forecaster, notes=notes, others=tuple(others), held_out=None)

    def predict(
        self,
        data: Any,
        future: Any = None,
        *,
        horizon: int | str | None = None,
        origin: Any = None,
        max_age: int | str | None = None,
        total: str | Sequence[str] | None = None,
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

        `origin`, `max_age`, `total` and `known_file` are the fit's unless given; `total="none"` gives the steps.
        A model fitted with `horizon=0` estimates the rows that have no target, or all rows if none is blank.
        """
        options = _PredictOptions(out=out, save=save, frame=frame)
        given = {"horizon": horizon, "origin": origin, "max_age": max_age, "total": total}
        asked = Asked(**{name: value for name, value in given.items() if value not in (None, [], ())})
        files = [data, future, static_file, self._known_file(reading)]
        if save and not update:
            raise SettingError("--save keeps an updated model, and this one would not change; add --update.")
        refuse_replacing({"out": options.out}, [self.path])
        options.check_paths(*files)
        requests, asked = self._requests(data, future, asked, static_file, reading)
        rows = requests[0].rows
        check_answer(requests, asked.total, options.out)
        model = self._updated(to_history(rows) if self.task.regression else rows, progress) if update else self
        table = model.answer(requests, asked.total)
        with all_or_none():
            if options.save:
                model.save(options.save)
            if options.out:
                write_table(table, options.out)
        return to_frame(table, options.frame or rows.source.kind)

    def answer(self, requests: list[Request], total: tuple[str, ...]) -> pa.Table:
        """The forecast table for requests that have been checked already."""
        return answer((self.forecaster, *self.others), requests, total, self.dependence_within(total))

    def dependence_within(self, total: tuple[str, ...]) -> Dependence | None:
        """How the errors within these totals move together, if they are those that the fit measured."""
        return self.forecaster.dependence if set(total) == set(self.options.get("total", ())) else None

    def future(
        self,
        data: Any,
        *,
        horizon: int | str | None = None,
        origin: Any = None,
        shared: bool = False,
        out: str | os.PathLike[str] | None = None,
        frame: FrameKind | None = None,
        static_file: Any = None,
        **reading: Any,
    ) -> Any:
        """The table of ids, times and known columns that `predict` takes as `future`, with blanks to fill in.

        With `shared` it has no ids, and so applies to every series.
        """
        if self.task.regression:
            raise SettingError(
                "A model fitted with --horizon 0 has no future steps; give predict the rows to estimate."
            )
        options = _PredictOptions(out=out, save=None, frame=frame)
        refuse_replacing({"out": options.out}, [data, static_file, self._known_file(reading), self.path])
        rows = self._read(data, static_file, reading | {"known_file": False})[0]
        asked = self._completed(Asked(horizon=horizon, origin=origin), rows)
        rows = as_of(rows, asked.origin) if asked.origin else rows
        table = future_template(rows, self.schema, self.task.gap + asked.steps(rows, self.task.delivered), shared)
        if options.out:
            plan = blank_plan(table, [each.name for each in self.schema.planned])
            write_table(table, plan.check(options.out, "out"))
        return to_frame(table, options.frame or rows.source.kind)

    def weights(self, data: Any, future: Any = None, **reading: Any) -> Any:
        """A TFT's variable selection and attention weights for the forecast that `predict` would make."""
        from foreloom.api.results.weights import tft_weights

        request, *others = self._requests(data, future, Asked(), reading.pop("static_file", None), reading)[0]
        if others:
            raise SettingError("Weights belong to one forecast; give a future table with a single scenario.")
        return tft_weights(self.forecaster, replace(request, horizon=self.task.horizon, gap=0))

    def backtest(self, data: Any, **options: Any) -> "Backtest":
        """Score this model as it is, beside the baselines, at cutoffs after the last row that it has learned from.

        Takes `windows`, `step`, `units`, `intervals`, the outputs of `fl.backtest`, and what `predict` can restate.
        """
        from foreloom.api.backtest import backtest

        return backtest(data, fitted=self, **options)

    def explain(self, data: Any, **options: Any) -> "Explanation":
        """Which inputs the forecasts depend on, measured on held-out windows; for a TFT, also what it attends to.

        Takes `rows`, `windows`, `budget`, `seed`, `out`, `figures`, `frame`, `progress` and the reading options of
        `predict`.
        """
        from foreloom.api.explain import explain

        return explain(self, data, **options)

    def export(self, path: str | os.PathLike[str]) -> "Export":
        """Write a network or ridge as one ONNX file that works in the table's units, once it agrees with `predict`."""
        from foreloom.api.export import export

        return export(self, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one safetensors file. It holds arrays and JSON, and no code."""
        saved = Saved((self.forecaster, *self.others), self.schema, self.options, self.notes, self.stated)
        write_model(saved, MODEL.check(path))

    def save_config(self, path: str | os.PathLike[str]) -> None:
        """Write `config` as the TOML file that `--config` reads."""
        write_config(self.config, path)


def load(path: str | os.PathLike[str], *, device: str = "auto", factory: Callable[..., Any] | None = None) -> Model:
    """Read a model that `save` wrote. A file holds no code, so a `Custom` model needs its `factory` again."""
    file = Path(path).expanduser()
    (first, *others), schema, options, notes, stated = read_model(file, device, factory)
    return Model(first, schema, options, notes, file, tuple(others), None, stated, device)
