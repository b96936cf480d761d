"""The influence of the target's earlier values on a forecast, found by nudging each in turn."""

import time
from typing import NamedTuple

import numpy as np

from foreloom.analysis.explain.excerpts import excerpt
from foreloom.core.arrays import Floats, latest, ratio
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task
from foreloom.pipeline.forecaster import Forecaster

_WINDOWS, _FEWEST_LAGS, _MOST_LAGS = 24, 24, 400
_HISTORY, _MOST_CELLS = 256, 4_000_000
_NUDGE = 0.5
"""The size of a nudge, in standard deviations of the history."""
_CLEAR, _ALIKE = 0.15, 0.1
"""A period's miss must be under half that of slower waves, and this far under it. Misses this close are equal."""


class Influence(NamedTuple):
    by_lag: Floats
    """The share of a change in the value 1, 2, ... steps earlier that passes into a forecast."""
    period: int | None


def influence(
    model: Forecaster, task: Task, panel: Panel, origins: Origins, lookback: int, deadline: float, pace: float
) -> Influence:
    """Measure the influence of each lag on as many windows as the deadline allows, and on at least one.

    `pace` is the seconds that one forecast takes.
    """
    if task.regression:
        return Influence(np.zeros(0), None)
    longest = max((season for season in task.seasons if season < _MOST_LAGS), default=0)
    affordable = min((deadline - time.monotonic()) / max(pace, 1e-9), _MOST_LAGS)
    lags = int(max(min(max(lookback, 2 * longest + longest // 2), affordable), _FEWEST_LAGS))
    history = max(lookback, lags, _HISTORY, min(4 * max(task.seasons, default=0), 16 * _HISTORY))
    ages = origins.rows - panel.offsets[origins.series] + 1
    lags = min(lags, int(ages.max()))
    origins = origins[ages >= lags].sample(_WINDOWS)
    begins = np.maximum(origins.rows - history, panel.offsets[origins.series])
    begins = latest(panel.observed, panel.first)[begins]
    sums, counts = np.zeros((2, lags, task.delivered))
    for i in np.random.default_rng(0).permutation(len(origins)):
        shares = _shares(model, task, panel, int(begins[i]), int(origins.rows[i]), lags)
        sums, counts = sums + np.nan_to_num(shares), counts + ~np.isnan(shares)
        if time.monotonic() > deadline:
            break
    at = (np.arange(lags)[:, None] + np.arange(task.gap, task.horizon)).ravel()
    by_lag = ratio(np.bincount(at, sums.ravel()), np.bincount(at, counts.ravel()), 0.0)[: lags + task.gap]
    return Influence(by_lag, carried_period(ratio(sums, counts, 0.0), task.gap, task.seasons))


def _shares(model: Forecaster, task: Task, panel: Panel, begin: int, origin: int, lags: int) -> Floats:
    """Return the (lags, delivered steps) shares of a nudge that reach the forecast of one window.

    They come from copies of the window: an untouched one, and one for each row, the newest first.
    """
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


def carried_period(shares: Floats, gap: int, seasons: tuple[int, ...]) -> int | None:
    """Return the period of the cycles that a filter with these (lags, steps) shares carries forward in phase.

    The miss is the squared error of its forecasts of a wave of unit size. Ignoring the wave misses by 1.
    Long periods cannot be told from their neighbours, so a known season among those is preferred.
    """
    lags, steps = shares.shape
    periods = np.arange(2, 2 * lags + 2)
    turns = np.exp(-2j * np.pi * np.arange(lags + gap + steps + 1) / periods[:, None])
    misses = (np.abs(1 - turns[:, :lags] @ shares * turns[:, gap + 1 : gap + 1 + steps]) ** 2).mean(axis=1)
    slower = np.minimum(np.maximum.accumulate(misses[::-1])[::-1], 1.0)  # Any model follows the slowest waves.
    spanned = (2 * periods <= lags + gap) | np.isin(periods, seasons)
    lowest = (misses <= np.r_[np.inf, misses[:-1]]) & (misses < np.r_[misses[1:], 0.0])
    if not len(dips := np.flatnonzero(lowest & (misses < np.minimum(slower / 2, slower - _CLEAR)) & spanned)):
        return None
    best = dips[misses[dips] <= misses[dips].min() + _ALIKE][-1]  # A season's harmonics pass as well.
    beside = (np.abs(periods - periods[best]) <= periods[best] / 20) & (misses <= misses[best] + _ALIKE)
    return int(next(iter(periods[beside & np.isin(periods, seasons)]), periods[best]))
