"""The exportable form of the step that gives forecasts their intervals."""

import torch

from foreloom.core.quantiles import centre_of, sides
from foreloom.core.task import Task
from foreloom.core.windows.arrays_graph import constant
from foreloom.core.windows.batches_graph import volatility
from foreloom.core.windows.scaling import recent_steps
from foreloom.pipeline.steps.step_graph import ForecastTensors, StepGraph
from foreloom.stats.intervals import Intervals, movement_span


def calibrate_graph(intervals: Intervals, task: Task) -> StepGraph:
    """Return the form of `Calibrate`."""
    span = movement_span(task)

    def apply(forecasts: ForecastTensors) -> ForecastTensors:
        point, quantiles, offsets = forecasts.point, forecasts.quantiles, constant(intervals.offsets)
        scales = volatility(forecasts.panel, span)[..., None]
        if quantiles is None:
            quantiles = point[..., None] + scales * offsets
        else:
            side = constant(sides(task.quantiles))
            widths = ((quantiles - centre_of(point, quantiles, task.quantiles)) * side).clamp(min=0.0)
            quantiles = (quantiles + widths * side * offsets).sort(dim=-1).values
        values = torch.cat([point[..., None], quantiles], dim=-1)
        if intervals.zeros.any():
            values = torch.where((values > 0) & (values <= scales * constant(intervals.zeros)), constant(0.0), values)
        return forecasts._replace(point=values[..., 0], quantiles=values[..., 1:])

    # The oldest row that is sampled needs the one before it, to show a change.
    return StepGraph(apply, lambda later: max(later, int(recent_steps(span)[-1]) + 2))
