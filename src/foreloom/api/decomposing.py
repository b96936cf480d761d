"""The verb `components`, which the command line calls `decompose`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from foreloom.api.job import Job
from foreloom.api.options import OutputPath, TableOptions
from foreloom.core.arrays import Floats, Ints
from foreloom.core.errors import DataError
from foreloom.core.model import Progress
from foreloom.core.panel import Panel
from foreloom.decompose.chain import with_channels
from foreloom.decompose.methods import Method
from foreloom.decompose.rolling import causal, choose_method
from foreloom.decompose.summary import summarise
from foreloom.decompose.whole import with_whole_defaults
from foreloom.report.figures import check_figure_path, save_figure
from foreloom.tables.digest import digest
from foreloom.tables.encoding import encode
from foreloom.tables.frames import check_key_names, join_columns, key_columns, to_frame
from foreloom.tables.roles import Roles, infer_schema
from foreloom.tables.writing import check_outputs, write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DecomposeOptions(TableOptions):
    method: str = "ceemdan"
    causal: int | None = Field(None, ge=4, le=65_536)
    set: dict[str, Any] = Field(default_factory=dict)
    seed: int = Field(0, ge=0, lt=2**63)
    workers: int | None = Field(None, ge=1)
    out: OutputPath | None = None
    figure: OutputPath | None = None
    progress: Callable[[Progress], None] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """A target's components. Tables are frames of the kind given."""

    names: list[str]
    notes: list[str]
    _job: Job[DecomposeOptions]
    _panel: Panel
    _parts: Floats
    """(components, rows of the panel)"""

    def __repr__(self) -> str:
        return to_frame(self._summary(), "pandas").to_string(index=False)

    @cached_property
    def table(self) -> Any:
        """The ids, the time, the target and one column for each component, at every observed step."""
        return to_frame(self.arrow_table(), self._job.frame)

    @cached_property
    def summary(self) -> Any:
        """For each series and component, the mean `period` in steps and the `share` of the variance."""
        return to_frame(self._summary(), self._job.frame)

    def arrow_table(self) -> pa.Table:
        panel, rows, seen = self._panel, self._job.rows, self._panel.observed
        target = rows.keys.targets[0] if len(rows.keys.targets) == 1 else "value"
        keys = key_columns(rows, panel.series[seen], panel.ticks[seen], 1)
        return join_columns(
            keys, {target: panel.target[seen]}, dict(zip(self.names, self._parts[:, seen], strict=True))
        )

    def plot(self, series: int = 0) -> "Figure":
        """The target and its components, for the series at that position."""
        from foreloom.report.components import draw_components

        rows, panel, part = self._job.rows, self._panel, slice(*self._panel.offsets[series : series + 2])
        times = rows.times(panel.series[part], panel.ticks[part]).to_numpy(zero_copy_only=False)
        title = rows.index.name(series) if len(rows.keys.targets) > 1 else rows.keys.targets[0]
        title += f", {rows.index.name(series)}" if rows.keys.ids and len(rows.keys.targets) == 1 else ""
        parts = np.where(panel.observed[part], self._parts[:, part], np.nan)
        return draw_components(title, times, panel.target[part], self.names, parts, summarise(self._parts[:, part]))

    def _summary(self) -> pa.Table:
        summaries = [summarise(parts) for parts in np.split(self._parts, self._panel.offsets[1:-1], axis=1)]
        series = np.repeat(np.arange(len(summaries)), len(self.names))
        periods, shares = (np.concatenate(each) for each in zip(*summaries, strict=True))
        ids = {name: column.take(series) for name, column in self._job.rows.index.columns.items()}
        return join_columns(
            ids, {"component": pa.array(self.names * len(summaries)), "period": periods, "share": shares}
        )


def components(data: Any, **options: Any) -> Decomposition:
    """Decompose a table's target. Takes the reading keywords of `fit`, and:

    - `method` ("ceemdan", "eemd", "emd" or "vmd"), with `set` for its settings, `seed` and `workers`;
    - `causal`, a window: each step then gets the components of the window that ends there;
    - `out` to write the table, and `figure` to draw the first series.

    Without `causal`, every value depends on later ones. Such columns are named `whole_imf1` and so on, and the
    forecasting verbs refuse them.
    """
    given = DecomposeOptions.gather(options)
    settings = {name.removeprefix(f"{given.method}."): value for name, value in given.set.items()}
    method = choose_method(given.method, settings)
    check_figure_path(given.figure)
    check_outputs({"out": given.out, "figure": given.figure}, [data, options.get("config")], tables=["out"])
    job = Job.read(data, given)
    rows = job.rows
    schema = infer_schema(rows, Roles(past=()))
    panel = encode(rows, schema, rows.extent(rows.observed)[1])
    if given.causal and (short := np.flatnonzero(panel.lengths < given.causal)).size:
        raise DataError(
            f"A window of {given.causal:,} is longer than the {panel.lengths[short[0]]:,} steps of "
            f"{rows.index.name(short[0])}; use a shorter --causal window."
        )
    each = [_decompose(panel, series, method, given) for series in range(panel.count)]
    count = max(map(len, each))
    parts = np.concatenate([with_channels(own, count) for own in each], axis=1)
    names = [
        f"{'causal' if given.causal else 'whole'}_{name}" for name in (*(f"imf{i}" for i in range(1, count)), "residue")
    ]
    check_key_names(rows, names)
    result = Decomposition(names, digest(rows, schema)[:1], job, panel, parts)
    if given.out:
        write_table(result.arrow_table(), given.out)
    if given.figure:
        save_figure(result.plot(), given.figure)
    return result


def _decompose(panel: Panel, series: int, method: Method, options: DecomposeOptions) -> Floats:
    """Gaps are carried forward in the causal form, and bridged by a line in the whole."""
    part = slice(*panel.offsets[series : series + 2])

    def report(done: int, total: int) -> None:
        if options.progress:
            options.progress(Progress(method.name, (series + done / total) / panel.count))

    report(0, 1)
    if options.causal:
        return causal(panel.filled[part], method, options.causal, options.seed, options.workers, report)
    steps: Ints = np.arange(panel.lengths[series])
    seen = panel.observed[part]
    signal = np.interp(steps, steps[seen], panel.target[part][seen])
    return with_whole_defaults(method).whole(signal, options.seed, options.workers)
