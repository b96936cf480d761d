"""How much wider or narrower each level of a hierarchy must be than a calibration that pools all nodes makes it."""

import numpy as np

from foreloom.core.arrays import Floats, ratio
from foreloom.core.panel import Origins
from foreloom.core.task import Task
from foreloom.pipeline.steps.step import Forecasts
from foreloom.stats.hierarchy.structure import NodePanel
from foreloom.stats.intervals import effective_windows

_ORIGINS_OF_A_LEVEL = 96
_PRIOR_WINDOWS = 2.0
"""The pooled calibration counts for as much as this many separate windows of a level's own."""
_LIMITS = (0.33, 3.0)
_FEWEST = 8


def level_origins(panel: NodePanel, held: Origins) -> Origins:
    """Return as many held-out origins of each level, as a plain sample would have next to none of the top ones."""
    levels = panel.hierarchy.levels[held.series]
    samples = [held[levels == level].sample(_ORIGINS_OF_A_LEVEL).rows for level in range(len(panel.hierarchy.names))]
    return panel.origins(np.concatenate(samples))


def level_widening(held_out: Forecasts, task: Task) -> Floats:
    """Return the (levels,) factors by which the 80% intervals of some held-out forecasts would have covered 80%."""
    panel, origins = held_out.panel, held_out.origins
    assert isinstance(panel, NodePanel)
    low, middle, high = np.moveaxis(held_out.distribution.quantiles((0.1, 0.5, 0.9)), -1, 0)
    errors = panel.actuals(origins, task.horizon) - middle
    scores = ratio(np.abs(errors), np.where(errors > 0, high - middle, middle - low))
    # An interval that rests on a bound covers more than its share, whatever its width.
    scores[(low <= held_out.distribution.low) | (high >= held_out.distribution.high)] = np.nan
    factors = np.ones(len(panel.hierarchy.names))
    for level in range(len(factors)):
        own = (panel.hierarchy.levels[origins.series] == level) & ~np.isnan(scores).all(axis=1)
        if len(pool := scores[own][~np.isnan(scores[own])]) >= _FEWEST:
            windows = effective_windows(panel, origins[own], task.horizon) * len(pool) / scores[own].size
            factors[level] = np.clip(np.quantile(pool, 0.8), *_LIMITS) ** (windows / (windows + _PRIOR_WINDOWS))
    return factors


def checked_widening(stored: Floats | None) -> Floats | None:
    """Return the factors that a model's file holds, if they are any that a fit could have given."""
    if stored is not None and not (stored.ndim == 1 and len(stored) and (stored.clip(*_LIMITS) == stored).all()):
        raise ValueError("the widening of its levels cannot be")
    return stored
