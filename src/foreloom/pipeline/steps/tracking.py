"""Intervals that follow how a model has fared on each series since it was fitted."""

from dataclasses import dataclass, replace

import numpy as np

from foreloom.core.quantiles import tails
from foreloom.core.task import Task
from foreloom.pipeline.steps.step import Forecasts, Step
from foreloom.stats.intervals import conformity, stretched

_EVIDENCE, _PRIOR = 48, 12
"""So many separate errors are looked back on, and the calibrated width counts for as much as so many."""
_WIDEST_TAIL, _NARROWEST_TAIL = 0.3, 0.02
_LIMITS = (0.4, 4.0)
_CHUNK_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Track(Step):
    """Scale each forecast's intervals by what would have made the latest finished ones cover."""

    remake: tuple[Step, ...]
    """The steps that make those earlier forecasts again, a horizon apart."""
    task: Task
    seen_until: int
    """The last tick that the model learned from. Only forecasts from there on count."""

    def apply(self, forecasts: Forecasts) -> Forecasts:
        panel, origins, horizon, levels = forecasts.panel, forecasts.origins, self.task.horizon, self.task.quantiles
        beyond = tails(levels)
        tail = beyond[np.argmin(np.abs(beyond - 0.1))]
        worth = np.sqrt(min(horizon, 16))  # The steps of one window say much the same.
        now = panel.ticks_at(origins)[:, None]
        ticks = (now // horizon - np.arange(1, round(_EVIDENCE / worth) + 1)) * horizon
        usable = ticks >= np.maximum(self.seen_until, panel.starts[origins.series, None] + horizon)
        if not usable.any() or not _NARROWEST_TAIL <= tail <= _WIDEST_TAIL:
            return forecasts
        rows, places = np.unique((origins.rows[:, None] + ticks - now)[usable], return_inverse=True)
        earlier = panel.origins(rows)
        remade = Forecasts.at(panel, earlier).through(self.remake).prediction
        scores = conformity(remade, panel.actuals(earlier, horizon), levels)[..., beyond == tail]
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
        growths = np.concatenate(growth)[which.ravel(), None, None]
        return replace(forecasts, prediction=stretched(forecasts.prediction, growths, levels))
