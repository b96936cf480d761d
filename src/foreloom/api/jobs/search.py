"""One search from a table to its result: the split, the study, the trials and the test."""

import time
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from foreloom.api.jobs.backtest_job import BacktestJob, with_baselines
from foreloom.api.jobs.cutoffs import schedule
from foreloom.api.jobs.job import Job
from foreloom.api.jobs.output import totals_wanted
from foreloom.api.options.tuning import TuneOptions
from foreloom.core.errors import SettingError
from foreloom.core.model import Context, Spec
from foreloom.core.notice import Notice
from foreloom.core.plan import Plan, require_history
from foreloom.core.storage import digest as checksum
from foreloom.evaluation.cutoffs import Cutoffs
from foreloom.models.registry import configure
from foreloom.report.backtest_scores import BacktestScores
from foreloom.runtime.executor import open_pool
from foreloom.search.results import importance, trial_columns
from foreloom.search.runner import Search
from foreloom.search.samplers import make_sampler
from foreloom.search.spaces import Space, describe_range
from foreloom.search.study import open_study
from foreloom.search.trial import Outcome, Problem
from foreloom.tables.digest import digest
from foreloom.tables.panel.builder import encode
from foreloom.tables.panel.totals import summing

EXPLORING, DECIDING, TESTING = 0.55, 0.75, 0.87
"""The shares of a budget by which each phase ends. What is left fits the model that is saved."""
_SCORING_OPTIONS = {"units", "seeds", "total", "max_age", "origin", "step", "intervals", "adaptive_rate"}
"""The options that change the test's scores, beside those that show in the task or in a study's identity."""
_LATER_OPTIONS = {"lead_time", "total_as", "samples"}
"""More such options, which count only where they are given, so that a stored study keeps its test."""


def seconds_left(deadline: float | None, fits: int = 1) -> float | None:
    """Return the seconds for each of the fits that must be done by the deadline."""
    return None if deadline is None else max(deadline - time.monotonic(), 0.01) / fits


class SearchOutcome(NamedTuple):
    """What a search found."""

    best: Spec
    loss: float
    """The validation loss of the best settings, trained in full."""
    importance: dict[str, float]
    notes: list[str]
    trials: dict[str, Any]
    """The columns of the table of trials."""
    scores: pa.Table
    """The test period's scores for the tuned model, the untuned one and the baselines."""
    test: BacktestScores | None
    """The backtest behind those scores, or None if an earlier run of the study made it."""


