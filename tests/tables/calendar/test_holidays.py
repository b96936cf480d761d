"""Holidays by place, the days worked for them, and future tables that skip closed days."""

import re

import holidays
import numpy as np
import pandas as pd
import pytest

import foreloom as fl
from foreloom.tables.calendar.holiday_lists import find_place, regional_days


def table_of(times, y=100.0):
    return pd.DataFrame({"ds": pd.DatetimeIndex(times), "y": y + np.random.default_rng(0).normal(0, 1, len(times))})


def working_days(calendar, start, end):
    return pd.DatetimeIndex([day for day in pd.date_range(start, end) if calendar.is_working_day(day)])


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("DE-Augsburg", "DE-Augsburg"),
        ("de-AUGSBURG", "DE-Augsburg"),
        ("de_by", "DE-BY"),
        ("DE-Baden-Wurttemberg", "DE-BW"),
        ("Germany, Bayern", "DE-BY"),
        ("uk-northern ireland", "GB-NIR"),
        ("United Kingdom", "GB"),
        ("scotland", "GB-SCT"),
        ("AR-M", "AR-M"),
        ("usa", "US"),
        ("nyse", "NYSE"),
        ("xpar", "XPAR"),
    ],
)
def test_a_place_is_found_however_it_is_spelled(name, place):
    assert str(find_place(name)) == place


def test_a_misspelled_region_gets_a_suggestion_that_works():
    with pytest.raises(fl.SettingError, match="did you mean 'Augsburg'"):
        find_place("DE-Augsberg")


@pytest.mark.parametrize(
    ("country", "days"),
    [("GB", ["04-10", "08-28"]), ("CH", ["04-07", "04-10", "05-29"]), ("ES", ["04-06"]), ("FR", []), ("GB-ENG", [])],
)
def test_the_holidays_that_most_regions_add(country, days):
    assert [str(day)[5:] for day in regional_days(country, range(2023, 2024)).astype("datetime64[D]")] == days


