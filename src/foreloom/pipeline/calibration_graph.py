"""`Intervals.apply`, for series whose last row is the origin."""

import torch
from torch import Tensor

from foreloom.core.quantiles import sides
from foreloom.core.task import Task
from foreloom.core.windows.arrays_graph import constant
from foreloom.core.windows.batches_graph import background_rows, volatility
from foreloom.pipeline.forecaster import Forecaster
from foreloom.stats.intervals import movement_span


def rows_calibrating(task: Task) -> int:
    return background_rows(movement_span(task)) + 1


def calibrated(
    model: Forecaster, point: Tensor, quantiles: Tensor | None, target: Tensor, identities: Tensor
) -> Tensor:
    """(B, H, 1 + Q) The point forecast and the quantiles, from the (B, H) point and any quantiles of the model."""
    levels, offsets, point = model.task.quantiles, constant(model.intervals.offsets), point[..., None]
    moved = (
        volatility(target, movement_span(model.task))
        if model.hide is None
        else constant(model.hide.spreads)[identities]
    )
    if quantiles is None:
        quantiles = point + moved[..., None] * offsets
    else:
        side = constant(sides(levels))
        centre = quantiles[..., levels.index(0.5), None] if 0.5 in levels else point
        quantiles = (quantiles + ((quantiles - centre) * side).clamp(min=0.0) * side * offsets).sort(dim=-1).values
    values = torch.cat([point, quantiles], dim=-1)
    if not model.intervals.zeros.any():
        return values
    return torch.where(
        (values > 0) & (values <= moved[..., None] * constant(model.intervals.zeros)), constant(0.0), values
    )
