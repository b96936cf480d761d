"""When a forecast is issued. It sees the rows before that moment, and its first step is the one that holds it."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError, SettingError, warn
from foreloom.core.notice import Notice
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
    """Return the microseconds since midnight, if the origin is only a time of day."""
    match = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?", origin.strip())
    return None if match is None else int(match[1]) * HOUR + int(match[2]) * MINUTE + int(match[3] or 0) * SECOND


def is_dated(origin: str) -> bool:
    """Return whether an origin names one fixed moment."""
    return origin != NOW and clock_of(origin) is None


def clock_after(rows: Rows, cutoff: int) -> int:
    """Return the time of day of the origin that has this cutoff."""
    return int(rows.calendar.wall(rows.instants(np.array([cutoff + 1])))[0] % DAY)


def _cutoffs(rows: Rows, instants: Ints) -> Ints:
    return ticks_holding(rows.calendar, rows.reading.anchor, instants) - 1


def daily_cutoffs(rows: Rows, clock: int, first: int, last: int) -> Ints:
    """Return the ascending cutoffs of an origin at this local time of each day, from before `first` to after `last`."""
    calendar = rows.calendar
    low, high = calendar.wall(rows.instants(np.array([first, last + 1]))) // DAY
    days = np.arange(low - 7, high + 8)
    cutoffs = _cutoffs(rows, from_wall(days * DAY + clock, calendar.zone))
    if calendar.slots:  # No forecast is issued on a day that has no steps.
        open_days = calendar.wall(rows.instants(np.stack([cutoffs, cutoffs + 1]).ravel())).reshape(2, -1) // DAY
        cutoffs = cutoffs[(open_days == days).any(axis=0)]
    return np.unique(cutoffs)


def cutoff_of(rows: Rows, origin: str, limit: int | None = None) -> int:
    """Return the last tick that an origin sees.

    A time of day stands for its latest passing up to the tick `limit`, which is by default just after the data ends.
    """
    calendar = rows.calendar
    if calendar.unit == "number" and not is_dated(origin):
        raise SettingError(
            "needs-dates",
            "`origin={origin}` needs dates, but this table's times are plain numbers; give one of them.",
            origin=origin,
        )
    if (clock := clock_of(origin)) is not None:
        limit = int(rows.ends.max()) + int(_LATEST_EXPORT // calendar.duration) if limit is None else limit
        cutoffs = daily_cutoffs(rows, clock, limit, limit)
        return int(cutoffs[cutoffs <= limit][-1])
    if origin == NOW:  # Times without a zone are taken to be on this machine's clock.
        now = (datetime.now(UTC) if calendar.zone else datetime.now()).replace(tzinfo=None)
        return int(_cutoffs(rows, np.array([now], dtype="datetime64[us]").astype(np.int64))[0])
    source, reading = Source(pa.table({"time": [origin]}), "arrow", "the origin"), rows.reading
    try:
        times = read_times_as(
            source, {"time": "time"}, reading.replace(time_format=reading.time_format or "number"), saved=True
        )
        return int(_cutoffs(rows, as_in_training(times, calendar, source).instants)[0])
    except DataError:
        example = rows.when(0, int(rows.ends.max()) + 1)
        others = "" if calendar.unit == "number" else ", a time of day such as 10:00, or now"
        raise SettingError(
            "unreadable-origin",
            "`origin` cannot be {origin!r}; give a time such as '{example}'{others}.",
            origin=origin,
            example=example,
            others=others,
        ) from None


def as_of(rows: Rows, origin: str) -> Rows:
    """Return the table as it stood at an origin: later targets are blank, and every series is forecast from there."""
    cutoff = cutoff_of(rows, origin)
    first, last = rows.extent(rows.observed)
    if cutoff < first.min() or cutoff - last.max() > max(last.max() - first.min(), 100):
        where = "not after the start" if cutoff < first.min() else "long after the end"
        raise DataError(
            "origin-outside",
            "`origin={origin}` is {where} of the data, which runs {span}; check its date.",
            origin=origin,
            where=where,
            span=rows.span(),
        )
    if len(later := np.flatnonzero(first > cutoff)):
        template = "{count:,} series have no value before the origin and are left out, such as {series}."
        warn(Notice("later-series", template, count=len(later), series=rows.index.name(later[0])))
    seen = replace(rows, target=np.where(rows.ticks <= cutoff, rows.target, np.nan), until=cutoff)
    return seen.select((first <= cutoff)[rows.series])


def refuse_stale(rows: Rows, origin: str | None, most: int, max_age: int | str) -> None:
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
        raise DataError(
            "stale-data",
            "The data is stale: {series} ends at {last}, {age:,} steps before {moment}, which is more than "
            "`max_age={max_age}`{more}; export newer rows.",
            series=rows.index.name(series),
            last=rows.when(series, last[series]),
            age=int(cutoff - last[series]),
            moment=moment,
            max_age=max_age,
            more=f", and {len(stale) - 1:,} more series are too" if len(stale) > 1 else "",
        )


def report_early(rows: Rows) -> None:
    """Warn of series that end before the others, or before the origin."""
    last, end = rows.extent(rows.observed)[1], int(rows.ends.max())
    if rows.reading.open or not rows.keys.time or not len(early := np.flatnonzero(last < end)):
        return
    series = early[last[early].argmin()]
    example = f"{rows.index.name(series)} ends at {rows.when(series, last[series])}"
    if rows.until is None:
        template = (
            "{count:,} of {total:,} series end before the others, so their forecasts start earlier "
            "({example}); `origin={origin}` aligns them."
        )
    else:
        template = (
            "{count:,} of {total:,} series end before the origin, {origin}, so the steps "
            "up to it count as missing ({example})."
        )
    origin = rows.when(last.argmax() if rows.until is None else series, end + 1)
    warn(Notice("early-series", template, count=len(early), total=len(last), example=example, origin=origin))
