"""The verb `backtest` and its result."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from pydantic import Field

from foreloom.api.comparing import Comparisons
from foreloom.api.job import Job
from foreloom.api.options import BacktestOptions
from foreloom.core.errors import DataError, SettingError, suggest
from foreloom.core.model import Context, Prediction, Spec
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan
from foreloom.core.task import Task
from foreloom.evaluation import backtest as loop
from foreloom.evaluation.cutoffs import Cutoffs, rolling, split
from foreloom.evaluation.losses import LossKind, aim
from foreloom.evaluation.metrics import Grouping, score
from foreloom.models.baselines import Naive, SeasonalNaive
from foreloom.models.forecaster import Forecaster, Limits
from foreloom.models.registry import configure, find
from foreloom.search.pools import open_pool
from foreloom.tables.digest import digest
from foreloom.tables.encoding import encode
from foreloom.tables.frames import check_key_names, forecast_columns, join_columns, key_columns, to_frame
from foreloom.tables.roles import infer_schema
from foreloom.tables.writing import check_length, check_outputs, write_table


class PooledOptions(BacktestOptions):
    workers: int | None = Field(None, ge=1)
    ray: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """Forecasts from past cutoffs and their scores. Tables are frames of the kind given, built when first used."""

    labels: list[str]
    notes: list[str]
    """How the table was understood and how the fits went."""
    _results: loop.Results
    _job: Job
    _standardised: bool

    def __repr__(self) -> str:
        scores = to_frame(self.score_table("overall"), "pandas")
        shown = scores[["model", "mae", "rmse", "mase", "sql", "coverage"]]
        return "\n".join([shown.to_string(index=False, float_format="{:.4g}".format), *self.verdicts])

    @cached_property
    def forecasts(self) -> Any:
        """Ids, time, `model`, `cutoff` (the last time seen), `actual`, `forecast` and the quantiles."""
        return to_frame(self.forecast_table(), self._job.frame)

    @cached_property
    def scores(self) -> Any:
        """One row for each model."""
        return to_frame(self.score_table("overall"), self._job.frame)

    @cached_property
    def scores_by_step(self) -> Any:
        return to_frame(self.score_table("step"), self._job.frame)

    @cached_property
    def scores_by_series(self) -> Any:
        return to_frame(self.score_table("series"), self._job.frame)

    @property
    def comparisons(self) -> Any:
        """One row for each pair of models: the gain, its 95% interval, and whether it is more than luck."""
        return self.compare()

    @cached_property
    def verdicts(self) -> list[str]:
        """The main comparisons, in words."""
        return self.compared().sentences()

    def compare(self, loss: LossKind | None = None) -> Any:
        """`comparisons` by the "quantile", "absolute" or "squared" loss."""
        return to_frame(self.compared(loss).table(), self._job.frame)

    def compared(self, loss: LossKind | None = None) -> Comparisons:
        if loss not in (None, *get_args(LossKind)):
            raise SettingError(f"There is no loss {loss!r}; {suggest(str(loss), get_args(LossKind))}")
        return Comparisons.of(self._results, self.labels, loss or aim(self._results.task))

    def forecast_table(self) -> pa.Table:
        rows, cutoffs, first = self._job.rows, self._results.cutoffs, self._results.outcomes[0]
        horizon = first.actual.shape[1]
        keys = key_columns(rows, first.series, cutoffs + 1, horizon)
        shared = {
            "cutoff": rows.times(np.repeat(first.series, horizon), np.repeat(cutoffs, horizon)),
            "actual": first.actual.ravel(),
        }
        return pa.concat_tables(
            join_columns(
                keys,
                {"model": pa.repeat(label, first.actual.size)},
                shared,
                forecast_columns(each.point, each.quantiles, each.levels),
            )
            for label, each in zip(self.labels, self._results.outcomes, strict=True)
        )

    def score_table(self, by: Grouping = "overall") -> pa.Table:
        tables = []
        for label, outcomes in zip(self.labels, self._results.outcomes, strict=True):
            scores = score(outcomes, self._results.yardsticks, by, self._standardised)
            size = len(scores["count"])
            keys = {"overall": {}, "step": {"step": np.arange(1, size + 1)}, "series": self._job.rows.index.columns}[by]
            tables.append(join_columns({"model": pa.repeat(label, size)}, keys, scores).filter(scores["count"] > 0))
        return pa.concat_tables(tables)


def backtest(data: Any, **options: Any) -> Backtest:
    """Forecast from past cutoffs with each of `models`, and with naive and seasonal naive, and score the results.

    Takes the column, calendar, forecast and model keywords of `fit`, and:

    - `windows` and `step` for rolling cutoffs, or `split="7:2:1"` for every origin of the test part;
    - `refit=True` to fit again at each cutoff, rather than once at the first;
    - `units="standardised"` for errors as z-scores of each series' training rows;
    - `intervals="adaptive"` to let the intervals learn from each outcome, at `adaptive_rate`;
    - `workers` or `ray` to spread the fits over local processes or a cluster;
    - `out` to write the forecasts, and `frame` to choose the kind of frame.
    """
    given = PooledOptions.gather(options)
    specs = configure(with_baselines(given.models), given.set)
    check_outputs({"out": given.out}, [data, options.get("config")], tables=["out"])
    job = Job.read(data, given)
    return run_backtest(job, specs, choose_cutoffs(job))


def with_baselines(models: Sequence[str | Spec]) -> list[str | Spec]:
    named = [find(model).label for model in models]
    return [*models, *(baseline for baseline in (Naive(), SeasonalNaive()) if baseline.label not in named)]


def choose_cutoffs(job: Job[PooledOptions]) -> Cutoffs:
    options, rows = job.options, job.rows
    starts, ends = rows.extent(rows.observed)
    first, last = int(starts.min()), int(ends.max())
    if options.split is None:
        cutoffs = rolling(first, last, options.horizon, options.windows, options.step)
    elif options.windows:
        raise SettingError("--split and --windows each choose the cutoffs; give one of them.")
    else:
        cutoffs = split(first, last, options.horizon, options.split, options.step)
    if options.tuned_until is None:
        return cutoffs
    if not len(later := cutoffs.ticks[cutoffs.ticks > rows.tick_at(options.tuned_until)]):
        raise DataError(
            f"These settings were tuned on rows up to {options.tuned_until}, and no cutoff lies after that; "
            "add newer rows, or remove tuned_until from the config if this is other data."
        )
    return replace(cutoffs, ticks=later)


def run_backtest(
    job: Job[PooledOptions], specs: list[Spec], cutoffs: Cutoffs, labels: list[str] | None = None
) -> Backtest:
    options, rows = job.options, job.rows
    check_key_names(rows, ["model", "cutoff", "actual", "forecast", *map(str, options.quantiles)])
    last = rows.extent(rows.observed)[1]
    notes: list[str] = []
    fit_count = len(cutoffs.ticks) if options.refit else 1

    def prepare(cutoff: int) -> tuple[Panel, Task]:
        schema = infer_schema(rows, options.roles, cutoff)
        if not notes:
            notes.extend(digest(rows, schema))
        panel = encode(rows, schema, last + options.horizon)
        return panel, job.task(schema, panel.until(cutoff))

    def within_limit(folds: Iterable[loop.Fold]) -> Iterator[loop.Fold]:
        for fold in folds:
            check_length(options.out, len(fold.origins) * options.horizon * len(specs) * fit_count)
            yield fold

    def forecast(folds: Iterable[loop.Fold]) -> Iterator[tuple[Prediction, Limits]]:
        elsewhere = options.ray is not None or (options.workers or 1) > 1
        lent = Context(Plan(0), options.seed, options.device, keep_interrupted=False)
        lent = lent if elsewhere or not options.progress else replace(lent, progress=options.progress)
        with open_pool((lent, options.budget), options.workers, options.ray) as pool:
            for prediction, limits, told in pool.map(_forecast_fold, within_limit(folds)):
                notes.extend([] if options.refit else told)
                yield prediction, limits

    rate = options.adaptive_rate if options.intervals == "adaptive" else 0.0
    results = loop.run(specs, prepare, forecast, cutoffs, options.refit, rate)
    series = np.unique(results.outcomes[0].series)
    fits = "refitting at each" if options.refit else "fitting once at the first"
    notes.append(
        f"Scored {len(series):,} of {len(last):,} series at {len(cutoffs.ticks):,} cutoff(s) from "
        f"{rows.when(series[0], cutoffs.ticks[0])}, {fits}."
    )
    if options.tuned_until:
        notes.append(f"Cutoffs up to {options.tuned_until} are left out, as tuning saw those rows.")
    result = Backtest(labels or _labels(specs), notes, results, job, options.units == "standardised")
    if options.out:
        write_table(result.forecast_table(), options.out)
    return result


def _forecast_fold(shared: tuple[Context, float | None], fold: loop.Fold) -> tuple[Prediction, Limits, list[str]]:
    lent, budget = shared
    context = replace(lent, plan=fold.plan, deadline=budget and time.monotonic() + budget, notes=[])
    # Cleaning would change the baselines too, and a model must be compared with the real ones.
    task = fold.task.replace(clean=()) if isinstance(fold.spec, Naive) else fold.task
    model = Forecaster.fit(fold.spec, fold.history, task, context)
    return model.predict(fold.panel, fold.origins), model.limits(fold.panel, fold.origins), context.notes


def _labels(specs: list[Spec]) -> list[str]:
    """Each model's name, numbered from the second of the same name on."""
    seen: Counter[str] = Counter()
    labels = []
    for spec in specs:
        seen[spec.label] += 1
        labels.append(spec.label if seen[spec.label] == 1 else f"{spec.label} {seen[spec.label]}")
    return labels
