"""Forecasts drawn on the series that they are of."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foreloom.core.arrays import Floats, Ints
from foreloom.report.charts.chart import BAND_OPACITY, Chart, Key, Mark, Plot
from foreloom.report.charts.figures import COLOURS, GREY, INK, draw_line, isolated, label_axes
from foreloom.report.evidence import Evidence
from foreloom.report.timeline import Timeline, Which

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BANDS, _MOST_BAND_POINTS, _MOST_MODELS = 3, 1200, 6
_OBSERVED = Key("observed", INK)
_MARKS: tuple[Mark, ...] = ("solid", "dashdot", "dashed")


class Outlook(NamedTuple):
    """The M rows of a forecast table."""

    series: Ints
    ticks: Ints
    point: Floats
    quantiles: Floats
    """The quantiles of each row, of shape (M, Q)."""
    levels: tuple[float, ...]

    def where(self, kept: np.ndarray) -> "Outlook":
        """Return only the rows that are marked."""
        return Outlook(self.series[kept], self.ticks[kept], self.point[kept], self.quantiles[kept], self.levels)


def model_key(evidence: Evidence, label: str) -> Key:
    """Return a model's colour and line, the same in every chart. The baselines are grey, and differ by dashes."""
    if label in evidence.baselines:
        return Key(label, GREY, "dotted" if label != evidence.baselines[0] else "dashed")
    turn, colour = divmod(sorted(evidence.learned, key=lambda each: each != evidence.lead).index(label), 6)
    return Key(label, COLOURS[colour], _MARKS[turn % len(_MARKS)])