def test_a_holiday_of_most_regions_counts_and_the_user_is_told():
    days = pd.date_range("2020-01-01", "2024-03-27")
    kept = holidays.country_holidays("GB", subdiv="ENG")
    table = table_of(days, np.where([each in kept for each in days], 20.0, 100.0))
    with pytest.warns(fl.ForeloomWarning, match="give holidays= a region: 'GB-ENG'"):
        forecast = fl.forecast(table, horizon=8, model="ridge", holidays="GB").set_index("ds").forecast
    assert forecast["2024-04-01"] < 40 < 85 < forecast["2024-04-04"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("place", ["US", "DE", "GB-SCT"])
def test_other_places_keep_two_inputs_and_raise_no_warning(place):
    model = fl.fit(table_of(pd.date_range("2024", periods=30)), horizon=1, model="naive", holidays=place)
    assert model.schema.features == ("(weekday)", "(holiday)", "(holiday eve or morrow)")


@pytest.mark.parametrize(("region", "following"), [("ENG", [23, 27]), ("SCT", [23, 26])])
def test_the_rows_say_whether_a_regional_holiday_is_closed(region, following):
    days = working_days(holidays.country_holidays("GB", subdiv=region), "2023-01-01", "2024-08-22")
    assert fl.forecast(table_of(days), horizon=2, model="naive", closed="GB").ds.dt.day.tolist() == following


def test_a_sunday_that_is_worked_is_forecast_as_a_working_day():
    days = pd.date_range("2019-01-01", "2024-09-26")
    table = table_of(
        days, np.where(days.isin(working_days(holidays.country_holidays("CN"), days[0], days[-1])), 100, 20)
    )
    forecast = fl.forecast(table, horizon=3, model="ridge", holidays="CN").forecast
    np.testing.assert_allclose(forecast, [100, 20, 100], atol=20)


@pytest.mark.parametrize("options", [{}, {"freq": "B"}, {"freq": "1d", "aggregate": "sum"}])
@pytest.mark.parametrize("country", ["CN", "HU"])
def test_closed_days_give_way_to_the_days_worked_for_them(country, options, tmp_path):
    days = working_days(holidays.country_holidays(country), "2022-01-01", "2024-12-31")
    table = table_of(days[:-150])
    fl.fit(table, horizon=150, model="naive", closed=country, save=tmp_path / "model", **options)
    model = fl.load(tmp_path / "model")
    assert model.predict(table.tail(1)).ds.tolist() == days[-150:].tolist()
    assert model.task.seasons[0] == 5


def test_a_worked_sunday_keeps_the_opening_hours():
    days = working_days(holidays.country_holidays("CN"), "2024-03-01", "2024-09-30")
    times = pd.DatetimeIndex([day + pd.Timedelta(hours=hour) for day in days for hour in (9, 10, 11, 14, 15)])
    assert (
        fl.forecast(table_of(times[:-15]), horizon=15, model="naive", closed="CN").ds.tolist() == times[-15:].tolist()
    )


def test_an_exchange_that_never_opens_at_weekends_gets_no_worked_days():
    days = working_days(holidays.country_holidays("CN"), "2023-01-01", "2024-09-30")
    days = days[days.day_of_week < 5]
    assert fl.forecast(table_of(days[:-2]), horizon=2, model="naive", closed="CN").ds.tolist() == days[-2:].tolist()


def trading(calendar, count=10):
    days = working_days(calendar, "2022-01-01", "2024-01-31")
    cut = days.searchsorted("2023-12-20")
    table = table_of(days).assign(rate=np.arange(len(days)) % 7)
    return table[:cut], table[cut : cut + count].drop(columns="y")


@pytest.mark.parametrize(("exchange", "horizon"), [("XNYS", 10), ("XLON", 5), ("XNYS", 21), (None, 10)])
def test_the_advice_on_a_future_table_of_trading_days_works(exchange, horizon):
    table, future = trading(holidays.financial_holidays(exchange) if exchange else holidays.HolidayBase())
    options = {"future": future, "known": "rate", "model": "ridge", "freq": "1d", "horizon": horizon}
    with pytest.raises(fl.DataError, match=r"skips .* such as 2023-12-23") as caught:
        fl.forecast(table, **options)
    advice = dict(re.findall(r"(\w+)='?(\w+)", str(caught.value)))
    assert advice.get("closed") == exchange
    assert fl.forecast(table, **options | advice).ds.tolist() == future.ds.tolist()


def test_resampled_trading_days_take_their_future_table():
    table, future = trading(holidays.financial_holidays("XNYS"))
    forecast = fl.forecast(table, future=future, known="rate", horizon=10, model="ridge", freq="1d", aggregate="last")
    assert forecast.ds.tolist() == future.ds.tolist()


@pytest.mark.parametrize(("aggregate", "span"), [(None, 16), ("last", 12)])
def test_both_fixes_work_for_holidays_that_no_exchange_explains(aggregate, span):
    table, future = trading(holidays.country_holidays("MX"))
    options = {"known": "rate", "model": "ridge", "freq": "1d", "aggregate": aggregate, "horizon": 10}
    with pytest.raises(fl.DataError, match=f"add their rows and fit again with horizon={span}, or .* closed="):
        fl.forecast(table, future=future, **options)
    named = options | {"closed": "MX", "freq": "1d" if aggregate else "B"}
    assert fl.forecast(table, future=future, **named).ds.tolist() == future.ds.tolist()
    days = pd.date_range(future.ds.min(), periods=span, freq="B" if aggregate else "D")
    filled = pd.DataFrame({"ds": days, "rate": 1})
    assert fl.forecast(table, future=filled, **options | {"horizon": span}).ds.tolist() == days.tolist()


def test_a_future_row_on_a_holiday_is_named():
    table, _ = trading(holidays.financial_holidays("XNYS"))
    future = pd.DataFrame({"ds": pd.bdate_range("2023-12-20", periods=5), "rate": 1})
    options = {"future": future, "known": "rate", "model": "ridge", "horizon": 5}
    with pytest.raises(fl.DataError, match=r"has 2023-12-25 in row 4.* closed='none'"):
        fl.forecast(table, **options)
    assert fl.forecast(table, closed="none", **options).ds.tolist() == future.ds.tolist()
