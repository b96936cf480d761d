"""What the models of counts and intermittent demand share: when they apply, and the rate that they start from."""

from typing import Literal

import numpy as np

from foreloom.core.arrays import Floats, ratio
from foreloom.core.errors import DataError
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task
from foreloom.core.windows.scaling import Scale
from foreloom.stats.distributions.demand import sells_slowly

CountLoss = Literal["poisson", "tweedie"]

POWERS: dict[str, float] = {"poisson": 1.0, "tweedie": 1.5}
"""Each count loss takes the variance to grow as this power of the mean."""
RATE_SPAN = 728
RATE_WEIGHTS = (np.arange(RATE_SPAN)[::-1] + 12.0) ** -1.5
"""The weight of each step in a rate, oldest first. They fade slowly, so that a long pause leaves a rate above zero."""
_STRAY_RETURNS = 0.1
_LEAST_VARIANCE = 0.25


def is_intermittent(panel: Panel, task: Task) -> bool:
    """Return whether a table is forecast as intermittent demand. Logarithms give no mean to build that on."""
    return not task.regression and "log" not in task.clean and sells_slowly(panel, task.season)


def wants_mean_demand(panel: Panel, task: Task) -> bool:
    """Return whether a model is asked for the mean of intermittent demand, which its usual loss would put too low."""
    return task.point == "mean" and is_intermittent(panel, task)


def require_counts(panel: Panel, setting: str, loss: str) -> None:
    """Refuse a count loss for a target whose negative values are more than stray returns, which count as zero."""
    if (negative := int((panel.target < 0).sum())) > _STRAY_RETURNS * (panel.target > 0).sum():
        raise DataError(
            "negative-counts",
            "{setting}={loss} forecasts only values of zero or more, and {negative:,} of those that the model is given "
            "are negative; leave that setting out.",
            setting=setting,
            loss=loss,
            negative=negative,
        )


def recent_demand(panel: Panel, origins: Origins) -> Floats:
    """Return the (N, L) values up to each origin that its rate reads, with zero for a return and NaN for a blank."""
    rows, inside = panel.around(origins, np.arange(1 - min(RATE_SPAN, panel.lengths.max()), 1))
    return np.where(inside, panel.target[rows].clip(0), np.nan)


def rate_of(values: Floats) -> Floats:
    """Return the (N,) weighted mean of the `recent_demand`."""
    weights = RATE_WEIGHTS[-values.shape[1] :]
    return ratio((np.fmax(values, 0) * weights).sum(axis=1), (~np.isnan(values) * weights).sum(axis=1), 0.0)


def base_rates(panel: Panel, origins: Origins, task: Task, scale: Scale) -> Floats:
    """Return the (N,) rates that a model with a count loss multiplies. A regression's is the mean in training."""
    return scale.level.clip(0) if task.regression else rate_of(recent_demand(panel, origins))


def demand_units(panel: Panel, origins: Origins) -> Floats:
    """Return the (N, 1) units in which errors of demand from these origins count: about a Poisson's deviation.

    They read nothing after an origin. A series' whole deviation would play down just those errors that a later surge
    causes, and so favour the lower of two forecasts.
    """
    rates = np.concatenate([rate_of(recent_demand(panel, chunk)) for chunk in origins.chunks(2048)])
    typical = rates.mean() or 1.0
    return np.sqrt((rates + _LEAST_VARIANCE * typical) * typical)[:, None]
