"""The chart of a decomposition."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.decompose.summary import Summary
from foreloom.report.charts.chart import Chart, Plot
from foreloom.report.charts.figures import COLOURS, INK, draw_line, label_axes
from foreloom.report.timeline import Timeline

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def components_chart(timeline: Timeline, series: int, names: list[str], parts: Floats, summary: Summary) -> Chart:
    """Return a chart of the target, above each component with its period and share of the variance."""
    times, target = timeline.whole(series)

    def draw(values: Floats, colour: str, last: bool, axes: "Axes") -> None:
        draw_line(axes, times, np.where(np.isnan(target), np.nan, values), colour, linewidth=0.6)
        axes.set_xlim(times[0], times[-1])
        label_axes(axes, timeline.time_label if last else "", "")
        axes.locator_params("y", nbins=2, min_n_ticks=2)
        if not last:
            axes.tick_params(axis="x", bottom=False, labelbottom=False)
            axes.xaxis.get_offset_text().set_visible(False)

    plots = [Plot(timeline.title(series), partial(draw, target, INK, False), 1.0)]
    for name, part, period, share in zip(names, parts, *summary, strict=True):
        aside = (f"period {period:,.1f} steps, " if np.isfinite(period) else "") + f"{share:.1%} of the variance"
        last = name == names[-1]
        plots.append(Plot(name, partial(draw, part, COLOURS[0], last), 1.0 if last else 0.66, aside))
    return Chart("components", plots, caption=f"Every plot is in the units of {timeline.unit(series)}.", stacked=True)
