"""Tests of whether one model's lower loss in a backtest is more than luck."""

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
    """The ends of the gain's interval, which leaves out zero exactly when the p-value is under `ALPHA`."""
    statistic: float
    p_value: float
    """The p-value after Holm's correction for all the comparisons that were made together."""

    @property
    def verdict(self) -> str:
        if math.isnan(self.p_value):
            return "too few cutoffs to tell"
        if self.p_value >= ALPHA:
            return "no clear difference"
        return "better" if self.gain > 0 else "worse"


def overlap(cutoffs: Ints, horizon: int) -> int:
    """Return how many successive cutoffs' windows can share a step."""
    return -(-horizon // int(np.diff(cutoffs).min(initial=horizon)))


def fewest_cutoffs(lags: int) -> int:
    return _FEWEST_SEPARATE * lags


def _variance_of_mean(series: Floats, weights: Floats) -> float:
    """Return the variance of a series' mean, from its weighted autocovariances and with the Harvey correction."""
    count, lags, centred = len(series), len(weights), series - series.mean()
    covariances = np.array([centred[lag:] @ centred[: count - lag] for lag in range(lags)]) / count
    return float(2 * covariances @ weights - covariances[0]) / (count + 1 - 2 * lags + lags * (lags - 1) / count)


def _lag_weights(differences: Floats, lags: int) -> Floats:
    """Return equal weights, or Bartlett's where those give no positive variance."""
    return np.ones(lags) if _variance_of_mean(differences, np.ones(lags)) > 0 else 1 - np.arange(lags) / lags


def diebold_mariano(differences: Floats, lags: int) -> tuple[float, float]:
    """Return the Harvey-corrected statistic and its two-sided p-value, for windows that overlap `lags` deep."""
    from scipy.special import stdtr

    mean, variance = float(differences.mean()), _variance_of_mean(differences, _lag_weights(differences, lags))
    if variance <= 0:
        return (math.copysign(math.inf, mean), 0.0) if mean else (0.0, 1.0)
    statistic = mean / math.sqrt(variance)
    return statistic, float(2 * stdtr(len(differences) - 1, -abs(statistic)))


def gain_interval(own: Floats, other: Floats, lags: int, level: float) -> tuple[float, float]:
    """Return the ends of the gains g for which the test at `level` accepts that `own` averages (1 - g) times `other`.

    This is Fieller's interval, and at g = 0 its test is `diebold_mariano`. Where the losses are too erratic for it to
    be bounded, the other's mean is taken as fixed, which leaves the test at g = 0 as it is.
    """
    from scipy.special import stdtrit

    if (base := float(other.mean())) <= 0:
        return (math.nan, math.nan) if own.any() else (0.0, 0.0)
    weights = _lag_weights(other - own, lags)
    saved, other = (other - own) / base, other / base
    gain, critical = float(saved.mean()), float(stdtrit(len(own) - 1, 1 - level / 2)) ** 2
    rest = saved - gain * other
    of_rest, of_other, of_sum = (critical * _variance_of_mean(each, weights) for each in (rest, other, rest + other))
    if of_other < 1 and of_rest > 0:
        # A gain of `gain + u` is accepted while u² is at most the scaled variance of the mean of `rest - u * other`.
        shared = (of_sum - of_rest - of_other) / 2
        root = math.sqrt(shared**2 + (1 - of_other) * of_rest)
        below, above = (root + shared) / (1 - of_other), (root - shared) / (1 - of_other)
    else:
        below = above = math.sqrt(critical * max(_variance_of_mean(saved, weights), 0.0))
    return gain - below, min(gain + above, 1.0)


def holm(p_values: Floats) -> Floats:
    """Return Holm's adjusted p-values in their given order. They bound the chance of any false finding."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def holm_levels(p_values: Floats) -> Floats:
    """Return the level at which Holm's procedure makes each test. Those after its first failure share that level."""
    rejected = int((holm(p_values) < ALPHA).sum())
    return ALPHA / (len(p_values) - np.minimum(np.argsort(np.argsort(p_values)), rejected))


def resampled_totals(losses: Floats, lags: int) -> Floats:
    """Return each model's (models, resamples) total loss over the same draws of blocks of neighbouring cutoffs."""
    count = losses.shape[1]
    block = max(lags, round(count ** (1 / 3)))
    sums = np.cumsum(np.concatenate([np.zeros((len(losses), 1)), losses, losses[:, :block]], axis=1), axis=1)
    blocks = sums[:, block : block + count] - sums[:, :count]
    starts = np.random.default_rng(0).integers(count, size=(_RESAMPLES, -(-count // block)))
    return np.array([each[starts].sum(axis=1) for each in blocks])


def compare(losses: Floats, pairs: Sequence[tuple[int, int]], lags: int) -> list[Comparison]:
    """Compare the first with the second in each pair of rows of the (models, cutoffs) `losses`."""

    totals = [each.sum() for each in losses]
    gains = [0.0 if totals[a] == totals[b] else float(1 - ratio(totals[a], totals[b])) for a, b in pairs]
    if losses.shape[1] < fewest_cutoffs(lags) or not pairs:
        return [Comparison(each, *[math.nan] * 4) for each in gains]
    statistics, p_values = np.array([diebold_mariano(losses[own] - losses[other], lags) for own, other in pairs]).T
    levels = zip(pairs, holm_levels(p_values), strict=True)
    spans = [gain_interval(losses[own], losses[other], lags, level) for (own, other), level in levels]
    rows = np.column_stack([gains, spans, statistics, holm(p_values)])
    return [Comparison(*row) for row in rows.tolist()]
