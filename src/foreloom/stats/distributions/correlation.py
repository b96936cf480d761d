"""The correlation between the errors of a forecast's steps, as a mixture of a few simple processes."""

import numpy as np

from foreloom.core.arrays import Floats, Ints

MEMORIES = (1.0, 3.0, 10.0, 30.0, 100.0, 1000.0)
"""The number of steps over which each drifting process forgets."""
USUAL_WEIGHTS = np.array([0.5, 0.1, 0.02, *[0.06] * len(MEMORIES)])
"""The variances of noise, of an error in the level, of an error in each phase of the season, and of each drift."""
_ITERATIONS = 25
_PRIOR_STRENGTH = 0.02


def _covariances(first: Ints, second: Ints, season: int) -> list[np.ndarray]:
    """Return each process' covariance between two steps, counted from 1. A drift starts from nothing at the origin."""
    apart = np.abs(first - second)
    drifts = [(np.exp(-apart / memory) - np.exp(-(first + second) / memory)) * np.sqrt(memory) for memory in MEMORIES]
    return [apart == 0, np.ones(apart.shape), apart % season == 0 if season > 1 else 0 * apart, *drifts]


def correlations(weights: Floats, first: Ints, second: Ints, season: int) -> Floats:
    """Return the correlation between each pair of steps, counted from 1."""
    between, *variances = (
        sum(weight * each for weight, each in zip(weights, _covariances(*pair, season), strict=True))
        for pair in ((first, second), (first, first), (second, second))
    )
    return between / np.sqrt(variances[0] * variances[1])


def cholesky(weights: Floats, horizon: int, season: int) -> np.ndarray:
    """Return the (H, H) lower triangle that turns independent normal scores into ones with these correlations."""
    steps = np.arange(1, horizon + 1)
    matrix = np.vstack(
        [
            correlations(weights, part[:, None], steps[None], season)
            for part in np.array_split(steps, horizon // 256 + 1)
        ]
    )
    matrix[np.diag_indices(horizon)] += 1e-9
    return np.linalg.cholesky(matrix).astype(np.float32)


def distance(correlation: Floats) -> Floats:
    """Return the scale on which correlations are compared. Near 1 it tells 0.98 from 0.99, which ramps depend on."""
    return np.log(1 - np.minimum(correlation, 0.9995))


def fit_weights(
    wanted: Floats, trust: Floats, first: Ints, second: Ints, season: int, start: Floats, fixed: Floats, share: float
) -> Floats:
    """Return the weights for which `fixed` plus `share` times the correlations comes nearest to the `wanted` distances.

    `trust` is the precision of each of those. Where they say little, the weights stay near `start`.
    """
    between, one, other = (
        np.array(_covariances(*pair, season), dtype=np.float64)
        for pair in ((first, second), (first, first), (second, second))
    )
    prior, root = np.log(start), np.sqrt(trust)

    def residuals(logs: Floats) -> Floats:
        weights = np.exp(logs)
        model = distance(fixed + share * (weights @ between) / np.sqrt((weights @ one) * (weights @ other)))
        return np.concatenate([root * (model - wanted), np.sqrt(_PRIOR_STRENGTH) * (logs - prior)], axis=-1)

    logs, damping = prior, 1.0
    for _ in range(_ITERATIONS):  # These are Levenberg and Marquardt's steps.
        now = residuals(logs)
        slopes = (residuals(logs + 1e-5 * np.eye(len(logs))) - now) / 1e-5
        trial = logs - np.linalg.solve(slopes @ slopes.T + damping * np.eye(len(logs)), slopes @ now).clip(-2, 2)
        if (residuals(trial) ** 2).sum() < (now**2).sum():
            logs, damping = trial, damping / 4
        else:
            damping *= 8
    return np.exp(logs) / np.exp(logs).sum()
