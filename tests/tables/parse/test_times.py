"""Times in many spellings and shapes, clock changes, repeats and resampling, against pandas."""

import holidays
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from samples import series
from written import read, saved

import foreloom as fl
from foreloom.api.jobs.job import Job
from foreloom.api.options.task import TableOptions
from foreloom.tables.panel.builder import encode
from foreloom.tables.panel.roles import Roles, infer_schema

HOURS = pd.date_range("2023-12-28 05:00", periods=24 * 20, freq="h")
DAYS = pd.date_range("2023-11-20", periods=60)
MONTHS = pd.date_range("2021-01-01", periods=30, freq="MS")
WEEKS = pd.date_range("2020-11-02", periods=30, freq="W-MON")
QUARTERS = pd.date_range("2019-04-01", periods=12, freq="QS")
GERMAN = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember".split()  # noqa: SIM905
FRENCH = "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.".split()  # noqa: SIM905
HOUR = pd.Timedelta(hours=1)


def serial(times):
    return (times - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)


SPELLINGS = {
    "digits": (DAYS, {"when": DAYS.strftime("%Y%m%d").astype(int)}),
    "digits to the month": (MONTHS, {"period": MONTHS.strftime("%Y%m")}),
    "digits to the hour": (HOURS, {"MESS_DATUM": HOURS.strftime("%Y%m%d%H")}),
    "digits and a clock": (HOURS, {"stamp": HOURS.strftime("%Y%m%d %-H:%M")}),
    "basic ISO": (HOURS, {"stamp": HOURS.strftime("%Y%m%dT%H%M%S")}),
    "serial": (DAYS, {"day": serial(DAYS)}),
    "rounded serial": (HOURS, {"time": np.round(serial(HOURS), 4)}),
    "epoch seconds": (HOURS, {"ts": HOURS.as_unit("s").asi8}),
    "epoch milliseconds": (HOURS, {"created": HOURS.as_unit("ms").asi8}),
    "epoch nanoseconds": (HOURS, {"timestamp": HOURS.as_unit("ns").asi8}),
    "German": (MONTHS, {"Datum": [f"{t.day}. {GERMAN[t.month - 1]} {t.year}" for t in MONTHS]}),
    "names that start like months": (np.arange(30), {"shop": [f"Market {i + 10}" for i in range(30)]}),
    "French": (MONTHS, {"mois": [f"{FRENCH[t.month - 1]} {t.year}" for t in MONTHS]}),
    "Chinese": (HOURS, {"时间": HOURS.strftime("%Y年%-m月%-d日%-H时")}),
    "Chinese months": (MONTHS, {"月份": MONTHS.strftime("%Y年%-m月")}),
    "months after a point": (MONTHS, {"date": MONTHS.strftime("%Y.%m")}),
    "ctime": (HOURS, {"at": HOURS.strftime("%a %b %e %H:%M:%S %Y")}),
    "SAS": (DAYS, {"at": DAYS.strftime("%d%b%Y").str.upper()}),
    "periods": (HOURS, {"MTU": HOURS.strftime("%d.%m.%Y %H:%M - ") + (HOURS + HOUR).strftime("%d.%m.%Y %H:%M")}),
    "ISO weeks": (WEEKS, {"week": WEEKS.strftime("%G-W%V")}),
    "quarters": (QUARTERS, {"at": [f"Q{t.quarter} {t.year}" for t in QUARTERS]}),
    "date and clock": (HOURS, {"Time": HOURS.strftime("%-I:%M %p"), "Date": HOURS.strftime("%m/%d/%Y")}),
    "date and span": (HOURS, {"d": HOURS.date, "s": HOURS.strftime("%H:%M-") + (HOURS + HOUR).strftime("%H:%M")}),
    "date and time objects": (HOURS, {"day": HOURS.normalize(), "at": HOURS.time}),
    "date and hour": (HOURS, {"date": HOURS.strftime("%Y%m%d"), "Hour": HOURS.hour}),
    "date and hour ending": (HOURS, {"date": (HOURS - HOUR).date, "Hour Ending": (HOURS - HOUR).hour + 1}),
    "date and military time": (HOURS, {"date": HOURS.date, "time": HOURS.strftime("%H%M")}),
    "fields": (HOURS, {"年": HOURS.year, "月": HOURS.month, "日": HOURS.day, "时": HOURS.hour}),
    "buoy": (HOURS, {"#YY": HOURS.year, "MM": HOURS.month, "DD": HOURS.day, "hh": HOURS.hour, "mm": HOURS.minute}),
    "year and month name": (MONTHS, {"Year": MONTHS.year, "Month": MONTHS.strftime("%B")}),
    "year and quarter": (QUARTERS, {"year": QUARTERS.year, "quarter": [f"Q{q}" for q in QUARTERS.quarter]}),
    "year and week": (WEEKS, {"year": WEEKS.strftime("%G"), "week": WEEKS.strftime("%V")}),
    "year and day": (DAYS, {"YEAR": DAYS.year, "DOY": DAYS.day_of_year}),
    "the hour of a daily peak": (DAYS, {"date": DAYS, "hour": np.arange(60) % 5 + 12}),
    "years": (np.arange(1990, 2020), {"Year": np.arange(1990, 2020)}),
    "twelfths of years": (MONTHS, {"time": np.round(2021 + np.arange(30) / 12, 3)}),
    "three days and a clock": (HOURS[115:187], {"d": HOURS[115:187].strftime("%d/%m/%Y"), "t": HOURS[115:187].time}),
    "a growing population": (np.arange(30), {"people": 10**9 + 1000 * np.arange(30)}),
    "amounts like months": (np.arange(30), {"monthly_sales": 201001 + np.arange(30) % 3 * 4}),
    "elapsed": (np.arange(40) / 4, {"Time (s)": np.arange(40) / 4}),
    "steps": (np.arange(5, 200, 5), {"t": np.arange(5, 200, 5)}),
    "a clock alone": (np.arange(18, 58) * 3600, {"time": [f"{hour % 24}:00" for hour in range(18, 58)]}),
    "a temperature": (np.arange(30), {"T": np.arange(30) % 7 + 0.5}),
    "large counts": (np.arange(30), {"visits": np.random.default_rng(0).integers(30_000, 50_000, 30)}),
}


