"""When a forecast is issued. It sees the rows before that moment, and its first step is the one that holds it."""

import re
import warnings
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError, ForeloomWarning, SettingError
from foreloom.tables.calendar.anchors import ticks_holding
from foreloom.tables.calendar.instants import DAY, HOUR, MINUTE, SECOND
from foreloom.tables.calendar.zones import from_wall
from foreloom.tables.parse.times.instants import as_in_training, read_times_as
from foreloom.tables.rows.rows import Rows
from foreloom.tables.source import Source

NOW = "now"
_LATEST_EXPORT = 6 * HOUR
"""Data that ends at most this long before a time of day is taken to have been exported for it."""


def clock_of(origin: str) -> int | None:
    """Microseconds since midnight, if the origin is only a time of day."""
    match = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?", origin.strip())
    return None if match is None else int(match[1]) * HOUR + int(match[2]) * MINUTE + int(match[3] or 0) * SECOND


def is_dated(origin: str) -> bool:
    return origin != NOW and clock_of(origin) is None


def clock_after(rows: Rows, cutoff: int) -> int:
    """The time of day of the origin that has this cutoff."""
    return int(rows.calendar.wall(rows.instants(np.array([cutoff + 1])))[0] % DAY)


def _cutoffs(rows: Rows, instants: Ints) -> Ints:
    return ticks_holding(rows.calendar, rows.reading.anchor, instants) - 1


def _require_dates(rows: Rows, origin: str) -> None:
    if rows.calendar.unit == "number":
        raise SettingError(
            f"--origin {origin} needs dates, but this table's times are plain numbers; give one of them."
        )


def daily_cutoffs(rows: Rows, clock: int, first: int, last: int) -> Ints:
    """The ascending cutoffs of an origin at this local time of every day, from a little before to after two ticks."""
    calendar = rows.calendar
    low, high = calendar.wall(rows.instants(np.array([first, last + 1]))) // DAY
    days = np.arange(low - 7, high + 8)
    cutoffs = _cutoffs(rows, from_wall(days * DAY + clock, calendar.zone))
    if calendar.slots:  # No forecast is issued on a day that has no steps.
        open_days = calendar.wall(rows.instants(np.stack([cutoffs, cutoffs + 1]).ravel())).reshape(2, -1) // DAY
        cutoffs = cutoffs[(open_days == days).any(axis=0)]
    return np.unique(cutoffs)


def cutoff_of(rows: Rows, origin: str, limit: int | None = None) -> int:
    """The last tick that an origin sees. A time of day is its latest passing up to `limit`, or that the data nears."""
    calendar = rows.calendar
    if (clock := clock_of(origin)) is not None:
        _require_dates(rows, origin)
        limit = int(rows.ends.max()) + int(_LATEST_EXPORT // calendar.duration) if limit is None else limit
        cutoffs = daily_cutoffs(rows, clock, limit, limit)
        return int(cutoffs[cutoffs <= limit][-1])
    if origin == NOW:  # Times without a zone are taken to be on this machine's clock.
        _require_dates(rows, origin)
        now = (datetime.now(UTC) if calendar.zone else datetime.now()).replace(tzinfo=None)
        return int(_cutoffs(rows, np.array([now], dtype="datetime64[us]").astype(np.int64))[0])
    source, reading = Source(pa.table({"time": [origin]}), "arrow", "--origin"), rows.reading
    try:
        times = read_times_as(
            source, {"time": "time"}, reading.replace(time_format=reading.time_format or "number"), saved=True
        )
        return int(_cutoffs(rows, as_in_training(times, calendar, source).instants)[0])
    except DataError:
        example = rows.when(0, int(rows.ends.max()) + 1)
        others = ", a time of day such as 10:00, or now" * (calendar.unit != "number")
        raise SettingError(f"--origin cannot be {origin!r}; give a time such as '{example}'{others}.") from None


def as_of(rows: Rows, origin: str) -> Rows:
    """The table as it stood at an origin: later targets are blank, and every series is forecast from there."""
    cutoff = cutoff_of(rows, origin)
    first, last = rows.extent(rows.observed)
    if cutoff < first.min() or cutoff - last.max() > max(last.max() - first.min(), 100):
        where = "not after the start" if cutoff < first.min() else "long after the end"
        span = f"from {rows.when(first.argmin(), first.min())} to {rows.when(last.argmax(), last.max())}"
        raise DataError(f"--origin {origin} is {where} of the data, which runs {span}; check its date.")
    if len(unborn := np.flatnonzero(first > cutoff)):
        told = f"{len(unborn):,} series have no value before the origin and are left out, such as"
        warnings.warn(f"{told} {rows.index.name(unborn[0])}.", ForeloomWarning, stacklevel=2)
    seen = replace(rows, target=np.where(rows.ticks <= cutoff, rows.target, np.nan), until=cutoff)
    return seen.select((first <= cutoff)[rows.series])


def refuse_stale(rows: Rows, origin: str | None, most: int, said: int | str) -> None:
    """Refuse a series that lacks more than `most` steps before a dated origin, or else before this moment."""
    last = rows.extent(rows.observed)[1]
    if rows.reading.open:  # A series that has been closed lately is as fresh as the table.
        last = np.full_like(last, rows.ticks[rows.observed | ~rows.is_open].clip(max=rows.ends.max()).max())
    if (origin and is_dated(origin)) or rows.calendar.unit == "number":
        cutoff, moment = int(rows.ends.max()), "the origin" if origin else "the newest series ends"
    else:
        cutoff, moment = cutoff_of(rows, NOW), "now"
    if len(stale := np.flatnonzero(cutoff - last > most)):
        series = stale[last[stale].argmin()]
        more = f", and {len(stale) - 1:,} more series are too" * (len(stale) > 1)
        raise DataError(
            f"The data is stale: {rows.index.name(series)} ends at {rows.when(series, last[series])}, "
            f"{cutoff - last[series]:,} steps before {moment}, which is more than --max-age {said}{more}; "
            "export newer rows."
        )


def report_early(rows: Rows) -> None:
    """Warn of series that end before the others, or before the origin."""
    last, end = rows.extent(rows.observed)[1], int(rows.ends.max())
    if rows.reading.open or not rows.keys.time or not len(early := np.flatnonzero(last < end)):
        return
    series = early[last[early].argmin()]
    example = f"{rows.index.name(series)} ends at {rows.when(series, last[series])}"
    if rows.until is None:
        told = (
            f"{len(early):,} of {len(last):,} series end before the others, so their forecasts start earlier "
            f"({example}); --origin '{rows.when(last.argmax(), end + 1)}' aligns them."
        )
    else:
        told = (
            f"{len(early):,} of {len(last):,} series end before the origin, {rows.when(series, end + 1)}, so the steps "
            f"up to it count as missing ({example})."
        )
    warnings.warn(told, ForeloomWarning, stacklevel=2)
