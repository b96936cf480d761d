"""The verb `components`, which the command line calls `decompose`, and its result."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa

from foreloom.api.jobs.job import Job, history_panel
from foreloom.api.options.base import documented
from foreloom.api.options.inspection import DecomposeOptions
from foreloom.api.options.keywords import DecomposeKeywords
from foreloom.core.arrays import Floats
from foreloom.core.errors import DataError, warn_of_cautions
from foreloom.core.model import Progress
from foreloom.core.panel import Panel
from foreloom.core.storage import all_or_none
from foreloom.decompose.many import causal_of_each, whole_of_each
from foreloom.decompose.methods import Method
from foreloom.decompose.rolling import choose_method
from foreloom.decompose.whole import with_whole_defaults
from foreloom.report.charts.figures import save_figure
from foreloom.report.page import Report, Summarised, Summary
from foreloom.report.pages.decomposition import DecompositionPage
from foreloom.report.timeline import Timeline, Which
from foreloom.tables.digest import digest
from foreloom.tables.panel.roles import Roles, infer_schema
from foreloom.tables.write.excel import check_length
from foreloom.tables.write.files import write_table
from foreloom.tables.write.results import join_columns, key_columns, to_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition(Summarised):
    """A target's components. Tables are frames of the kind given."""

    names: list[str]
    """The name of each component's column."""
    notes: list[str]
    """The lines that say how the table was understood."""
    _job: Job[DecomposeOptions]
    _panel: Panel
    _page: DecompositionPage

    def __repr__(self) -> str:
        return "\n".join(self._answer().lines())

    @cached_property
    def table(self) -> Any:
        """A frame of the ids, the time, the target and one column for each component, at every observed step."""
        return to_frame(self._arrow_table(), self._job.frame)

    @cached_property
    def summary(self) -> Any:
        """A frame of the mean `period` in steps and the `share` of the variance, for each series and component."""
        return to_frame(self._page.periods, self._job.frame)

    def plot(self, series: Which = 0) -> "Figure":
        """Draw the target and its components, for the series with that position or id."""
        return self._page.chart(self._page.timeline.find(series)).figure()

    def report(self) -> Report:
        """Return the page, which draws the largest series."""
        return self._page.report(self._job.provenance("decompose", self.notes, self._panel))

    def _answer(self) -> Summary:
        return self._page.summary()

    def _arrow_table(self) -> pa.Table:
        panel, rows, seen = self._panel, self._job.rows, self._panel.observed
        target = rows.keys.targets[0] if len(rows.keys.targets) == 1 else "value"
        parts = dict(zip(self.names, self._page.parts[:, seen], strict=True))
        keys = key_columns(rows, panel.series[seen], panel.ticks[seen], 1)
        return join_columns(keys, {target: panel.target[seen]}, parts)


@documented(DecomposeOptions)
def components(data: Any, **options: Unpack[DecomposeKeywords]) -> Decomposition:
    """Decompose a table's target. With `causal`, each step gets the components of the window that ends there.

    Without `causal`, every value depends on later ones. Such columns are named `whole_imf1` and so on, and the
    forecasting verbs refuse them.
    """
    given = DecomposeOptions.gather(options, data)
    settings = {name.removeprefix(f"{given.method}."): value for name, value in given.set.items()}
    method = choose_method(given.method, settings)
    job = Job.read(data, given)
    rows = job.rows
    check_length(given.out, int(rows.observed.sum()))
    schema = infer_schema(rows, Roles(past=()))
    panel = history_panel(rows, schema)
    if given.causal and (short := np.flatnonzero(panel.lengths < given.causal)).size:
        raise DataError(
            "window-too-long",
            "A window of {window:,} is longer than the {steps:,} steps of {series}; use a shorter `causal` window.",
            window=given.causal,
            steps=panel.lengths[short[0]],
            series=rows.index.name(short[0]),
        )
    parts = _decompose(panel, method, given)
    names = [f"imf{i}" for i in range(1, len(parts))] + ["residue"]
    names = [f"{'causal' if given.causal else 'whole'}_{name}" for name in names]
    page = DecompositionPage(Timeline.of(rows, panel), given.method, given.causal, names, parts)
    result = Decomposition(names, digest(rows, schema, roles=False), job, panel, page)
    warn_of_cautions(rows.source.title, result.notes)
    with all_or_none():
        if given.out:
            write_table(result._arrow_table(), given.out)
        if given.figure:
            save_figure(result.plot(), given.figure)
        given.write_report(result.report)
    return result


def _decompose(panel: Panel, method: Method, options: DecomposeOptions) -> Floats:
    """Return the (components, rows) values. The causal form carries gaps forward, and the other bridges them."""

    def report(done: int, total: int) -> None:
        if options.progress:
            options.progress(Progress(method.name, done / total))

    report(0, 1)
    if options.causal:
        splitter = method.prepare(options.causal, options.seed)
        return causal_of_each(panel.filled, panel.offsets, splitter, options.workers, report)
    # Each series starts and ends with a value, so no line runs from one to the next.
    bridged = np.interp(np.arange(len(panel.target)), np.flatnonzero(panel.observed), panel.target[panel.observed])
    return whole_of_each(bridged, panel.offsets, with_whole_defaults(method), options.seed, options.workers, report)
