"""The figure of a decomposition."""

from typing import TYPE_CHECKING

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.decompose.summary import Summary
from foreloom.report.figures import COLOURS, new_figure, plain_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_components(
    title: str, times: np.ndarray, target: Floats, names: list[str], parts: Floats, summary: Summary
) -> "Figure":
    """The target on top, then each component with its period and share of the variance."""
    figure, (top, *axes) = new_figure(len(parts) + 1, row_height=0.95, share_x=True)
    top.plot(times, target, color=COLOURS[-1], linewidth=0.6)
    top.set_title(plain_text(title), loc="left", fontsize=10, fontweight="bold")
    for each, name, part, period, share in zip(axes, names, parts, *summary, strict=True):
        each.plot(times, part, color=COLOURS[0], linewidth=0.6)
        each.set_title(name, loc="left", fontsize=9, pad=2)
        cycle = f"period {period:,.1f} steps, " if np.isfinite(period) else ""
        each.set_title(f"{cycle}{share:.1%} of the variance", loc="right", fontsize=8, color="#555555", pad=2)
    top.margins(x=0)
    return figure
