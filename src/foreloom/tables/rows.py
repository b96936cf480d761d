"""A table's rows in order of series and time, placed on a calendar."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.core.errors import DataError
from foreloom.tables.calendar import Calendar
from foreloom.tables.dates import DateOrder
from foreloom.tables.duplicates import drop_duplicates
from foreloom.tables.keys import Keys
from foreloom.tables.series import SeriesIndex, index_series
from foreloom.tables.source import Source
from foreloom.tables.steps import infer_calendar
from foreloom.tables.times import Times, read_times
from foreloom.tables.units import DAY
from foreloom.tables.values import LARGEST, numbers, plain
from foreloom.tables.zones import from_wall


@dataclass(frozen=True, eq=False)
class Rows:
    source: Source
    keys: Keys
    calendar: Calendar
    date_order: DateOrder | None
    time_type: pa.DataType
    """The type to give times back in."""
    index: SeriesIndex
    phases: Ints
    """(series,)"""
    positions: Ints
    """(rows,) Where each row is in the source."""
    series: Ints
    ticks: Ints
    target: Floats
    duplicates: int
    """How many exact repeats of a row were dropped."""

    @cached_property
    def observed(self) -> Bools:
        return ~np.isnan(self.target)

    def extent(self, chosen: Bools) -> tuple[Ints, Ints]:
        """(series,) The first and last tick among the chosen rows. For a series with none, first exceeds last."""
        first, last = np.full(len(self.index), 2**62), np.full(len(self.index), -(2**62))
        np.minimum.at(first, self.series[chosen], self.ticks[chosen])
        np.maximum.at(last, self.series[chosen], self.ticks[chosen])
        return first, last

    def select(self, chosen: Bools) -> "Rows":
        """Only the chosen rows, and only the series that have any."""
        if chosen.all():
            return self
        kept, series = np.unique(self.series[chosen], return_inverse=True)
        rows = {name: getattr(self, name)[chosen] for name in ("positions", "ticks", "target")}
        return replace(self, index=self.index.take(kept), phases=self.phases[kept], series=series, **rows)

    def times(self, series: Ints, ticks: Ints) -> pa.Array:
        """The times of these ticks, in the type that the table had."""
        instants = pa.array(self.calendar.instants(ticks, self.phases[series]))
        if self.calendar.unit == "number":
            return instants
        return instants.cast(pa.timestamp("us", self.calendar.zone)).cast(self.time_type, safe=False)

    def when(self, series: int | np.integer, tick: int) -> str:
        """One time, for a message."""
        return str(self.times(np.array([series]), np.array([tick]))[0].as_py()).removesuffix(" 00:00:00")

    def tick_at(self, text: str) -> int:
        """The last tick at or before a time that is written as `when` writes it. The first series sets the phase."""
        source = Source(pa.table({"time": [text]}), "arrow", "the options")
        times = _as_in_training(read_times(source, "time"), self.calendar, source)
        near = self.calendar.locate(times.instants, np.zeros(1, dtype=np.int64))[0] + np.arange(-2, 2)
        return int(near[self.calendar.instants(near, self.phases[:1].repeat(len(near))) <= times.instants[0]][-1])


def arrange(
    source: Source,
    keys: Keys,
    *,
    calendar: Calendar | None = None,
    freq: str | None = None,
    date_order: DateOrder | None = None,
    with_target: bool = True,
) -> Rows:
    """Sort a table and place it on `calendar`, or on the one that `freq` or its own times give."""
    series, index = index_series(source, keys.ids)
    times = read_times(source, keys.time, date_order)
    if keys.time is None and keys.ids:  # Each series counts its own rows.
        order = np.argsort(series, kind="stable")
        times.instants[order] = np.arange(len(order)) - np.searchsorted(series[order], series[order])
    if calendar:
        times = _as_in_training(times, calendar, source)
    positions = drop_duplicates(source, keys, index, series, times.instants)
    series, times = series[positions], times._replace(instants=times.instants[positions])
    calendar = calendar or infer_calendar(times, series, freq)
    ticks, phases = calendar.locate(times.instants, series)
    if len(strays := np.flatnonzero(calendar.instants(ticks, phases[series]) != times.instants)):
        row = int(positions[strays[0]])
        written = source.column(keys.time)[row].as_py() if keys.time else row
        raise DataError(
            f"The time {str(written)!r} in {source.place(row)} of {source.title} is off the step of "
            f"{calendar.describe()}{f', as are {len(strays) - 1:,} more' * (len(strays) > 1)}; "
            "correct it, or fit with the right step as --freq."
        )
    targets = [
        _target(source, name)[positions] if with_target else np.full(len(ticks), np.nan) for name in keys.targets
    ]
    if (count := len(targets)) > 1:
        series = (np.arange(count)[:, None] * len(index) + series).ravel()
        index = index.for_each("target" if "target" not in keys.names else "target_column", keys.targets)
    return Rows(
        source, keys, calendar, times.order, _time_type(source, keys, times, calendar), index, np.tile(phases, count),
        np.tile(positions, count), series, np.tile(ticks, count), np.concatenate(targets),
        source.table.num_rows - len(positions),
    )  # fmt: skip


def _target(source: Source, name: str) -> Floats:
    values = numbers(source, name)
    if len(huge := np.flatnonzero(np.abs(values) > LARGEST)):
        raise DataError(
            f"The target {name!r} is {values[huge[0]]} in {source.place(huge[0])} of {source.title}; "
            "correct it or leave the cell blank."
        )
    return values


def _as_in_training(times: Times, calendar: Calendar, source: Source) -> Times:
    if (times.kind == "number") != (calendar.unit == "number"):
        wanted = "plain numbers" if calendar.unit == "number" else "dates"
        raise DataError(f"The model's times are {wanted}, but those in {source.title} are not; write them alike.")
    if times.zone and not calendar.zone:
        raise DataError(f"The model's times have no time zone, but those in {source.title} do; write them alike.")
    return times if times.zone else times._replace(instants=from_wall(times.instants, calendar.zone))


def _time_type(source: Source, keys: Keys, times: Times, calendar: Calendar) -> pa.DataType:
    if calendar.unit == "number":
        return pa.int64()
    given = plain(source.column(str(keys.time)).slice(0, 1)).type
    if pa.types.is_timestamp(given):
        return pa.timestamp(given.unit, given.tz or calendar.zone)
    dates = times.kind == "date" and calendar.duration >= DAY and not calendar.zone
    return pa.date32() if dates else pa.timestamp("us", calendar.zone)
