"""The page of a decomposition."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Floats
from foreloom.core.notice import Notice
from foreloom.decompose.many import summaries
from foreloom.decompose.summary import summarise
from foreloom.report.charts.chart import Chart
from foreloom.report.charts.components import components_chart
from foreloom.report.page import Fact, Notes, Report, Section, Summary, Table
from foreloom.report.pages.provenance import Provenance
from foreloom.report.text import amount, counted, percent
from foreloom.report.timeline import Timeline
from foreloom.tables.write.results import KeyColumns, join_columns

_NOT_CAUSAL = Notice(
    "not-causal",
    "Each value depends on later ones, so these components describe the series but must not feed a forecast. "
    "For that, use `causal`, or a model such as ceemdan-ridge.",
)


@dataclass(frozen=True, eq=False)
class DecompositionPage:
    """The components of every series, of which the page draws and describes the largest."""

    timeline: Timeline
    method: str
    causal: int | None
    """The steps in the window that each value comes from, or None if it comes from the whole series."""
    names: list[str]
    parts: Floats
    """The components, of shape (components, rows of the timeline's panel)."""

    @cached_property
    def periods(self) -> pa.Table:
        """The mean period in steps and the share of the variance, for each series and component."""
        periods, shares = summaries(self.parts, self.timeline.panel.offsets)
        series, places = np.indices(periods.shape).reshape(2, -1)
        ids = {name: column.take(series) for name, column in self.timeline.index.columns.items()}
        named = {"component": pa.array(self.names).take(places)}
        return join_columns(KeyColumns(ids), named, {"period": periods.ravel(), "share": shares.ravel()})

    def chart(self, series: int) -> Chart:
        """Return the chart of one series and its components."""
        parts = self._parts_of(series)
        return components_chart(self.timeline, series, self.names, parts, summarise(parts))

    def summary(self) -> Summary:
        """Return the head of the page: the strongest component, and whether the components may feed a forecast."""
        timeline, series = self.timeline, self._largest
        periods, shares = summarise(self._parts_of(series))
        top = int(shares.argmax())
        cycle = f"a period of about {amount(periods[top])} steps" if np.isfinite(periods[top]) else "no period"
        whose = f"In the largest series, {timeline.name(series)}, the" if len(timeline.index) > 1 else "The"
        strongest = (
            f"{self.method.upper()} splits {timeline.subject} into {counted(len(self.names), 'component')}. {whose} "
            f"strongest is {self.names[top]}, with {cycle} and {shares[top]:.0%} of the variance."
        )
        if self.causal:
            use = f"Each value comes from the {self.causal:,} steps up to it alone, so it can serve as a model's input."
            safe = Fact("Safe for forecasting", "Yes", "causal")
        else:
            use, safe = _NOT_CAUSAL, Fact("Safe for forecasting", "No", "whole series")
        facts = [
            Fact("Components", str(len(self.names)), "they add up to the series"),
            Fact("Strongest", percent(shares[top]), f"of the variance, in {self.names[top]}"),
            safe,
        ]
        formats = {"share": percent, "period": lambda period: "" if period is None else amount(period)}
        table = Table.of("Periods in steps, and shares of the variance", self.periods, formats)
        return Summary("Decomposition", timeline.subject, [strongest, use], facts, table=table)

    def report(self, provenance: Provenance) -> Report:
        """Return the whole page."""
        summary = self.summary()
        assert summary.table
        components = Section("Components", [self.chart(self._largest), summary.table])
        return provenance.report(summary, [components, Section("How the data was read", [Notes(provenance.notes)])])

    @property
    def _largest(self) -> int:
        return int(self.timeline.sizes.argmax())

    def _parts_of(self, series: int) -> Floats:
        return self.parts[:, slice(*self.timeline.panel.offsets[series : series + 2])]
