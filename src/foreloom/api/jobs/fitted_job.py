"""A backtest of a model that is fitted already, and that settles how the table is read and what is forecast."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from foreloom.api.jobs.backtest_job import BacktestJob, FoldForecaster, FoldResult, with_baselines
from foreloom.api.jobs.fitted_model import FittedModel
from foreloom.api.jobs.output import totals_wanted
from foreloom.api.options.fitted import RequestOptions
from foreloom.api.options.task import FittedOptions
from foreloom.core.errors import SettingError
from foreloom.core.model import Context, Spec
from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.evaluation.backtest import Fold, FoldForecasts
from foreloom.models.registry import find, labels_of
from foreloom.pipeline.forecaster import mean_forecasts
from foreloom.pipeline.reconciliation import bottom_up
from foreloom.pipeline.summaries import chosen_statistics
from foreloom.report.fit_record import FitRecord
from foreloom.tables.panel.totals import Summing, report_absent
from foreloom.tables.schema.schema import Schema


@dataclass(frozen=True, eq=False)
class _FittedFoldForecaster(FoldForecaster):
    """What forecasts each fold with the fitted model as `predict` would. Only the baselines are fitted."""

    model: FittedModel

    def forecast(self, fold: Fold) -> FoldResult:
        """A model whose file has no copula measures one on the rows before the first origin."""
        if fold.spec is not self.model.spec:
            return super().forecast(fold)
        model = self.model.with_copula(fold.history) if fold.needs_paths else self.model
        first, task = model.forecaster, fold.task
        mean = mean_forecasts([each.forecast(fold.panel, fold.origins) for each in model.forecasters])
        prediction = chosen_statistics(first, mean, task.point, task.quantiles)
        paths = first.paths(mean) if fold.needs_paths else None
        forecasts = FoldForecasts(prediction, mean.limits, paths, bottom_up(mean, task))
        return FoldResult(forecasts, record=FitRecord.of_earlier(first, fold.panel.count))


@dataclass(frozen=True, eq=False)
class FittedJob(BacktestJob):
    """A table, and a fitted model to score on it beside the baselines."""

    model: FittedModel = field(kw_only=True)
    restated_schema: Schema = field(kw_only=True)
    """The model's schema, with what the options restate of its reading."""
    warns_of_unseen = True
    how_fitted = "with the model as it was fitted"

    @classmethod
    def of(cls, data: Any, given: FittedOptions) -> Self:
        """Read the table as the model in these options reads it, and take the rest of the options from the model."""
        if not isinstance(model := given.fitted, FittedModel | str | os.PathLike):
            raise SettingError(
                "not-a-fitted-model",
                "The option 'fitted' cannot be {value!r}; pass what fit returned, or a model file.",
                value=model,
            )
        model = model if isinstance(model, FittedModel) else FittedModel.load(model, given.device)
        task, reader = model.task, model.reader
        given.check_paths(model.path, reader.known_file(given))
        request = RequestOptions.of(given)
        model.kind.refuse_options(request.given())
        rows, schema = reader.read(data, given)
        completed = reader.completed(request, rows)
        totals = totals_wanted(completed.total, given, model.options)
        settled: dict[str, Any] = dict(completed) | {
            "lead_time": totals.lead_time,
            "total_as": totals.total_as if totals else "sum",
            "seed": model.options.get("seed", 0),
            "point": given.given().get("point", task.point),
            "horizon": model.kind.horizon_option(task),
            "gap": task.gap,
            "hierarchy": schema.hierarchy,
            "quantiles": given.given().get("quantiles", task.quantiles),
            "clean": task.clean,
            "gaps": model.options.get("gaps"),
            "fitted": model.path or model,
        }
        # Only what the user stated counts as given, since a report lists that as the way to repeat the run.
        options = FittedOptions.model_construct(given.model_fields_set, **dict(given) | settled)
        specs = [find(each) for each in with_baselines([model.spec], model.kind)]
        models = dict(zip(labels_of(specs), specs, strict=True))
        return cls(rows, options, models=models, model=model, restated_schema=schema)

    @property
    def specs(self) -> list[Spec]:
        return list(self.models.values())

    def schema(self, cutoff: int | None = None) -> Schema:
        return self.restated_schema

    def task(self, schema: Schema, history: Panel, specs: Sequence[Spec] = ()) -> Task:
        return self.model.task.replace(point=self.options.point, quantiles=self.options.quantiles)

    def summing(self, last: int) -> Summing | None:
        if sums := super().summing(last):
            report_absent(sums, self.rows, self.restated_schema)
        return sums

    def point_notes(self, task: Task) -> list[str]:
        return []

    def fold_forecaster(self, context: Context) -> FoldForecaster:
        return _FittedFoldForecaster(context, self.options.budget, self.model)
