"""The members of auto other than the networks, and the kinds of series that they must handle."""

import sys

import numpy as np
import pandas as pd
import pytest
import torch
from samples import SHOP_ROLES, series, shops
from statsmodels.tsa.forecasting.theta import ThetaModel
from statsmodels.tsa.holtwinters import ExponentialSmoothing
from statsmodels.tsa.seasonal import seasonal_decompose

import foreloom as fl
from foreloom.api.jobs.request import Asked
from foreloom.models.pretrained.chronos2 import Chronos2
from foreloom.models.statistical.seasonal_adjustment import adjust
from foreloom.models.statistical.smoothing import Start, smooth
from foreloom.models.statistical.theta import Theta

STEPS = np.arange(90)
GROWING = (100 + 3 * STEPS) * (1 + 0.3 * np.sin(STEPS * np.pi / 6)) + np.random.default_rng(0).normal(0, 3, 90)


@pytest.mark.parametrize(("values", "period", "form"), [(GROWING, 12, "multiplicative"), (series(90).y, 7, "additive")])
def test_seasonal_adjustment_matches_statsmodels_whatever_the_padding(values, period, form):
    pattern, multiplies = adjust(np.pad(values, (0, 5), constant_values=np.nan)[None], period)
    assert multiplies[0] == (form == "multiplicative")
    np.testing.assert_allclose(pattern[0], seasonal_decompose(np.array(values), form, period=period).seasonal[:period])


def test_smoothing_matches_statsmodels():
    pattern = adjust(GROWING[None], 12, False).pattern
    start = Start.of(np.pad(GROWING, (0, 7), constant_values=np.nan)[None], pattern)
    model = ExponentialSmoothing(
        GROWING, "add", True, "add", seasonal_periods=12, initialization_method="known",
        initial_level=start.level[0] - 0.9 * start.trend[0], initial_trend=start.trend[0], initial_seasonal=pattern[0],
    )  # fmt: skip
    expected = model.fit(0.4, 0.2, 0.3, 0.9, optimized=False).forecast(11)
    np.testing.assert_allclose(smooth(start, np.array([[0.4, 0.2, 0.3, 0.9]]), 11)[0], expected)


def test_theta_matches_statsmodels():
    theirs = ThetaModel(GROWING, period=12, method="mul").fit()
    ours = Theta(season=12).extend(GROWING[None], np.array([[theirs.params.alpha, 0, 0, 0]]), 15)
    np.testing.assert_allclose(ours[0], theirs.forecast(15), rtol=1e-6)


@pytest.mark.parametrize("name", ["ets", "theta"])
def test_smoothing_follows_a_growing_season(name):
    scores = fl.backtest(series(90, "MS").assign(y=GROWING), horizon=6, models=name, windows=4).scores
    assert scores.mae[0] < 0.5 * scores.mae[2]


def test_trees_learn_from_all_three_kinds_of_input():
    rng, parts = np.random.default_rng(0), []
    for shop in range(8):
        part = pd.DataFrame({"unique_id": shop, "ds": range(500), "sign": shop % 2 * 2 - 1.0})
        part["known"], part["lead"] = rng.integers(0, 2, 500), rng.normal(size=500)
        parts.append(part.assign(y=3 * part.known * part.sign + part.lead.shift(fill_value=0)))
    table = pd.concat(parts)
    assert fl.backtest(table, horizon=1, known="known", models="lightgbm", set={"max_trees": 150}).scores.r2[0] > 0.93


def test_trees_give_wider_intervals_where_errors_are_larger():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"storm": np.r_[rng.integers(0, 2, 3000), 0, 1]})
    table["y"] = rng.normal(size=3002) * (1 + 4 * table.storm)
    forecast = fl.forecast(table[:-2], future=table[["storm"]][-2:], known="storm", horizon=2, model="lightgbm")
    assert (forecast["0.9"] - forecast["0.1"]).tolist() == pytest.approx([2.56, 12.8], rel=0.3)


