"""Closed rows, future tables, scenarios and totals."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from samples import QUANTILES, series

import foreloom as fl

VALUES = ["forecast", *QUANTILES]
ROLES = {"open": "open", "known": "promo", "horizon": 14, "model": "ridge"}


def stores(days=224, count=4):
    rng, parts = np.random.default_rng(0), []
    for store in range(count):
        part = series(days, seed=store).assign(unique_id=store, region="ns"[store % 2], promo=rng.integers(0, 2, days))
        part["open"] = ((part.ds.dt.day_of_week < 6) & (rng.random(days) > 0.03)).astype(int)
        parts.append(part.assign(y=(part.y + 20 * part.promo) * part.open))
    return pd.concat(parts, ignore_index=True)


TABLE = stores()
AHEAD = TABLE.ds > TABLE.ds.max() - pd.Timedelta(days=14)
HISTORY, FUTURE = TABLE[~AHEAD], TABLE.loc[AHEAD, ["unique_id", "ds", "open", "promo"]].reset_index(drop=True)
SHARED = FUTURE[FUTURE.unique_id == 0].drop(columns="unique_id")


@pytest.fixture(scope="module")
def model():
    return fl.fit(HISTORY, **ROLES)


def test_closed_rows_are_exactly_zero_and_do_not_drag_the_open_ones_down(model):
    forecast = model.predict(HISTORY, FUTURE)
    assert (forecast[VALUES][FUTURE.open == 0] == 0).all(axis=None)
    np.testing.assert_allclose(forecast.forecast, TABLE.y[AHEAD], atol=5)


def test_closed_rows_are_not_learned_from_and_absent_rows_count_as_closed(model):
    expected = model.predict(HISTORY, FUTURE)
    spoiled = HISTORY.assign(y=HISTORY.y.mask(HISTORY.open == 0, 777), open=HISTORY.open.map({0: "No", 1: "yes"}))
    assert_frame_equal(fl.forecast(spoiled, future=FUTURE, **ROLES), expected)
    absent = fl.forecast(HISTORY[HISTORY.open == 1], future=FUTURE[FUTURE.open == 1], origin=FUTURE.ds[0], **ROLES)
    assert_frame_equal(absent, expected)
    assert_frame_equal(model.predict(HISTORY, FUTURE[FUTURE.open == 1]), expected)
    assert_frame_equal(model.predict(pd.concat([HISTORY, FUTURE])), expected)


def test_closed_rows_are_not_scored():
    result = fl.backtest(TABLE, windows=1, **ROLES)
    assert set(result.scores["count"]) == {FUTURE.open.sum()}
    assert (result.forecasts[VALUES][result.forecasts.actual.isna()] == 0).all(axis=None)


@pytest.mark.parametrize(
    ("future", "message"),
    [
        (None, "known column 'open' is needed.*foreloom future"),
        (FUTURE.assign(open=FUTURE.open.mask(FUTURE.index == 1)), "none for unique_id '0' at 2022-08-02;"),
        (FUTURE.assign(open="maybe"), "'maybe' in row 1 of the future table does not say"),
        (FUTURE[FUTURE.ds < "2022-08-08"], "none for unique_id '0' at 2022-08-08"),
        (SHARED.assign(scenario=["a"] * 13 + [None]), "scenario is blank in row 14"),
    ],
)
def test_a_wrong_plan_is_refused(model, future, message):
    with pytest.raises(fl.DataError, match=message):
        model.predict(HISTORY, future)


def test_a_series_with_no_future_rows_is_closed_with_a_warning(model):
    with pytest.warns(fl.ForeloomWarning, match="closed throughout, such as unique_id '3'"):
        forecast = model.predict(HISTORY, FUTURE[FUTURE.unique_id < 3])
    assert (forecast.forecast[-14:] == 0).all()


def test_the_future_table_goes_through_a_workbook_and_back(model, tmp_path):
    blank = model.future(HISTORY, out=tmp_path / "plan.xlsx")
    assert_frame_equal(blank[["unique_id", "ds"]], FUTURE[["unique_id", "ds"]])
    assert blank[["open", "promo"]].isna().all(axis=None)
    with pytest.raises(fl.DataError, match="needs a complete row"):
        model.predict(HISTORY, tmp_path / "plan.xlsx")
    model.future(pd.concat([HISTORY, FUTURE]), out=tmp_path / "plan.xlsx")
    assert_frame_equal(model.predict(HISTORY, tmp_path / "plan.xlsx"), model.predict(HISTORY, FUTURE))
    assert model.future(HISTORY, shared=True, horizon="1w").shape == (7, 3)


def test_a_future_table_without_ids_applies_to_every_series(model):
    every = pd.concat([SHARED.assign(unique_id=store) for store in range(4)])
    assert_frame_equal(model.predict(HISTORY, SHARED), model.predict(HISTORY, every))
    by_region = fl.fit(HISTORY, id=["region", "unique_id"], **ROLES)
    forecast = by_region.predict(HISTORY, pd.concat([SHARED.assign(region="n"), SHARED.assign(region="s", open=0)]))
    assert (forecast.groupby(["region", "unique_id"]).forecast.sum() > 0).tolist() == [True, True, False, False]


def test_each_scenario_is_a_forecast_of_its_own(model):
    plans = {"none": SHARED.assign(promo=0), "always": SHARED.assign(promo=1)}
    forecast = model.predict(HISTORY, pd.concat([plan.assign(scenario=name) for name, plan in plans.items()]))
    assert (forecast.columns[0], forecast.scenario.unique().tolist()) == ("scenario", list(plans))
    for name, rows in forecast.groupby("scenario"):
        assert_frame_equal(rows.drop(columns="scenario").reset_index(drop=True), model.predict(HISTORY, plans[name]))


@pytest.mark.parametrize(
    ("total", "keys"),
    [
        ("week", ["unique_id", "week"]),
        ("region", ["region", "ds"]),
        (["region", "week"], ["region", "week"]),
        (["all", "month"], ["month"]),
    ],
)
def test_totals_add_the_means_and_not_the_quantiles(model, total, keys):
    days, sums = (model.predict(HISTORY, FUTURE, point="mean", total=each) for each in (None, total))
    days = days.assign(region=TABLE.region[AHEAD].to_numpy(), week=days.ds.dt.to_period("W"), month=days.ds.dt.month)
    expected = days.groupby(keys)[VALUES].sum()
    np.testing.assert_allclose(sums.forecast, expected.forecast)
    assert sums.ds.tolist() == days.groupby(keys).ds.min().tolist()
    assert sums.steps.tolist() == days.groupby(keys).ds.nunique().tolist()
    assert 0 < (sums["0.9"] - sums["0.1"]).sum() < 0.9 * (expected["0.9"] - expected["0.1"]).sum()


@pytest.mark.parametrize("total", ["week", "region"])
def test_a_backtest_scores_totals_whose_intervals_cover(total):
    table = stores(420, 12)
    result = fl.backtest(table, windows=8, total=total, **ROLES)
    rows = result.forecasts[result.forecasts.model == "ridge"].dropna()
    assert rows.actual.sum() == pytest.approx(table.y[table.ds >= rows.ds.min()].sum())
    scores = result.scores.set_index("model").loc["ridge"]
    assert scores.mae == pytest.approx((rows.actual - rows.forecast).abs().mean())
    assert 0.7 < scores.coverage < 0.92
    assert len(result.scores_by_series) == 3 * (12 if total == "week" else 2)


@pytest.mark.parametrize(
    ("total", "message"),
    [
        ("weak", "did you mean 'week'"),
        ("day", "nothing to add"),
        ("promo", "'promo' changes within"),
        ("36h", "not a whole number of steps"),
    ],
)
def test_a_wrong_total_is_refused_before_training(total, message):
    calls = []
    with pytest.raises(fl.ForeloomError, match=message):
        fl.forecast(HISTORY, future=FUTURE, total=total, progress=calls.append, **ROLES | {"model": "tft"})
    assert not calls


@pytest.mark.filterwarnings("ignore:1 of 2 series end before")
def test_series_that_end_apart_are_not_added():
    table, calls = pd.concat([series(60).assign(unique_id="a"), series(58).assign(unique_id="b")]), []
    with pytest.raises(fl.DataError, match="align them with origin='2022-03-04'"):
        fl.forecast(table, horizon=3, total="all", model="tft", progress=calls.append)
    assert not calls


def test_a_model_without_a_copula_says_when_the_table_is_too_short_to_measure_one(model):
    older = replace(model, forecaster=replace(model.forecaster, errors=None))
    with pytest.warns(fl.ForeloomWarning, match="rest on a guess"):
        older.predict(HISTORY[HISTORY.ds > "2022-07-25"], FUTURE, total="month")
    measured, fitted = (each.predict(HISTORY, FUTURE, total="month") for each in (older, model))
    np.testing.assert_allclose(measured["0.9"] - measured["0.1"], fitted["0.9"] - fitted["0.1"], rtol=0.25)


def test_weekly_totals_cover_on_rossmann(real_data):
    roles = {"id": "Store", "time": "Date", "target": "Sales", "open": "Open", "known": "Promo", "past": []}
    result = fl.backtest(
        real_data / "rossmann_train.csv.gz",
        horizon="6w",
        total="week",
        set={"members": "ridge,lightgbm"},
        budget=600,
        **roles,
    )
    assert 0.75 <= result.scores.coverage[0] <= 0.85
