"""Each public file, read with no more than its target and ids, against pandas told exactly how to read it."""

import numpy as np
import pandas as pd
import pytest
from written import read

import foreloom as fl
from foreloom.api.jobs.job import Job
from foreloom.api.options.task import TableOptions


def dated(*columns, **options):
    return lambda table: pd.to_datetime(
        table[list(columns)].astype(str).agg(" ".join, axis=1) if columns[1:] else table[columns[0]], **options
    )


def hourly(date, hour, **options):
    return lambda table: pd.to_datetime(table[date], **options) + pd.to_timedelta(table[hour], "h")


def from_fields(first, last):
    return lambda table: pd.to_datetime(table.loc[:, first:last])


def numbered(table):
    return pd.Series(np.arange(len(table)))


# file: target, ids, step, the times, and what pandas must be told
FILES = {
    "szeged_weather.csv.gz": ("Wind Speed (km/h)", [], "h", dated("Formatted Date", utc=True), {}),
    "ETTh1.csv.gz": ("OT", [], "h", dated("date"), {}),
    "ETTh2.csv.gz": ("OT", [], "h", dated("date"), {}),
    "uci_electricity_2014_10clients.csv.gz": ("2", ["3"], "h", dated("1"), {"names": ["1", "2", "3"]}),
    "rossmann_train.csv.gz": ("Sales", ["Store"], "D", dated("Date"), {"low_memory": False}),
    "stallion.csv.gz": ("volume", ["agency", "sku"], "MS", dated("date"), {}),
    "appliances_energy.csv.gz": ("Appliances", [], "10min", dated("date"), {}),
    "wind_turbine_scada.csv.gz": ("LV ActivePower (kW)", [], "10min", dated("Date/Time", format="%d %m %Y %H:%M"), {}),
    "epf_NP.csv.gz": ("OT", [], "h", dated("date"), {}),
    "epf_DE.csv.gz": ("OT", [], "h", dated("date"), {}),
    "bike_sharing_hour.csv.gz": ("cnt", [], "h", hourly("dteday", "hr"), {}),
    "beijing_pm25.csv.gz": ("pm2.5", [], "h", from_fields("year", "hour"), {}),
    "vic_electricity.csv.gz": ("Demand", [], "30min", dated("Time"), {}),
    "air_passengers.csv": ("Passengers", [], "MS", dated("Month"), {}),
    "m4_hourly.csv.gz": ("value", ["series_id"], "h", dated("timestamp"), {}),
    "australia_tourism.csv.gz": ("Trips", ["Region", "Purpose"], "QS", dated("date_time"), {}),
    "as-found/AirQualityUCI.csv": (
        "CO(GT)", [], "h", dated("Date", "Time", format="%d/%m/%Y %H.%M.%S"),
        {"sep": ";", "decimal": ",", "nrows": 9357, "na_values": ["-200", "-200,0"]},
    ),
    "as-found/household_power_consumption.txt": (
        "Global_active_power", [], "min", dated("Date", "Time", dayfirst=True), {"sep": ";", "na_values": "?"},
    ),
    "as-found/SeoulBikeData.csv": (
        "Rented Bike Count", [], "h", hourly("Date", "Hour", dayfirst=True), {"encoding": "latin-1"},
    ),
    "as-found/AEP_hourly.csv": ("AEP_MW", [], "h", dated("Datetime"), {}),
    "as-found/附件1-区域15分钟负荷数据.csv": ("总有功功率（kw）", [], "15min", dated("数据时间"), {}),
    "as-found/nsrdb_wind_2019.csv": ("Wind Speed", [], "h", from_fields("Year", "Minute"), {"skiprows": 2}),
    "as-found/10 min wind speed data.csv": ("2", [], 1, numbered, {"names": ["1", "2", "3"]}),
    "as-found/shiyanyi.xlsx": ("1", [], 1, numbered, {"names": ["1"], "header": None}),
    "as-found/exchange_rate.csv": ("7", [], 1, numbered, {}),
    "as-found/pltr.csv": ("Close", [], "B", dated("date"), {}),
    "as-found/public-transport-madrid.csv": ("metro", [], "D", dated("date"), {}),
}  # fmt: skip


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pandas")
@pytest.mark.parametrize("name", FILES)
def test_every_value_is_read_at_its_time_and_the_forecast_follows_on(name, real_data):
    target, ids, step, times, told = FILES[name]
    path = real_data / name
    table = pd.read_excel(path, engine="calamine", **told) if name.endswith("xlsx") else pd.read_csv(path, **told)
    table = table.assign(at=times(table), one=0).dropna(subset=target)
    expected = table.groupby([*(ids or ["one"]), "at"])[target].mean()

    rows = Job.read(path, TableOptions(target=target, id=ids)).rows
    seen = rows.select(rows.observed)
    keys = {name: column.take(seen.series).to_pandas() for name, column in seen.index.columns.items()} or {"one": 0}
    read = pd.DataFrame(
        keys | {"at": seen.times(seen.series, seen.ticks).to_pandas(date_as_object=False), "y": seen.target}
    )
    read = read.sort_values([*keys, "at"])
    assert (read["at"].array == expected.index.get_level_values("at").array).all()
    np.testing.assert_allclose(read.y, expected, rtol=1e-12, atol=1e-12)

    forecast = fl.forecast(path, target=target, id=ids, horizon=1, model="naive")
    last = expected.reset_index().groupby(ids or ["one"]).last()
    forecast = forecast.sort_values(ids) if ids else forecast
    following = last["at"] + (step if step == 1 else pd.tseries.frequencies.to_offset(step))
    assert forecast.iloc[:, len(ids)].tolist() == following.tolist()
    np.testing.assert_allclose(forecast.forecast, last[target], rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "target", "cause", "option", "following"),
    [
        ("PV_train_time.csv", "功率", "different values for the same time.*duplicates='mean'", "mean", "2019-08-30"),
        ("yulin_load.xlsx", "电负荷kW", "24 rows of each date.*duplicates='spread'", "spread", "2000-01-01"),
    ],
)
def test_ambiguous_times_get_an_option_that_works(name, target, cause, option, following, real_data):
    path, options = real_data / "as-found" / name, {"target": target, "horizon": 2, "model": "naive"}
    with pytest.raises(fl.DataError, match=cause):
        fl.forecast(path, **options)
    times = fl.forecast(path, duplicates=option, **options).iloc[:, 0]
    assert times.tolist() == pd.date_range(following, periods=2, freq="h").tolist()


