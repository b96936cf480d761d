"""The gaps, outliers and trends of a table's series, as figures and in words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Floats, Ints
from foreloom.core.cleaning import brief_zeros
from foreloom.core.notice import Notice
from foreloom.core.panel import Panel
from foreloom.stats.profile import trend
from foreloom.tables.rows.rows import Rows
from foreloom.tables.write.results import KeyColumns, join_columns

_PROFILED_SERIES, PROFILED_STEPS = 20, 100_000
_STRONG_TREND = 0.3


@dataclass(frozen=True, eq=False)
class Survey:
    """The measures that `inspect` takes of a table's history."""

    rows: Rows
    panel: Panel

    @cached_property
    def series_table(self) -> pa.Table:
        """The span, counts, gaps and outliers of each series."""
        panel, rows, every = self.panel, self.rows, np.arange(self.panel.count)
        starts, lengths = self.gaps
        longest = np.zeros(panel.count, dtype=np.int64)
        np.maximum.at(longest, panel.series[starts], lengths)
        mean, spread = panel.moments()
        counted = {"values": panel.observed, "missing": ~panel.observed, "zeros": panel.target == 0}
        columns = {
            "first": rows.times(every, panel.starts),
            "last": rows.times(every, panel.starts + panel.lengths - 1),
            **{name: np.bincount(panel.series[chosen], minlength=panel.count) for name, chosen in counted.items()},
            "gaps": np.bincount(panel.series[starts], minlength=panel.count),
            "longest_gap": longest,
            "outliers": np.bincount(panel.series[self.scores > 3], minlength=panel.count),
            "mean": mean,
            "deviation": spread,
        }
        return join_columns(KeyColumns(rows.index.columns), columns)

    def values(self, series: int) -> Floats:
        """Return the target of one series, with NaN in its gaps."""
        return self.panel.target[slice(*self.panel.offsets[series : series + 2])]

    @cached_property
    def profiled(self) -> list[Floats]:
        """The latest values of the longest series, in which seasons and trends are sought."""
        longest = np.argsort(-self.panel.lengths, kind="stable")[:_PROFILED_SERIES]
        return [self.values(series)[-PROFILED_STEPS:] for series in longest]

    @cached_property
    def gaps(self) -> tuple[Ints, Ints]:
        """The first row and the length of each gap. Series start and end with a value, so none spans two."""
        edges = np.flatnonzero(np.diff(self.panel.observed)) + 1
        return edges[::2], edges[1::2] - edges[::2]

    @cached_property
    def scores(self) -> Floats:
        """The distance of each row's value from its series' mean, in standard deviations."""
        panel = self.panel
        mean, spread = panel.moments()
        return np.nan_to_num(
            np.abs(panel.target - mean[panel.series]) / np.where(spread > 0, spread, np.inf)[panel.series]
        )

    @property
    def outliers(self) -> int:
        """The number of values more than three standard deviations from their series' mean."""
        return int(np.count_nonzero(self.scores > 3))

    def _place(self, row: int) -> str:
        panel, rows = self.panel, self.rows
        origin = panel.origins(np.array([row]))
        when = rows.when(origin.series[0], panel.ticks_at(origin)[0])
        return f"{when} in {rows.index.name(origin.series[0])}" if panel.count > 1 else when

    def gap_line(self) -> str:
        """Say how many gaps there are, and where the longest is."""
        rows, (starts, lengths) = self.rows, self.gaps
        if not len(starts):
            return "none"
        template = "{count:,}, of {steps:,} steps in all; the longest is {longest:,} from {place}"
        if rows.observed.all() and (rows.target > 0).all() and lengths.sum() > len(rows.target) / 20:
            template += "; no value is zero, so if absent rows mean none, add `gaps=zero`"
        place = self._place(starts[lengths.argmax()])
        return Notice("gaps", template, count=len(starts), steps=lengths.sum(), longest=lengths.max(), place=place)

    def outlier_line(self) -> str:
        """Say how many outliers there are. A log of orders gets no advice to clean, as its extremes are real."""
        worst, is_log, template = int(self.scores.argmax()), self.rows.reading.gaps == "zero", "none beyond 3σ"
        if self.outliers:
            template = "{count:,} beyond 3σ of their series' mean, the furthest {value:.6g} at {place}"
            template += "" if is_log else " (`clean=clip` limits them)"
        if drops := 0 if is_log else brief_zeros(self.panel):
            template += "; {drops:,} brief drops to zero (`clean=zeros` repairs them)"
        value, place = self.panel.target[worst], self._place(worst)
        return Notice("outliers", template, count=self.outliers, value=value, place=place, drops=drops)

    def trend_line(self) -> str:
        """Say whether the longest series rise or fall."""
        trends = [trend(values) for values in self.profiled]
        strong = [each for each in trends if each.share >= _STRONG_TREND]
        advice = " (`clean=difference` takes a trend out)" if len(strong) > len(trends) / 2 else ""
        if len(trends) > 1:
            rising = sum(each.slope > 0 for each in strong)
            template = "of the {count} longest series, {rising} rise and {falling} fall clearly"
            return Notice("trends", template + advice, count=len(trends), rising=rising, falling=len(strong) - rising)
        slope, share = trends[0]
        direction = "little or none" if not strong else "rising" if slope > 0 else "falling"
        template = "{direction}; a line of {slope:+.3g} a step explains {share:.0%} of the variance"
        return Notice("trend", template + advice, direction=direction, slope=slope, share=share)
