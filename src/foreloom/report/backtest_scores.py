"""A backtest's forecasts, scores and comparisons as Arrow tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from foreloom.core.totals import Layout
from foreloom.evaluation.backtest import Results
from foreloom.report.comparisons import Comparisons
from foreloom.report.evidence import Evidence
from foreloom.report.fit_record import FitRecord
from foreloom.report.timeline import Timeline
from foreloom.stats.losses import LossKind, aim
from foreloom.stats.metrics import Grouping, Outcomes, over_seeds, score
from foreloom.tables.panel.hierarchy import NodeRows
from foreloom.tables.rows.rows import Rows
from foreloom.tables.write.results import KeyColumns, forecast_columns, join_columns, key_columns, total_columns


@dataclass(frozen=True, eq=False)
class BacktestScores:
    """The results of a backtest. Where totals were asked for, every table is about the totals.

    Scores and comparisons are costly on a long backtest, so they are computed once, for its frames and its page.
    """

    labels: list[str]
    results: Results
    rows: Rows
    baselines: frozenset[str]
    """The labels of the models that are baselines."""
    fits: list[FitRecord]
    """The record of each model's first fit."""
    series_keys: dict[str, pa.Array]
    """The columns that tell apart the series that are scored, or the groups of the totals."""
    standardised: bool
    """Whether errors are given as z-scores of each series' training rows."""

    @property
    def _scored(self) -> Results:
        """The results that models are compared on, which with several kinds of period are those of the first."""
        return self._parts[0][0]

    @property
    def _parts(self) -> list[tuple[Results, Layout | None, str | None]]:
        """The results that the tables hold in turn, each with any layout, and its period if there are several."""
        sums = self.results.sums
        if not sums:
            return [(self.results, None, None)]
        return [(results, layout, period if len(sums) > 1 else None) for results, layout, period in sums]

    @cached_property
    def overall(self) -> pa.Table:
        """The scores, with one row for each model."""
        return self.score_table("overall")

    @cached_property
    def comparisons(self) -> Comparisons:
        """The models compared by the loss that they were fitted for."""
        return self.compared_by(aim(self.results.task))

    def compared_by(self, loss: LossKind) -> Comparisons:
        """Return the models compared by this loss."""
        return Comparisons(self._scored, self.labels, loss, self.baselines)

    @cached_property
    def evidence(self) -> Evidence:
        """What charts and diagnoses read. It is about single steps, even where totals were asked for."""
        compared = self.comparisons
        if self.results.sums:
            compared = Comparisons(self.results, self.labels, compared.loss, self.baselines)
        fits = dict(zip(self.labels, self.fits, strict=True))
        return Evidence(self.labels, self.results, Timeline.of(self.rows), compared, fits)

    @cached_property
    def of_steps(self) -> pa.Table:
        """The scores of single steps, with one row for each model, even where totals were asked for."""
        return self.evidence.scores if self.results.sums else self.overall

    @cached_property
    def by_level(self) -> pa.Table | None:
        """In a hierarchy, the scores of single steps for each model and level, reconciled and bottom-up."""
        if not isinstance(self.rows, NodeRows):
            return None
        results, hierarchy, tables = self.results, self.rows.hierarchy, []
        levels = hierarchy.levels[results.outcomes[0].series]
        for label, *methods in zip(self.labels, results.repeats, results.bottom_up, strict=True):
            for level in np.unique(levels):
                for method, repeats in zip(("reconciled", "bottom-up"), methods, strict=True):
                    parts = (_windows_of(each, levels == level) for each in repeats)
                    scores = [score(each, results.series_scales, "overall", self.standardised) for each in parts]
                    names = {"model": [label], "level": [hierarchy.names[level]], "method": [method]}
                    tables.append(join_columns(names, over_seeds(scores)))
        return pa.concat_tables(tables)

    def forecast_table(self, first_seed: int) -> pa.Table:
        """Return every model's forecasts from every cutoff, beside the actual values."""
        return pa.concat_tables(self._forecasts_of(*part, first_seed) for part in self._parts)

    def _forecasts_of(self, results: Results, layout: Layout | None, period: str | None, first_seed: int) -> pa.Table:
        rows, first = self.rows, results.outcomes[0]
        series, width = first.series, first.actual.shape[1]
        keys: dict[str, pa.Array]
        if layout:
            keys, series = total_columns(rows, self.series_keys, layout, period), layout.examples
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
            for seed, each in enumerate(repeats, first_seed)
        )
        return table.filter(table["steps"].to_numpy() > 0) if layout else table

    def score_table(self, by: Grouping) -> pa.Table:
        """Return each model's scores. With several seeds, each is their mean, followed by their standard deviation."""
        return pa.concat_tables(self._scores_of(results, period, by) for results, _, period in self._parts)

    def _scores_of(self, results: Results, period: str | None, by: Grouping) -> pa.Table:
        tables = []
        added = self.results.sums or self.results.bottom_up
        capacity = None if added or (results.task.max or 0) <= 0 else results.task.max
        for label, repeats in zip(self.labels, results.repeats, strict=True):
            scores = over_seeds(
                [score(each, results.series_scales, by, self.standardised, capacity) for each in repeats]
            )
            size = len(scores["count"])
            keys = {"overall": {}, "step": {"step": np.arange(1, size + 1)}, "series": KeyColumns(self.series_keys)}
            names = {"model": pa.repeat(label, size)} | ({"period": pa.repeat(period, size)} if period else {})
            tables.append(join_columns(names, keys[by], scores).filter(scores["count"] > 0))
        return pa.concat_tables(tables)


def _windows_of(outcomes: Outcomes, chosen: np.ndarray) -> Outcomes:
    parts = outcomes.series, outcomes.actual, outcomes.point, outcomes.quantiles
    series, actual, point, quantiles = (each[chosen] for each in parts)
    return Outcomes(series, actual, point, quantiles, outcomes.levels)