def test_the_exchanges_holidays_are_neither_gaps_nor_forecast(real_data):
    model = fl.fit(real_data / "as-found/pltr.csv", target="Close", horizon=70, model="naive")
    days = model.predict(real_data / "as-found/pltr.csv").date
    skipped = pd.bdate_range("2023-09-25", days.max()).difference(days)
    assert skipped.strftime("%F").tolist() == ["2023-11-23", "2023-12-25", "2024-01-01"]
    assert "missing" not in model.notes[0]


def test_the_store_table_becomes_static_inputs(real_data):
    table = pd.read_csv(real_data / "rossmann_train.csv.gz", nrows=20_000, dtype={"StateHoliday": str})
    model = fl.fit(
        table, target="Sales", id="Store", static_file=real_data / "rossmann_store.csv", horizon=1, model="naive"
    )
    assert {"StoreType", "CompetitionDistance", "PromoInterval"} <= set(model.schema.named("static"))


@pytest.mark.filterwarnings("ignore::foreloom.ForeloomWarning")
@pytest.mark.parametrize(
    ("name", "target", "rows", "last"),
    [
        ("eurostat_gdp.tsv", None, 199, ["A,EUR_HAB,CY00", 2023, 30400]),
        ("monash_sample.tsf", None, 9, ["T9", pd.Timestamp("2013-06-27 00:30"), 70.778]),
        ("noaa_co2_mm_mlo.txt", "4", 1, [pd.Timestamp("2020-11-01"), 411.28]),
        ("tokyo_temperature_sjis.csv", "avgtmp", 1, [pd.Timestamp("2020-01-01"), 8.2]),
    ],
)
def test_a_publishers_own_format_is_forecast_from_its_last_time_and_value(name, target, rows, last, real_data):
    forecast = fl.forecast(real_data / "as-found" / name, target=target, horizon=1, model="naive")
    assert len(forecast) == rows
    assert forecast.iloc[-1, : len(last)].tolist() == last


def test_the_cdcs_weeks_start_on_sunday_once_the_note_is_followed(real_data):
    path, options = real_data / "as-found/cdc_ilinet.csv", {"target": "ILITOTAL", "horizon": 1, "model": "naive"}
    assert "mmwr-weeks" in fl.fit(path, **options).notes[0]
    forecast = fl.forecast(path, time_format="mmwr-weeks", **options)
    assert forecast.iloc[0, :2].tolist() == [pd.Timestamp("2025-03-30"), 75523]


def test_every_flagged_and_plain_value_of_eurostat_is_kept(real_data):
    path = real_data / "as-found/eurostat_gdp.tsv"
    cells = pd.read_csv(path, sep="\t", index_col=0, dtype=str).stack().str.split().str[0]
    expected = {(series, int(year)): float(cell) for (series, year), cell in cells.items() if cell != ":"}
    assert {(series, year): value for series, year, value in read(path).dropna().to_numpy()} == expected
