"""The verbs `fit` and `forecast`."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from foreloom.api.job import Job
from foreloom.api.model import Model, Request
from foreloom.api.options import FitOptions, ForecastOptions
from foreloom.core.model import Spec
from foreloom.core.plan import Plan
from foreloom.models.forecaster import Forecaster
from foreloom.models.registry import configure
from foreloom.tables.digest import digest
from foreloom.tables.encoding import encode
from foreloom.tables.frames import check_key_names, to_frame
from foreloom.tables.roles import infer_schema
from foreloom.tables.schema import Schema
from foreloom.tables.writing import check_length, check_outputs, write_table


def fit(data: Any, **options: Any) -> Model:
    """Fit a model to a table: a path, or a pandas, polars or Arrow frame.

    Keywords mirror the command line's options, and only `horizon` is required:

    - reading: `encoding`, `sheet`, `separator`, `header`, `decimal`, `missing`;
    - columns: `target`, `time`, `id`, `known`, `past`, `static`, `categorical`, `static_file`;
    - times: `date_order`, `time_format`, `timezone`, `duplicates`;
    - calendar: `freq`, `aggregate`, `gaps`, `closed`, `holidays`, `season`;
    - forecast: `horizon`, `quantiles`, `point`, `lookback`, `clean`;
    - model: `model` (a name or a spec), `set` (its settings), `budget` (seconds), `seed`, `device`;
    - files: `config`, `save`, `save_config`, `checkpoint`;
    - `progress`, a function that is called as training goes on.
    """
    return Fit.prepare(data, FitOptions, options).run()


def forecast(data: Any, **options: Any) -> Any:
    """Fit, then forecast the next steps. Takes the keywords of `fit`, and `future`, `out` and `frame`.

    Returns a frame of the kind given: the ids and times, `forecast`, and one column for each quantile.
    """
    return fit_and_forecast(data, options)[1]


def fit_and_forecast(data: Any, keywords: dict[str, Any]) -> tuple[Model, Any]:
    """`forecast`, with the model that made it."""
    fitting = Fit.prepare(data, ForecastOptions, keywords)
    options = fitting.options
    assert isinstance(options, ForecastOptions)
    request = Request.of(fitting.job.rows, fitting.schema, options.future, options.horizon, options.horizon)
    check_length(options.out, len(request.origins) * options.horizon)
    model = fitting.run()
    table: pa.Table = model.answer(request)
    if options.out:
        write_table(table, options.out)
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
        options = kind.gather(keywords)
        [spec] = configure([options.model], options.set)
        paths = {
            name.replace("_", "-"): getattr(options, name, None)
            for name in ("out", "save", "save_config", "checkpoint")
        }
        check_outputs(paths, [data, getattr(options, "future", None), keywords.get("config")], tables=["out"])
        job = Job.read(data, options)
        check_key_names(job.rows, ["forecast", *map(str, options.quantiles)])
        return cls(options, spec, job, infer_schema(job.rows, options.roles))

    def run(self) -> Model:
        options, rows = self.options, self.job.rows
        panel = encode(rows, self.schema, rows.extent(rows.observed)[1])
        context = self.job.context(Plan.default(panel, options.horizon), checkpoint=options.checkpoint)
        forecaster = Forecaster.fit(self.spec, panel, self.job.task(self.schema, panel), context)
        model = Model(forecaster, self.schema, options.repeatable(), (*digest(rows, self.schema), *context.notes))
        if options.save:
            model.save(options.save)
        if options.save_config:
            model.save_config(options.save_config)
        return model
