"""The chart of a search."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from foreloom.report.charts.chart import Chart, Key, Plot
from foreloom.report.charts.figures import COLOURS, GREY, label_axes, name_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def search_chart(trials: Mapping[str, Any], importance: Mapping[str, float]) -> Chart:
    """Return a chart of the convergence beside the settings' importance."""
    numbers, losses = np.array(trials["trial"]), trials["loss"]
    ended = np.isnan(losses)
    keys = [Key("finished trial", COLOURS[5], "dot"), Key("best so far", COLOURS[0])]
    if ended.any():
        keys.append(Key("stopped or failed", GREY, "dot"))

    def convergence(axes: "Axes") -> None:
        axes.plot(numbers[~ended], losses[~ended], ".", color=COLOURS[5], markersize=4)
        axes.step(numbers, trials["best"], where="post", color=COLOURS[0])
        along_top = axes.get_xaxis_transform()
        axes.plot(numbers[ended], np.full(ended.sum(), 0.98), ".", color=GREY, markersize=2, transform=along_top)
        axes.margins(y=0.12)
        label_axes(axes, "trial", "validation loss")

    def bars(axes: "Axes") -> None:
        axes.barh(range(len(importance)), list(importance.values()), 0.62, color=COLOURS[0])
        name_rows(axes, list(importance))
        label_axes(axes, "share in telling good trials from bad", "", shares="x", grid="x")

    plots = [Plot("Convergence", convergence, 2.5)]
    if importance:
        plots.append(Plot("Importance", bars, 2.5))
    return Chart("search", plots, tuple(keys))