@pytest.mark.parametrize("form", SPELLINGS)
def test_each_spelling_gives_the_same_times(form, tmp_path):
    times, columns = SPELLINGS[form]
    table = pd.DataFrame(columns).assign(y=np.sqrt(np.arange(len(times))))
    for data in (table, saved(tmp_path, table.to_csv(index=False))):
        assert read(data).ds.tolist() == times.tolist()


def test_the_parts_and_the_format_can_be_stated():
    table = pd.DataFrame({"a": HOURS.year, "b": HOURS.month, "c": HOURS.day, "d": HOURS.hour, "y": 1.0})
    assert read(table, time=["a", "b", "c", "d"]).ds.tolist() == HOURS.tolist()
    assert read(pd.DataFrame({"time": [40000, 40001], "y": 1.0}), time_format="number").ds.tolist() == [40000, 40001]
    with pytest.raises(fl.DataError, match=r"no time '2023 2 29 0', which row 20"):
        read(table.assign(b=2), time=["a", "b", "c", "d"])


def test_a_model_keeps_the_meaning_of_its_numbers_and_takes_a_whole_time_for_split_ones():
    counts = pd.DataFrame({"time": np.arange(0, 20_000, 500) / 10, "y": 1.0})
    model = fl.fit(counts, horizon=1, model="naive")
    assert model.predict(counts.assign(time=counts.time + 40_000)).time.tolist() == [42_000]
    split = pd.DataFrame({"date": HOURS.date, "hour": HOURS.hour, "y": 1.0})
    future = pd.DataFrame({"date": [HOURS[-1] + 2 * HOUR]})
    assert fl.forecast(split, future=future, horizon=1, model="naive").date.tolist() == future.date.tolist()


def autumn(zone, freq="h", start="2023-10-20"):
    times = pd.date_range(start, "2023-11-12", freq=freq, tz=zone)
    return pd.DataFrame({"ds": times, "y": np.arange(len(times), dtype=float)})


@pytest.mark.parametrize(("zone", "freq"), [("Europe/Berlin", "h"), ("America/Chicago", "15min")])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_repeated_hour_is_averaged_or_with_a_zone_kept_apart(zone, freq, direction):
    table = autumn(zone, freq)
    local = table.assign(ds=table.ds.dt.tz_localize(None))
    assert_frame_equal(read(local[::direction], timezone=zone.lower()), table, check_dtype=False)
    assert_frame_equal(read(local[::direction]), local.groupby("ds", as_index=False).mean(), check_dtype=False)


