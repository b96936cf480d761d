"""Each calendar must continue as pandas continues it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import series

import foreloom as fl
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.features import HOLIDAY, NEAR_HOLIDAY, compute_features
from foreloom.tables.calendar.inference import parse_step
from foreloom.tables.calendar.instants import DAY, HOUR

STEPS = ["s", "30s", "min", "10min", "h", "6h", "D", "2D", "B", "W-MON", "W-FRI", "2W", "28D", "30D", "MS", "ME",
         "BME", "BMS", "2MS", "QS", "QE", "QS-FEB", "6ME", "YS", "YE", "YE-JUN"]  # fmt: skip


def next_times(times, horizon=6, **options):
    table = pd.DataFrame({"ds": times, "y": np.arange(len(times), dtype=float)})
    return fl.forecast(table, horizon=horizon, model="naive", **options).ds.tolist()


@pytest.mark.parametrize("freq", STEPS)
@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_the_step_is_inferred_despite_gaps(freq, zone):
    times = pd.date_range("1990-02-20", periods=46, freq=freq, tz=zone)
    assert next_times(times[:40].delete([3, 17, 18])) == times[40:].tolist()


@given(st.sampled_from(STEPS), st.dates(pd.Timestamp("1900").date(), pd.Timestamp("2100").date()), st.integers(14, 60))
def test_any_regular_range_continues(freq, start, length):
    times = pd.date_range(start, periods=length + 6, freq=freq)
    assert next_times(times[:length]) == times[length:].tolist()


@pytest.mark.parametrize("day", [15, 29, 30])
def test_a_day_of_the_month_is_kept_through_february(day):
    times = [pd.Timestamp(2019, 1, day) + pd.DateOffset(months=i) for i in range(32)]
    assert next_times(times[:26]) == times[26:]


@pytest.mark.parametrize("end", ["2023-03-26 00:00", "2023-10-29 00:00"])
def test_hours_step_in_elapsed_time_across_a_clock_change(end):
    times = pd.date_range(end=end, periods=60, freq="h", tz="Europe/Berlin")
    assert next_times(times) == [times[-1] + pd.Timedelta(hours=i) for i in range(1, 7)]


def test_written_offsets_give_the_zone_and_so_the_next_clock_change():
    times = pd.date_range("2022-10-01", "2023-03-26 06:00", freq="h", tz="Europe/Budapest")
    forecast = next_times(times[:-6].strftime("%Y-%m-%d %H:%M:%S.000 %z"))
    assert [time.isoformat() for time in forecast] == [time.isoformat() for time in times[-6:]]


def test_opening_hours_get_no_invented_rows():
    times = pd.date_range("2024-01-01 09:00", periods=8 * 30 + 6, freq="bh")
    assert next_times(times[:-6]) == times[-6:].tolist()


def test_each_series_continues_its_own_calendar():
    table = pd.concat([series(30, freq).assign(unique_id=freq) for freq in ("MS", "ME")])
    forecast = fl.forecast(table, horizon=2, model="naive")
    assert forecast.ds.dt.strftime("%F").tolist() == ["2024-07-31", "2024-08-31", "2024-08-01", "2024-09-01"]


def test_numbers_and_row_numbers_are_times_too():
    assert next_times(np.arange(1990, 2030, 2), 2) == [2030, 2032]
    assert fl.forecast(pd.DataFrame({"load": np.arange(20.0)}), horizon=2).ds.tolist() == [20, 21]


def test_one_row_is_forecast_at_the_saved_step():
    table = series(40, "B")
    model = fl.fit(table, horizon=2, model="naive")
    assert model.predict(table.tail(1)).ds.dt.day_name().tolist() == ["Monday", "Tuesday"]


def test_a_stated_step_wins():
    times = pd.date_range("2024-01-01", periods=20, freq="B")
    assert next_times(times, 1, freq="1d") == [pd.Timestamp("2024-01-27")]


@pytest.mark.parametrize(
    ("text", "described"),
    [
        ("15min", "15 minutes"),
        ("H", "1 hour"),
        ("MS", "1 month"),
        ("ms", "1 millisecond"),
        ("2w", "2 weeks"),
        ("Q", "3 months"),
        ("1y", "1 year"),
        ("5", "5"),
    ],
)
def test_steps_are_read_in_their_usual_spellings(text, described):
    assert parse_step(text).describe() == described


def test_minutes_or_months_is_not_guessed():
    with pytest.raises(fl.SettingError, match="15min"):
        parse_step("5m")


def test_a_time_off_the_step_is_named():
    table = series(50, "10min")
    table.loc[20, "ds"] += pd.Timedelta(minutes=3)
    with pytest.raises(fl.DataError, match=r"03:23:00' in row 21 .* off the step of 10 minutes"):
        fl.fit(table, horizon=2)


@pytest.mark.parametrize("year", [2023, 2202, 2002])
def test_a_mistyped_year_is_named_before_any_grid_is_built(year):
    table = series(5000, "min")
    table.loc[77, "ds"] = table.ds[77].replace(year=year)
    with pytest.raises(fl.DataError, match=f"{year}-01-03 01:17:00 in row 78"):
        fl.fit(table, horizon=2)


@pytest.mark.parametrize(
    ("freq", "seasons"),
    [
        ("10min", (144, 1008)),
        ("h", (24, 168)),
        ("D", (7, 364)),
        ("B", (5, 260)),
        ("W", (52,)),
        ("MS", (12,)),
        ("QE", (4,)),
        ("YS", ()),
    ],
)
def test_seasons_follow_the_step(freq, seasons):
    assert fl.fit(series(30, freq).assign(y=range(30)), horizon=1, model="naive").task.seasons == seasons


def features(names, calendar, times, holidays=None):
    ticks, phases = calendar.locate(times.as_unit("us").asi8, np.zeros(len(times), dtype=int))
    return [each.tolist() for each in compute_features(names, calendar, ticks, phases.repeat(len(ticks)), holidays)]


def test_calendar_features_are_in_local_time():
    times = pd.date_range("2023-03-25 23:00", periods=4, freq="h", tz="Europe/Berlin")
    hours, days = features(("(hour)", "(weekday)"), Calendar(unit="time", step=HOUR, zone="Europe/Berlin"), times)
    assert (hours, days) == ([24, 1, 2, 4], [6, 7, 7, 7])


def test_holidays_are_flagged_by_day_and_counted_by_month():
    days = pd.date_range("2024-07-02", periods=5)
    assert features((HOLIDAY, NEAR_HOLIDAY), Calendar(unit="time", step=DAY), days, "US") == [
        [0, 0, 1, 0, 0],
        [0, -1, 0, 1, 0],
    ]
    for freq in ("MS", "ME"):
        months = pd.date_range("2024-10-01", periods=3, freq=freq)
        assert features((HOLIDAY,), Calendar(unit="month", step=1), months, "de-by") == [[1, 1, 2]]


def test_a_holiday_that_empties_the_shop_is_forecast():
    import holidays

    table = series(1092, start="2021-01-01")[:-5]
    table.loc[[day in holidays.country_holidays("US") for day in table.ds], "y"] = 5.0
    forecast = fl.forecast(table, horizon=5, model="ridge", holidays="US").set_index("ds").forecast
    assert forecast.pop("2023-12-25") < 20 < 35 < forecast.min()


def test_an_unknown_country_is_refused():
    with pytest.raises(fl.SettingError, match="no holidays for 'Atlantis'"):
        fl.fit(series(), horizon=1, holidays="Atlantis")
