"""Times as whole microseconds since 1970, and calendar arithmetic on them."""

from typing import Literal, NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Ints

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
MONDAY = 4 * DAY
"""The instant at which the first Monday of 1970 begins."""
EARLIEST, LATEST = -719_162 * DAY, 2_932_897 * DAY - 1
"""The first instant of the year 1 and the last of the year 9999."""


DateOrder = Literal["ymd", "dmy", "mdy"]
TimeFormat = Literal[
    "number", "digits", "yymmdd", "ddmmyyyy", "mmddyyyy", "yyyyddd", "yyyyq", "years", "mid-months", "decimal-years",
    "excel", "epoch-s", "epoch-ms", "epoch-us", "epoch-ns",
    "iso-weeks", "mmwr-weeks", "sunday-weeks", "monday-weeks", "jan1-sunday-weeks", "jan1-monday-weeks",
]  # fmt: skip


class Times(NamedTuple):
    """The time of each row of a table, and how it was written."""

    instants: Ints
    """(rows,) Microseconds since 1970, in UTC where there is a zone, or the column's numbers times 10 ** decimals."""
    kind: Literal["number", "date", "datetime"]
    zone: str | None = None
    order: DateOrder | None = None
    """The order of day and month, where the text left that open."""
    format: TimeFormat | None = None
    """What the column's numbers stood for, or how its weeks were numbered."""
    decimals: int = 0
    years: tuple[int, int] | None = None
    """The first and the last year, where the times are dates or two-digit years."""
    notes: tuple[str, ...] = ()


def months_of(wall: Ints) -> Ints:
    """Return the month of each local time, counted from January 1970."""
    return wall.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def month_start(months: Ints) -> Ints:
    """Return the local time at which each month begins. Months count from January 1970."""
    return months.astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)


def weekday_of(wall: Ints) -> Ints:
    """Return the weekday of each local time. Monday is 0."""
    return (wall - MONDAY) // DAY % 7


def date_of(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> tuple[Ints, Bools]:
    """Return the midnight of each date, and whether there is such a date."""
    valid = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    date = month_start(months) + (np.where(valid, day, 1).astype(np.int64) - 1) * DAY
    return date, valid & (months_of(date) == months)


def years_of(wall: Ints) -> Ints:
    """Return the year of each local time."""
    return months_of(wall) // 12 + 1970
