"""A series, its distribution and its autocorrelation, drawn as a figure or in text."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from foreloom.core.arrays import Floats, group_mean
from foreloom.report.charts.chart import BAND_OPACITY, Chart, Key, Plot
from foreloom.report.charts.figures import COLOURS, INK, draw_line, label_axes, thinned
from foreloom.report.timeline import Timeline

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDTH, _HEIGHT = 72, 4
_MOST_MARKED = 500
_BLOCKS = " ▁▂▃▄▅▆▇█"


def series_chart(timeline: Timeline, series: int, correlations: Floats, periods: list[int]) -> Chart:
    """Return a chart of one series, its distribution and its autocorrelation, with the `periods` marked."""
    times, values = timeline.whole(series)
    seen, unit = values[~np.isnan(values)], timeline.unit(series)
    distance = np.nan_to_num(np.abs(values - seen.mean()))
    far = np.flatnonzero(distance > 3 * seen.std())
    far = far[np.argsort(-distance[far])[:_MOST_MARKED]]
    periods = [period for period in periods if period < len(correlations)]

    def line(axes: "Axes") -> None:
        draw_line(axes, times, values, COLOURS[0], linewidth=0.6)
        axes.plot(times[far], values[far], ".", color=COLOURS[1], markersize=3)
        axes.margins(x=0.005)
        label_axes(axes, timeline.time_label, unit)

    def histogram(axes: "Axes") -> None:
        axes.stairs(*_histogram(seen), fill=True, color=COLOURS[0])
        label_axes(axes, unit, "values")

    def lags(axes: "Axes") -> None:
        axes.fill_between(
            *thinned(np.arange(len(correlations)), correlations), step="mid", color=COLOURS[0], linewidth=0
        )
        axes.axhspan(-1.96 / len(seen) ** 0.5, 1.96 / len(seen) ** 0.5, color=INK, alpha=BAND_OPACITY, linewidth=0)
        for period in periods:
            axes.axvline(period, color=COLOURS[1], linewidth=0.8, linestyle="dashed")
        label_axes(axes, f"lag, in {timeline.step_label}", "correlation")

    plots = [
        Plot(timeline.title(series), line),
        Plot("Distribution", histogram, 1.7),
        Plot("Autocorrelation", lags, 1.7),
    ]
    keys = [Key("beyond 3σ", COLOURS[1], "dot")] if len(far) else []
    if periods:
        keys.append(Key("season", COLOURS[1], "dashed"))
    return Chart("series", plots, (*keys, Key("95% band of noise", INK, "band")), stacked=True)


def overview_chart(timeline: Timeline, titles: dict[int, str]) -> Chart:
    """Return a chart of the whole history of the series that have `titles`."""

    def draw(series: int, axes: "Axes") -> None:
        draw_line(axes, *timeline.whole(series), COLOURS[0], linewidth=0.6)
        label_axes(axes, timeline.time_label, timeline.unit(series))

    return Chart("overview", [Plot(title, partial(draw, series), 1.8) for series, title in titles.items()])


def sketch_series(title: str, span: tuple[str, str], values: Floats, correlations: Floats) -> list[str]:
    """Return lines of text that draw a series, its distribution and its autocorrelation."""
    seen = values[~np.isnan(values)]
    return [
        *_sketch(title, values, span),
        *_sketch(
            "Distribution", _histogram(seen)[0].astype(np.float64), (f"{seen.min():.4g}", f"{seen.max():.4g}"), 0.0
        ),
        *_sketch("Autocorrelation", correlations, ("lag 0", str(len(correlations) - 1)), min(correlations.min(), 0.0)),
    ]


def _histogram(seen: Floats) -> tuple[np.ndarray, Floats]:
    """Return the counts and the bins' edges.

    Each bin spans as many of the values that a rounded reading can take, or the histogram would look like a comb.
    """
    values, bins = np.unique(seen), _WIDTH if len(seen) > 500 else _WIDTH // 4
    grain = max(np.diff(values).min() if len(values) > 1 else 0.0, np.ptp(values) / 1e6, 1e-9 * abs(values[0])) or 1.0
    width = grain * np.ceil((np.ptp(values) / grain + 1) / bins)
    counts = np.bincount(((seen - values[0] + grain / 2) // width).astype(np.int64))[:bins]
    return counts, values[0] - grain / 2 + width * np.arange(len(counts) + 1)


def _sketch(title: str, values: Floats, ends: tuple[str, str], low: float | None = None) -> list[str]:
    """Draw columns of block characters, each the mean of its share of the values. A gap is left empty."""
    if len(values) > _WIDTH:
        values = group_mean(values, np.arange(len(values)) * _WIDTH // len(values), _WIDTH)
    values = values.repeat(_WIDTH // len(values))
    floor, low, high = low is None, np.nanmin(values) if low is None else low, np.nanmax(values)
    heights = np.nan_to_num(floor + np.ceil((values - low) / ((high - low) or 1) * (8 * _HEIGHT - floor)))
    marks = {_HEIGHT - 1: f"{high:.4g}", 0: f"{low:.4g}"}
    rows = [
        f"{marks.get(row, ''):>10} " + "".join(_BLOCKS[int(each)] for each in np.clip(heights - 8 * row, 0, 8))
        for row in reversed(range(_HEIGHT))
    ]
    return ["", title, *rows, f"{'':11}{ends[0]} {ends[1]:>{max(len(values) - len(ends[0]) - 1, 1)}}"]
