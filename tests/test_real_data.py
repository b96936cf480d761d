"""The three source systems on their real files, with short training."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import foreloom as fl


def check(data, tmp_path, times, future=None, **options):
    forecast = fl.forecast(data, future=future, save=tmp_path / "m", **options)
    assert forecast.iloc[:, -5].unique().tolist() == list(times)
    assert_frame_equal(fl.load(tmp_path / "m").predict(data, future), forecast)
    return forecast


@pytest.mark.parametrize("model", ["cnn-transformer", "ceemdan-cnn-transformer"])
def test_wind_speed(real_data, tmp_path, model):
    data = real_data / "szeged_weather.csv.gz"
    options = {"target": "Wind Speed (km/h)", "horizon": 24, "model": model, "set": {"max_steps": 300, "rounds": 3}}
    check(data, tmp_path, pd.date_range("2017-01-01 00:00+01:00", periods=24, freq="h"), **options)
    scores = fl.backtest(data, windows=100, **options).scores.set_index("model")
    assert scores.mase[model] < 0.9 * scores.mase["seasonal-naive"]


def test_appliances(real_data, tmp_path):
    data = real_data / "appliances_energy.csv.gz"
    options = {"target": "Appliances", "horizon": 1, "model": "transformer-lstm", "set": {"max_steps": 150}}
    check(data, tmp_path, [pd.Timestamp("2016-05-27 18:10")], **options)
    scores = fl.backtest(data, **options).scores.set_index("model")
    assert scores.mase["transformer-lstm"] < 0.9 * scores.mase["seasonal-naive"]


def test_all_rossmann_stores(real_data, tmp_path):
    table = pd.read_csv(real_data / "rossmann_train.csv.gz", parse_dates=["Date"], dtype={"StateHoliday": str})
    days = pd.date_range(end=table.Date.max(), periods=42)
    history = table[table.Date < days[0]]
    # The file omits closed days, and promotions are the same in every store.
    future = (
        table[["Store"]]
        .drop_duplicates()
        .merge(table.groupby("Date").Promo.max()[days].rename_axis("Date").reset_index(), "cross")
    )
    options = {
        "target": "Sales",
        "id": "Store",
        "known": "Promo",
        "horizon": 42,
        "model": "tft",
        "set": {"max_steps": 80, "rounds": 2},
    }
    assert len(check(history, tmp_path, days, future, **options)) == 1115 * 42
    scores = fl.backtest(table, windows=1, **options).scores.set_index("model")
    assert scores.mase["tft"] < 0.9 * scores.mase["seasonal-naive"]
