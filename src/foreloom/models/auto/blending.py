"""Weights for averaging forecasts, by greedy selection (Caruana et al., 2004) made steady for few windows."""

from collections.abc import Callable

import numpy as np

from foreloom.core.arrays import Floats, Ints

Losses = Callable[[Floats], Floats]
"""A function from (..., cells, ·) forecasts to (..., cells) losses."""

_ROUNDS, _BAGS, _BLOCKS = 10, 12, 12
_PRIOR_WINDOWS, _TOLERANCE = 10.0, 0.08
_SMALLEST_WEIGHT = 0.06


def greedy(forecasts: Floats, losses: Losses, weights: Floats) -> Floats:
    """Return (members,) weights by adding, with replacement, the member that helps the average most.

    The best of the averages along the way is kept.
    """
    total, counts = np.zeros_like(forecasts[0]), np.zeros(len(forecasts))
    best, best_loss = counts, np.inf
    for size in range(1, _ROUNDS + 1):
        trials = losses((total + forecasts) / size) @ weights
        choice = int(np.argmin(trials))
        total += forecasts[choice]
        counts = counts + (np.arange(len(counts)) == choice)
        if trials[choice] < best_loss * (1 - 1e-9):
            best, best_loss = counts / size, trials[choice]
    return best


def steady_weights(forecasts: Floats, losses: Losses, times: Ints, windows: float) -> Floats:
    """Return the (members,) mean of greedy selections on reweighted stretches of time.

    With few separate `windows`, it leans towards equal weights for the members that did about as well as the best.
    """
    rng = np.random.default_rng(0)
    blocks = np.argsort(np.argsort(times, kind="stable")) * _BLOCKS // len(times)
    chosen = np.mean([greedy(forecasts, losses, rng.exponential(size=_BLOCKS)[blocks]) for _ in range(_BAGS)], axis=0)
    own = losses(forecasts).mean(axis=1)
    if not own.min() > 0:
        return (np.arange(len(own)) == own.argmin()).astype(np.float64)
    prior = np.exp(-((np.log(own / own.min()) / (_TOLERANCE * (1 + 2 / np.sqrt(windows)))) ** 2))
    return (windows * chosen + _PRIOR_WINDOWS * prior / prior.sum()) / (windows + _PRIOR_WINDOWS)


def pruned(weights: Floats) -> Floats:
    """Return the weights without the members that count too little to be worth their time."""
    kept = np.where(weights >= min(_SMALLEST_WEIGHT, weights.max()), weights, 0.0)
    return np.round(kept / kept.sum(), 3)
