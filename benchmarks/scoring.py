"""How a forecaster is scored on a task. It needs no foreloom, so that the peers are scored by the same code."""

import time

import numpy as np
import pandas as pd
from scipy.stats import norm
from tasks import KEYS

LEVELS = np.arange(1, 10) / 10
NAMES = [str(level) for level in LEVELS]


def reference(history, task):
    """(series × horizon, levels) Seasonal naive, with the Gaussian intervals of a seasonal random walk."""
    cycles, phases = np.divmod(np.arange(task.horizon), task.season)
    forecasts = []
    for _, y in history.groupby("unique_id").y:
        deviation = np.sqrt(y.diff(task.season).pow(2).mean() * (cycles + 1))
        last_season = y.ffill().to_numpy()[-task.season :]
        forecasts.append(last_season[phases, None] + np.outer(deviation, norm.ppf(LEVELS)))
    return np.concatenate(forecasts)


def scaled_loss(truth, quantiles, scales):
    errors = truth.y.to_numpy()[:, None] - quantiles
    losses = pd.Series(2 * (errors * (LEVELS - (errors < 0))).mean(axis=1), truth.unique_id)
    return (losses.groupby(level=0).mean() / scales[scales > 0]).mean()


def score(task, fit, windows=None):
    """`fit(training)` gives a function from a history and its future to the keys and a column for each level."""
    table, held_back = task.table(), task.steps_held_back()
    to_end = table.groupby("unique_id").cumcount(ascending=False)
    training = table[to_end >= held_back[0]]
    scales = training.y.groupby(training.unique_id).diff(task.season).abs().groupby(training.unique_id).mean()
    scales = scales * 0 + scales.mean() if task.one_scale else scales

    started = time.perf_counter()
    predict = fit(training)
    fit_seconds, predict_seconds, made = time.perf_counter() - started, 0.0, []
    for steps in held_back[:windows]:
        history, truth = table[to_end >= steps], table[to_end.between(steps - task.horizon, steps - 1)]
        started = time.perf_counter()
        forecast = predict(history, truth[[*KEYS, *task.known]])
        predict_seconds += time.perf_counter() - started
        made.append((truth, truth[KEYS].merge(forecast)[NAMES].to_numpy(), reference(history, task)))
    truths, *forecasts = zip(*made, strict=True)
    truth, (own, simple) = pd.concat(truths), map(np.concatenate, forecasts)
    counted = truth.y.notna() & (truth.y != 0)  # A zero lies on the bound that no forecast passes.
    return {
        "loss": scaled_loss(truth, own, scales) / scaled_loss(truth, simple, scales),
        "coverage": truth.y.between(own[:, 0], own[:, -1])[counted].mean(),
        "fit_seconds": fit_seconds,
        "predict_seconds": predict_seconds,
    }