@pytest.mark.parametrize("periods", [(11,), (9, 40)])
def test_seasons_that_no_calendar_suggests_are_found(periods):
    rng = np.random.default_rng(0)
    y = sum(np.resize(rng.normal(size=period), 1500) for period in periods) + rng.normal(0, 0.3, 1500)
    assert set(periods) <= set(fl.fit(pd.DataFrame({"y": y}), horizon=2, model="naive").task.seasons)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_walk_has_no_season(seed):
    y = np.random.default_rng(seed).normal(size=800).cumsum()
    assert fl.fit(pd.DataFrame({"y": y}), horizon=2, model="naive").task.seasons == ()


def test_chronos_matches_its_own_pipeline():
    from chronos import Chronos2Pipeline

    table = shops().query("unique_id == 'b'").dropna()[["y", "price", "visitors"]].reset_index(drop=True)
    history, future = table[:-5], table[["price"]][-5:]
    model = fl.fit(history, horizon=5, target="y", known="price", model="chronos2", set={"judged": 1})
    [request], _ = model._requests(history, future, Asked(), None, {})
    ours = model.forecaster.model.predict(request.panel, request.origins).quantiles[0]
    inputs = {
        "target": torch.tensor(history.y.to_numpy()),
        "past_covariates": {name: history[name].to_numpy() for name in ("price", "visitors")},
        "future_covariates": {"price": future.price.to_numpy()},
    }
    pipeline = Chronos2Pipeline(model.forecaster.model.network)
    np.testing.assert_allclose(ours, pipeline.predict_quantiles([inputs], 5, [0.1, 0.5, 0.9])[0][0][0], rtol=1e-3)


def test_chronos_reads_a_local_folder(tmp_path):
    for file in Chronos2().folder(None).iterdir():
        (tmp_path / file.name).symlink_to(file.resolve())
    local, hub = (
        fl.forecast(series(40), horizon=2, model=Chronos2(judged=1, **source))
        for source in ({"source": str(tmp_path)}, {})
    )
    pd.testing.assert_frame_equal(local, hub)


def test_chronos_says_what_it_lacks(tmp_path, monkeypatch):
    with pytest.raises(fl.FileError, match=r"has no config\.json"):
        fl.fit(series(), horizon=2, model=Chronos2(source=str(tmp_path)))
    with pytest.raises(fl.SettingError, match="at most 1,024 steps"):
        fl.fit(series(1100), horizon=1025, model="chronos2")
    monkeypatch.setitem(sys.modules, "chronos", None)
    with pytest.raises(fl.SettingError, match="'pretrained' extra"):
        fl.fit(series(), horizon=2, model="chronos2")


@pytest.mark.parametrize("name", ["ridge", "lightgbm", "ets"])
def test_large_and_small_series_are_forecast_equally_well(name):
    parts = [series(150, seed=seed).assign(unique_id=seed) for seed in range(3)]
    table = pd.concat([part.assign(y=part.y * 1e5**seed / 1e6) for seed, part in enumerate(parts)])
    scores = fl.backtest(table, horizon=3, models=name, windows=10).scores_by_series
    assert scores[scores.model == name].mase.between(0.4, 1.1).all()


def test_trees_beat_the_baselines_on_shops():
    scores = fl.backtest(shops(300), horizon=4, models="lightgbm", windows=8, **SHOP_ROLES).scores
    assert scores.mase[0] < 0.3 * scores.mase[2]
    assert 0.65 < scores.coverage[0] < 0.92


def test_calibration_never_changes_a_baselines_forecast_on_data_with_many_zeros():
    y = (np.random.default_rng(0).random(700) < 0.2) * np.random.default_rng(1).exponential(size=700)
    result = fl.backtest(series(700).assign(y=y), horizon=7, models="seasonal-naive", split="9:1", step=7).forecasts
    rows = result[result.model == "seasonal-naive"]
    assert rows.forecast.tolist() == rows["0.5"].tolist() == y[-77:-7].tolist()
