"""What models are chosen and compared by."""

from typing import Literal

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.core.model import Prediction
from foreloom.core.task import Task
from foreloom.evaluation.metrics import pinball

LossKind = Literal["quantile", "absolute", "squared"]


def aim(task: Task) -> LossKind:
    """The loss that a task's forecasts should keep low."""
    return "squared" if task.point == "mean" else "quantile"


def cell_losses(
    kind: LossKind, prediction: Prediction, actual: Floats, units: Floats, levels: tuple[float, ...]
) -> Floats:
    """The loss at each forecast value, in the `units` of its series; NaN where nothing was observed."""
    if kind != "quantile":
        return np.abs((actual - prediction.point) / units) ** (2 if kind == "squared" else 1)
    assert prediction.quantiles is not None
    return 2 * pinball(actual[..., None] - prediction.quantiles, np.array(levels)).mean(axis=-1) / units
