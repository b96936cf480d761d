"""A backtest that fits its models, from the table to the scores."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from foreloom.api.jobs.job import Job
from foreloom.api.jobs.kinds import TaskKind
from foreloom.api.jobs.output import MOST_SAMPLED_VALUES, totals_wanted
from foreloom.api.options.task import BacktestOptions
from foreloom.core.errors import SettingError, listing
from foreloom.core.model import Context, Spec
from foreloom.core.notice import Caution, Notice
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan
from foreloom.core.task import Task
from foreloom.core.totals import Totals
from foreloom.evaluation import backtest as loop
from foreloom.evaluation.cutoffs import Cutoffs
from foreloom.models.baselines import baselines
from foreloom.models.registry import Choice, find
from foreloom.pipeline.forecaster import Forecaster
from foreloom.pipeline.reconciliation import bottom_up
from foreloom.report.backtest_scores import BacktestScores
from foreloom.report.fit_record import FitRecord
from foreloom.runtime.executor import open_pool
from foreloom.tables.digest import digest
from foreloom.tables.panel.hierarchy import encode_nodes, hierarchy_notes, node_rows
from foreloom.tables.panel.totals import Summing, summing
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema
from foreloom.tables.write.excel import check_length

MOST_SCORED_VALUES = 5_000_000_000
"""The most values in all the paths that a backtest scores."""


def with_baselines(models: Sequence[Choice], kind: TaskKind) -> list[Choice]:
    """Return the models, followed by the baselines of this kind of task that are not among them."""
    named = [find(model).label for model in models]
    return [*models, *(each for each in reversed(baselines(kind.regression)) if each.label not in named)]


class FoldResult(NamedTuple):
    """What comes back from one fold. Only a model's first seed has notes and a record."""

    forecasts: loop.FoldForecasts
    notes: Sequence[str] = ()
    record: FitRecord | None = None


@dataclass(frozen=True, eq=False)
class FoldForecaster:
    """What fits each fold's model and forecasts with it. It is sent to the workers, and so holds no table."""

    context: Context
    budget: float | None
    """The seconds that each fit may take."""

    def forecast(self, fold: loop.Fold) -> FoldResult:
        """Fit the fold's model to its history, and forecast from each of its origins."""
        deadline, seed = self.budget and time.monotonic() + self.budget, self.context.seed + fold.repeat
        context = replace(self.context, plan=fold.plan, seed=seed, deadline=deadline, notes=[])
        # Cleaning would change the baselines too, and a model must be compared with the real ones.
        task = fold.task.replace(clean=()) if fold.spec.baseline else fold.task
        model = Forecaster.fit(fold.spec, fold.history, task, context)
        finished = model.forecast(fold.panel, fold.origins)
        paths = model.paths(finished) if fold.needs_paths else None
        forecasts = loop.FoldForecasts(finished.prediction, finished.limits, paths, bottom_up(finished, task))
        if fold.repeat:
            return FoldResult(forecasts)
        # Every backtest has baselines, and nobody expects them to read the inputs.
        notes = [] if fold.spec.baseline else context.notes
        return FoldResult(forecasts, notes, FitRecord.of(fold.spec, model, fold.history, fold.plan))


