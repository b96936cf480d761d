"""The exportable form of the step that keeps forecasts within their bounds."""

import math

import torch

from foreloom.core.arrays import Bools
from foreloom.core.task import Task
from foreloom.core.windows.arrays_graph import constant, newest, zeroed
from foreloom.pipeline.steps.signs import SIGN_SPAN, goes_negative
from foreloom.pipeline.steps.step_graph import ForecastTensors, StepGraph


def bound_graph(signed_in_training: Bools, task: Task) -> StepGraph:
    """Return the form of `Bound`."""

    def apply(forecasts: ForecastTensors) -> ForecastTensors:
        assert forecasts.quantiles is not None
        panel, values = forecasts.panel, torch.cat([forecasts.point[..., None], forecasts.quantiles], dim=-1)
        if task.min is None:
            recent = newest(panel.target, SIGN_SPAN)
            signed = goes_negative(zeroed(recent), ~recent.isnan()).long()[:, None]
            signed = signed + constant(signed_in_training.astype("int64"))[panel.identities]
            values = values.maximum(torch.where(signed > 0, constant(-math.inf), constant(0.0))[..., None])
        else:
            values = values.maximum(constant(float(task.min)))
        if task.max is not None:
            values = values.minimum(constant(float(task.max)))
        if task.open is not None:
            values = torch.where(panel.columns[task.open][:, -task.horizon :, None] == 0, constant(0.0), values)
        return forecasts._replace(point=values[..., 0], quantiles=values[..., 1:])

    return StepGraph(apply, lambda later: max(later, SIGN_SPAN))
