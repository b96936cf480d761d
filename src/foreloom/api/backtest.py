"""The verb `backtest`, and its result."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack, get_args

from foreloom.api.jobs.backtest_job import BacktestJob, with_baselines
from foreloom.api.jobs.cutoffs import choose_cutoffs, schedule
from foreloom.api.jobs.fitted_job import FittedJob
from foreloom.api.jobs.job import Job
from foreloom.api.jobs.kinds import task_kind
from foreloom.api.options.base import documented
from foreloom.api.options.keywords import BacktestKeywords
from foreloom.api.options.task import BacktestOptions, FittedOptions, gather_backtest
from foreloom.core.errors import SettingError, suggest, warn_of_cautions
from foreloom.core.storage import all_or_none
from foreloom.models.registry import configure, labels_of
from foreloom.report.backtest_scores import BacktestScores
from foreloom.report.comparisons import comparison_table
from foreloom.report.evidence import Evidence
from foreloom.report.evidenced import Evidenced
from foreloom.report.page import Report, Summary
from foreloom.report.pages.backtest import backtest_page, backtest_summary
from foreloom.report.sections import levels_table, main_scores
from foreloom.report.text import printable
from foreloom.stats.losses import LossKind
from foreloom.tables.write.files import write_table
from foreloom.tables.write.results import to_frame
from foreloom.tables.write.scores import write_scores
from foreloom.tables.write.table_kinds import SCORES


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Evidenced):
    """Forecasts from past cutoffs and their scores. Tables are frames of the kind given, built when first used."""

    notes: list[str]
    """The lines that say how the table was understood and how the fits went."""
    _scores: BacktestScores
    _job: BacktestJob

    def __repr__(self) -> str:
        lines = main_scores(self._scores.overall).lines()
        if by_level := self._scores.by_level:
            lines += levels_table(by_level, self._evidence.lead).lines()
        return "\n".join([*lines, *map(printable, self.verdicts), *map(repr, self.diagnoses or ())])

    @property
    def labels(self) -> list[str]:
        """The label of each model, the baselines included."""
        return self._scores.labels

    @cached_property
    def forecasts(self) -> Any:
        """A frame of the ids, the time, `model`, `cutoff` (the last time seen), `actual`, `forecast` and quantiles."""
        return to_frame(self._scores.forecast_table(self._job.options.seed), self._job.frame)

    @cached_property
    def scores(self) -> Any:
        """A frame of the scores, with one row for each model."""
        return to_frame(self._scores.overall, self._job.frame)

    @cached_property
    def scores_by_step(self) -> Any:
        """A frame of the scores, with one row for each model and step ahead."""
        return to_frame(self._scores.score_table("step"), self._job.frame)

    @cached_property
    def scores_by_series(self) -> Any:
        """A frame of the scores, with one row for each model and series."""
        return to_frame(self._scores.score_table("series"), self._job.frame)

    @cached_property
    def scores_by_level(self) -> Any:
        """A frame of a hierarchy's scores for each model, `level` and `method`: reconciled or bottom-up. Else None."""
        return None if self._scores.by_level is None else to_frame(self._scores.by_level, self._job.frame)

    @property
    def comparisons(self) -> Any:
        """A frame with a row for each pair of models: the gain, its 95% interval, and whether it is more than luck."""
        return self.compare()

    @cached_property
    def verdicts(self) -> list[str]:
        """The main comparisons, in words."""
        return self._scores.comparisons.sentences()

    def compare(self, loss: LossKind | None = None) -> Any:
        """Return `comparisons` by the "quantile", "absolute" or "squared" loss."""
        if loss not in (None, *get_args(LossKind)):
            hint = suggest(str(loss), get_args(LossKind))
            raise SettingError("unknown-loss", "There is no loss {loss!r}; {hint}", loss=loss, hint=hint)
        compared = self._scores.compared_by(loss) if loss else self._scores.comparisons
        return to_frame(comparison_table(compared.pairs), self._job.frame)

    def write_scores(self, path: str | os.PathLike[str]) -> None:
        """Write `scores` as .csv, .parquet, .xlsx, Markdown (.md) or LaTeX (.tex)."""
        write_scores(self._scores.overall, SCORES.check(path), self._scores.results.task.metric)

    def report(self) -> Report:
        """Return the page. Its `save(path)` writes it, and `save_figures(folder, format)` writes its figures."""
        return backtest_page(self._answer(), self._scores, self._evidence, self._job.provenance("backtest", self.notes))

    @property
    def _evidence(self) -> Evidence:
        return self._scores.evidence

    def _answer(self) -> Summary:
        return backtest_summary(self._scores)


@documented(BacktestOptions)
def backtest(data: Any, **options: Unpack[BacktestKeywords]) -> Backtest:
    """Forecast from past cutoffs with each of `models`, and with naive and seasonal naive, and score the results.

    `models` is a list of names or specs, or a mapping of labels to them. `fitted`, a model or its file, is tested as
    it is in place of `models`; see `Model.backtest`.
    """
    given = gather_backtest(options, data)
    job: BacktestJob
    if isinstance(given, FittedOptions):
        job = FittedJob.of(data, given)
        cutoffs = schedule(job, None, job.model.forecaster.seen_until)
    else:
        choices = with_baselines(given.models, task_kind(given.regression))
        specs, labels = configure(choices, given.set), labels_of(choices)
        job = BacktestJob(Job.read(data, given).rows, given, models=dict(zip(labels, specs, strict=True)))
        cutoffs = choose_cutoffs(job)
    scores, notes = job.run(cutoffs)
    result = Backtest(notes, scores, job)
    write_outputs(job, scores, notes, result.report)
    return result


def write_outputs(job: BacktestJob, scores: BacktestScores, notes: list[str], report: Callable[[], Report]) -> None:
    """Give any warning, and write the scores, the forecasts and the report where the options ask for them."""
    options = job.options
    warn_of_cautions(job.rows.source.title, notes)
    with all_or_none():
        if options.scores:
            write_scores(scores.overall, options.scores, scores.results.task.metric)
        if options.out:
            write_table(scores.forecast_table(options.seed), options.out)
        options.write_report(report)
