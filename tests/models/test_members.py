"""What holds for each of the models that `auto` averages."""

import numpy as np
import pandas as pd
import pytest
from samples import series

import foreloom as fl


@pytest.mark.parametrize("name", ["ridge", "lightgbm", "ets"])
def test_large_and_small_series_are_forecast_equally_well(name):
    parts = [series(150, seed=seed).assign(unique_id=seed) for seed in range(3)]
    table = pd.concat([part.assign(y=part.y * 1e5**seed / 1e6) for seed, part in enumerate(parts)])
    scores = fl.backtest(table, horizon=3, models=name, windows=10).scores_by_series
    assert scores[scores.model == name].mase.between(0.4, 1.1).all()


def test_calibration_never_changes_a_baselines_forecast_on_data_with_many_zeros():
    y = (np.random.default_rng(0).random(700) < 0.2) * np.random.default_rng(1).exponential(size=700)
    result = fl.backtest(series(700).assign(y=y), horizon=7, models="seasonal-naive", split="9:1", step=7).forecasts
    rows = result[result.model == "seasonal-naive"]
    assert rows.forecast.tolist() == rows["0.5"].tolist() == y[-77:-7].tolist()
