"""What `backtest` returns."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from foreloom.api.jobs.job import Job
from foreloom.core.errors import SettingError, suggest
from foreloom.evaluation import backtest as loop
from foreloom.report.comparisons import Comparisons
from foreloom.report.fit_record import FitRecord
from foreloom.report.pages.backtest import BacktestReport
from foreloom.stats.losses import LossKind, aim
from foreloom.stats.metrics import Grouping, over_seeds, score
from foreloom.tables.write.results import (
    KeyColumns,
    forecast_columns,
    join_columns,
    key_columns,
    to_frame,
    total_columns,
)
from foreloom.tables.write.scores import write_scores
from foreloom.tables.write.table_kinds import SCORES


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(BacktestReport):
    """Forecasts from past cutoffs and their scores. Tables are frames of the kind given, built when first used."""

    labels: list[str]
    notes: list[str]
    """How the table was understood and how the fits went."""
    _results: loop.Results
    _job: Job
    _standardised: bool
    _baselines: frozenset[str]
    _series_keys: dict[str, pa.Array]
    """What tells apart the series that are scored, or the groups of the totals."""
    _fits: list[FitRecord]

    @cached_property
    def forecasts(self) -> Any:
        """Ids, time, `model`, `cutoff` (the last time seen), `actual`, `forecast` and the quantiles."""
        return to_frame(self.forecast_table(), self._job.frame)

    @cached_property
    def scores(self) -> Any:
        """One row for each model."""
        return to_frame(self._scores, self._job.frame)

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
        return self._compared.sentences()

    def compare(self, loss: LossKind | None = None) -> Any:
        """`comparisons` by the "quantile", "absolute" or "squared" loss."""
        return to_frame(self.compared(loss).table(), self._job.frame)

    def compared(self, loss: LossKind | None = None) -> Comparisons:
        if loss not in (None, *get_args(LossKind)):
            raise SettingError(f"There is no loss {loss!r}; {suggest(str(loss), get_args(LossKind))}")
        return Comparisons(self._scored, self.labels, loss or aim(self._results.task), self._baselines)

    @property
    def _scored(self) -> loop.Results:
        """The totals, where some were asked for."""
        return self._results.sums[0] if self._results.sums else self._results

    def forecast_table(self) -> pa.Table:
        rows, results, first = self._job.rows, self._scored, self._scored.outcomes[0]
        series, width = first.series, first.actual.shape[1]
        if self._results.sums:
            layout = self._results.sums[1]
            keys, series = total_columns(rows, self._series_keys, layout), layout.examples
        else:
            keys = key_columns(rows, series, results.cutoffs + 1 + results.task.gap, width)
        shared = {
            "cutoff": rows.times(series.repeat(width), results.cutoffs.repeat(width)),
            "actual": first.actual.ravel(),
        }
        table = pa.concat_tables(
            join_columns(
                keys,
                {"model": pa.repeat(label, first.actual.size)},
                {"seed": pa.repeat(seed, first.actual.size)} if len(repeats) > 1 else {},
                shared,
                forecast_columns(each.point, each.quantiles, each.levels),
            )
            for label, repeats in zip(self.labels, results.repeats, strict=True)
            for seed, each in enumerate(repeats, self._job.options.seed)
        )
        return table.filter(table["steps"].to_numpy() > 0) if self._results.sums else table

    def score_table(self, by: Grouping = "overall") -> pa.Table:
        """With several seeds, each score is their mean, and is followed by their standard deviation."""
        tables, results = [], self._scored
        capacity = None if self._results.sums or (results.task.max or 0) <= 0 else results.task.max
        for label, repeats in zip(self.labels, results.repeats, strict=True):
            scores = over_seeds([score(each, results.yardsticks, by, self._standardised, capacity) for each in repeats])
            size = len(scores["count"])
            keys = {"overall": {}, "step": {"step": np.arange(1, size + 1)}, "series": KeyColumns(self._series_keys)}[
                by
            ]
            tables.append(join_columns({"model": pa.repeat(label, size)}, keys, scores).filter(scores["count"] > 0))
        return pa.concat_tables(tables)

    def write_scores(self, path: str | os.PathLike[str]) -> None:
        """Write `scores` as .csv, .parquet, .xlsx, Markdown (.md) or LaTeX (.tex)."""
        write_scores(self.score_table(), SCORES.check(path), self._results.task.metric)
