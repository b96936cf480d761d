"""`Intervals.apply`, for series whose last row is the origin."""

import numpy as np
from torch import Tensor

from foreloom.core.task import Task
from foreloom.export.rows import constant
from foreloom.export.windows import background_rows, volatility
from foreloom.models.forecaster import Forecaster


def _span(task: Task) -> int:
    return min(max(2 * task.season, 2 * task.horizon, 48), 336)


def rows_calibrating(task: Task) -> int:
    return background_rows(_span(task)) + 1


def calibrated(
    model: Forecaster, point: Tensor, quantiles: Tensor | None, target: Tensor, identities: Tensor
) -> Tensor:
    """(B, H, Q) from the model's (B, H) point forecast and its own quantiles, if it has any."""
    levels, offsets = model.task.quantiles, constant(model.intervals.offsets)
    if quantiles is None:
        moved = volatility(target, _span(model.task)) if model.spreads is None else constant(model.spreads)[identities]
        return point[..., None] + moved[..., None] * offsets
    sides = constant(np.sign(np.array(levels) - 0.5))
    centre = (quantiles[..., levels.index(0.5)] if 0.5 in levels else point)[..., None]
    return (quantiles + ((quantiles - centre) * sides).clamp(min=0.0) * sides * offsets).sort(dim=-1).values
