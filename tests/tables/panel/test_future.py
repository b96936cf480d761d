import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from samples import SHOP_ROLES, hold_back, series, shops

import foreloom as fl

HISTORY, FUTURE = hold_back(shops(), 4)
DAY = pd.Timedelta(days=1)


@pytest.fixture(scope="module")
def model():
    return fl.fit(HISTORY, horizon=4, model="ridge", **SHOP_ROLES)


def test_each_series_is_forecast_from_its_own_last_value():
    table = pd.concat([series(30).assign(unique_id="a"), series(20).assign(unique_id="b")], ignore_index=True)
    table.loc[29, "y"] = np.nan
    assert fl.forecast(table, horizon=1).ds.dt.strftime("%F").tolist() == ["2022-02-01", "2022-01-23"]


def test_rows_with_a_blank_target_supply_the_known_columns(model):
    assert_frame_equal(model.predict(pd.concat([HISTORY, FUTURE.assign(visitors=1e9)])), model.predict(HISTORY, FUTURE))


def test_known_columns_move_the_forecast(model):
    on, off = (model.predict(HISTORY, FUTURE.assign(promo=value)).forecast[:4] for value in (1, 0))
    np.testing.assert_allclose(on - off, 20, rtol=0.25)


def test_steps_before_a_later_future_table_count_as_missing():
    table = series(70)
    model = fl.fit(table, horizon=2, model="seasonal-naive")
    forecast = model.predict(table, pd.DataFrame({"ds": table.ds.iloc[-1] + DAY * np.array([4, 5])}))
    assert forecast.ds.tolist() == (table.ds.iloc[-4:-2] + 7 * DAY).tolist()
    assert forecast.forecast.tolist() == table.y.iloc[-4:-2].tolist()


def test_a_future_table_without_times_follows_the_last_row():
    table = pd.DataFrame({"x": np.random.default_rng(0).integers(0, 2, 200)}).assign(y=lambda t: 3.0 * t.x)
    forecast = fl.forecast(table, known="x", horizon=2, future=pd.DataFrame({"x": [1, 0]}), model="ridge")
    assert forecast.ds.tolist() == [200, 201]
    np.testing.assert_allclose(forecast.forecast, [3, 0], atol=0.2)


@pytest.mark.parametrize(
    ("future", "message"),
    [
        (None, "known column 'event' is needed.*'007' at 2022-05-19.*future="),
        (
            FUTURE.drop(index=FUTURE.index[[5, 8]]),
            "none for unique_id 'NA' at 2022-05-20, unique_id 'b' at 2022-05-19;",
        ),
        (FUTURE[FUTURE.unique_id != "c"], "unique_id 'c' at 2022-05-19, .* and 1 more"),
        (
            FUTURE.assign(price=FUTURE.price.mask(FUTURE.index == FUTURE.index[-1])),
            "none for unique_id 'c' at 2022-05-22; 'price' is blank in row 16, so",
        ),
        (FUTURE[FUTURE.ds < FUTURE.ds.max()], "has 3 steps, but the horizon is 4.*horizon=3"),
        (pd.concat([FUTURE, FUTURE.assign(ds=FUTURE.ds + 4 * DAY)]), "spans 8 steps.*fit again with horizon=8"),
        (FUTURE.assign(visitors=1.0), "'visitors', which the model treats as past-only.*known='visitors'"),
        (FUTURE.drop(columns="price"), "no column 'price' in the future table"),
        (FUTURE.assign(ds=FUTURE.ds - DAY), "starts at 2022-05-18.*observed up to 2022-05-18"),
        (FUTURE.assign(ds=FUTURE.ds + DAY / 2), "off the data's steps"),
        (FUTURE.replace({"unique_id": {"c": "d"}}), "unique_id 'd', for which the data has no observed target"),
    ],
)
def test_a_wrong_future_table_is_refused_with_the_fix(model, future, message):
    with pytest.raises(fl.DataError, match=message):
        model.predict(HISTORY, future)


def test_the_future_table_is_checked_before_training():
    calls = []
    with pytest.raises(fl.DataError, match="future table"):
        fl.forecast(HISTORY, future=FUTURE[1:], horizon=4, model="tft", progress=calls.append, **SHOP_ROLES)
    assert not calls


def test_a_longer_horizon_is_refused_with_the_remedy(model):
    with pytest.raises(fl.SettingError, match="fitted for 4 steps, not 9; fit again with horizon=9"):
        model.predict(HISTORY, horizon=9)


def test_a_column_that_the_model_reads_must_be_there(model):
    with pytest.raises(fl.DataError, match="past column 'visitors', which the data lacks"):
        model.predict(HISTORY.drop(columns="visitors"), FUTURE)
