"""Times as whole microseconds since 1970, and calendar arithmetic on them."""

import numpy as np

from foreloom.core.arrays import Bools, Ints

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
MONDAY = 4 * DAY
"""The first one of 1970."""
EARLIEST, LATEST = -719_162 * DAY, 2_932_897 * DAY - 1
"""The ends of the years 1 and 9999."""


def months_of(wall: Ints) -> Ints:
    """Months since January 1970."""
    return wall.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def month_start(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)


def weekday_of(wall: Ints) -> Ints:
    """Monday is 0."""
    return (wall - MONDAY) // DAY % 7


def date_of(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> tuple[Ints, Bools]:
    """Midnight of each date, and whether there is such a date."""
    valid = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    date = month_start(months) + (np.where(valid, day, 1).astype(np.int64) - 1) * DAY
    return date, valid & (months_of(date) == months)


def years_of(wall: Ints) -> Ints:
    return months_of(wall) // 12 + 1970
