"""The models against one another, and how each was trained."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from foreloom.core.model import LeaderboardRow
from foreloom.core.training_history import History
from foreloom.report.charts.chart import Chart, Key, Plot
from foreloom.report.charts.figures import COLOURS, GREY, INK, label_axes, name_rows, rows_height
from foreloom.report.charts.series import model_key
from foreloom.report.evidence import Evidence

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CURVES = 8


def leaderboard_chart(evidence: Evidence) -> Chart:
    """Return a chart of each model's gain over the main baseline, with its 95% interval."""
    baseline = evidence.baselines[0]
    found = {label: each for label in evidence.labels if (each := evidence.against(label, baseline))}
    ranked = sorted(found, key=lambda label: -np.nan_to_num(found[label].gain))

    def draw(axes: "Axes") -> None:
        axes.axvline(0, color=GREY, linewidth=1.2, linestyle="dashed")
        for row, label in enumerate(ranked):
            colour, (gain, low, high, *_) = model_key(evidence, label).colour, found[label]
            axes.plot([low, high], [row, row], color=colour, linewidth=2, marker="|", markersize=6)
            axes.plot(gain, row, "o", color=colour, markersize=6)
        name_rows(axes, ranked)
        axes.margins(x=0.08)
        label_axes(axes, f"{evidence.compared.loss} loss saved", "", shares="x", grid="x")

    tested = any(not np.isnan(each.p_value) for each in found.values())
    caption = "The bars are 95% intervals." if tested else "There are too few windows for an interval."
    return Chart("leaderboard", [Plot(f"Gain over {baseline}", draw, rows_height(len(ranked)))], (), caption, True)


def members_chart(leaderboard_rows: Sequence[LeaderboardRow], baseline: str) -> Chart:
    """Return a chart of the gain and the weight of each of an ensemble's members."""
    whole, *members = (each for each in leaderboard_rows if each.weight is not None)

    def draw(axes: "Axes", lines: list[LeaderboardRow], field: str, label: str) -> None:
        colours = [COLOURS[1] if each is whole else COLOURS[0] if each.weight else GREY for each in lines]
        values = np.array([getattr(each, field) or 0.0 for each in lines])
        axes.barh(range(len(lines)), values, 0.62, color=colours)
        axes.axvline(0, color=INK, linewidth=0.6)
        axes.set_xlim(left=max(axes.get_xlim()[0], -0.5))  # One hopeless member would flatten all the others.
        name_rows(axes, [each.model for each in lines])
        label_axes(axes, label, "", shares="x", grid="x")

    height = rows_height(len(members) + 1)
    gains = partial(draw, lines=[whole, *members], field="gain", label="validation loss saved")
    weights = partial(draw, lines=members, field="weight", label="weight")
    plots = [Plot(f"Gain over {baseline}", gains, height), Plot(f"Weights in {whole.model}", weights, height)]
    return Chart("members", plots)


def training_chart(histories: Mapping[str, History]) -> Chart:
    """Return a chart of each network's training and validation loss."""
    keys = Key("training", COLOURS[0]), Key("validation", COLOURS[1]), Key("weights kept", INK, "dot")

    def draw(history: History, axes: "Axes") -> None:
        steps = np.cumsum(history.steps)
        for key, losses in zip(keys, (history.training_loss, history.validation_loss), strict=False):
            values = np.array(losses, dtype=np.float64)
            seen = ~np.isnan(values)
            axes.plot(steps[seen], values[seen], color=key.colour, linewidth=1.3, marker=".", markersize=3)
        if np.isfinite(history.best_loss):
            axes.plot(history.steps_to_best, history.best_loss, "o", color=INK, markersize=4.5)
        axes.set_xlim(left=0)
        label_axes(axes, "training step", "loss, scaled")

    shown = list(histories.items())[:_MOST_CURVES]
    return Chart("training", [Plot(f"Training of {name}", partial(draw, each)) for name, each in shown], keys)
