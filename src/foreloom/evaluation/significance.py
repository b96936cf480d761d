"""Whether one model's lower loss in a backtest is more than luck."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Floats, Ints, ratio

ALPHA = 0.05
_FEWEST_SEPARATE = 5
"""A test needs this many windows' worth of cutoffs that do not overlap."""
_RESAMPLES = 2000


class Comparison(NamedTuple):
    """One model against another. All but the gain are NaN where there are too few cutoffs to tell."""

    gain: float
    """The share of the other model's loss that this one saves."""
    gain_low: float
    gain_high: float
    statistic: float
    p_value: float
    """Allowing for every comparison made with it."""

    @property
    def verdict(self) -> str:
        if math.isnan(self.p_value):
            return "too few cutoffs to tell"
        return "no clear difference" if self.p_value >= ALPHA else "better" if self.gain > 0 else "worse"


def overlap(cutoffs: Ints, horizon: int) -> int:
    """How many successive cutoffs' windows can share a step."""
    return -(-horizon // int(np.diff(cutoffs).min(initial=horizon)))


def fewest_cutoffs(lags: int) -> int:
    return _FEWEST_SEPARATE * lags


def diebold_mariano(differences: Floats, lags: int) -> tuple[float, float]:
    """The statistic with the Harvey correction, and its two-sided p-value, for windows that overlap `lags` deep."""
    from scipy.special import stdtr

    count, mean = len(differences), float(differences.mean())
    centred = differences - mean
    covariances = np.array([centred[lag:] @ centred[: count - lag] for lag in range(lags)]) / count
    if (variance := 2 * covariances.sum() - covariances[0]) <= 0:
        variance = 2 * covariances @ (1 - np.arange(lags) / lags) - covariances[0]
    if variance <= 0:
        return (math.copysign(math.inf, mean), 0.0) if mean else (0.0, 1.0)
    correction = (count + 1 - 2 * lags + lags * (lags - 1) / count) / count
    statistic = mean * math.sqrt(correction * count / variance)
    return statistic, float(2 * stdtr(count - 1, -abs(statistic)))


def holm(p_values: Floats) -> Floats:
    """P-values that hold the chance of any false finding among them, in their own order."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def resampled_totals(losses: Floats, lags: int) -> Floats:
    """(models, resamples) Each model's total loss over the same draws of blocks of neighbouring cutoffs."""
    count = losses.shape[1]
    block = max(lags, round(count ** (1 / 3)))
    sums = np.cumsum(np.concatenate([np.zeros((len(losses), 1)), losses, losses[:, :block]], axis=1), axis=1)
    blocks = sums[:, block : block + count] - sums[:, :count]
    starts = np.random.default_rng(0).integers(count, size=(_RESAMPLES, -(-count // block)))
    return np.array([each[starts].sum(axis=1) for each in blocks])


def compare(losses: Floats, pairs: Sequence[tuple[int, int]], lags: int) -> list[Comparison]:
    """For each pair of rows in the (models, cutoffs) `losses`, the first against the second."""

    def gain(own: np.ndarray, other: np.ndarray) -> Floats:
        return np.where(own == other, 0.0, 1 - ratio(own, other))

    gains = [float(gain(losses[own].sum(), losses[other].sum())) for own, other in pairs]
    if losses.shape[1] < fewest_cutoffs(lags) or not pairs:
        return [Comparison(each, *[math.nan] * 4) for each in gains]
    totals = resampled_totals(losses, lags)
    spans = [np.quantile(gain(totals[own], totals[other]), [ALPHA / 2, 1 - ALPHA / 2]) for own, other in pairs]
    statistics, p_values = np.array([diebold_mariano(losses[own] - losses[other], lags) for own, other in pairs]).T
    rows = np.column_stack([gains, spans, statistics, holm(p_values)])
    return [Comparison(*row) for row in rows.tolist()]
