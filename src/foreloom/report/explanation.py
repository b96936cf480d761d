"""The figures of an explanation."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.report.figures import COLOURS, new_figure, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_BARS, _MOST_SELECTED, _LONGEST_NAME = 30, 12, 36
_GREY = "#B0B0B0"


class Trace(NamedTuple):
    """One series, and the distance of its attention from the usual at some cutoffs."""

    name: str
    times: np.ndarray
    target: Floats
    cutoffs: np.ndarray
    distances: Floats
    thresholds: Floats


def _bars(axes: "Axes", names: Sequence[str], values: Floats, spans: Floats, colours: Any) -> None:
    """From the top down, each with a line from one end of its (2, ·) span to the other."""
    places = np.arange(len(names))
    labels = [plain_text(name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…") for name in names]
    axes.barh(places, values, color=colours, height=0.7)
    axes.hlines(places, *spans, color=COLOURS[-1], linewidth=1)
    axes.set_yticks(places, labels)
    axes.set_ylim(len(names) - 0.4, -0.6)


def draw_importance(table: Mapping[str, list[Any]]) -> "Figure":
    names, verdicts, groups = (table[name][:_MOST_BARS] for name in ("input", "verdict", "group"))
    values, low, high = (100 * np.array(table[name][:_MOST_BARS], float) for name in ("importance", "low", "high"))
    figure, [axes] = new_figure(1, row_height=0.7 + 0.26 * len(names), width=8)
    names = [name if group == 1 else f"{name} (1 of {group})" for name, group in zip(names, groups, strict=True)]
    _bars(
        axes, names, values, np.array([low, high]), [COLOURS[0] if each == "important" else _GREY for each in verdicts]
    )
    ends = np.fmax(np.fmax(values, high), 0)
    if len(values) > 1 and values[0] > 4 * max(ends[1:].max(), 2):  # One long bar is cut, or it would hide the rest.
        axes.set_xlim(min(np.fmin(values, low).min(), 0) * 1.1, 1.5 * max(ends[1:].max(), 2))
        axes.annotate(f"{values[0]:+,.0f}% → ", (axes.get_xlim()[1], 0), ha="right", va="center", color="white", size=8)
    else:
        axes.margins(x=0.12)
    for place in np.flatnonzero(ends < axes.get_xlim()[1]):
        text = f"  {values[place]:+,.1f}%"
        axes.annotate(text, (ends[place], float(place)), va="center", size=8, color="#555555")
    axes.axvline(0, color=COLOURS[-1], linewidth=0.6)
    shown = f", the top {len(names)} of {len(table['input']):,}" * (len(names) < len(table["input"]))
    axes.set_title(f"What the forecasts depend on{shown}", loc="left")
    axes.set_xlabel("rise in loss when shuffled (%), with its 95% interval; grey: not clearly important")
    return figure


def _over_lags(axes: "Axes", count: int, period: int | None, title: str, steps: str) -> None:
    for lag in range(period, count + 1, period) if period and count <= 30 * period else ():
        axes.axvline(lag, color=COLOURS[1], linewidth=0.7, linestyle=":")
    axes.set_title(title + f": a period of {period} steps" * bool(period), loc="left")
    axes.set(xlabel=f"lag ({steps} before the one forecast)", xlim=(0, count + 1))


def draw_influence(values: Floats, period: int | None, steps: str) -> "Figure":
    figure, [axes] = new_figure(1, row_height=2.8, width=8)
    axes.bar(np.arange(1, len(values) + 1), values, color=COLOURS[0])
    axes.axhline(0, color=COLOURS[-1], linewidth=0.6)
    axes.set_ylabel("share of a change passed on")
    _over_lags(axes, len(values), period, "Influence of the target's earlier values", steps)
    return figure


def draw_selection(table: Mapping[str, list[Any]]) -> "Figure":
    kinds = {kind: [i for i, each in enumerate(table["kind"]) if each == kind] for kind in table["kind"]}
    most = min(max(map(len, kinds.values())), _MOST_SELECTED)
    figure, panels = new_figure(1, len(kinds), row_height=0.9 + 0.26 * most)
    for axes, (kind, rows), colour in zip(panels, kinds.items(), COLOURS, strict=False):
        middle, low, high = (np.array(table[name])[rows[:most]] for name in ("mean", "p10", "p90"))
        _bars(axes, [table["input"][i] for i in rows[:most]], middle, np.array([low, high]), colour)
        axes.set_ylim(most - 0.4, -0.6)
        axes.set_title(f"{kind.capitalize()} inputs" + f", top {most} of {len(rows)}" * (len(rows) > most), loc="left")
    figure.supxlabel("selection weight: mean, and 10th to 90th percentile", size="medium")
    return figure


def draw_attention(weights: Floats, steps: str) -> "Figure":
    horizon, positions = weights.shape
    figure, [axes] = new_figure(1, row_height=min(1.6 + 0.15 * horizon, 3.6))
    extent = (horizon - positions + 0.5, horizon + 0.5, horizon + 0.5, 0.5)
    shown = np.ma.masked_equal(weights, 0)
    image = axes.imshow(shown, cmap="viridis", aspect="auto", extent=extent, interpolation="nearest")
    axes.axvline(0.5, color=COLOURS[1], linewidth=1)
    axes.locator_params(integer=True, min_n_ticks=1)
    axes.set(xlabel=f"position attended to ({steps} from the cutoff)", ylabel="forecast step")
    axes.set_title("Attention", loc="left")
    figure.colorbar(image, label="mean weight", pad=0.01).ax.tick_params(labelsize=8)
    return figure


def draw_lags(table: Mapping[str, list[Any]], period: int | None, steps: str) -> "Figure":
    figure, [axes] = new_figure(1, row_height=2.8, width=8)
    band = "10th to 90th percentile"
    axes.fill_between(table["lag"], table["p10"], table["p90"], color=COLOURS[5], alpha=0.35, linewidth=0, label=band)
    axes.plot(table["lag"], table["mean"], color=COLOURS[0], label="mean")
    axes.set_ylabel("attention weight")
    axes.legend(frameon=False, fontsize=8)
    _over_lags(axes, len(table["lag"]), period, "Attention by lag", steps)
    return figure


def draw_regimes(traces: Sequence[Trace]) -> "Figure":
    """The series with the most unusual windows come first, and at most four are drawn."""
    traces = sorted(traces, key=lambda each: -each.distances.max())[:4]
    figure, panels = new_figure(2 * len(traces), row_height=1.7 if len(traces) == 1 else 1.15, share_x=True)
    for trace, above, below in zip(traces, panels[::2], panels[1::2], strict=True):
        unusual, threshold = trace.distances > trace.thresholds, trace.thresholds[0]
        above.plot(trace.times, trace.target, color=COLOURS[-1], linewidth=0.6)
        along = above.get_xaxis_transform()
        above.vlines(trace.cutoffs[unusual], 0, 1, transform=along, color=COLOURS[4], alpha=0.35, zorder=0)
        above.set_title(plain_text(trace.name), loc="left", fontsize=10)
        below.plot(trace.cutoffs, trace.distances, color=COLOURS[0], linewidth=0.8)
        below.axhline(threshold, color=COLOURS[1], linewidth=0.8, linestyle="--")
        below.set(ylabel="distance", ylim=(0, 1.1 * max(threshold, trace.distances.max())))
    figure.suptitle("Regimes: how far attention is from the usual; shaded above the dashed line", x=0.01, ha="left")
    return figure
