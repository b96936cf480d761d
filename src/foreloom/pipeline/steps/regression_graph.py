"""The exportable form of the step that makes a forecaster a regression."""

import math

from torch.nn import functional as F

from foreloom.core.arrays import Floats
from foreloom.core.task import Task
from foreloom.core.windows.arrays_graph import constant, places
from foreloom.pipeline.steps.step_graph import ForecastTensors, StepGraph


def hide_graph(spreads: Floats, task: Task) -> StepGraph:
    """Return the form of `HideTarget`, which also puts a copy of each series' first row before it.

    A row is estimated from the origin before it. A regression's panel has that copy, but a graph's inputs lack it.
    """

    def apply(forecasts: ForecastTensors) -> ForecastTensors:
        panel = forecasts.panel
        first, rows = (~panel.begun).long().sum(-1, keepdim=True), places(F.pad(panel.begun.long(), (0, 1)))
        sources = (rows - 1).maximum(first)
        known = {i: each.gather(-1, sources) for i, each in panel.columns.items() if task.columns[i].role == "known"}
        hidden = panel._replace(
            target=rows[:, 1:].double() * constant(math.nan),
            columns={**panel.columns, **known},
            begun=rows >= first,
            movement=constant(spreads)[panel.identities],
        )
        return forecasts._replace(panel=hidden, levels=hidden, inputs=hidden)

    return StepGraph(apply, lambda later: 0)
