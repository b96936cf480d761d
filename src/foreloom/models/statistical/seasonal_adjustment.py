"""Classical decomposition of many short windows at once. A window starts in column 0, and NaN pads its end."""

from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Floats, ratio, seen_mean
from foreloom.stats.profile import autocorrelation, line

_SIGNIFICANT = 1.645
_CLEARLY_LESS = 0.85
"""A season multiplies only if that leaves this share of the squared error that adding it does, or less."""


class Adjustment(NamedTuple):
    pattern: Floats
    """The (N, period) amount that each phase adds or multiplies by. It is zero for a window with no season."""
    multiplies: Bools
    """The (N,) flags of the windows whose season multiplies."""

    def at(self, positions: np.ndarray) -> Floats:
        return np.take_along_axis(self.pattern, positions % self.pattern.shape[1], axis=1)


def is_seasonal(values: Floats, period: int) -> Bools:
    """Return (N,) flags: whether a window has two cycles, and an autocorrelation at the period significant at 90%."""
    count, curve = (~np.isnan(values)).sum(axis=1), autocorrelation(values, period)
    error = np.sqrt((1 + 2 * (curve[:, 1:period] ** 2).sum(axis=1)) / np.maximum(count, 1))
    return (count >= 2 * period) & (curve[:, period] > _SIGNIFICANT * error)


def adjust(values: Floats, period: int, may_multiply: bool = True) -> Adjustment:
    """Estimate the seasonal pattern of each of the (N, L) windows about its centred moving average."""
    count, length = values.shape
    if period < 2 or length < 2 * period:
        return Adjustment(np.zeros((count, 1)), np.zeros(count, dtype=np.bool_))
    start = values[:, :1]
    sums = np.cumsum(np.concatenate([0 * start, values - start], axis=1), axis=1)
    means = (sums[:, period:] - sums[:, :-period]) / period
    means = means if period % 2 else (means[:, 1:] + means[:, :-1]) / 2
    level = np.full((count, -(-length // period) * period), np.nan)
    level[:, period // 2 : period // 2 + means.shape[1]] = means + start
    level = level.reshape(count, -1, period)
    cycles = np.pad(values, [(0, 0), (0, -length % period)], constant_values=np.nan).reshape(level.shape)
    added, factors = seen_mean(cycles - level, 1), seen_mean(ratio(cycles, level), 1)
    added, factors = added - added.mean(axis=1, keepdims=True), ratio(factors, factors.mean(axis=1, keepdims=True), 1.0)
    errors = [np.nansum((cycles - fit) ** 2, axis=(1, 2)) for fit in (level + added[:, None], level * factors[:, None])]
    intercept, slope = line(values)
    seasonal = is_seasonal(values - intercept[:, None] - slope[:, None] * np.arange(length), period)
    multiplies = seasonal & may_multiply & ~(values <= 0).any(axis=1) & (errors[1] < _CLEARLY_LESS * errors[0])
    return Adjustment(np.where(multiplies[:, None], factors, added * seasonal[:, None]), multiplies)
