"""The verb `backtest`."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foreloom.api.jobs.cutoffs import choose_cutoffs, schedule
from foreloom.api.jobs.fitted_job import FittedJob
from foreloom.api.jobs.job import Job
from foreloom.api.options.config import read_config
from foreloom.api.options.task import BacktestOptions
from foreloom.api.results.backtest import Backtest
from foreloom.core.errors import listing, warn_of_cautions
from foreloom.core.model import Context, Spec
from foreloom.core.notice import Caution, Notice
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan
from foreloom.core.storage import all_or_none
from foreloom.core.task import Task
from foreloom.evaluation import backtest as loop
from foreloom.evaluation.cutoffs import Cutoffs
from foreloom.models.baselines import baselines
from foreloom.models.registry import Choice, configure, find, labels_of
from foreloom.pipeline.forecaster import Forecaster
from foreloom.report.fit_record import FitRecord
from foreloom.report.page import Report
from foreloom.runtime.executor import open_pool
from foreloom.tables.digest import digest
from foreloom.tables.panel.builder import encode
from foreloom.tables.panel.totals import summing
from foreloom.tables.schema.schema import Schema
from foreloom.tables.write.excel import check_length
from foreloom.tables.write.files import write_table


def backtest(data: Any, **options: Any) -> Backtest:
    """Forecast from past cutoffs with each of `models`, and with naive and seasonal naive, and score the results.

    `models` is a list of names or specs, or a mapping of labels to them. Takes the column,
    calendar, forecast and model keywords of `fit`, and:

    - `windows` and `step` for rolling cutoffs, or `split="7:2:1"` for every origin of the test part;
    - `refit=True` to fit again at each cutoff, rather than once at the first;
    - `units="standardised"` for errors as z-scores of each series' training rows;
    - `intervals="adaptive"` to let the intervals learn from each outcome, at `adaptive_rate`;
    - `workers` or `ray` to spread the fits over local processes or a cluster;
    - `seeds` for each score's mean and deviation over several fits;
    - `report` for one HTML page, and `figures` for a folder of its figures, in `figure_format`;
    - `out` to write the forecasts, `scores` to write the scores, and `frame` to choose the kind of frame.

    `fitted`, a model or its file, is tested as it is in place of `models`; see `Model.backtest`.
    """
    if options.get("fitted") is not None or "fitted" in read_config(options.get("config") or {}):
        return _backtest_fitted(FittedJob.of(data, options))
    given = BacktestOptions.gather(options, data)
    models = with_baselines(given.models, given.regression)
    specs, labels = configure(models, given.set), labels_of(models)
    job = Job.read(data, given)
    result = run_backtest(job, specs, choose_cutoffs(job), labels)
    write_outputs(result, given, result.report)
    return result


def _backtest_fitted(job: FittedJob) -> Backtest:
    model = job.model
    specs = [find(each) for each in with_baselines([model.spec], model.task.regression)]
    result = run_backtest(job, specs, schedule(job, None, model.forecaster.seen_until), labels_of(specs))
    write_outputs(result, job.options, result.report)
    return result


def write_outputs(result: Backtest, options: BacktestOptions, report: Callable[[], Report]) -> None:
    """Give any warning, and write the scores, the forecasts and the report where the options ask for them."""
    warn_of_cautions(result._job.rows.source.title, result.notes)
    with all_or_none():
        if options.scores:
            result.write_scores(options.scores)
        if options.out:
            write_table(result.forecast_table(), options.out)
        options.write_report(report)


def with_baselines(models: Sequence[Choice], regression: bool = False) -> list[Choice]:
    named = [find(model).label for model in models]
    return [*models, *(baseline for baseline in reversed(baselines(regression)) if baseline.label not in named)]


def run_backtest(job: Job[BacktestOptions], specs: list[Spec], cutoffs: Cutoffs, labels: list[str]) -> Backtest:
    options, rows = job.options, job.rows
    fitted = job if isinstance(job, FittedJob) else None
    specs = [spec.for_regression() for spec in specs] if options.regression and not fitted else specs
    last = rows.extent(rows.observed)[1] + job.steps.reach
    totals, keys = summing(rows, options.total, int(last.max())) if options.total else (None, rows.index.columns)
    notes: list[str] = []
    schemas: list[Schema] = []
    records: list[FitRecord] = []
    fit_count = len(cutoffs.ticks) if options.refit else 1

    def prepare(cutoff: int) -> tuple[Panel, Task]:
        schemas.append(schema := job.schema(cutoff))
        panel = encode(rows, schema, last, warn=bool(fitted))
        return panel, job.task(schema, panel.until(cutoff))

    def within_limit(folds: Iterable[loop.Fold]) -> Iterator[loop.Fold]:
        for fold in folds:
            check_length(
                options.out,
                len(fold.origins) * job.steps.horizon * len(specs) * fit_count * options.seeds * (not totals),
            )
            yield fold

    def forecast(folds: Iterable[loop.Fold]) -> Iterator[loop.Made]:
        elsewhere = options.ray is not None or (options.workers or 1) > 1
        lent = Context(Plan(0), options.seed, options.device)
        lent = lent if elsewhere or not options.progress else replace(lent, progress=options.progress)
        with open_pool((lent, options.budget, fitted), options.workers, options.ray) as pool:
            for made, told, record in pool.map(_forecast_fold, within_limit(folds)):
                for note in told:
                    if note not in notes and (not options.refit or _matters_in_refits(note)):
                        notes.append(note)
                if record and len(records) < len(specs):
                    records.append(record)
                yield made

    rate = options.adaptive_rate if options.intervals == "adaptive" else 0.0
    results = loop.run(
        specs, prepare, forecast, cutoffs, loop.Rules(options.refit, rate, options.seeds, job.steps.max_age, totals)
    )
    # Cells are read when they are first encoded, so only now is all known that was done to them.
    notes[:0] = [*digest(rows, schemas[0]), *_foresight(schemas[0], options.regression)]
    series, ticks = np.unique(results.outcomes[0].series), np.unique(results.cutoffs)
    fits = "refitting at each" if options.refit else "fitting once at the first"
    fits = "with the model as it was fitted" if fitted else fits
    notes.append(
        f"Scored {len(series):,} of {len(last):,} series at {len(ticks):,} cutoff(s) from "
        f"{rows.when(series[0], ticks[0])}, {fits}."
    )
    if skipped := len(cutoffs.ticks) - len(ticks):
        causes = ["nothing to score", *["no issue that reaches far enough"] * bool(rows.reading.issued)]
        causes += ["stale data"] * (options.max_age is not None)
        notes.append(f"{skipped:,} more cutoff(s) had {' or '.join(causes)}.")
    if options.tuned_until:
        notes.append(f"Cutoffs up to {options.tuned_until} are left out, as tuning saw those rows.")
    simple = frozenset(label for label, spec in zip(labels, specs, strict=True) if spec.baseline)
    result = Backtest(labels, notes, results, job, options.units == "standardised", simple, keys, records)
    return result


def _matters_in_refits(note: str) -> bool:
    """How each of many refits went is not told, unless something went wrong in it."""
    return isinstance(note, Caution) or (isinstance(note, Notice) and note.code == "member-failed")


def _forecast_fold(
    shared: tuple[Context, float | None, FittedJob | None], fold: loop.Fold
) -> tuple[loop.Made, list[str], FitRecord | None]:
    lent, budget, fitted = shared
    if fitted and fold.spec is fitted.model.spec:
        return fitted.forecast(fold), [], FitRecord.of_earlier(fitted.model.forecaster, fold.panel.count)
    deadline = budget and time.monotonic() + budget
    context = replace(lent, plan=fold.plan, seed=lent.seed + fold.repeat, deadline=deadline, notes=[])
    # Cleaning would change the baselines too, and a model must be compared with the real ones.
    task = fold.task.replace(clean=()) if fold.spec.baseline else fold.task
    model = Forecaster.fit(fold.spec, fold.history, task, context, fold.totals)
    forecasts = model.forecast(fold.panel, fold.origins)
    made = loop.Made(forecasts.prediction, forecasts.limits, model.dependence)
    if fold.repeat:
        return made, [], None
    # Every backtest has baselines, and nobody expects them to read the inputs.
    notes = [] if fold.spec.baseline else context.notes
    return made, notes, FitRecord.of(fold.spec, model, fold.history, fold.plan)


def _foresight(schema: Schema, regression: bool) -> list[str]:
    """Which known columns the forecasts read as they turned out, and which as they had been issued."""
    known = [each for each in schema.covariates if each.role == "known"]
    issued = [each.name for each in known if each.outside and schema.reading.issued]
    actual = [each.name for each in known if each.name not in issued]
    which = (
        "Each row's own values were used for"
        if regression
        else "Actual future values were used for the known column(s)"
    )
    lines = [f"{which} {listing(actual, 50)}." if actual else "No known column's actual future values were used."]
    return lines + [f"The latest issue up to each cutoff was used for {listing(issued, 50)}."] * bool(issued)
