"""Intervals that follow how a model has fared on each series since it was fitted."""

from collections.abc import Callable

import numpy as np

from foreloom.core.model import Prediction
from foreloom.core.panel import Origins, Panel
from foreloom.core.quantiles import tails
from foreloom.core.task import Task
from foreloom.stats.intervals import conformity, stretched

_EVIDENCE, _PRIOR = 48, 12
"""In separate errors: how many are looked back on, and how many the calibrated width counts for."""
_WIDEST_TAIL, _NARROWEST_TAIL = 0.3, 0.02
_LIMITS = (0.4, 4.0)
_CHUNK_CELLS = 2_000_000


def tracked(
    prediction: Prediction,
    forecast: Callable[[Origins], Prediction],
    panel: Panel,
    origins: Origins,
    task: Task,
    seen_until: int,
) -> Prediction:
    """Scale each forecast's intervals by what would have made the latest finished ones cover.

    Those are remade by `forecast`, a horizon apart, from ticks after `seen_until`, the last that the model learned.
    """
    horizon, levels = task.horizon, task.quantiles
    beyond = tails(levels)
    tail = beyond[np.argmin(np.abs(beyond - 0.1))]
    worth = np.sqrt(min(horizon, 16))  # The steps of one window say much the same.
    now = panel.ticks_at(origins)[:, None]
    ticks = (now // horizon - np.arange(1, round(_EVIDENCE / worth) + 1)) * horizon
    usable = ticks >= np.maximum(seen_until, panel.starts[origins.series, None] + horizon)
    if not usable.any() or not _NARROWEST_TAIL <= tail <= _WIDEST_TAIL:
        return prediction
    rows, places = np.unique((origins.rows[:, None] + ticks - now)[usable], return_inverse=True)
    earlier = panel.origins(rows)
    scores = conformity(forecast(earlier), panel.actuals(earlier, horizon), levels)[..., beyond == tail]
    scores = np.concatenate([scores.reshape(len(rows), -1), np.full((1, scores[0].size), np.nan)])
    chosen = np.full(usable.shape, -1)
    chosen[usable] = places
    sets, which = np.unique(chosen, axis=0, return_inverse=True)
    growth = []
    for part in np.array_split(sets, -(-sets.size * scores.shape[1] // _CHUNK_CELLS)):
        pool = np.sort(scores[part].reshape(len(part), sets.shape[1] * scores.shape[1]), axis=1)
        counts = (~np.isnan(pool)).sum(axis=1)
        needed = pool[np.arange(len(pool)), np.minimum((1 - tail) * counts, counts - 1).astype(np.int64)]
        evidence = worth * counts / scores.shape[1]
        growth.append(np.nan_to_num(needed, nan=1.0).clip(*_LIMITS) ** (evidence / (evidence + _PRIOR)) - 1)
    return stretched(prediction, np.concatenate(growth)[which.ravel(), None, None], levels)
