"""The gaps, outliers and trends of a table's series, as figures and in words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foreloom.core.arrays import Floats, Ints
from foreloom.core.cleaning import brief_zeros
from foreloom.core.panel import Panel
from foreloom.stats.profile import trend
from foreloom.tables.rows.rows import Rows

_PROFILED_SERIES, PROFILED_STEPS = 20, 100_000
_STRONG_TREND = 0.3


@dataclass(frozen=True, eq=False)
class Survey:
    rows: Rows
    panel: Panel

    @cached_property
    def series_columns(self) -> dict[str, Any]:
        panel, rows, every = self.panel, self.rows, np.arange(self.panel.count)
        starts, lengths = self.gaps
        longest = np.zeros(panel.count, dtype=np.int64)
        np.maximum.at(longest, panel.series[starts], lengths)
        mean, spread = panel.moments()
        counted = {"values": panel.observed, "missing": ~panel.observed, "zeros": panel.target == 0}
        return {
            "first": rows.times(every, panel.starts),
            "last": rows.times(every, panel.starts + panel.lengths - 1),
            **{name: np.bincount(panel.series[chosen], minlength=panel.count) for name, chosen in counted.items()},
            "gaps": np.bincount(panel.series[starts], minlength=panel.count),
            "longest_gap": longest,
            "outliers": np.bincount(panel.series[self.scores > 3], minlength=panel.count),
            "mean": mean,
            "deviation": spread,
        }

    def values(self, series: int) -> Floats:
        return self.panel.target[slice(*self.panel.offsets[series : series + 2])]

    @cached_property
    def profiled(self) -> list[Floats]:
        longest = np.argsort(-self.panel.lengths, kind="stable")[:_PROFILED_SERIES]
        return [self.values(series)[-PROFILED_STEPS:] for series in longest]

    @cached_property
    def gaps(self) -> tuple[Ints, Ints]:
        """The first row and the length of each. Series start and end with a value, so none spans two."""
        edges = np.flatnonzero(np.diff(self.panel.observed)) + 1
        return edges[::2], edges[1::2] - edges[::2]

    @cached_property
    def scores(self) -> Floats:
        """(rows,) How many standard deviations each value is from its series' mean."""
        panel = self.panel
        mean, spread = panel.moments()
        return np.nan_to_num(
            np.abs(panel.target - mean[panel.series]) / np.where(spread > 0, spread, np.inf)[panel.series]
        )

    @property
    def outliers(self) -> int:
        return int(np.count_nonzero(self.scores > 3))

    def _place(self, row: int) -> str:
        panel, rows = self.panel, self.rows
        origin = panel.origins(np.array([row]))
        when = rows.when(origin.series[0], panel.ticks_at(origin)[0])
        return f"{when} in {rows.index.name(origin.series[0])}" if panel.count > 1 else when

    def gap_line(self) -> str:
        starts, lengths = self.gaps
        if not len(starts):
            return "none"
        line = f"{len(starts):,}, of {lengths.sum():,} steps in all; the longest is {lengths.max():,} from "
        line += self._place(starts[lengths.argmax()])
        rows = self.rows
        if rows.observed.all() and (rows.target > 0).all() and lengths.sum() > len(rows.target) / 20:
            line += "; no value is zero, so if absent rows mean none, add --gaps zero"
        return line

    def outlier_line(self) -> str:
        """Cleaning is not advised where absent rows are zeros, since large orders and empty days are then real."""
        count, worst, is_log = self.outliers, int(self.scores.argmax()), self.rows.reading.gaps == "zero"
        line = f"{count:,} beyond 3σ of their series' mean" if count else "none beyond 3σ"
        if count:
            line += f", the furthest {self.panel.target[worst]:.6g} at {self._place(worst)}"
            line += "" if is_log else " (--clean clip limits them)"
        if not is_log and (drops := brief_zeros(self.panel)):
            line += f"; {drops:,} brief drops to zero (--clean zeros repairs them)"
        return line

    def trend_line(self) -> str:
        trends = [trend(values) for values in self.profiled]
        strong = [each for each in trends if each.share >= _STRONG_TREND]
        advice = " (--clean difference takes a trend out)" * (len(strong) > len(trends) / 2)
        if len(trends) > 1:
            rising = sum(each.slope > 0 for each in strong)
            return f"of the {len(trends)} longest series, {rising} rise and {len(strong) - rising} fall clearly{advice}"
        slope, share = trends[0]
        direction = "little or none" if not strong else "rising" if slope > 0 else "falling"
        return f"{direction}; a line of {slope:+.3g} a step explains {share:.0%} of the variance{advice}"
