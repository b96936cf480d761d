"""A series' autocorrelation, seasons and trend. Blanks are left out of every sum."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Floats, Ints, group_mean, ratio, seen_mean
from foreloom.core.panel import Panel

_PEAKS, _HUMP = 4, 0.1
_MOST_SEASONS, _VOTERS, _SEARCHED_STEPS = 3, 9, 16_384
_FEWEST_CYCLES = 4
"""The number of cycles that the data must hold of a period that the calendar does not suggest."""


class Season(NamedTuple):
    period: int
    strength: float
    """The share of the variance about a moving average that it explains, once shorter seasons are removed."""


class Trend(NamedTuple):
    slope: float
    """The change in the line at each step, in the series' units."""
    share: float
    """The share of the series' variance that the line explains."""


def autocorrelation(values: Floats, lags: int) -> Floats:
    """Return the autocorrelation along the last axis, at lags 0 to `lags`. It is zero for a constant."""
    varies = np.fmax.reduce(values, axis=-1) > np.fmin.reduce(values, axis=-1)
    centred = np.nan_to_num(values - seen_mean(values)[..., None]) * varies[..., None]
    size = 1 << (values.shape[-1] + lags).bit_length()
    products = np.fft.irfft(np.abs(np.fft.rfft(centred, size)) ** 2)[..., : lags + 1]
    return ratio(products, products[..., :1], 0.0)


def line(values: Floats) -> tuple[Floats, Floats]:
    """Return the least-squares line along the last axis, as its value at the first step and its slope."""
    steps = np.where(np.isnan(values), np.nan, np.arange(values.shape[-1]))
    middle, mean = seen_mean(steps), seen_mean(values)
    x = steps - middle[..., None]
    slope = ratio(seen_mean(x * (values - mean[..., None])), seen_mean(x**2), 0.0)
    return mean - slope * middle, slope


def trend(values: Floats) -> Trend:
    """Return the slope of one series' least-squares line, and the share of the variance that it explains."""
    steps = np.flatnonzero(~np.isnan(values))
    y = values[steps] - values[steps].mean()
    if not np.ptp(values[steps]):
        return Trend(0.0, 0.0)
    return Trend(float(line(values)[1]), float(np.corrcoef(steps, y / np.abs(y).max())[0, 1] ** 2))


def find_seasons(values: Floats, expected: tuple[int, ...]) -> list[Season]:
    """Return the `expected` periods that the series keeps, and any others that its autocorrelation shows."""
    values, found = values - np.nanmean(values), []
    floor = 1e-12 * np.nanvar(values)
    peaks = [peak for peak in _peaks(values) if all(abs(peak - period) > period / 20 for period in expected)]
    for period in sorted({*expected, *peaks}):
        cycles = np.count_nonzero(~np.isnan(values)) / period
        if period < 2 or cycles < (2.5 if period in expected else _FEWEST_CYCLES):
            continue
        nearby = [period] if period in expected else range(max(period - 1, 2), period + 2)
        strength, period, pattern = max((_pattern(values, each, floor) for each in nearby), key=lambda fit: fit[0])
        # With few cycles, a wandering series seems to repeat by chance.
        if strength >= (min(max(0.05, 2 / cycles), 0.6) if period in expected else max(0.2, 3 / cycles)):
            found.append(Season(period, strength))
            values = values - pattern
    return found


def shared_seasons(series: Sequence[Floats], expected: tuple[int, ...]) -> list[Season]:
    """Return the periods that at least a third of the series keep, with their median strength."""
    found = [each for values in series for each in find_seasons(values, expected)]
    return [
        Season(period, float(np.median([each.strength for each in found if each.period == period])))
        for period, count in sorted(Counter(each.period for each in found).items())
        if count >= len(series) / 3
    ]


def choose_seasons(history: Panel, calendar: tuple[int, ...]) -> tuple[int, ...]:
    """Return the calendar's periods and those that the latest values show, the main one first.

    That is the calendar's own unless the data keeps none of its periods. A harmonic of one of them adds nothing.
    """
    longest = np.argsort(-history.lengths, kind="stable")[:_VOTERS]
    ends, lengths = history.offsets[longest + 1], np.minimum(history.lengths[longest], _SEARCHED_STEPS)
    series = [history.target[end - length : end] for end, length in zip(ends, lengths, strict=True) if length]
    found = [each.period for each in shared_seasons(series, calendar)]
    found.sort(key=lambda period: -sum(autocorrelation(values, period)[-1] for values in series))
    own = [period for period in found if all(each % period for each in calendar)]
    return tuple([*calendar, *own] if set(found) & set(calendar) else [*own, *calendar])[:_MOST_SEASONS]


def _humps(curve: Floats) -> Ints:
    """Return the lags at which the curve has risen well out of a dip and is highest within a quarter of the lag."""
    lags = np.flatnonzero((curve[1:-1] > curve[:-2]) & (curve[1:-1] >= curve[2:]) & (curve[1:-1] >= _HUMP)) + 1
    lags = lags[curve[lags] - np.minimum.accumulate(curve)[lags] >= _HUMP]
    return lags[[curve[lag] >= curve[lag - lag // 4 : lag + lag // 4 + 1].max() for lag in lags]]


def _peaks(values: Floats) -> list[int]:
    """Return the first and the highest humps in the autocorrelation of the series and of its changes."""
    lags: list[int] = []
    for each in (values, np.diff(values)):
        if np.count_nonzero(~np.isnan(each)) >= 2 * _FEWEST_CYCLES:
            curve = autocorrelation(each, len(each) // _FEWEST_CYCLES + 1)
            humps = _humps(curve)
            highest = humps[np.argsort(-curve[humps])[:_PEAKS]]
            dividing = humps[(highest[:, None] % humps == 0).any(axis=0)]  # A multiple can stand higher by chance.
            lags += [*humps[:1].tolist(), *highest.tolist(), *dividing[:_PEAKS].tolist()]
    return lags


def _pattern(values: Floats, period: int, floor: float) -> tuple[float, int, Floats]:
    """Return a period's strength, the period, and its mean pattern at every step."""
    seen, half = ~np.isnan(values), period // 2
    sums, counts = (np.concatenate([[0], np.cumsum(each)]) for each in (np.nan_to_num(values), seen))
    swings = np.full(len(values), np.nan)
    level = ratio(sums[period:] - sums[:-period], counts[period:] - counts[:-period])
    swings[half : half + len(level)] = values[half : half + len(level)] - level
    phases = np.arange(len(values)) % period
    means = group_mean(swings, phases, period)
    pattern = np.nan_to_num(means)[phases]
    count, used = np.count_nonzero(~np.isnan(swings)), np.count_nonzero(~np.isnan(means))
    if count <= used or (total := np.nanvar(swings)) <= floor:
        return 0.0, period, pattern
    return float(1 - np.nanvar(swings - pattern) / total * (count - 1) / (count - used)), period, pattern
