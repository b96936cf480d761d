"""The figures of an explanation."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.report.charts.chart import BAND_OPACITY, Chart, Key, Plot
from foreloom.report.charts.figures import COLOURS, GREY, INK, TYPE_SIZE, draw_line, label_axes, name_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS, _MOST_SELECTED, _MOST_TRACES, _MOST_MARKS = 30, 12, 4, 30
_MUTED, _SMALL = "#B8BCC2", TYPE_SIZE - 1


class Trace(NamedTuple):
    """One series, and the distance of its attention from the usual at some cutoffs."""

    name: str
    times: np.ndarray
    target: Floats
    cutoffs: np.ndarray
    distances: Floats
    thresholds: Floats


def _bars(axes: "Axes", names: Sequence[str], values: Floats, spans: Floats, colours: Any) -> None:
    """Draw bars from the top down, each with a line across its span. The `spans` have the shape (2, bars)."""
    axes.barh(range(len(names)), values, color=colours, height=0.7)
    axes.hlines(range(len(names)), spans[0], spans[1], color=INK, linewidth=0.9)
    name_rows(axes, names)


def importance_chart(table: Mapping[str, list[Any]]) -> Chart:
    """Return a chart of the most important inputs, with their intervals."""
    names, verdicts, groups = (table[name][:_MOST_BARS] for name in ("input", "verdict", "group"))
    names = [name if group == 1 else f"{name} (1 of {group})" for name, group in zip(names, groups, strict=True)]
    values, low, high = (np.array(table[name][:_MOST_BARS], float) for name in ("importance", "low", "high"))
    ends = np.fmax(np.fmax(values, high), 0)
    rest = max(ends[1:].max(initial=0), 0.02)
    cut = len(values) > 1 and values[0] > 4 * rest  # One long bar would hide the others.

    def draw(axes: "Axes") -> None:
        colours = [COLOURS[0] if each == "important" else _MUTED for each in verdicts]
        _bars(axes, names, values, np.array([low, high]), colours)
        right = 1.3 * rest if cut else 1.15 * max(ends[0], rest)
        axes.set_xlim(1.1 * min(np.fmin(values, low).min(), 0), right)
        for place, (value, end) in enumerate(zip(values, ends, strict=True)):
            text = f"{value:+,.1%}".replace("-", "−")
            if cut and not place:
                axes.annotate(f"{text} → ", (right, 0), ha="right", va="center", color="white", size=_SMALL)
            else:
                axes.annotate(f"  {text}", (end, place), va="center", size=_SMALL, color=GREY)
        label_axes(axes, "rise in the loss when shuffled", "", shares="x", grid="x")

    shown = f"the top {len(names)} of {len(table['input']):,}" if len(names) < len(table["input"]) else ""
    keys = (Key("important", COLOURS[0], "dot"), Key("not clearly so", _MUTED, "dot"), Key("95% interval", INK))
    plot = Plot("What the forecasts depend on", draw, 0.6 + 0.22 * len(names), shown)
    return Chart("importance", [plot], keys, stacked=True)


def _over_lags(axes: "Axes", count: int, period: int | None, what: str, steps: str) -> None:
    for lag in range(period, count + 1, period) if period and count <= _MOST_MARKS * period else ():
        axes.axvline(lag, color=COLOURS[1], linewidth=0.7, linestyle=":", zorder=0)
    axes.set_xlim(0, count + 1)
    label_axes(axes, f"lag ({steps})", what)


def _aside(period: int | None) -> str:
    return f"a period of {period} steps" if period else ""


def influence_chart(values: Floats, period: int | None, steps: str) -> Chart:
    """Return a chart of the influence of each lag, with any period marked. `steps` names the lags' unit."""

    def draw(axes: "Axes") -> None:
        axes.bar(np.arange(1, len(values) + 1), values, color=COLOURS[0], width=0.8 if len(values) < 100 else 1)
        _over_lags(axes, len(values), period, "share of a change passed on", steps)

    return Chart("influence", [Plot("Influence of the target's past", draw, aside=_aside(period))], stacked=True)


