"""How much wider or narrower each level of a hierarchy must be than a calibration that pools all nodes makes it."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from foreloom.core.arrays import Bools, Floats, ratio
from foreloom.core.panel import Origins
from foreloom.core.task import Task
from foreloom.pipeline.steps.step import Forecasts
from foreloom.stats.distributions.distribution import Distribution, normal_weights
from foreloom.stats.hierarchy.sampled import KEPT_SCORES
from foreloom.stats.hierarchy.structure import NodePanel
from foreloom.stats.intervals import effective_windows

_ORIGINS_OF_A_LEVEL = 96
_PRIOR_WINDOWS = 1.0
"""The pooled calibration counts for as much as this many separate windows of a level's own."""
_LIMITS = (0.33, 3.0)
_FEWEST = 8
_CHUNK_CELLS = 10_000
_WEIGHTS = normal_weights(KEPT_SCORES)


class Widening(NamedTuple):
    """The (N, H) factors by which distributions are stretched about their (N, H) medians."""

    factors: Floats
    medians: Floats

    @classmethod
    def of(cls, forecasts: Forecasts, of_levels: Floats | None) -> Self:
        """Return the widening of some forecasts, from the factor of each level."""
        panel, series, distribution = forecasts.panel, forecasts.origins.series, forecasts.distribution
        assert isinstance(panel, NodePanel)
        low, medians, high = np.moveaxis(distribution.quantiles((0.1, 0.5, 0.9)), -1, 0)
        if of_levels is None:
            return cls(np.ones(medians.shape), medians)
        # A later table may have one level more or less, just above the bottom.
        levels = np.where(series < panel.hierarchy.upper, panel.hierarchy.levels[series], len(of_levels))
        factors = of_levels[levels.clip(max=len(of_levels) - 1), None]
        return cls(np.where(_on_a_bound(distribution, low, high), 1.0, factors), medians)

    def take(self, which: Any) -> "Widening":
        return Widening(self.factors[which], self.medians[which])

    def apply(self, values: Floats, limits: Distribution) -> Floats:
        """Return (N, H, S) values, stretched. Towards a floor they follow a power, so that they still just reach it."""
        if (self.factors == 1).all():
            return values
        factors, medians, low = self.factors[..., None], self.medians[..., None], limits.low[..., None]
        stretched = values + (factors - 1) * (values - medians)
        floor = np.where(curved := np.isfinite(low) & (factors != 1), low, 0.0)
        heights = ratio(values - floor, medians - floor, 1.0).clip(0, 1)
        stretched = np.where(curved & (values < medians), floor + (medians - floor) * heights**factors, stretched)
        return stretched.clip(low, limits.high[..., None], out=stretched)

    def moments(self, distribution: Distribution) -> tuple[Floats, Floats]:
        """Return the (N, H) means and variances of a distribution once it is widened."""
        means, variances = distribution.mean().copy(), np.empty(self.medians.shape)
        size = max(1, _CHUNK_CELLS // means.shape[1])
        for part in (slice(start, start + size) for start in range(0, len(means), size)):
            own = replace(distribution[part], whole=np.zeros_like(distribution.whole[part]))
            widened = self.take(part).apply(values := own.draws(KEPT_SCORES), own)
            means[part] += np.average(widened - values, -1, _WEIGHTS)
            widened = widened - widened[..., :1]  # A constant then has no variance at all.
            variances[part] = np.average((widened - np.average(widened, -1, _WEIGHTS)[..., None]) ** 2, -1, _WEIGHTS)
        return means, variances


def _on_a_bound(distribution: Distribution, low: Floats, high: Floats) -> Bools:
    """Return whether each interval rests on a bound. It then covers more than its share, whatever its width."""
    return (low <= distribution.low) | (high >= distribution.high)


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
    scores[_on_a_bound(held_out.distribution, low, high)] = np.nan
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