def test_stamps_that_end_their_hour_cross_both_changes():
    table = autumn("America/New_York", start="2023-03-01")
    ending = table.assign(ds=(table.ds - HOUR).dt.tz_localize(None) + HOUR)
    assert_frame_equal(read(ending, timezone="America/New_York"), table, check_dtype=False)


def test_a_zone_moves_utc_times_to_the_local_clock():
    assert str(read(series(5, "h", tz="UTC"), timezone="Asia/Kolkata").ds[0]) == "2022-01-03 05:30:00+05:30"
    with pytest.raises(fl.SettingError, match="did you mean 'Europe/Berlin'"):
        read(series(), timezone="Europe/Berln")


@pytest.mark.parametrize("how", ["mean", "sum", "last"])
def test_repeats_are_merged_as_told(how):
    table = pd.concat([series(30, "h"), series(10, "h", seed=1), series(3, "h")])
    with pytest.raises(fl.DataError, match="duplicates='mean', sum or last"):
        read(table)
    assert_frame_equal(read(table, duplicates=how), table.groupby("ds", as_index=False).agg(how), check_dtype=False)


def test_an_id_is_suggested_though_its_series_seldom_overlap():
    table = pd.concat([series(20, start=DAYS[0] + 10 * 24 * i * HOUR, seed=i).assign(name=f"H{i}") for i in range(12)])
    with pytest.raises(fl.DataError, match="use id='name',"):
        read(table)


