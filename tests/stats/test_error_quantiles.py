"""Intervals that are made from held-out errors."""

import numpy as np
import pandas as pd
import pytest
from samples import quick, series

import foreloom as fl
from foreloom.stats.intervals import error_quantiles


@pytest.mark.parametrize(
    ("name", "loss"), [("naive", None), ("ridge", None), ("lstm", "mse"), ("lstm", "mae"), ("lstm", "huber")]
)
def test_intervals_from_residuals_cover_and_widen_with_the_step(name, loss):
    walk = pd.DataFrame({"y": np.random.default_rng(1).normal(size=20_000).cumsum()})
    settings = quick(name, loss=loss, max_steps=150, learning_rate=0.02) if loss else {}
    result = fl.backtest(walk, horizon=6, models=name, set=settings, windows=1000)
    assert result.scores_by_step.coverage[:6].between(0.74, 0.86).all()
    widths = (result.forecasts["0.9"] - result.forecasts["0.1"])[:6000].to_numpy().reshape(-1, 6).mean(axis=0)
    assert widths[-1] > 1.3 * widths[0]


def test_steps_with_few_errors_borrow_and_unobserved_steps_grow():
    errors = np.full((3, 8), np.nan)
    errors[:, :2] = [[1, 2], [3, 4], [5, 6]]
    offsets = error_quantiles(errors, (0.5,))
    assert offsets[[0, 1, 7], 0].tolist() == [3.5, 3.5, 7]


def test_a_bias_seen_on_few_windows_widens_the_interval_rather_than_moving_it():
    """The last tenth runs 30 higher, as a holiday would, and the level is then back where it was."""
    table = series(400)
    table.loc[360:, "y"] += 30
    later = pd.concat([table, series(800).iloc[400:]])
    forecast = fl.fit(table, horizon=14, model="mean").predict(later)
    assert (forecast["0.1"] < 50).all() and (forecast["0.9"] > 50).all()
    assert forecast.forecast.between(forecast["0.1"], forecast["0.9"]).all()
