"""What `explain` returns."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from foreloom.analysis.explain.influence import Influence
from foreloom.core.arrays import Floats
from foreloom.core.errors import SettingError
from foreloom.report.charts import explanation as drawing
from foreloom.report.charts.chart import Chart, save_charts
from foreloom.report.text import printable
from foreloom.tables.rows.rows import Rows
from foreloom.tables.source import FrameKind
from foreloom.tables.write.results import to_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from foreloom.analysis.explain.tft import TFTReading

ONLY_TFT = "Only a TFT has selection and attention weights; fit --model tft."


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Tables are frames of the kind given. Those of weights are None for a model with no TFT in it."""

    rows: str
    """Which windows were tested: "new", "refit" or "all"."""
    windows: int
    _notes: tuple[str, ...]
    _importance: pa.Table
    _influence: Influence
    _tft: "TFTReading | None"
    _source: Rows
    _frame: FrameKind

    def __repr__(self) -> str:
        table = to_frame(self._importance, "pandas")
        table["input"] = table["input"].map(printable)
        return "\n".join([*self.notes, table.to_string(index=False, max_rows=40, float_format="{:.4f}".format)])

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """How the figures were measured and what they show, in sentences."""
        notes = self._notes
        if self.period:
            notes += (f"The model carries a cycle of {self.period} steps from the target's past into its forecasts.",)
        if (tft := self._tft) is None:
            return notes
        lag = int(np.argmax(tft.lags["mean"])) + 1
        repeats = f"repeats every {tft.period} steps" if tft.period else "shows no clear period"
        unusual = tft.regimes["unusual"].to_numpy()
        regimes = "No window's attention is unusual for its series."
        if unusual.any():
            worst = int(np.argmax(tft.regimes["distance"].to_numpy() * unusual))
            when = str(tft.regimes["cutoff"][worst].as_py()).removesuffix(" 00:00:00")
            regimes = (
                f"Attention is unusual in {unusual.sum():,} of {len(unusual):,} windows, most of all for "
                f"{self._source.index.name(tft.traced.series[worst])} at {when}."
            )
        return (*notes, f"Attention is highest at lag {lag}, and {repeats}.", regimes)

    @property
    def tables(self) -> dict[str, pa.Table]:
        """Each table that this model has, in Arrow, under its name in `--table`."""
        influence = {"lag": np.arange(1, len(self._influence.by_lag) + 1), "influence": self._influence.by_lag}
        tables = {"importance": self._importance, "influence": pa.table(influence)}
        if tft := self._tft:
            horizon, positions = tft.attention.shape
            steps, places = np.indices(tft.attention.shape).reshape(2, -1) + 1
            attention = {"step": steps, "position": places - positions + horizon, "weight": tft.attention.ravel()}
            tables |= {"selection": tft.selection, "attention": pa.table(attention)}
            tables |= {"lags": tft.lags, "regimes": tft.regimes}
        return tables

    @cached_property
    def importance(self) -> Any:
        """For each input, the share by which shuffling it raises the loss, with a 95% interval and a verdict."""
        return to_frame(self._importance, self._frame)

    @cached_property
    def influence(self) -> Any:
        """For each lag, the share of a change in the target so many steps earlier that passes into a forecast."""
        return to_frame(self.tables["influence"], self._frame)

    @property
    def period(self) -> int | None:
        """The length of the cycle that the model carries from the target's past into its forecasts, if there is one."""
        return self._influence.period

    @cached_property
    def selection(self) -> Any:
        """The mean and percentiles of each input's static, past and future selection weight."""
        return self._tft and to_frame(self._tft.selection, self._frame)

    @property
    def attention(self) -> Floats | None:
        """(horizon, look-back + horizon) The mean attention that each forecast step pays to each position."""
        return self._tft.attention if self._tft else None

    @cached_property
    def lags(self) -> Any:
        """The mean and percentiles of the attention paid to the row so many steps before the one forecast."""
        return self._tft and to_frame(self._tft.lags, self._frame)

    @cached_property
    def regimes(self) -> Any:
        """How far each window's attention is from what is usual for its series, over the largest series' history."""
        return self._tft and to_frame(self._tft.regimes, self._frame)

    def plot(self) -> "Figure":
        """The most important inputs, with their intervals."""
        return self._charts["importance"].figure()

    def plot_influence(self) -> "Figure":
        return drawing.influence_chart(*self._influence, self._steps).figure()

    def plot_selection(self) -> "Figure":
        return self._of_tft("selection")

    def plot_attention(self) -> "Figure":
        return self._of_tft("attention")

    def plot_lags(self) -> "Figure":
        return self._of_tft("lags")

    def plot_regimes(self) -> "Figure":
        """Each traced series, above the distance of its attention from the usual."""
        return self._of_tft("regimes")

    def save_figures(self, folder: str | os.PathLike[str], format: str = "png") -> list[Path]:
        """Write each figure into a folder, which is made if it is not there."""
        return save_charts(self._charts.values(), folder, format)

    def _of_tft(self, name: str) -> "Figure":
        if self._tft is None:
            raise SettingError(ONLY_TFT)
        return self._charts[name].figure()

    @cached_property
    def _charts(self) -> dict[str, Chart]:
        charts = [drawing.importance_chart(self._importance.to_pydict())]
        if len(self._influence.by_lag):
            charts.append(drawing.influence_chart(*self._influence, self._steps))
        if tft := self._tft:
            charts += [
                drawing.selection_chart(tft.selection.to_pydict()),
                drawing.attention_chart(tft.attention, self._steps),
                drawing.lags_chart(tft.lags.to_pydict(), tft.period, self._steps),
                drawing.regimes_chart(self._traces(tft)),
            ]
        return {chart.name: chart for chart in charts}

    def _traces(self, tft: "TFTReading") -> list[drawing.Trace]:
        rows, traces = self._source, []
        found = [tft.regimes[name].to_numpy() for name in ("cutoff", "distance", "threshold")]
        for series in np.unique(tft.traced.series):
            own, chosen = rows.series == series, tft.traced.series == series
            times = rows.times(rows.series[own], rows.ticks[own]).to_numpy(zero_copy_only=False)
            name = rows.index.name(series) if rows.index.columns else rows.keys.targets[0]
            traces.append(drawing.Trace(name, times, rows.target[own], *(each[chosen] for each in found)))
        return traces

    @property
    def _steps(self) -> str:
        calendar = self._source.calendar
        return "steps" if calendar.unit == "number" else f"steps of {calendar.describe()}"
