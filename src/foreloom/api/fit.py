"""The verbs `fit` and `forecast`, and what a fit leaves when Ctrl-C stops it."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from foreloom.api.jobs.forecast_table import check_output, forecast_table
from foreloom.api.jobs.job import Job, history_panel
from foreloom.api.jobs.later_tables import layout_key
from foreloom.api.jobs.output import Output, totals_wanted
from foreloom.api.jobs.request import rows_at_origin
from foreloom.api.model import Model
from foreloom.api.options.base import documented
from foreloom.api.options.fitted import RequestOptions
from foreloom.api.options.keywords import FitKeywords, ForecastKeywords
from foreloom.api.options.task import FitOptions, ForecastOptions
from foreloom.core.errors import warn_of_cautions
from foreloom.core.model import Spec
from foreloom.core.plan import Plan
from foreloom.core.storage import all_or_none
from foreloom.models.plug_ins import plug_ins_of
from foreloom.models.registry import configure
from foreloom.pipeline.forecaster import Forecaster
from foreloom.report.held_out import HeldOut
from foreloom.tables.digest import digest
from foreloom.tables.panel.hierarchy import hierarchy_notes, node_rows
from foreloom.tables.panel.origins import as_of, is_dated
from foreloom.tables.panel.totals import summing
from foreloom.tables.schema.schema import Schema
from foreloom.tables.write.files import write_table
from foreloom.tables.write.results import to_frame


@documented(FitOptions)
def fit(data: Any, **options: Unpack[FitKeywords]) -> Model:
    """Fit a model to a table: a path, or a pandas, polars or Arrow frame. Only `horizon` is required.

    Ctrl-C replaces no file. Once there is a usable model, it raises `Interrupted`, which holds that model.
    """
    return fit_model(data, FitOptions.gather(options, data))


def fit_model(data: Any, options: FitOptions) -> Model:
    """Do what `fit` does, with options that have been gathered already."""
    spec = _spec_of(options)
    job = Job.read(data, options)
    if options.origin and is_dated(options.origin):
        job = replace(job, rows=as_of(job.rows, options.origin))
    fitting = Fit(spec, job, job.schema())
    model = fitting.run(keep_interrupted=True)
    warn_of_cautions(job.rows.source.title, model.notes)
    fitting.save(model)
    return model


@documented(ForecastOptions)
def forecast(data: Any, **options: Unpack[ForecastKeywords]) -> Any:
    """Fit a model to a table, as `fit` does, and forecast its next steps.

    The result is a frame of the kind given: the ids and times, `forecast`, and one column for each quantile.
    With `samples`, it has `sample` and `forecast` instead.
    """
    return fit_and_forecast(data, options)[1]


def fit_and_forecast(data: Any, keywords: Mapping[str, Any]) -> tuple[Model, Any]:
    """Return the model that `forecast` fits, and the forecast that it makes."""
    options = ForecastOptions.gather(keywords, data)
    spec = _spec_of(options)
    job, wanted = Job.read(data, options), RequestOptions(origin=options.origin, max_age=options.max_age)
    job = replace(job, rows=rows_at_origin(job.rows, wanted))
    fitting, rows = Fit(spec, job, job.schema()), job.whole or job.rows
    requests = job.kind.requests(rows, fitting.schema, options.future, wanted, job.steps.horizon, job.steps.gap)
    if options.future is None:
        job.kind.warn_if_in_sample(rows)
    output = Output.of(totals_wanted(options.total, options, {}), options, {})
    check_output(requests, output, options.out)
    model = fitting.run(keep_interrupted=bool(options.save), more_notes=requests[0].notes)
    warn_of_cautions(rows.source.title, model.notes)
    table = forecast_table(model, requests, output)
    with all_or_none():
        fitting.save(model)
        if options.out:
            write_table(table, options.out)
        options.write_report(lambda: model.page(requests, output, table, options.future))
    return model, to_frame(table, job.frame)


def _spec_of(options: FitOptions) -> Spec:
    """Return the model to fit. One that is to be saved, and that no file can hold, is refused before it is trained."""
    [spec] = configure([options.model], options.set)
    if options.save:
        plug_ins_of(spec)
    return spec


@dataclass(frozen=True)
class Fit:
    """A fit whose options, paths and table have all been checked."""

    spec: Spec
    job: Job[FitOptions]
    schema: Schema

    def run(self, *, keep_interrupted: bool = False, more_notes: tuple[str, ...] = ()) -> Model:
        """Fit the model. With `keep_interrupted`, Ctrl-C raises an `Interrupted` that offers the best one so far."""
        job, options, rows = self.job, self.job.options, self.job.rows
        panel, total_steps = history_panel(rows, self.schema), job.steps.total_steps
        plan, named = Plan.default(panel, total_steps), node_rows(rows, self.schema.hierarchy)
        context = job.context(plan, checkpoint=options.checkpoint, keep_interrupted=keep_interrupted)
        if wanted := totals_wanted(options.total, options, {}):  # Totals that could never be made are refused now.
            summing(named, wanted, int(rows.ends.max()) + total_steps, job.steps.horizon)
        task = job.task(self.schema, panel, [self.spec])
        forecaster = Forecaster.fit(self.spec, panel, task, context)
        repeats = range(1, 1 if context.interrupted else options.seeds)
        task_notes = [*hierarchy_notes(named), *job.point_notes(task)]
        model = Model(
            forecaster,
            others=tuple(Forecaster.fit(self.spec, panel, task, job.context(plan, i)) for i in repeats),
            schema=self.schema,
            options=options.repeatable(),
            notes=(*digest(rows, self.schema), *more_notes, *task_notes, *context.notes),
            stated=tuple(self.spec.settings()),
            layout=tuple(map(layout_key, rows.source.notes)),
            device=options.device,
            held_out=HeldOut.of(self.spec, named, panel, plan, task),
        )
        if context.interrupted:
            raise Interrupted(model, options.save)
        return model

    def save(self, model: Model) -> None:
        """Write the model and its config, where the options ask for them."""
        with all_or_none():
            if path := self.job.options.save:
                model.save(path)
            if path := self.job.options.save_config:
                model.save_config(path)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a fit after it had a usable model. None of the files that it was to write has been touched."""

    def __init__(self, model: Model, save: Path | None) -> None:
        self.model = model
        """The best model so far."""
        self.path = None if save is None else _unused_name(save)
        """The file that holds that model, beside the path that the fit was to save to."""
        if self.path is None:
            super().__init__("The best model so far is this exception's attribute 'model'.")
        else:
            model.save(self.path)
            super().__init__(f"Nothing was replaced, and the best model so far is in {str(self.path)!r}.")


def _unused_name(path: Path) -> Path:
    marks = itertools.chain(["interrupted"], (f"interrupted-{number}" for number in itertools.count(2)))
    return next(name for mark in marks if not (name := path.with_name(f"{path.stem}.{mark}{path.suffix}")).exists())