class SearchRun:
    """A search on one table. Making it splits the table, and checks all that can be checked before the trials."""

    def __init__(self, job: Job[TuneOptions], spec: Spec, space: Space) -> None:
        self.job, self.spec, self.space, self.started = job, spec, space, time.monotonic()
        options, rows = job.options, job.rows
        job.kind.adapted(spec)
        wanted = totals_wanted(options.total, options, {})
        self.sums = summing(rows, wanted, int(rows.ends.max()), job.steps.horizon) if wanted else None
        if self.sums and len(self.sums.totals) > 1:
            raise SettingError("several-periods", "tune scores totals over one period; give it only one.")
        total_steps = job.steps.total_steps
        starts, ends = rows.extent(rows.observed)
        self.cutoffs = _cutoffs(job, int(ends.max() - starts.min()) + 1)
        seen = int(self.cutoffs.ticks[0])
        self.schema = schema = job.schema(seen)
        panel = encode(rows, schema, ends).until(seen)
        plan = self.cutoffs.plan(panel, seen, total_steps)
        require_history(plan.training(panel), total_steps)
        if not len(plan.validation(panel, total_steps)):
            raise SettingError(
                "empty-validation", "The validation part of the split has no observed value; give it a larger share."
            )
        self.problem = Problem(
            panel, job.task(schema, panel), Plan(plan.train_end, False), options.seed, options.device
        )
        self.until, self.notes = rows.when(int(ends.argmax()), seen), digest(rows, schema)

    def deadline(self, share: float) -> float | None:
        """Return the time on the monotonic clock at which this share of the budget is spent."""
        budget = self.job.options.budget
        return None if budget is None else self.started + share * budget

    def identity(self) -> dict[str, Any]:
        """Return all that the trials depend on, in terms that outlast a release: nothing derived, and no order."""
        panel, task = self.problem.panel, self.problem.task
        own = {
            column: values
            for column, values in zip(task.columns, panel.columns, strict=True)
            if column.source == "table"
        }
        arrays = {"target": panel.target, "offsets": panel.offsets, "starts": panel.starts}
        arrays |= {f"column {column.name}": values for column, values in own.items()}
        arrays |= {
            f"issues {i}": each.at(panel.series, panel.ticks + task.horizon, panel.ticks)
            for i, each in panel.issues.items()
        }
        factory = getattr(self.spec.innermost, "factory", None)
        return {
            "model": self.spec.label
            + (f" {getattr(factory, '__qualname__', type(factory).__name__)}" if factory else ""),
            "setting": self.spec.settings(),
            "range of": {name: describe_range(distribution) for name, distribution in self.space.items()},
            **task.model_dump(mode="json", exclude={"columns", "components"}),
            "column": {column.name: column.role for column in own},
            "holidays": self.job.options.holidays,
            "split": self.job.options.split,
            "seed": self.problem.seed,
            "full_trials": self.job.options.full_trials,
            "data": checksum(str(self.problem.plan.train_end), arrays),
        }

    def search(self) -> SearchOutcome:
        """Run or resume the study, and score its winner on the test period."""
        options = self.job.options
        with open_study(options.study, self.identity()) as study:
            sampler = options.sampler
            if isinstance(sampler, str):
                settings = (options.trials, options.seed, options.population, options.stages)
                sampler = make_sampler(sampler, *settings, done=len(study.get_trials(deepcopy=False)))
            study.sampler = sampler
            with open_pool(self.problem, options.workers, options.ray) as pool:
                progress = options.progress or Context.progress
                search = Search(study, self.spec, self.space, self.problem, pool, options.full_trials, progress)
                search.explore(options.trials, self.deadline(EXPLORING))
                finals = search.decide(self.deadline(DECIDING))
            number = _winner(finals)
            best, trials = search.spec_of(number), search.trials
            # The test period is scored once for a winner, however often the command is repeated.
            key, test = f"test {number} {self.test_checksum()[:16]}", None
            if key not in study.user_attrs:
                test = self.test(best)
                study.set_user_attr(key, list(self._with_defaults(test, best).to_pydict().items()))
            scores, ranking = pa.table(dict(study.user_attrs[key])), importance(trials, self.space)
        columns = trial_columns(trials, self.space, finals)
        notes = self.notes + _describe(columns, finals, number, best, ranking)
        return SearchOutcome(best, finals[number].loss or 0.0, ranking, notes, columns, scores, test)

    def test_checksum(self) -> str:
        """Return a checksum of all that the test reads: every row and issue, as a model gets them, and the options."""
        job, rows, options = self.job, self.job.rows, self.job.options
        last = rows.extent(rows.observed)[1] + job.steps.total_steps
        panel = encode(rows, self.schema, last)
        arrays = {name: getattr(panel, name) for name in ("target", "offsets", "starts", "identities")}
        arrays |= {f"column {i}": values for i, values in enumerate(panel.columns)}
        arrays["cutoffs"] = self.cutoffs.ticks
        for i, issues in panel.issues.items():
            arrays |= {f"issues {i} {name}": np.asarray(part) for name, part in vars(issues).items()}
        if self.sums:
            arrays["groups"] = self.sums.groups
        scoring = options.model_dump_json(include=_SCORING_OPTIONS | (_LATER_OPTIONS & options.model_fields_set))
        return checksum(scoring + self.problem.task.model_dump_json(), arrays)

    def test(self, best: Spec) -> BacktestScores:
        """Score the tuned and the untuned model, each fitted afresh on all that the search saw, validation included."""
        options, learned = self.job.options, {f"{best.label} (tuned)": best}
        if best != self.spec:
            learned[f"{best.label} (defaults)"] = self.spec
        specs = configure(with_baselines(list(learned.values()), self.job.kind), {})
        labels = [*learned, *(spec.label for spec in specs[len(learned) :])]
        seconds = seconds_left(self.deadline(TESTING if options.save else 0.97), len(learned) * options.seeds)
        options = options.replace(budget=seconds, out=None, scores=None, tuned_until=None)
        job = BacktestJob(self.job.rows, options, models=dict(zip(labels, specs, strict=True)))
        return job.run(Cutoffs(self.cutoffs.ticks))[0]

    def _with_defaults(self, test: BacktestScores, best: Spec) -> pa.Table:
        """Return the test's scores. Where the defaults won, their row is given twice, as tuned and as untuned."""
        if best != self.spec:
            return test.overall
        tuned, *others = test.overall["model"].to_pylist()
        scores = test.overall.take([0, *range(len(test.overall))])
        return scores.set_column(0, "model", pa.array([tuned, f"{best.label} (defaults)", *others]))


def _cutoffs(job: Job[TuneOptions], span: int) -> Cutoffs:
    """Return the split, by default 7:2:1 with the last two parts widened to a horizon each where the data is short."""
    options, least = job.options, job.steps.total_steps + 1
    if options.windows or options.refit:
        raise SettingError(
            "tune-windows", "tune scores one test period, so it takes `split` rather than `windows` or `refit`."
        )
    validation, test = max(0.2 * span, least), max(0.1 * span, least)
    shares = options.split or (max(span - validation - test, 1), validation, test)
    return schedule(job, shares)


def _winner(finals: dict[int, Outcome]) -> int:
    if not (finished := [(outcome.loss, number) for number, outcome in finals.items() if outcome.loss is not None]):
        raise SettingError(
            "no-trial-finished", "No trial finished. The first failed with: {reason}", reason=finals[0].reason
        )
    return min(finished)[1]


def _describe(
    columns: dict[str, Any], finals: dict[int, Outcome], number: int, best: Spec, ranking: dict[str, float]
) -> list[str]:
    """Return the notes on how the trials ended, on the best settings and on their importance."""
    counts = ", ".join(
        f"{count} {state}" for state, count in zip(*np.unique(columns["outcome"], return_counts=True), strict=True)
    )
    default = "failed" if finals[0].loss is None else f"have {finals[0].loss:.4g}"
    settings = ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in best.settings().items()
    )
    notes: list[str] = [
        Notice(
            "trials",
            "{trials} trials: {counts}. Trial {best} is the best, with a validation loss of {loss:.4g}; "
            "the defaults {default}.",
            trials=len(columns["trial"]),
            counts=counts,
            best=number,
            loss=finals[number].loss,
            default=default,
        ),
        Notice("best-settings", "Best settings: {settings}.", settings=settings or "the defaults"),
    ]
    if shares := ", ".join(f"{name} {share:.0%}" for name, share in ranking.items()):
        notes.append(Notice("importance", "Importance: {shares}.", shares=shares))
    return notes
