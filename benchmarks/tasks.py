"""The forecasting tasks of the accuracy benchmark. Their files are in the folder that FORELOOM_DATA names."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

KEYS = ["unique_id", "ds"]


@dataclass(frozen=True)
class Task:
    source: Callable[[], pd.DataFrame]
    freq: str
    season: int
    horizon: int
    windows: int
    spacing: int
    known: tuple[str, ...] = ()
    past: tuple[str, ...] = ()
    one_scale: bool = False
    """For panels in which nearly empty series would swamp a mean of scaled losses."""

    def table(self):
        """Long and on a regular grid. Absent targets are blank, and known columns are carried forward."""
        columns = ["y", *self.known, *self.past]
        rows = self.source().drop_duplicates(KEYS).sort_values(KEYS).set_index("ds")
        grid = rows.groupby("unique_id")[columns].apply(lambda series: series.astype(float).asfreq(self.freq))
        for name in self.known:
            grid[name] = grid.groupby("unique_id")[name].ffill().fillna(0)
        return grid.reset_index()

    def steps_held_back(self):
        """For each test window, oldest first: how many of a series' last steps its forecast may not see."""
        return [self.horizon + self.spacing * later for later in range(self.windows)][::-1]


def csv(name, time, target, ids=(), time_format=None, then=None, **reading):
    """A function that reads one file. `time` is a column, or a function of the table."""

    def read():
        path = Path(os.environ["FORELOOM_DATA"]) / name
        table = pd.read_csv(path, skipinitialspace=True, low_memory=False, **reading)
        times = pd.to_datetime(time(table) if callable(time) else table[time], format=time_format, utc=True)
        labels = [table[column].astype(str) for column in ids] or [pd.Series(name, table.index)]
        table = table.assign(ds=times.dt.tz_localize(None), unique_id=labels[0].str.cat(labels[1:] or [labels[0]], "/"))
        table = table.assign(y=table[target]) if target else table
        return then(table) if then else table

    return read


def hour_of(date, hour, time_format=None):
    return lambda table: pd.to_datetime(table[date], format=time_format) + pd.to_timedelta(table[hour], "h")


def stores(first, last):
    """Some of the stores, with the closed days that the file leaves out put back as zeros."""

    def choose(table):
        table = table[table.Store.between(first, last)].set_index(KEYS)[["y", "Open", "Promo", "SchoolHoliday"]]
        every = pd.MultiIndex.from_product(
            [table.index.unique(0), pd.date_range("2013-01-01", "2015-07-31")], names=KEYS
        )
        return table.reindex(every, fill_value=0).reset_index()

    return csv("rossmann_train.csv.gz", "Date", "Sales", ["Store"], then=choose)


def stacked(*columns):
    return lambda table: table[["ds", *columns]].melt("ds", var_name="unique_id", value_name="y")


def day_numbers(table):
    return pd.Timestamp("1990-01-01") + pd.to_timedelta(table.index.to_series(), "D")


SHOP = ("Open", "Promo", "SchoolHoliday")
TURBINE = csv("wind_turbine_scada.csv.gz", "Date/Time", "LV ActivePower (kW)", time_format="%d %m %Y %H:%M")

# fmt: off
MAIN = {
    "szeged_wind": Task(csv("szeged_weather.csv.gz", "Formatted Date", "Wind Speed (km/h)"), "h", 24, 24, 60, 149,
                        past=("Temperature (C)", "Humidity", "Wind Bearing (degrees)", "Pressure (millibars)")),
    "turbine_power": Task(TURBINE, "10min", 1, 12, 60, 83, past=("Wind Speed (m/s)", "Wind Direction (°)")),
    "appliances": Task(csv("appliances_energy.csv.gz", "date", "Appliances"), "10min", 144, 6, 60, 31,
                       past=("lights", "T1", "RH_1", "T3", "RH_3", "T_out")),
    "ett_oil": Task(csv("ETTh1.csv.gz", "date", "OT"), "h", 24, 24, 60, 29, past=("HUFL", "MUFL", "LUFL")),
    "price_de": Task(csv("epf_DE.csv.gz", "date", "OT"), "h", 24, 24, 60, 72,
                     known=("Wind power forecast", "Ampirion zonal load forecast")),
    "victoria_load": Task(csv("vic_electricity.csv.gz", "Time", "Demand"), "30min", 48, 48, 60, 96,
                          known=("Temperature", "Holiday")),
    "bike_rentals": Task(csv("bike_sharing_hour.csv.gz", hour_of("dteday", "hr"), "cnt"), "h", 24, 24, 60, 24,
                         known=("workingday", "holiday", "weathersit", "temp", "hum")),
    "electricity": Task(csv("uci_electricity_2014_10clients.csv.gz", "time", "kw", ["client"],
                            names=["time", "kw", "client"]), "h", 24, 24, 14, 48),
    "rossmann": Task(stores(1, 60), "D", 7, 42, 3, 42, known=SHOP),
    "stallion": Task(csv("stallion.csv.gz", "date", "volume", ["agency", "sku"]), "MS", 12, 6, 2, 6, one_scale=True),
    "tourism": Task(csv("australia_tourism.csv.gz", "date_time", "Trips", ["Region", "Purpose"]), "QS", 4, 8, 2, 8),
}
FURTHER = {
    "price_np": Task(csv("epf_NP.csv.gz", "date", "OT"), "h", 24, 24, 60, 73,
                     known=("Grid load forecast", "Wind power forecast")),
    "ett2_four_days": Task(csv("ETTh2.csv.gz", "date", "OT"), "h", 24, 96, 40, 53, past=("HUFL", "MUFL", "LUFL")),
    "beijing_pm25": Task(csv("beijing_pm25.csv.gz", lambda table: table[["year", "month", "day", "hour"]], "pm2.5"),
                         "h", 24, 12, 60, 61, past=("DEWP", "TEMP", "PRES", "Iws")),
    "aep_week": Task(csv("as-found/AEP_hourly.csv", "Datetime", "AEP_MW"), "h", 24, 168, 40, 173),
    "m4_hourly": Task(csv("m4_hourly.csv.gz", lambda table: pd.Timestamp("2020-01-01") - pd.to_timedelta(
                          table.groupby("series_id").cumcount(ascending=False), "h"), "value", ["series_id"],
                          then=lambda table: table[table.series_id.isin(table.series_id.unique()[::5])]),
                      "h", 24, 48, 1, 48),
    "madrid_transit": Task(csv("as-found/public-transport-madrid.csv", "date", None,
                               then=stacked("metro", "bus", "road", "train")), "D", 7, 14, 10, 9),
    "exchange_rates": Task(csv("as-found/exchange_rate.csv", day_numbers, None, then=stacked(*"01234567")),
                           "D", 1, 10, 20, 13),
    "air_passengers": Task(csv("air_passengers.csv", "Month", "Passengers"), "MS", 12, 12, 5, 3),
}
# fmt: on
TASKS = MAIN | FURTHER