@dataclass(frozen=True, eq=False)
class BacktestJob(Job[BacktestOptions]):
    """A table, and the models to score on it."""

    models: dict[str, Spec] = field(kw_only=True)
    """The models by their labels, the baselines included."""
    warns_of_unseen: ClassVar[bool] = False
    """Whether to warn of series and categories that the schema has not met."""

    @property
    def specs(self) -> list[Spec]:
        """The models as they are to be fitted."""
        return [self.kind.adapted(spec) for spec in self.models.values()]

    @cached_property
    def named(self) -> Rows:
        """The rows of all that is forecast: any upper nodes of a hierarchy, and the table's own series."""
        return node_rows(self.rows, self.options.hierarchy)

    @property
    def how_fitted(self) -> str:
        """The words that tell when the models were fitted."""
        return "refitting at each" if self.options.refit else "fitting once at the first"

    def fold_forecaster(self, context: Context) -> FoldForecaster:
        """Return what makes the forecasts of each fold."""
        return FoldForecaster(context, self.options.budget)

    def summing(self, last: int) -> Summing | None:
        """Return the totals to score, if there are any, for forecasts that reach up to the tick `last`."""
        wanted = totals_wanted(self.options.total, self.options, {})
        return summing(self.named, wanted, last, self.steps.horizon) if wanted else None

    def run(self, cutoffs: Cutoffs) -> tuple[BacktestScores, list[str]]:
        """Forecast from each cutoff with each model. Return the scores, and the notes on the table and the fits."""
        options, rows, specs = self.options, self.rows, self.specs
        last = rows.extent(rows.observed)[1] + self.steps.total_steps
        sums = self.summing(int(last.max()))
        totals, keys = (sums.totals, sums.keys) if sums else ((), self.named.index.columns)
        fit_notes: list[str] = []
        schemas: list[Schema] = []
        records: list[FitRecord] = []
        fit_count = len(specs) * options.seeds * (len(cutoffs.ticks) if options.refit else 1)

        def prepare(cutoff: int) -> tuple[Panel, Task]:
            schemas.append(schema := self.schema(cutoff))
            panel = encode_nodes(rows, schema, last, warn=self.warns_of_unseen)
            return panel, self.task(schema, panel.until(cutoff), specs)

        def within_limit(folds: Iterable[loop.Fold]) -> Iterator[loop.Fold]:
            for fold in folds:
                forecasts = len(fold.origins) * self.steps.horizon * fit_count
                if not totals:
                    check_length(options.out, forecasts)
                _check_samples(options.samples or 0, forecasts, self.steps.total_steps)
                yield fold

        def forecast(folds: Iterable[loop.Fold]) -> Iterator[loop.FoldForecasts]:
            context = Context(Plan(0), options.seed, options.device)
            if options.progress and options.ray is None and (options.workers or 1) == 1:
                context = replace(context, progress=options.progress)
            forecaster = self.fold_forecaster(context)
            with open_pool(forecaster, options.workers, options.ray) as pool:
                for forecasts, notes, record in pool.map(type(forecaster).forecast, within_limit(folds)):
                    fit_notes.extend(note for note in notes if not options.refit or _matters_in_refits(note))
                    if record and len(records) < len(specs):
                        records.append(record)
                    yield forecasts

        rate = options.adaptive_rate if options.intervals == "adaptive" else 0.0
        rules = loop.BacktestSettings(
            options.refit, rate, options.seeds, self.steps.max_age, totals, options.samples, options.seed
        )
        results = loop.run(specs, prepare, forecast, cutoffs, rules)
        # Cells are read when they are first encoded, so only now is all known that was done to them.
        notes = [*digest(rows, schemas[0]), *self._input_notes(schemas[0]), *self.point_notes(results.task)]
        notes += [*hierarchy_notes(self.named), *dict.fromkeys(fit_notes)]
        simple = frozenset(label for label, spec in self.models.items() if spec.baseline)
        scores = BacktestScores(
            list(self.models), results, self.named, simple, records, keys, options.units == "standardised"
        )
        return scores, [*notes, *self._cutoff_notes(results, cutoffs), *_member_notes(results, totals)]

    def _input_notes(self, schema: Schema) -> Iterator[str]:
        """Say which known columns the forecasts read as they turned out, and which as they had been issued."""
        known = [each for each in schema.covariates if each.role == "known"]
        issued = [each.name for each in known if each.outside and schema.reading.issued]
        if actual := [each.name for each in known if each.name not in issued]:
            yield Notice("actual-inputs", "{use} {names}.", use=self.kind.actual_inputs, names=listing(actual, 50))
        else:
            yield Notice("no-actual-inputs", "No known column's actual future values were used.")
        if issued:
            template = "The latest issue up to each cutoff was used for {names}."
            yield Notice("issued-inputs", template, names=listing(issued, 50))

    def _cutoff_notes(self, results: loop.Results, cutoffs: Cutoffs) -> list[str]:
        """Say which cutoffs were scored, and why the others were not."""
        options, rows = self.options, self.named
        series, ticks = np.unique(results.outcomes[0].series), np.unique(results.cutoffs)
        notes: list[str] = [
            Notice(
                "scored",
                "Scored {scored:,} of {series:,} series at {cutoffs:,} cutoff(s) from {first}, {how}.",
                scored=len(series),
                series=len(rows.index),
                cutoffs=len(ticks),
                first=rows.when(series[0], ticks[0]),
                how=self.how_fitted,
            )
        ]
        if skipped := len(cutoffs.ticks) - len(ticks):
            possible = {
                "nothing to score": True,
                "no issue that reaches far enough": rows.reading.issued,
                "stale data": options.max_age is not None,
            }
            causes = " or ".join(cause for cause, applies in possible.items() if applies)
            notes.append(
                Notice("cutoffs-skipped", "{count:,} more cutoff(s) had {causes}.", count=skipped, causes=causes)
            )
        if options.tuned_until:
            template = "Cutoffs up to {time} are left out, as tuning saw those rows."
            notes.append(Notice("cutoffs-tuned-on", template, time=options.tuned_until))
        return notes


def _check_samples(samples: int, forecasts: int, steps: int) -> None:
    """Refuse to score more paths than can be drawn in minutes, or than one series can hold in memory."""
    if samples > (most := min(MOST_SCORED_VALUES // forecasts, MOST_SAMPLED_VALUES // steps)):
        raise SettingError(
            "too-many-samples",
            "This backtest makes {forecasts:,} forecasts, and can score {most:,} paths of each; "
            "use fewer `samples`, fewer `windows` or a larger `step`.",
            forecasts=forecasts,
            most=most,
        )


def _member_notes(results: loop.Results, totals: Sequence[Totals]) -> Iterator[str]:
    """Say how often a total is short of a member, which is then in neither its forecast nor its actual value."""
    if not totals:
        return
    layout = results.sums[0].layout
    if count := int((np.bincount(layout.windows) < np.bincount(totals[0].groups)[layout.groups]).sum()):
        template = (
            "In {count:,} of {windows:,} windows, a total lacks a series that had not begun, had ended or was stale "
            "at the cutoff. It is left out of both the forecast and the actual value."
        )
        yield Caution("short-totals", template, count=count, windows=len(layout.groups))


def _matters_in_refits(note: str) -> bool:
    """Say whether a note is worth giving for one of many refits, which is so only if something went wrong."""
    return isinstance(note, Caution) or (isinstance(note, Notice) and note.code == "member-failed")
