"""Intervals for a point forecast, from its errors on rows it was not trained on."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from foreloom.core.arrays import Bools, Floats, ratio
from foreloom.core.model import Fitted, Prediction
from foreloom.core.panel import Origins, Panel
from foreloom.core.scaling import volatility
from foreloom.core.task import Task

_ENOUGH = 60
"""A step with fewer errors than this borrows its neighbours'."""
_FEWEST = 5
_MOST_ERRORS = 400_000


def _scales(panel: Panel, origins: Origins, task: Task) -> tuple[Floats, Bools]:
    """(N, 1) How much each series has moved lately, which its errors are measured in; and whether that is known."""
    span = min(max(2 * task.season, 2 * task.horizon, 48), 336)
    scales, measured = zip(*(volatility(panel, chunk, span) for chunk in origins.chunks(4096)), strict=True)
    return np.concatenate(scales)[:, None], np.concatenate(measured)[:, None]


def error_quantiles(errors: Floats, levels: tuple[float, ...]) -> Floats:
    """(H, Q) Each step's quantiles of (N, H) errors, which hold NaN where nothing was observed."""
    steps = errors.shape[1]
    seen = np.concatenate([[0], np.cumsum((~np.isnan(errors)).sum(axis=0))])
    if seen[-1] < _FEWEST:  # With nothing to go on, assume a Gaussian random walk.
        return np.outer(np.sqrt(np.arange(1, steps + 1) * np.pi / 2), [NormalDist().inv_cdf(q) for q in levels])
    reach = int(np.searchsorted(seen, seen[-1]))
    offsets = np.empty((steps, len(levels)))
    for step in range(reach):
        radius = 0
        while seen[min(step + radius + 1, reach)] - seen[max(step - radius, 0)] < min(_ENOUGH, seen[-1]):
            radius += 1
        pool = errors[:, max(step - radius, 0) : step + radius + 1]
        # Rank q·(n + 1) is the one that a new error falls under with probability q.
        offsets[step] = np.quantile(pool[~np.isnan(pool)], levels, method="weibull")
    # Past the last step that was ever observed, errors grow as a random walk's do.
    offsets[reach:] = offsets[reach - 1] * np.sqrt(np.arange(reach + 1, steps + 1) / reach)[:, None]
    return offsets


@dataclass(frozen=True, eq=False)
class Intervals:
    """Where each quantile lies from the point forecast at each step, in units of the series' recent movement."""

    offsets: Floats
    """(H, Q)"""

    @classmethod
    def fit(cls, model: Fitted, panel: Panel, origins: Origins, task: Task) -> Self:
        origins = origins.sample(min(4096, max(256, _MOST_ERRORS // task.horizon)))
        errors = np.empty((0, task.horizon))
        if len(origins):
            errors = panel.actuals(origins, task.horizon) - model.predict(panel, origins).point
            scales, measured = _scales(panel, origins, task)
            errors = ratio(errors, scales * measured)
        offsets = error_quantiles(errors, task.quantiles)
        if model.centre == "median":  # The point forecast is the median, so no quantile may pass it.
            side = np.sign(np.array(task.quantiles) - 0.5)
            offsets = np.where(offsets * side > 0, offsets, 0.0)
        return cls(offsets)

    def around(self, point: Floats, panel: Panel, origins: Origins, task: Task) -> Prediction:
        return Prediction(point, point[..., None] + _scales(panel, origins, task)[0][..., None] * self.offsets)
