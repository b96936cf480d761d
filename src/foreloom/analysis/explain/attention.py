"""Summaries of attention weights (Lim et al., 2021), which come as (N, H, L + H): windows, steps and positions."""

import numpy as np

from foreloom.core.arrays import Floats, Ints

_REGIME_DISTANCE, _FENCE = 0.3, 3.0
"""The paper's threshold, and the number of interquartile ranges above the upper quartile at which outliers start."""
_CLEAR_ECHO = 0.3
"""The autocorrelation that a period must reach."""


def by_lag(attention: np.ndarray) -> Floats:
    """Return the (N, L) mean attention that a step pays to the rows 1, 2, ... L steps before it."""
    horizon, positions = attention.shape[1:]
    lookback, steps = positions - horizon, np.arange(horizon)[:, None]
    return attention[:, steps, lookback + steps - np.arange(1, lookback + 1)].mean(axis=1, dtype=np.float64)


def period_of(profile: Floats) -> int | None:
    """Return the spacing at which attention by lag repeats, if it clearly does so at least twice."""
    rise = int(np.argmax(np.diff(profile, append=np.inf) > 0))  # The newest rows often dwarf the rest.
    if len(wave := profile[rise:]) < 6:
        return None
    lags = np.linspace(-1, 1, len(wave))
    wave = wave - np.polyval(np.polyfit(lags, wave, 2), lags)
    if wave.std() <= 0.01 * profile.mean():
        return None
    alike = np.correlate(wave, wave, "full")[len(wave) - 1 :][: len(wave) // 2 + 2] / (wave @ wave)
    peaks = 1 + np.flatnonzero((alike[1:-1] > alike[:-2]) & (alike[1:-1] >= alike[2:]))
    peaks = peaks[np.minimum.accumulate(alike)[peaks] < 0]
    if len(peaks) and alike[best := peaks[alike[peaks].argmax()]] >= max(_CLEAR_ECHO, 2.5 / np.sqrt(len(wave))):
        return int(best)
    return None


def regime_thresholds(distances: Floats, series: Ints) -> Floats:
    """Return the (N,) thresholds of unusual attention: the paper's, or less in a series too steady to reach that."""
    groups = np.unique(series, return_inverse=True)[1]
    own = np.where(groups == np.arange(groups.max() + 1)[:, None], distances, np.nan)
    lower, upper = np.nanquantile(own, [0.25, 0.75], axis=1)
    return np.clip(upper + _FENCE * (upper - lower), 0.01, _REGIME_DISTANCE)[groups]


def regime_distances(attention: np.ndarray, series: Ints) -> Floats:
    """Return the (N,) distance, from 0 to 1, of each window's attention from the mean of its series."""
    groups, counts = np.unique(series, return_inverse=True, return_counts=True)[1:]
    usual = np.tensordot((groups == np.arange(len(counts))[:, None]) / counts[:, None], attention, 1)
    shared = np.einsum("nhj,nhj->nh", np.sqrt(usual).astype(attention.dtype)[groups], np.sqrt(attention))
    return np.sqrt(np.maximum(1 - shared.astype(np.float64), 0.0)).mean(axis=1)
