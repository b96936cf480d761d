"""The verbs `fit` and `forecast`."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from foreloom.api.interruption import Interrupted
from foreloom.api.jobs.forecast_table import check_answer
from foreloom.api.jobs.job import Job, history_panel
from foreloom.api.jobs.request import Asked, forecast_requests, regression_requests
from foreloom.api.model import Model
from foreloom.api.options.task import FitOptions, ForecastOptions
from foreloom.core.errors import ForeloomWarning, warn_of_cautions
from foreloom.core.model import Spec
from foreloom.core.plan import Plan
from foreloom.core.storage import all_or_none
from foreloom.models.plug_ins import plug_ins_of
from foreloom.models.registry import configure
from foreloom.pipeline.forecaster import Forecaster
from foreloom.report.pages.forecast import HeldOut
from foreloom.tables.digest import digest
from foreloom.tables.panel.origins import as_of, is_dated
from foreloom.tables.panel.totals import summing
from foreloom.tables.schema.schema import Schema
from foreloom.tables.write.files import write_table
from foreloom.tables.write.results import to_frame


def fit(data: Any, **options: Any) -> Model:
    """Fit a model to a table: a path, or a pandas, polars or Arrow frame.

    Keywords mirror the command line's options, and only `horizon` is required:

    - reading: `encoding`, `sheet`, `separator`, `header`, `decimal`, `missing`;
    - columns: `target`, `time`, `id`, `known`, `past`, `static`, `categorical`, `open`, `static_file`;
    - a second table: `known_file`, `issued`, `known_timezone`;
    - times: `date_order`, `time_format`, `timezone`, `duplicates`;
    - calendar: `freq`, `aggregate`, `gaps`, `closed`, `holidays`, `season`;
    - forecast: `horizon`, `gap`, `origin`, `max_age`, `quantiles`, `point`, `min`, `max`, `total`, `lookback`, `clean`;
    - model: `model` (a name or a spec), `set` (its settings), `metric`, `budget` (seconds), `seed`, `seeds`, `device`;
    - files: `config`, `save`, `save_config`, `checkpoint`;
    - `progress`, a function that is called as training goes on.

    Ctrl-C replaces no file. Once there is a usable model, it raises `Interrupted`, which holds that model.
    """
    fitting = Fit.prepare(data, FitOptions, options)
    model = fitting.run(keep_interrupted=True)
    warn_of_cautions(fitting.job.rows.source.title, model.notes)
    fitting.save(model)
    return model


def forecast(data: Any, **options: Any) -> Any:
    """Fit, then forecast. Takes the keywords of `fit`, and `future`, `out`, `frame`, `report` and `figures`.

    Returns a frame of the kind given: the ids and times, `forecast`, and one column for each quantile.
    """
    return fit_and_forecast(data, options)[1]


def fit_and_forecast(data: Any, keywords: dict[str, Any]) -> tuple[Model, Any]:
    """`forecast`, with the model that made it."""
    fitting = Fit.prepare(data, ForecastOptions, keywords)
    options = fitting.options
    assert isinstance(options, ForecastOptions)
    job, schema = fitting.job, fitting.schema
    if job.whole is None:
        asked = Asked(origin=options.origin)
        requests = forecast_requests(job.rows, schema, options.future, asked, job.steps.horizon, job.steps.gap)
    else:
        requests = regression_requests(job.whole, schema, options.future)
        if options.future is None and job.whole.observed.all():
            told = (
                "No row lacks its target, so the model estimates those that it learned from; backtest scores it fairly."
            )
            warnings.warn(told, ForeloomWarning, stacklevel=3)
    check_answer(requests, options.total, options.out)
    model = fitting.run(keep_interrupted=bool(options.save), remarks=requests[0].notes)
    warn_of_cautions(job.rows.source.title, model.notes)
    table: pa.Table = model.answer(requests, options.total)
    with all_or_none():
        fitting.save(model)
        if options.out:
            write_table(table, options.out)
        options.write_report(lambda: model.page(requests, options.total, table, options.future))
    return model, to_frame(table, fitting.job.frame)


@dataclass(frozen=True)
class Fit:
    """A fit whose options, paths and table have all been checked."""

    options: FitOptions
    spec: Spec
    job: Job
    schema: Schema

    @classmethod
    def prepare(cls, data: Any, kind: type[FitOptions], keywords: dict[str, Any]) -> "Fit":
        options = kind.gather(keywords, data)
        [spec] = configure([options.model], options.set)
        if options.save:
            plug_ins_of(spec)  # A model that no file can hold is refused before it is trained.
        job = Job.read(data, options)
        if kind is ForecastOptions:
            job = replace(job, rows=Asked(origin=options.origin, max_age=options.max_age).seen(job.rows))
        elif options.origin and is_dated(options.origin):
            job = replace(job, rows=as_of(job.rows, options.origin))
        return cls(options, spec, job, job.schema())

    def run(self, *, keep_interrupted: bool = False, remarks: tuple[str, ...] = ()) -> Model:
        """Fit the model. With `keep_interrupted`, Ctrl-C raises an `Interrupted` that offers the best one so far.

        `remarks` join the model's notes.
        """
        options, rows = self.options, self.job.rows
        panel = history_panel(rows, self.schema)
        plan = Plan.default(panel, self.job.steps.reach)
        context = self.job.context(plan, checkpoint=options.checkpoint, keep_interrupted=keep_interrupted)
        totals = (
            summing(rows, options.total, int(rows.ends.max()) + self.job.steps.reach).totals if options.total else None
        )
        task = self.job.task(self.schema, panel)
        forecaster = Forecaster.fit(self.spec, panel, task, context, totals)
        repeats = range(1, 1 if context.interrupted else options.seeds)
        others = tuple(Forecaster.fit(self.spec, panel, task, self.job.context(plan, i)) for i in repeats)
        notes = (*digest(rows, self.schema), *remarks, *context.notes)
        held_out, stated = HeldOut.of(self.spec, rows, panel, plan, task), tuple(self.spec.settings())
        model = Model(
            forecaster, self.schema, options.repeatable(), notes, None, others, held_out, stated, options.device
        )
        if context.interrupted:
            raise Interrupted(model, options.save)
        return model

    def save(self, model: Model) -> None:
        """Write the model and its config, where the options ask for them."""
        with all_or_none():
            if self.options.save:
                model.save(self.options.save)
            if self.options.save_config:
                model.save_config(self.options.save_config)
