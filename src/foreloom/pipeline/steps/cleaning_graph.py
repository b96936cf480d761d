"""The exportable forms of cleaning and of its undoing."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from foreloom.core import cleaning
from foreloom.core.arrays import Floats
from foreloom.core.task import Task
from foreloom.core.windows.arrays_graph import at, blank, carried, constant, neighbours, places, ratio, shifted, zeroed
from foreloom.pipeline.steps.step_graph import ForecastTensors, StepGraph


def clean_graph(task: Task, logarithm: Floats) -> StepGraph:
    """Return the form of `Cleaner`."""
    span = cleaning.clip_span(task)

    def log(values: Tensor) -> Tensor:
        moved = values + constant(logarithm[0])
        return torch.where(moved <= 0, constant(logarithm[1]), moved).log()

    def apply(forecasts: ForecastTensors) -> ForecastTensors:
        target, revised, columns = forecasts.panel.target, None, dict(forecasts.panel.columns)
        if "zeros" in task.clean:
            target, revised = _repair_zeros(target)
        if "clip" in task.clean:
            target = _clip(target, span)
            for i in task.select("past", categorical=False):
                columns[i] = torch.where(cleaning.is_flag(columns[i]), columns[i], _clip(columns[i], span))
        if "log" in task.clean:
            target, revised = log(target), None if revised is None else log(revised)
        levels = inputs = forecasts.panel._replace(target=target, revised=revised, columns=columns)
        if "difference" in task.clean:
            inputs = levels._replace(target=_differences(target), revised=None)
        return forecasts._replace(levels=levels, inputs=inputs)

    return StepGraph(apply, lambda later: later + span + cleaning.MARGIN if task.clean else later)


def undo_graph(task: Task, logarithm: Floats) -> StepGraph:
    """Return the form of `Undo`."""

    def exp(values: Tensor) -> Tensor:
        return values.clamp(max=cleaning.LARGEST_LOG).exp() - constant(logarithm[0])

    def apply(forecasts: ForecastTensors) -> ForecastTensors:
        point, quantiles = forecasts.point, forecasts.quantiles
        if "difference" in task.clean:
            point, quantiles = carried(forecasts.levels.target)[:, -1:] + point.cumsum(-1), None
        if "log" in task.clean:
            point, quantiles = exp(point), None if quantiles is None else exp(quantiles)
        return forecasts._replace(point=point, quantiles=quantiles)

    return StepGraph(apply)


def _repair_zeros(target: Tensor) -> tuple[Tensor, Tensor]:
    """Return the repaired target, and the revisions of it that have been made by the origin, blank elsewhere."""
    padded = F.pad(target, (0, cleaning.BRIEF + cleaning.NEIGHBOURS), value=math.nan)
    before, after = neighbours(~(padded == 0))
    sides = [
        [zeroed(at(shifted(padded, way * step), edge)) for step in range(cleaning.NEIGHBOURS)]
        for edge, way in ((before, 1), (after, -1))
    ]
    early, late = (
        each.sum(0) / (each != 0).double().sum(0) for each in (torch.stack(sides[0]), torch.stack(sides[0] + sides[1]))
    )
    repaired = (padded == 0) & (sides[0][0] != 0) & (places(padded) - before <= cleaning.BRIEF)
    brief = after - before - 1 <= cleaning.BRIEF
    settled = torch.where(brief, after - 1 + cleaning.NEIGHBOURS, before + 1 + cleaning.BRIEF)
    revised = blank(torch.where(brief, late, constant(0.0)), repaired & (settled < target.shape[-1]))
    length = target.shape[-1]
    return torch.where(repaired, early, padded)[..., :length], revised[..., :length]


def _clip(values: Tensor, span: int) -> Tensor:
    seen = ~values.isnan()
    anchor = zeroed(blank(values, seen & (seen.long().cumsum(-1) == 1))).sum(-1, keepdim=True)
    moved = zeroed(values - anchor)
    # The sums are over spans that double in length. Nothing is subtracted, so a wild value leaves no error behind it.
    block, done = torch.stack([seen.double(), moved, moved * moved]), 0
    totals = torch.zeros_like(block)
    for bit in range(span.bit_length()):
        if span >> bit & 1:
            totals, done = totals + zeroed(shifted(block, done + 1)), done + 2**bit
        block = block + zeroed(shifted(block, 2**bit))
    count, mean = totals[0], ratio(totals[1], totals[0], 0.0)
    variance = ratio(totals[2], count, 0.0) - mean * mean
    spread = (count >= cleaning.FEWEST) & (variance > constant(cleaning.ROUNDING) * mean * mean)
    width = cleaning.SIGMAS * variance.abs().sqrt()
    return torch.where(spread & seen, values.maximum(anchor + mean - width).minimum(anchor + mean + width), values)


def _differences(target: Tensor) -> Tensor:
    previous = F.pad(neighbours(~target.isnan())[0], (1, 0), value=-1)[..., :-1]
    change = (target - at(target, previous)) / (places(target) - previous).double()
    return torch.where(previous >= 0, change, target * 0)
