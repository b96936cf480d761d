"""Which of the target's earlier values a model reads, found by nudging each in turn."""

import time

import numpy as np

from foreloom.core.arrays import Floats, latest, ratio
from foreloom.core.model import Fitted
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task
from foreloom.evaluation.excerpts import excerpt

_WINDOWS, _FEWEST_LAGS, _MOST_LAGS = 24, 24, 400
_HISTORY, _MOST_CELLS = 256, 4_000_000
_NUDGE = 0.5
"""In standard deviations of the history."""
_CLEAR_ECHO, _CLEAR_SPIKE = 0.3, 0.1
"""A period needs this autocorrelation, or a lone lag with this influence."""


def influence(
    model: Fitted, task: Task, panel: Panel, origins: Origins, lookback: int, deadline: float, pace: float
) -> Floats:
    """For lags 1, 2, ..., the share of a change in the value so many steps earlier that passes into a forecast.

    `pace` is the seconds that one forecast takes. Windows are tried until the deadline, and at least one.
    """
    if task.regression:
        return np.zeros(0)
    longest = max((season for season in task.seasons if season < _MOST_LAGS), default=0)
    affordable = min((deadline - time.monotonic()) / max(pace, 1e-9), _MOST_LAGS)
    lags = int(max(min(max(lookback, 2 * longest + longest // 2), affordable), _FEWEST_LAGS))
    history = max(lookback, lags, _HISTORY, min(4 * max(task.seasons, default=0), 16 * _HISTORY))
    ages = origins.rows - panel.offsets[origins.series] + 1
    lags = min(lags, int(ages.max()))
    origins = origins[ages >= lags].sample(_WINDOWS)
    begins = np.maximum(origins.rows - history, panel.offsets[origins.series])
    begins = latest(panel.observed, panel.first)[begins]
    sums, counts = np.zeros((2, lags + task.horizon))
    at = np.arange(lags)[:, None] + np.arange(task.gap, task.horizon)
    for i in np.random.default_rng(0).permutation(len(origins)):
        shares = _shares(model, task, panel, int(begins[i]), int(origins.rows[i]), lags)
        np.add.at(sums, at, np.nan_to_num(shares))
        np.add.at(counts, at, ~np.isnan(shares))
        if time.monotonic() > deadline:
            break
    return ratio(sums, counts, 0.0)[: lags + task.gap]


def _shares(model: Fitted, task: Task, panel: Panel, begin: int, origin: int, lags: int) -> Floats:
    """(lags, delivered steps) From copies of one window: an untouched one, and one for each row, the newest first."""
    length = min(origin + task.horizon + 1, int(panel.offsets[panel.series[origin] + 1])) - begin
    nudge, points = _NUDGE * np.nanstd(panel.target[begin : origin + 1]), []
    size = max(1, _MOST_CELLS // (length * (1 + len(task.columns))))
    for start in range(-1, lags, size):
        backs = np.arange(start, min(start + size, lags))
        copies = excerpt(panel, np.full(len(backs), begin), np.full(len(backs), length))[0]
        rows = copies.offsets[:-1] + origin - begin
        copies.target[(rows - backs)[backs >= 0]] += nudge
        points.append(model.predict(copies, copies.origins(rows)).point[:, task.gap :])
    plain, *nudged = np.concatenate(points)
    counted = panel.observed[origin - np.arange(lags), None]
    if task.open is not None:
        counted = counted & (
            panel.ahead(task.open, panel.origins(np.array([origin])), task.horizon)[:, task.gap :] != 0
        )
    return ratio(np.array(nudged) - plain, nudge * counted)


def period_of(profile: Floats) -> int | None:
    """The spacing at which a profile over lags 1, 2, ... repeats, or the lag of its one spike; None if unclear."""
    if len(profile) < 6 or np.ptp(profile) < 1e-6:
        return None
    newest = int(np.argmax(profile != 0)) if profile[-1] else 0  # A gap hides the first lags.
    rise = newest + int(np.argmax(np.diff(profile[newest:], append=np.inf) > 0))  # The newest rows dwarf the rest.
    wave = np.r_[np.full(rise, np.nan), profile[rise:]]
    lags, seen = np.linspace(-1, 1, len(wave)), ~np.isnan(wave)
    if seen.sum() < 6:
        return None
    wave = np.nan_to_num(wave - np.polyval(np.polyfit(lags[seen], wave[seen], 2), lags))
    if wave.std() < 0.01 * np.abs(profile).mean():
        return None
    alike = np.correlate(wave, wave, "full")[len(wave) - 1 :][: len(wave) // 2 + 2] / (wave @ wave)
    peaks = 1 + np.flatnonzero((alike[1:-1] > alike[:-2]) & (alike[1:-1] >= alike[2:]))
    peaks = peaks[np.minimum.accumulate(alike)[peaks] < 0]
    if len(peaks) and alike[best := peaks[alike[peaks].argmax()]] >= max(_CLEAR_ECHO, 2.5 / np.sqrt(len(wave))):
        return int(best)
    spike = int(wave.argmax())
    return spike + 1 if spike > rise and wave[spike] >= max(_CLEAR_SPIKE, 3 * wave.std()) else None
