"""A backtest of a model that is fitted already, and that settles how the table is read and what is forecast."""

import os
from dataclasses import dataclass, field
from typing import Any, Self

from foreloom.api.jobs.job import Job
from foreloom.api.jobs.request import Asked
from foreloom.api.model import Model, load
from foreloom.api.options.report import ReportOptions
from foreloom.api.options.table import RESTATABLE
from foreloom.api.options.task import BacktestOptions
from foreloom.core.errors import SettingError
from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.evaluation.backtest import Fold, Made
from foreloom.pipeline.forecaster import mean_forecasts
from foreloom.tables.schema.schema import Schema

_READING = (*RESTATABLE, "known_file")
_ASKED = ("origin", "max_age", "total")
_TAKEN = {
    "fitted", "windows", "step", "units", "intervals", "adaptive_rate", "static_file", "device", "out", "scores",
    "frame", "progress", *_READING, *_ASKED, *ReportOptions.model_fields,
}  # fmt: skip


class FittedOptions(BacktestOptions):
    horizon: int | str = 1
    """The model's replaces it."""
    fitted: Any


@dataclass(frozen=True, eq=False)
class FittedJob(Job[BacktestOptions]):
    model: Model = field(kw_only=True)
    saved: Schema = field(kw_only=True)
    """The model's, with what was restated of its reading."""

    @classmethod
    def of(cls, data: Any, keywords: dict[str, Any]) -> Self:
        given = FittedOptions.gather(keywords, data)
        stated = given.model_fields_set - ({"set"} if not given.set else set())
        if settled := sorted(stated - _TAKEN):
            option = "model" if settled[0] == "models" else settled[0].replace("_", "-")
            raise SettingError(f"A --fitted model is tested as it is, so --{option} does not apply; leave it out.")
        if not isinstance(model := given.fitted, Model | str | os.PathLike):
            raise SettingError(f"The option 'fitted' cannot be {model!r}; pass what fit returned, or a model file.")
        model = model if isinstance(model, Model) else load(model, device=given.device)
        reading = {name: getattr(given, name) for name in stated.intersection(_READING)}
        given.check_paths(model.path, model._known_file(reading))
        task, asked = model.task, {name: getattr(given, name) for name in stated.intersection(_ASKED)}
        model._refuse_in_regression(set(asked))
        rows, schema = model._read(data, given.static_file, reading)
        settings: dict[str, Any] = dict(model._completed(Asked(**asked), rows)) | {
            "horizon": 0 if task.regression else task.delivered,
            "gap": task.gap,
            "quantiles": task.quantiles,
            "clean": task.clean,
            "gaps": model.options.get("gaps"),
            "fitted": model.path or model,
        }
        # Only what the user stated counts as given, since a report lists that as the way to repeat the run.
        options = FittedOptions.model_construct(stated, **dict(given) | settings)
        return cls(rows, options, model=model, saved=schema)

    def schema(self, cutoff: int | None = None) -> Schema:
        return self.saved

    def task(self, schema: Schema, history: Panel) -> Task:
        return self.model.task

    def forecast(self, fold: Fold) -> Made:
        """As `predict` would at each origin. Totals that the fit was not given are calibrated before the first."""
        first, panel, origins = self.model.forecaster, fold.panel, fold.origins
        made = mean_forecasts([each.forecast(panel, origins) for each in (first, *self.model.others)])
        dependence = self.model.dependence_within(self.options.total)
        if fold.totals and not dependence:
            held = fold.plan.validation(fold.history, fold.task.horizon)
            dependence = first.dependence_in(fold.totals, fold.history, held)
        return Made(made.prediction, made.limits, dependence)
