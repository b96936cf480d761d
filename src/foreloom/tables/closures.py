"""Weekdays on which a market or a business is shut, so that they are neither gaps nor forecast."""

import numpy as np

from foreloom.core.arrays import Ints
from foreloom.tables.calendar import Calendar
from foreloom.tables.features import holiday_days
from foreloom.tables.units import DAY, months_of

_EXCHANGES = ("XNYS", "XLON", "XETR", "XPAR", "XSHG", "XHKG", "XJPX", "XNSE", "XTSE", "XASX", "XKRX", "BVMF", "XECB")
_YEARS_AHEAD = 25
_FEWEST, _EXPLAINED = 3, 0.8
"""An exchange is recognised by at least this many holidays, and by this share of the weekdays that have no row."""


def with_holidays(calendar: Calendar, instants: Ints, place: str | None) -> Calendar:
    """The calendar without the holidays of `place`, or of the exchange whose trading days the rows keep."""
    if calendar.unit != "time" or DAY % calendar.step or (place or "").lower() == "none":
        return calendar
    if place is None and {slot * calendar.step // DAY for slot in calendar.slots} != {0, 1, 2, 3, 4}:
        return calendar
    days = np.unique(calendar.wall(instants) // DAY)
    first, last = (int(month) // 12 + 1970 for month in months_of(days[[0, -1]] * DAY))
    if (place := place or _exchange(days, range(first, last + 1))) is None:
        return calendar
    closed = np.setdiff1d(holiday_days(place, range(first, last + _YEARS_AHEAD)), days)
    return calendar.replace(closed=closed.tolist(), closure=place.upper(), on_wall=True)


def _exchange(days: Ints, years: range) -> str | None:
    span = np.arange(days[0], days[-1])
    absent = np.setdiff1d(span[np.is_busday(span.astype("datetime64[D]"))], days)
    if not _FEWEST <= len(absent) <= len(days) / 8 or len(years) > 150:
        return None
    for code in _EXCHANGES:
        shut = holiday_days(code, years)
        explained = np.isin(absent, shut).sum()
        if explained >= max(_FEWEST, _EXPLAINED * len(absent)) and np.isin(shut, days).sum() <= explained / 20:
            return code
    return None
