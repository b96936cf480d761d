"""Weekdays on which a market or a business is shut, so that they are neither gaps nor forecast."""

import numpy as np

from foreloom.core.arrays import Ints
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.holiday_lists import find_place, holiday_days, regional_days, worked_days, years_of
from foreloom.tables.calendar.inference import open_slots
from foreloom.tables.calendar.instants import DAY, weekday_of

_EXCHANGES = ("XNYS", "XLON", "XETR", "XPAR", "XSHG", "XHKG", "XJPX", "XNSE", "XTSE", "XASX", "XKRX", "BVMF", "XECB")
_WORKING_WEEK = {0, 1, 2, 3, 4}
_YEARS_AHEAD = 25
_FEWEST, _EXPLAINED = 3, 0.8
"""An exchange is recognised by at least this many holidays, and by this share of the weekdays that have no row."""


def with_holidays(calendar: Calendar, instants: Ints, place: str | None) -> Calendar:
    """Return the calendar without the holidays of `place`, or of the exchange whose trading days the rows keep."""
    if calendar.unit != "time" or DAY % calendar.step or calendar.labels or (place or "").lower() == "none":
        return calendar
    if place is None and _weekdays(calendar) != _WORKING_WEEK:
        return calendar
    wall = calendar.wall(instants)
    days = np.unique(wall // DAY)
    if (place := place or _exchange(days, years_of(days))) is None:
        return calendar
    years = range(years_of(days).start, years_of(days)[-1] + _YEARS_AHEAD)
    calendar = _with_worked_days(calendar, wall, days, worked_days(place, years))
    closed, regional = holiday_days(place, years), regional_days(place, years)
    # Whether this region keeps the holidays that most do is for the rows to say, on the weekdays that have any.
    if not _mostly_have_rows(regional[np.isin(weekday_of(regional * DAY), weekday_of(days * DAY))], days):
        closed = np.union1d(closed, regional)
    return calendar.replace(closed=np.setdiff1d(closed, days).tolist(), closure=str(find_place(place)), on_wall=True)


def _weekdays(calendar: Calendar) -> set[int]:
    """Return the days of the week that have slots, which is none if the slots do not repeat weekly."""
    return {slot * calendar.step // DAY for slot in calendar.slots if calendar.cycle == "week"}


def _mostly_have_rows(dates: Ints, days: Ints) -> bool | None:
    """Return whether some ascending days hold most of the dates within their span, or None if no date is in it."""
    dates = dates[(dates >= days[0]) & (dates <= days[-1])]
    return bool(np.isin(dates, days).mean() >= 0.5) if len(dates) else None


def _with_worked_days(calendar: Calendar, wall: Ints, days: Ints, worked: Ints) -> Calendar:
    """Return the calendar with the weekend days that the country works, unless the rows show that they are not kept."""
    if not len(worked) or calendar.cycle != "week":
        return calendar
    regular, on_worked = calendar, np.isin(wall // DAY, worked)
    if on_worked.any() and not on_worked.all() and _weekdays(calendar) != _WORKING_WEEK:
        # Those days' rows made their weekdays look open.
        regular = calendar.replace(slots=open_slots(wall[~on_worked], calendar.step))
    if not regular.slots:
        return calendar
    worked = worked[~np.isin(weekday_of(worked * DAY), list(_weekdays(regular)))]
    is_kept = _mostly_have_rows(worked, days)
    if not (is_kept or (is_kept is None and _weekdays(regular) == _WORKING_WEEK)):
        worked = np.intersect1d(worked, days)
    opened = regular.replace(opened=worked.tolist(), on_wall=True)
    if not on_worked.any():
        return opened
    return opened if opened.is_open(opened.from_clock(wall[on_worked])).all() else calendar


def _exchange(days: Ints, years: range) -> str | None:
    """Return the exchange whose holidays explain the weekdays that these ascending days lack, if one does."""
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
