"""The figure of a search."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from foreloom.report.figures import COLOURS, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_search(trials: Mapping[str, Any], importance: Mapping[str, float]) -> "Figure":
    """Convergence beside the settings' importance."""
    figure, (curve, *bars) = new_figure(1, 2 if importance else 1, row_height=3.4)
    numbers, losses = np.array(trials["trial"]), trials["loss"]
    curve.plot(numbers, losses, ".", color=COLOURS[5], label="finished trial")
    curve.step(numbers, trials["best"], where="post", color=COLOURS[0], label="best so far")
    if (ended := np.isnan(losses)).any():
        along_top = curve.get_xaxis_transform()
        curve.plot(
            numbers[ended],
            np.full(ended.sum(), 0.98),
            "|",
            color="#999999",
            transform=along_top,
            label="stopped or failed",
        )
    curve.set(xlabel="trial", ylabel="validation loss", title="Convergence")
    curve.margins(y=0.12)
    figure.legend(frameon=False, fontsize=8, loc="outside lower left", ncols=3)
    for axes in bars:
        axes.barh(list(importance)[::-1], list(importance.values())[::-1], color=COLOURS[0])
        axes.set(xlabel="share", title="Importance")
    return figure
