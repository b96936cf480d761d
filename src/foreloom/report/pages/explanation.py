"""The figures of an explanation, and its notes on a TFT's attention."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from foreloom.analysis.explain.influence import Influence
from foreloom.core.notice import Notice
from foreloom.report.charts import explanation as drawing
from foreloom.report.charts.chart import Chart
from foreloom.tables.rows.rows import Rows

if TYPE_CHECKING:
    from foreloom.analysis.explain.tft import TFTSummary


def attention_notes(tft: "TFTSummary", rows: Rows) -> tuple[Notice, Notice]:
    """Return a note on the lags that a TFT attends to, and one on the windows where its attention is unusual."""
    lags = Notice(
        "attention-lags",
        "Attention is highest at lag {lag}, and {repeats}.",
        lag=int(np.argmax(tft.lags["mean"])) + 1,
        repeats=f"repeats every {tft.period} steps" if tft.period else "shows no clear period",
    )
    if not (unusual := tft.regimes["unusual"].to_numpy()).any():
        return lags, Notice("attention-usual", "No window's attention is unusual for its series.")
    worst = int(np.argmax(tft.regimes["distance"].to_numpy() * unusual))
    return lags, Notice(
        "attention-unusual",
        "Attention is unusual in {unusual:,} of {windows:,} windows, most of all for {series} at {time}.",
        unusual=unusual.sum(),
        windows=len(unusual),
        series=rows.index.name(tft.traced.series[worst]),
        time=str(tft.regimes["cutoff"][worst].as_py()).removesuffix(" 00:00:00"),
    )


def explanation_charts(
    importance: pa.Table, influence: Influence, tft: "TFTSummary | None", rows: Rows
) -> dict[str, Chart]:
    """Return each chart that applies to the model, under its name."""
    charts, steps = [drawing.importance_chart(importance.to_pydict())], step_name(rows)
    if len(influence.by_lag):
        charts.append(drawing.influence_chart(*influence, steps))
    if tft:
        charts += [
            drawing.selection_chart(tft.selection.to_pydict()),
            drawing.attention_chart(tft.attention, steps),
            drawing.lags_chart(tft.lags.to_pydict(), tft.period, steps),
            drawing.regimes_chart(_traces(tft, rows)),
        ]
    return {chart.name: chart for chart in charts}


def step_name(rows: Rows) -> str:
    """Return the unit of an axis of lags, such as "steps of 1 hour"."""
    return "steps" if rows.calendar.unit == "number" else f"steps of {rows.calendar.describe()}"


def _traces(tft: "TFTSummary", rows: Rows) -> list[drawing.Trace]:
    found, traces = [tft.regimes[name].to_numpy() for name in ("cutoff", "distance", "threshold")], []
    for series in np.unique(tft.traced.series):
        own, chosen = rows.series == series, tft.traced.series == series
        times = rows.times(rows.series[own], rows.ticks[own]).to_numpy(zero_copy_only=False)
        name = rows.index.name(series) if rows.index.columns else rows.keys.targets[0]
        traces.append(drawing.Trace(name, times, rows.target[own], *(each[chosen] for each in found)))
    return traces