def test_a_compound_id_is_suggested():
    table = pd.concat(
        [series(20, seed=i).assign(shop=i // 3, item="abc"[i % 3], wet=np.arange(20) % 2) for i in range(6)]
    )
    with pytest.raises(fl.DataError, match=r"use id=\W*item\W+(id=')?shop\W*,"):
        read(table)


@pytest.mark.parametrize("direction", [1, -1])
def test_rows_of_one_date_can_be_spread_over_it(direction):
    table = series(48 * 3 + 5, "30min")
    assert_frame_equal(
        read(table.assign(ds=table.ds.dt.date)[::direction], duplicates="spread"), table, check_dtype=False
    )


@pytest.mark.parametrize(
    ("exchange", "stated", "end", "following"),
    [
        ("XNYS", None, "2023-12-21", [22, 26, 27]),
        ("XLON", None, "2023-12-21", [22, 27, 28]),
        ("XNYS", "none", "2023-12-21", [22, 25, 26]),
    ],
)
def test_trading_days_follow_their_exchange(exchange, stated, end, following, tmp_path):
    days = [day for day in pd.bdate_range("2022-06-01", end) if day not in holidays.financial_holidays(exchange)]
    table = pd.DataFrame({"ds": days, "y": 1.0})
    fl.fit(table, horizon=3, model="naive", closed=stated, save=tmp_path / "m")
    assert fl.load(tmp_path / "m").predict(table.tail(1)).ds.dt.day.tolist() == following


def test_a_shop_shut_on_sundays_and_holidays():
    table = series(355, start="2023-01-02")
    table = table[[day.weekday() < 6 and day not in holidays.country_holidays("DE") for day in table.ds]]
    assert fl.forecast(table, horizon=3, model="naive", closed="DE").ds.dt.day.tolist() == [23, 27, 28]


@pytest.mark.parametrize("how", ["mean", "sum", "last", "min", "max"])
@pytest.mark.parametrize(
    ("fine", "freq", "rule", "zone"),
    [
        ("10min", "1h", "h", "Asia/Kolkata"),
        ("h", "1d", "D", "Europe/Berlin"),
        ("D", "1w", "W-MON", None),
        ("D", "1mo", "MS", None),
    ],
)
def test_resampling_matches_pandas_and_leaves_out_the_unfinished_bin(how, fine, freq, rule, zone):
    table = series(24 * 20 + 5, fine, "2021-03-15" if fine != "D" else "2021-03-01", tz=zone)
    expected = table.resample(rule, on="ds", label="left", closed="left").agg(how).reset_index()
    assert_frame_equal(read(table, freq=freq, aggregate=how).dropna(), expected[:-1], check_dtype=False)
    forecast = fl.forecast(table, freq=freq, aggregate=how, horizon=1, model="naive")
    assert (forecast.ds[0], forecast.forecast[0]) == (expected.ds.iloc[-1], pytest.approx(expected.y.iloc[-2]))


@given(st.integers(0, 60), st.integers(200, 260))
def test_only_whole_months_of_weekdays_are_summed(skipped, length):
    whole = series(400, "B").assign(y=1.0)
    table = whole[skipped:length]
    sums, full = (each.resample("MS", on="ds").y.sum() for each in (table, whole))
    result = read(table, freq="1mo", aggregate="sum").dropna()
    assert dict(zip(result.ds, result.y, strict=True)) == sums[sums == full[sums.index]].to_dict()


@pytest.mark.parametrize(("until", "last"), [("2024-01-30 12:00", 29), ("2024-01-30 23:00", 30)])
def test_a_day_of_irregular_sales_is_finished_when_the_shop_usually_shuts(until, last):
    rng = np.random.default_rng(0)
    seconds = np.unique(rng.integers(0, 30, 6000) * 86_400 + rng.integers(9 * 3600, 18 * 3600, 6000))
    table = pd.DataFrame({"ds": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"), "y": 2.0})
    with pytest.raises(fl.DataError, match=r"freq='\w+',? aggregate='mean'"):
        read(table)
    result = read(table[table.ds < until], freq="1d", aggregate="sum").dropna().set_index("ds").y
    assert result.index[-1].day == last
    assert result.equals(table.resample("D", on="ds").y.sum()[result.index])


def test_inputs_are_averaged_when_the_target_is_summed():
    table = series(24 * 60, "h").assign(price=np.random.default_rng(0).integers(1, 9, 60).repeat(24))
    table = table.assign(y=table.price * 2.0)
    future = pd.DataFrame({"ds": ["2022-03-04"], "price": [7]})
    forecast = fl.forecast(table, freq="1d", aggregate="sum", known="price", future=future, horizon=1, model="ridge")
    assert forecast.forecast[0] == pytest.approx(24 * 14, rel=0.03)


def test_absent_days_can_be_zeros_up_to_the_tables_end():
    table = pd.DataFrame({"unique_id": list("aaabb"), "ds": DAYS[[0, 1, 4, 1, 2]], "y": [5, np.nan, 7, 1, 2]})
    np.testing.assert_array_equal(read(table, gaps="zero").y, [5, np.nan, 0, 0, 7, 1, 2, 0, 0])


def test_a_mistyped_year_does_not_pass_for_an_unfinished_bin():
    table = series(5000, "min")
    table.loc[70, "ds"] = table.ds[70].replace(year=2202)
    with pytest.raises(fl.DataError, match="in row 71 of"):
        read(table, freq="1h", aggregate="mean")


def test_a_time_that_the_clocks_skip_is_named():
    with pytest.raises(fl.DataError, match="skip '2023-03-26 02:00:00', which is in row 51"):
        read(series(100, "h", "2023-03-24"), timezone="Europe/Berlin")


def test_a_nameless_index_of_written_dates_is_the_time():
    assert read(pd.Series(1.0, list(DAYS.strftime("%F")))).ds.tolist() == DAYS.tolist()


def test_a_long_table_is_read_in_blocks_to_the_same_panel():
    times = pd.date_range("2020-01-01", periods=150_000, freq="10min")
    table = pd.concat([pd.DataFrame({"unique_id": i, "ds": times[i:], "y": 1.0}) for i in (0, 7)])
    rows = Job.read(table, TableOptions()).rows
    schema = infer_schema(rows, Roles())
    panel = encode(rows, schema, rows.extent(rows.observed)[1])
    columns = dict(zip((column.name for column in schema.columns()), panel.columns, strict=True))
    np.testing.assert_array_equal(columns["(weekday)"], table.ds.dt.day_of_week + 1)
    minutes = table.ds.dt.hour * 60 + table.ds.dt.minute
    np.testing.assert_allclose(columns["(time of day sin)"], np.sin(minutes * np.pi / 720), atol=1e-9)
    table.iloc[200_000, 1] += pd.Timedelta(seconds=1)
    with pytest.raises(fl.DataError, match=r"row 200,001 .* off the step of 10 minutes;"):
        read(table)


def test_a_grid_too_fine_for_its_rows_is_refused():
    with pytest.raises(fl.DataError, match="limit is 1,000,000; resample"):
        read(series(200), freq="1s")
