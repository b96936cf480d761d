"""Forecasts beside what happened, and the figures that charts and diagnoses share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Floats, ratio
from foreloom.core.panel import Origins
from foreloom.evaluation.backtest import Results
from foreloom.evaluation.significance import Comparison
from foreloom.models.baselines import baselines
from foreloom.report.comparisons import Comparisons
from foreloom.report.fit_record import FitRecord
from foreloom.report.timeline import Timeline
from foreloom.stats.intervals import effective_windows
from foreloom.stats.metrics import Outcomes, over_seeds, score
from foreloom.tables.write.results import join_columns


class Tally(NamedTuple):
    """Sums of some figure over the observed values, and their counts, which can be pooled in any grouping."""

    sums: Floats
    counts: Floats

    def means(self, groups: np.ndarray | None = None, size: int = 0) -> Floats:
        """Return the mean of each entry, or of each of some groups of entries."""
        if groups is None:
            return ratio(self.sums, self.counts)
        return ratio(np.bincount(groups, self.sums, size), np.bincount(groups, self.counts, size))

    @property
    def mean(self) -> float:
        """The mean over all the observed values."""
        return float(ratio(self.sums.sum(), self.counts.sum()))


def tallies(values: Floats) -> tuple[Tally, Tally]:
    """Return the tallies of (N, H) values with blanks: one by window, and one by step."""
    seen = ~np.isnan(values)
    filled = np.where(seen, values, 0.0)
    return Tally(filled.sum(axis=1), seen.sum(axis=1)), Tally(filled.sum(axis=0), seen.sum(axis=0))


@dataclass(frozen=True, eq=False)
class Evidence:
    """Several models' forecasts of N held-out windows of H steps, beside what happened."""

    labels: list[str]
    results: Results
    timeline: Timeline
    compared: Comparisons
    fits: Mapping[str, FitRecord]
    """The record of each model's first fit."""
    validation: bool = False
    """Whether these are a fit's own validation rows, rather than a test period."""
    subject: str | None = None
    """The model that the report is about. By default, it is the best."""

    def about_first(self) -> Self:
        """Return the same evidence for a report that is about the first model, whether or not that is the best."""
        return replace(self, subject=self.labels[0])

    @cached_property
    def scores(self) -> pa.Table:
        """The scores, with one row for each model."""
        series_scales = self.results.series_scales
        return pa.concat_tables(
            join_columns({"model": [label]}, over_seeds([score(each, series_scales, "overall") for each in repeats]))
            for label, repeats in self.repeats.items()
        )

    @cached_property
    def outcomes(self) -> dict[str, Outcomes]:
        """Each model's forecasts from its first seed."""
        return dict(zip(self.labels, self.results.outcomes, strict=True))

    @cached_property
    def repeats(self) -> dict[str, list[Outcomes]]:
        """Each model's forecasts from every seed."""
        return dict(zip(self.labels, self.results.repeats, strict=True))

    def misses(self, label: str) -> Floats:
        """Return the (N, H) absolute errors, averaged over the seeds."""
        first, *others = (np.abs(each.actual - each.point) for each in self.repeats[label])
        return sum(others, first) / (1 + len(others)) if others else first

    @cached_property
    def baselines(self) -> list[str]:
        """The labels of the baselines, the main one first."""
        labels = {fit.name: label for label, fit in reversed(list(self.fits.items()))}
        return [labels.get(spec.label, spec.label) for spec in baselines(self.results.task.regression)]

    @property
    def learned(self) -> list[str]:
        """The labels of the models that are not baselines."""
        return [label for label in self.labels if label not in self.baselines]

    @cached_property
    def lead(self) -> str:
        """The label of the report's subject, or else of the model that gains most on the main baseline."""

        def gain(label: str) -> float:
            return np.nan_to_num(self.compared.gain(label, self.baselines[0]))

        return self.subject or max(self.learned or self.labels, key=gain)

    def against(self, label: str, other: str) -> Comparison | None:
        """Compare two models. The result is None for one model twice, and for two baselines among other models."""
        if (found := self.compared.pairs.get((other, label))) is None:
            return self.compared.pairs.get((label, other))
        gain, high, low = (1 - float(ratio(np.ones(()), np.array(1 - each))) for each in found[:3])
        return Comparison(gain, low, high, -found.statistic, found.p_value)

    @property
    def series(self) -> np.ndarray:
        """The series of each window, of shape (N,)."""
        return self.results.outcomes[0].series

    @cached_property
    def scored(self) -> np.ndarray:
        """The series that have any window, each once."""
        return np.unique(self.series)

    @cached_property
    def units(self) -> Floats:
        """The unit of each series' errors: the target's own if only one is scored, and else its seasonal change."""
        change = self.results.series_scales.absolute_change
        return np.ones(len(change)) if len(self.scored) == 1 else np.where(change > 0, change, np.nan)

    @property
    def one_unit(self) -> bool:
        """Whether the series' errors can be pooled as they are."""
        return len(self.timeline.keys.targets) == 1

    @cached_property
    def _errors(self) -> dict[str, tuple[Tally, Tally]]:
        units = 1.0 if self.one_unit else self.units[self.series, None]
        return {label: tallies(self.misses(label) / units) for label in self.labels}

    def window_errors(self, label: str) -> Tally:
        """Return the absolute errors by window: in the target's units, or scaled where there are several targets."""
        return self._errors[label][0]

    def step_errors(self, label: str) -> Tally:
        """Return the same errors as `window_errors`, by step."""
        return self._errors[label][1]

    def series_errors(self, label: str) -> Floats:
        """Return each series' mean absolute error, in `units`."""
        errors = self.window_errors(label).means(self.series, len(self.units))
        return errors / self.units if self.one_unit else errors

    @property
    def promised(self) -> float:
        """The share of values that the outermost quantiles should hold between them; 0 for a single quantile."""
        levels = self.results.task.quantiles
        return levels[-1] - levels[0]

    @cached_property
    def coverage(self) -> dict[str, Tally]:
        """The values that each model's outermost quantiles held between them, by step."""
        counts = np.count_nonzero(~np.isnan(self.results.outcomes[0].actual), axis=0)

        def held(each: Outcomes) -> np.ndarray:
            return ((each.quantiles[..., 0] <= each.actual) & (each.actual <= each.quantiles[..., -1])).sum(axis=0)

        return {label: Tally(np.mean(list(map(held, each)), axis=0), counts) for label, each in self.repeats.items()}

    @cached_property
    def windows(self) -> float:
        """The rough number of independent windows that were scored."""
        panel, series = self.timeline.panel, self.series
        origins = Origins(series, panel.offsets[series] + self.results.cutoffs - panel.starts[series])
        return effective_windows(panel, origins, self.results.task.delivered)

    @property
    def period(self) -> str:
        """The name of the period that the windows lie in."""
        return "validation period" if self.validation else "test period"

    @property
    def starts(self) -> np.ndarray:
        """The first delivered tick of each window, of shape (N,)."""
        return self.results.cutoffs + 1 + self.results.task.gap

    def span(self) -> str:
        """Return the first and the last observed time that was forecast, in words."""
        seen = ~np.isnan(self.results.outcomes[0].actual)
        firsts = self.starts + seen.argmax(axis=1)
        lasts = self.starts - 1 + seen.shape[1] - seen[:, ::-1].argmax(axis=1)
        start, end = firsts.argmin(), lasts.argmax()
        when = self.timeline.when
        return f"{when(self.series[start], firsts[start])} to {when(self.series[end], lasts[end])}"
