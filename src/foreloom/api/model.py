"""A fitted model as users hold it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow as pa

from foreloom.api.jobs.fitted_model import FittedModel
from foreloom.api.jobs.forecast_table import check_output, forecast_table, outlooks_of
from foreloom.api.jobs.job import history_panel
from foreloom.api.jobs.output import Output, totals_wanted
from foreloom.api.jobs.request import Request, requested_steps
from foreloom.api.options import keywords
from foreloom.api.options.base import documented
from foreloom.api.options.config import write_config
from foreloom.api.options.fitted import (
    ExplainOptions,
    FutureOptions,
    PlotOptions,
    PredictOptions,
    RequestOptions,
    SampleOptions,
    UpdateOptions,
)
from foreloom.api.options.table import LaterTableOptions
from foreloom.core.errors import SettingError, warn
from foreloom.core.file_kinds import refuse_replacing
from foreloom.core.model import Context, Progress
from foreloom.core.notice import Notice
from foreloom.core.plan import Plan
from foreloom.core.storage import all_or_none
from foreloom.models.registry import describe
from foreloom.report.evidence import Evidence
from foreloom.report.evidenced import Evidenced
from foreloom.report.page import Report, Summary
from foreloom.report.pages.forecast import forecast_page, model_summary, outlook_chart
from foreloom.report.pages.provenance import Provenance
from foreloom.report.sections import members_as_arrow
from foreloom.report.timeline import Timeline, Which
from foreloom.tables.panel.origins import as_of
from foreloom.tables.rows.rows import Rows
from foreloom.tables.write.files import write_table
from foreloom.tables.write.future_template import future_template
from foreloom.tables.write.results import to_frame
from foreloom.tables.write.table_kinds import blank_plan

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from foreloom.api.backtest import Backtest
    from foreloom.api.explain import Explanation
    from foreloom.api.export import Export

_UPDATED = "Updated with the rows up to"
"""The start of the note that an update leaves. A file keeps notes as plain text, so the next update seeks this."""
_NOT_KEPT = Notice(
    "held-out-not-kept",
    "A model that was loaded or updated has no held-out forecasts; fit it again, or run a backtest.",
)
_NONE_HELD_OUT = Notice(
    "none-held-out", "The history is too short to hold any rows out, so nothing shows how far to trust this model."
)


@dataclass(frozen=True, eq=False, repr=False)
class Model(FittedModel, Evidenced):
    """A fitted model, as `fit` and `load` return it. It reads later tables as its fit read the first."""

    def __repr__(self) -> str:
        return f"<foreloom model: {self.spec.label}, {self.kind.describe(self.task, self.schema.calendar)}>"

    @property
    def config(self) -> dict[str, Any]:
        """The keywords that repeat this fit exactly on the same data and machine, even if it ran against a budget."""
        name, settings = describe(self.spec)
        return self.options | {"model": name, "set": settings}

    @property
    def leaderboard(self) -> Any:
        """A pandas frame of the weight, validation loss, gain and time of each of `auto`'s members, or else None."""
        leaderboard_rows = self.forecaster.model.leaderboard_rows
        return to_frame(members_as_arrow(leaderboard_rows), "pandas") if leaderboard_rows else None

    @documented(UpdateOptions)
    def update(self, data: Any, **options: Unpack[keywords.UpdateKeywords]) -> "Model":
        """Return a new model that has learned from the rows added since this one was made, and is recalibrated on them.

        `data` is the whole history, old rows and new. It is read as `predict` reads it.
        """
        given = UpdateOptions.gather(options)
        rows = self.reader.read(data, given)[0]
        model = self._updated(rows, given.progress)
        self.reader.warn_of_changes(rows)
        return model

    def _updated(self, rows: Rows, progress: Callable[[Progress], None] | None) -> "Model":
        ends = rows.extent(rows.observed)[1]
        if ends.max() <= self.forecaster.seen_until:
            template = "The model is unchanged, as {title} has nothing newer than it has seen."
            warn(Notice("nothing-new", template, title=rows.source.title))
            return self
        panel = history_panel(rows, self.schema)
        plan = Plan.default(panel, self.task.horizon)
        forecaster, *others = (
            each.update(panel, Context(plan, seed, self.device, progress=progress or Context.progress))
            for seed, each in enumerate(self.forecasters, self.options.get("seed", 0))
        )
        note = Notice("updated", _UPDATED + " {time}.", time=rows.when(int(ends.argmax()), int(ends.max())))
        notes = (*(each for each in self.notes if not each.startswith(_UPDATED)), note)
        return replace(self, forecaster=forecaster, notes=notes, others=tuple(others), held_out=None)

    @documented(PredictOptions)
    def predict(self, data: Any, future: Any = None, **options: Unpack[keywords.PredictKeywords]) -> Any:
        """Forecast the steps after each series' last observed target, or those of a `future` table.

        The result is a frame of the kind given. `quantiles`, `point`, `origin`, `max_age`, `known_file` and the totals
        are the fit's unless given, and `total="none"` gives the steps.
        `static_file` is needed only for series that the fit did not meet.
        With `update`, the forecast is made by what `self.update(data)` returns, and `save` is where to keep that model.

        A model fitted with `horizon=0` estimates the rows that have no target, or all rows if none is blank.
        """
        given = PredictOptions.gather({**options, "future": future}, data, self.options.get("known_file"))
        refuse_replacing({"out": given.out}, [self.path])
        requests, output = self._asked(data, future, given)
        rows = requests[0].rows
        check_output(requests, output, given.out)
        model = self._updated(self.kind.history(rows), given.progress) if given.update else self
        table = forecast_table(model, requests, output)
        with all_or_none():
            if given.save:
                model.save(given.save)
            if given.out:
                write_table(table, given.out)
        return to_frame(table, given.frame or rows.source.kind)

    @documented(SampleOptions)
    def sample(
        self,
        data: Any,
        future: Any = None,
        samples: int = 1000,
        seed: int = 0,
        **options: Unpack[keywords.SampleKeywords],
    ) -> Any:
        """Return joint sample paths of what `predict` forecasts: the ids, the time, `sample` and `forecast`.

        The rows of one `sample` are one possible future of all the series, and scenarios share their random draws.
        """
        return self.predict(data, future, samples=samples, seed=seed, **options)

    def _asked(self, data: Any, future: Any, given: PlotOptions) -> tuple[list[Request], Output]:
        requests, total = self.reader.requests(data, future, given)
        return requests, Output.of(totals_wanted(total, given, self.options), given, self.options)

    @documented(FutureOptions)
    def future(self, data: Any, **options: Unpack[keywords.FutureKeywords]) -> Any:
        """Return the table of ids, times and known columns that `predict` takes as `future`, with blanks to fill in."""
        self.kind.require_future_steps()
        given = FutureOptions.gather(options, data, self.path, self.options.get("known_file"))
        rows = self.reader.read(data, given.replace(known_file=False))[0]
        wanted = self.reader.completed(RequestOptions.of(given), rows)
        rows = as_of(rows, wanted.origin) if wanted.origin else rows
        steps = self.task.gap + requested_steps(rows, wanted, self.task.delivered)
        table = future_template(rows, self.schema, steps, given.shared)
        if given.out:
            plan = blank_plan(table, [each.name for each in self.schema.planned])
            write_table(table, plan.check(given.out, "out"))
        return to_frame(table, given.frame or rows.source.kind)

    @documented(LaterTableOptions)
    def weights(self, data: Any, future: Any = None, **options: Unpack[keywords.LaterTableKeywords]) -> Any:
        """Return a TFT's variable selection and attention weights for the forecast that `predict` would make."""
        from foreloom.api.weights import tft_weights

        request, *others = self.reader.requests(data, future, LaterTableOptions.gather(options))[0]
        if others:
            raise SettingError(
                "several-scenarios", "Weights belong to one forecast; give a future table with a single scenario."
            )
        return tft_weights(self.forecaster, replace(request, horizon=self.task.horizon, gap=0))

    def backtest(self, data: Any, **options: Unpack[keywords.ModelBacktestKeywords]) -> "Backtest":
        """Score this model as it is, beside the baselines, at cutoffs after the last row that it has learned from.

        It takes `windows`, `step`, `units`, `intervals`, `samples`, the outputs of `fl.backtest`, and what `predict`
        can restate.
        """
        from foreloom.api.backtest import backtest

        return backtest(data, fitted=self, **options)

    @documented(ExplainOptions)
    def explain(self, data: Any, **options: Unpack[keywords.ExplainKeywords]) -> "Explanation":
        """Measure on held-out windows which inputs the forecasts depend on, and for a TFT, what it attends to."""
        from foreloom.api.explain import explain

        return explain(self, data, ExplainOptions.gather(options, data, self.path, self.options.get("known_file")))

    def export(self, path: str | os.PathLike[str]) -> "Export":
        """Write a network or ridge as one ONNX file that works in the table's units, once it agrees with `predict`."""
        from foreloom.api.export import export

        return export(self, path)

    def save_config(self, path: str | os.PathLike[str]) -> None:
        """Write `config` as the TOML file that the option `config` reads."""
        write_config(self.config, path)

    @documented(PlotOptions)
    def plot(
        self,
        data: Any,
        future: Any = None,
        *,
        series: Which | list[Which] | None = None,
        **options: Unpack[keywords.PlotKeywords],
    ) -> "Figure":
        """Draw the recent history, and the forecast that `predict` gives, with its bands.

        `series` is a position, an id or a list of them. By default the largest and the worst are drawn.
        """
        requests = self.reader.requests(data, future, PlotOptions.gather(options))[0]
        outlooks = outlooks_of(self.task, requests, forecast_table(self, requests, Output()))
        return outlook_chart(Timeline.of(requests[0].rows), outlooks, self.task, self._evidence, series).figure()

    @documented(PlotOptions)
    def report(self, data: Any, future: Any = None, **options: Unpack[keywords.PlotKeywords]) -> Report:
        """Return the page for the forecast that `predict` gives. It has the methods `save` and `save_figures`."""
        requests, output = self._asked(data, future, PlotOptions.gather(options))
        return self.page(requests, output, forecast_table(self, requests, output), future)

    def page(self, requests: list[Request], output: Output, table: pa.Table, future: Any) -> Report:
        """Return the page for a `table` that has been forecast already for these requests. It lists no paths."""
        request, total = requests[0], output.totals.names
        if output.samples:
            table = forecast_table(self, requests, replace(output, samples=None))
        outlooks = outlooks_of(self.task, requests, forecast_table(self, requests, Output()) if total else table)
        config = self.config if future is None else self.config | {"future": future}
        inputs = self.kind.inputs_read(request, self.schema)
        provenance = Provenance("forecast", config, request.rows, inputs, self.notes)
        task = self.task.replace(horizon=self.task.gap + request.horizon)
        return forecast_page(self._answer(), self._evidence, task, outlooks, table, total, provenance)

    @cached_property
    def _evidence(self) -> Evidence | str:
        if self.held_out is None or self.forecaster.validation is None:
            return _NOT_KEPT
        return self.held_out.evidence(self.forecaster) or _NONE_HELD_OUT

    def _answer(self) -> Summary:
        return model_summary(self.forecaster, self._evidence, self.notes[0])


def load(path: str | os.PathLike[str], *, device: str = "auto", factory: Callable[..., Any] | None = None) -> Model:
    """Read a model that `save` wrote. A file holds no code, so a `Custom` model needs its `factory` again."""
    return Model.load(path, device, factory)
