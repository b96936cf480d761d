"""The losses by which models are chosen and compared."""

from typing import Literal

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.core.model import Prediction
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Metric, Task
from foreloom.core.windows.scaling import error_units
from foreloom.stats.metrics import SeriesScales, pinball

LossKind = Literal["quantile", "absolute", "squared"]


_KINDS: dict[Metric, LossKind] = {
    "mae": "absolute", "mape": "absolute", "wape": "absolute", "mase": "absolute",
    "mse": "squared", "rmse": "squared", "r2": "squared", "rmsse": "squared", "sql": "quantile", "wql": "quantile",
}  # fmt: skip


def kind_of(metric: Metric) -> LossKind:
    return _KINDS[metric]


def scored(panel: Panel, origins: Origins, task: Task) -> tuple[Floats, Floats]:
    """Return the (N, H) observed values, with NaN in the gap, and the (N, H) units in which their errors count.

    In those units the mean of `cell_losses` ranks models as the task's metric does. Infinite units count for nothing.
    """
    actual = panel.actuals(origins, task.horizon)
    actual[:, : task.gap] = np.nan
    if task.metric is None:
        units = error_units(panel)[origins.series, None]
    elif task.metric in ("mase", "sql", "rmsse"):
        sizes = SeriesScales.of(panel, task.season)
        change = np.sqrt(sizes.squared_change) if task.metric == "rmsse" else sizes.absolute_change
        units = change[origins.series, None]
    elif task.metric == "mape":
        units = np.abs(actual)
    else:  # Errors are pooled as they are, so one unit serves all series.
        units = np.nanmean(panel.moments()[1], keepdims=True)
    return actual, np.broadcast_to(np.where(units > 0, units, np.inf), actual.shape)


def aim(task: Task) -> LossKind:
    """Return the loss that a task's forecasts should keep low."""
    if task.metric:
        return kind_of(task.metric)
    return "squared" if task.point == "mean" else "quantile"


def cell_losses(
    kind: LossKind, prediction: Prediction, actual: Floats, units: Floats, levels: tuple[float, ...]
) -> Floats:
    """Return the loss of each forecast value, in the `units` of its series, with NaN where nothing was observed."""
    if kind != "quantile":
        return np.abs((actual - prediction.point) / units) ** (2 if kind == "squared" else 1)
    assert prediction.quantiles is not None
    return 2 * pinball(actual[..., None] - prediction.quantiles, np.array(levels)).mean(axis=-1) / units