def _bands(levels: tuple[float, ...]) -> list[tuple[int, int]]:
    """Return the positions of each band's two quantiles, from the outermost in."""
    outer = np.unique(np.linspace(0, len(levels) // 2, _MOST_BANDS, endpoint=False).astype(int))
    return [(low, len(levels) - 1 - low) for low in outer.tolist() if len(levels) > 1]


def _band_key(levels: tuple[float, ...], colour: str, owner: str = "") -> list[Key]:
    shares = [f"{100 * (levels[high] - levels[low]):.4g}%" for low, high in _bands(levels)]
    noun = "intervals" if len(shares) > 1 else "interval"
    return [Key(f"{', '.join(shares)} {noun}{owner}", colour, "band")] if shares else []


def _draw_bands(axes: "Axes", times: np.ndarray, quantiles: Floats, levels: tuple[float, ...], colour: str) -> None:
    every = slice(None, None, len(times) // _MOST_BAND_POINTS + 1)
    times, quantiles = times[every], quantiles[every]
    for pair in _bands(levels):
        low, high = quantiles[:, pair].T
        axes.fill_between(times, low, high, color=colour, alpha=BAND_OPACITY, linewidth=0)
        if (alone := isolated(low)).any():
            width = float(np.clip(250 / len(times), 1.5, 6))
            axes.vlines(times[alone], low[alone], high[alone], color=colour, alpha=BAND_OPACITY, linewidth=width)


def forecast_chart(
    timeline: Timeline,
    outlooks: dict[str, Outlook],
    season: int,
    errors: Floats | None,
    wanted: Which | list[Which] | None,
) -> Chart:
    """Return the history and the `outlooks`, which are named by scenario or "forecast". The first has the bands."""
    first = next(iter(outlooks.values()))
    titles = timeline.titles(np.unique(first.series), errors, wanted)
    horizon = int(np.bincount(first.series).max())
    context = max((4 if len(titles) == 1 else 3) * horizon, min(3 * season, 12 * horizon), 36)
    keys = [Key(name, colour) for name, colour in zip(outlooks, COLOURS[:-1], strict=False)]

    def draw(series: int, axes: "Axes") -> None:
        ahead, last = first.ticks[first.series == series], timeline.last(series)
        ticks = np.arange(ahead.min(), ahead.max() + 1)
        start = max(min(last, ticks[0]) - context, timeline.panel.starts[series])
        past = np.arange(start, min(last, ticks[-1] + context) + 1)

        def laid_out(outlook: Outlook, values: Floats) -> Floats:
            line, own = np.full((len(ticks), *values.shape[1:]), np.nan), outlook.series == series
            own &= (ticks[0] <= outlook.ticks) & (outlook.ticks <= ticks[-1])
            line[outlook.ticks[own] - ticks[0]] = values[own]
            return line

        before, times = timeline.times(series, past), timeline.times(series, ticks)
        draw_line(axes, before, timeline.values(series, past), INK, linewidth=0.9)
        if last < ticks[0]:
            axes.axvline(before[-1], color=GREY, linewidth=0.6, linestyle="dotted")
        _draw_bands(axes, times, laid_out(first, first.quantiles), first.levels, COLOURS[0])
        for key, outlook in reversed(list(zip(keys, outlooks.values(), strict=False))):
            draw_line(axes, times, laid_out(outlook, outlook.point), key.colour, linewidth=1.4)
        axes.margins(x=0.01 if horizon > 1 else 0.03)
        label_axes(axes, timeline.time_label, timeline.unit(series))

    alone = len(titles) == 1
    plots = [Plot(title, partial(draw, series), 2.8 if alone else 2.1) for series, title in titles.items()]
    bands = _band_key(first.levels, COLOURS[0], f" of {keys[0].label}" if len(keys) > 1 else "")
    return Chart("forecast", plots, (_OBSERVED, *keys, *bands), stacked=alone)


def predictions_chart(evidence: Evidence, wanted: Which | list[Which] | None = None) -> Chart:
    """Return the forecasts on the observations: a plot for each model of one series, or else for each series."""
    timeline, task, lead = evidence.timeline, evidence.results.task, evidence.lead
    titles = timeline.titles(evidence.scored, evidence.series_errors(lead), wanted)
    models = list(dict.fromkeys([lead, *evidence.learned, evidence.baselines[0]]))
    alone = len(titles) == 1
    span = max(3 * task.delivered, min(4 * task.season, 100), 60) * (3 if alone else 1)

    def draw(series: int, labels: list[str], axes: "Axes") -> None:
        windows = _tiling(evidence, series, span)
        starts = evidence.starts[windows]
        end = min(starts.max() + task.delivered, timeline.last(series) + 1)
        ticks = np.arange(min(starts.min(), max(end - span // 2, timeline.panel.starts[series])), end)
        times, places = timeline.times(series, ticks), starts[:, None] + np.arange(task.delivered) - ticks[0]

        observed = timeline.values(series, ticks)

        def laid_out(values: Floats) -> Floats:
            line = np.full((len(ticks) + task.delivered, *values.shape[2:]), np.nan)
            line[places] = values[windows]
            line[: len(ticks)][np.isnan(observed)] = np.nan
            return line[: len(ticks)]

        banded = model_key(evidence, labels[0])
        _draw_bands(axes, times, laid_out(evidence.outcomes[labels[0]].quantiles), task.quantiles, banded.colour)
        draw_line(axes, times, observed, INK, linewidth=0.9, zorder=3)
        for label in reversed(labels):
            key = model_key(evidence, label)
            width = 1.3 if label == labels[0] and label not in evidence.baselines else 0.8
            line = laid_out(evidence.outcomes[label].point)
            draw_line(axes, times, line, key.colour, linestyle=key.mark, linewidth=width, zorder=4 if width > 1 else 2)
        axes.margins(x=0.01)
        label_axes(axes, timeline.time_label, timeline.unit(series))

    if alone:
        [(series, title)], shown = titles.items(), models[: 2 * _MOST_MODELS]
        suffix = f": {title}" if len(timeline.index) > 1 else ""
        plots = [Plot(label + suffix, partial(draw, series, [label]), 1.9) for label in shown]
        bands = _band_key(task.quantiles, model_key(evidence, lead).colour)
    else:
        shown = models[:_MOST_MODELS]
        plots = [Plot(title, partial(draw, series, shown), 2.1) for series, title in titles.items()]
        bands = _band_key(task.quantiles, model_key(evidence, lead).colour, f" of {lead}")
    keys = (_OBSERVED, *(model_key(evidence, label) for label in shown), *bands)
    caption = f"The latest forecasts of the {evidence.period}, end to end. Each was made from the data before it."
    if len(evidence.repeats[lead]) > 1:
        caption += " They are the first seed's."
    return Chart("predictions", plots, keys, caption, stacked=alone)


def _tiling(evidence: Evidence, series: int, span: int) -> Ints:
    """Return a series' latest windows that do not overlap, within `span` steps."""
    own = np.flatnonzero(evidence.series == series)
    own = own[np.argsort(evidence.results.cutoffs[own])]
    cutoffs, horizon = evidence.results.cutoffs[own], evidence.results.task.delivered
    # The very last windows of a validation period run past the data, and show little.
    last_seen = (~np.isnan(evidence.results.outcomes[0].actual[own[-horizon:]]) * np.arange(horizon)).max(axis=1)
    chosen, place = [], len(own) - 1 - int(last_seen[::-1].argmax())
    latest = cutoffs[place]
    while place >= 0 and latest - cutoffs[place] + horizon <= span:
        chosen.append(own[place])
        place = int(np.searchsorted(cutoffs, cutoffs[place] - horizon, "right")) - 1
    return np.array(chosen)