def selection_chart(table: Mapping[str, list[Any]]) -> Chart:
    """Return a chart of a TFT's selection weights, with a plot for each kind of input."""
    kinds = {kind: [i for i, each in enumerate(table["kind"]) if each == kind] for kind in table["kind"]}
    most = min(max(map(len, kinds.values())), _MOST_SELECTED)

    def draw(rows: list[int], axes: "Axes") -> None:
        mean, low, high = (np.array(table[name])[rows] for name in ("mean", "p10", "p90"))
        _bars(axes, [table["input"][i] for i in rows], mean, np.array([low, high]), COLOURS[0])
        axes.set_ylim(most - 0.4, -0.6)
        label_axes(axes, "selection weight", "", shares="x", grid="x")

    plots = [
        Plot(
            f"{kind.capitalize()} inputs",
            partial(draw, rows[:most]),
            0.5 + 0.18 * most,
            f"the top {most} of {len(rows)}" if len(rows) > most else "",
        )
        for kind, rows in kinds.items()
    ]
    return Chart("selection", plots, (Key("mean", COLOURS[0], "dot"), Key("10th to 90th percentile", INK)))


def attention_chart(weights: Floats, steps: str) -> Chart:
    """Return an image of a TFT's attention weights, which have the shape (horizon, look-back + horizon)."""
    horizon, positions = weights.shape

    def draw(axes: "Axes") -> None:
        extent = (horizon - positions + 0.5, horizon + 0.5, horizon + 0.5, 0.5)
        image = axes.imshow(np.ma.masked_equal(weights, 0), aspect="auto", extent=extent, interpolation="nearest")
        axes.axvline(0.5, color=COLOURS[1], linewidth=1)
        label_axes(axes, f"position from the cutoff ({steps})", "forecast step", grid="")
        axes.set_yticks(np.unique(np.linspace(1, horizon, 4).round()))
        scale = axes.figure.colorbar(image, pad=0.01)
        scale.set_label("mean weight", size=TYPE_SIZE)
        scale.ax.tick_params(labelsize=_SMALL)

    return Chart("attention", [Plot("Attention", draw, min(1.3 + 0.12 * horizon, 3.0))], stacked=True)


def lags_chart(table: Mapping[str, list[Any]], period: int | None, steps: str) -> Chart:
    """Return a chart of a TFT's attention by lag, with any period marked."""

    def draw(axes: "Axes") -> None:
        axes.fill_between(table["lag"], table["p10"], table["p90"], color=COLOURS[0], alpha=BAND_OPACITY, linewidth=0)
        draw_line(axes, np.array(table["lag"]), np.array(table["mean"]), COLOURS[0])
        _over_lags(axes, len(table["lag"]), period, "attention weight", steps)

    keys = (Key("mean", COLOURS[0]), Key("10th to 90th percentile", COLOURS[0], "band"))
    return Chart("lags", [Plot("Attention by lag", draw, aside=_aside(period))], keys, stacked=True)


def regimes_chart(traces: Sequence[Trace]) -> Chart:
    """Return a chart of the series whose attention strays furthest, each above its distance from the usual."""

    def above(trace: Trace, axes: "Axes") -> None:
        draw_line(axes, trace.times, trace.target, INK, linewidth=0.6)
        unusual, along = trace.cutoffs[trace.distances > trace.thresholds], axes.get_xaxis_transform()
        axes.vlines(unusual, 0, 1, transform=along, color=COLOURS[4], alpha=0.5, zorder=0)
        axes.set_xlim(trace.times[0], trace.times[-1])
        label_axes(axes, "", "")

    def below(trace: Trace, axes: "Axes") -> None:
        draw_line(axes, trace.cutoffs, trace.distances, COLOURS[0], linewidth=0.8)
        axes.axhline(trace.thresholds[0], color=COLOURS[1], linewidth=0.8, linestyle="--")
        axes.set(xlim=(trace.times[0], trace.times[-1]), ylim=(0, 1.1 * max(trace.thresholds[0], *trace.distances)))
        label_axes(axes, "", "distance")

    plots = []
    for trace in sorted(traces, key=lambda each: -(each.distances / each.thresholds).max())[:_MOST_TRACES]:
        plots.append(Plot(trace.name, partial(above, trace), 1.2))
        plots.append(Plot("Distance of its attention from the usual", partial(below, trace), 1.2))
    return Chart("regimes", plots, (Key("unusual", COLOURS[4]), Key("threshold", COLOURS[1], "dashed")), stacked=True)
