"""Known inputs that the calendar gives for free."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Floats, Ints
from foreloom.core.errors import SettingError, listing, warn
from foreloom.core.notice import Notice
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.holiday_lists import (
    RECENT_YEARS,
    find_place,
    holiday_days,
    regional_days,
    worked_days,
    years_of,
)
from foreloom.tables.calendar.instants import DAY, HOUR, MINUTE, SECOND, WEEK, month_start, months_of, weekday_of

_YEAR = 31_556_952 * SECOND
_MANY = 2000


class Feature(NamedTuple):
    """A feature is an input that a formula gives from the local time."""

    levels: int
    """The number of a category's codes, with 0 for unknown. A number has none."""
    compute: Callable[[Ints], np.ndarray]
    """The function that takes local times to numbers, or to codes from 1."""
    cycle: int = 0
    """The microseconds after which the feature repeats, or 0 if it does not."""


def _wave(wave: Callable[[Floats], Floats], cycle: int) -> Feature:
    return Feature(0, lambda wall: wave(2 * np.pi * (wall % cycle) / cycle), cycle)


FEATURES = {
    "(minute sin)": _wave(np.sin, HOUR),
    "(minute cos)": _wave(np.cos, HOUR),
    "(time of day sin)": _wave(np.sin, DAY),
    "(time of day cos)": _wave(np.cos, DAY),
    "(hour)": Feature(25, lambda wall: wall % DAY // HOUR + 1, DAY),
    "(weekday)": Feature(8, lambda wall: weekday_of(wall) + 1, WEEK),
    "(day of month)": Feature(0, lambda wall: (wall - month_start(months_of(wall))) // DAY / 30),
    "(time of year sin)": _wave(np.sin, _YEAR),
    "(time of year cos)": _wave(np.cos, _YEAR),
    "(month)": Feature(13, lambda wall: months_of(wall) % 12 + 1),
}
HOLIDAY, NEAR_HOLIDAY = "(holiday)", "(holiday eve or morrow)"
REGIONAL_HOLIDAY, WORKED_WEEKEND, STEP_LENGTH = "(regional holiday)", "(working weekend day)", "(days in step)"
HOLIDAY_FEATURES = (HOLIDAY, NEAR_HOLIDAY, REGIONAL_HOLIDAY, WORKED_WEEKEND)
COUNTED_FEATURES = (*HOLIDAY_FEATURES, STEP_LENGTH)
"""The features that count days in or beside a step, and that no formula gives from its time alone."""


def choose_features(calendar: Calendar, span_ticks: int, holidays: str | None) -> tuple[str, ...]:
    """Return the features that vary at this step, and whose cycle the history has been round more than once."""
    step = calendar.duration
    span = span_ticks * calendar.spacing
    in_months = calendar.cycle == "month" and bool(calendar.slots)
    if holidays and calendar.unit == "number":
        raise SettingError(
            "needs-dates", "Holidays need dates, but this table's times are plain numbers; name a `time` column."
        )
    wanted = {
        ("(minute sin)", "(minute cos)"): step <= MINUTE and span >= 3 * HOUR,
        ("(time of day sin)", "(time of day cos)"): step < DAY and span >= 2 * DAY,
        ("(hour)",): step < DAY and span >= 7 * DAY,
        ("(weekday)",): step < WEEK and span >= 2 * WEEK,
        ("(day of month)",): (len(calendar.slots) > 1 if in_months else DAY <= step <= WEEK) and span >= 180 * DAY,
        ("(time of year sin)", "(time of year cos)"): step <= _YEAR / 4 and span >= 1.5 * _YEAR,
        ("(month)",): (in_months or (calendar.unit == "month" and calendar.step < 12)) and span >= 2 * _YEAR,
        (STEP_LENGTH,): calendar.labels is not None,
        (HOLIDAY,): bool(holidays),
        (NEAR_HOLIDAY,): bool(holidays) and step <= DAY,
        (REGIONAL_HOLIDAY,): bool(holidays and len(regional_days(holidays, RECENT_YEARS))),
        (WORKED_WEEKEND,): bool(holidays and len(worked_days(holidays, RECENT_YEARS))),
    }
    if holidays and wanted[REGIONAL_HOLIDAY,]:
        _report_regions(holidays)
    return tuple(name for names, chosen in wanted.items() if chosen for name in names)


def _report_regions(country: str) -> None:
    place = find_place(country)
    regions = listing((f"{place}-{region}" for region in place.listed().subdivisions), most=4)
    days = regional_days(country, RECENT_YEARS)[-3:].astype("datetime64[D]")
    template = (
        "Holidays in {place} differ by region, so those that most regions keep are counted too, such as "
        "{days}; for an exact list, give `holidays` a region: {regions}."
    )
    warn(Notice("regional-holidays", template, place=str(place), days=", ".join(map(str, days)), regions=regions))


def compute_features(
    names: tuple[str, ...], calendar: Calendar, ticks: Ints, phases: Ints, holidays: str | None
) -> list[np.ndarray]:
    """Return each named feature at each tick."""
    if not names:
        return []
    rows: Ints | slice = slice(None)
    if (phases == phases[0]).all() and np.ptp(ticks) < len(ticks) // 2:  # Series share times: work each out once.
        rows, ticks = ticks - ticks.min(), np.arange(ticks.min(), ticks.max() + 1)
        phases = np.full(len(ticks), phases[0])
    wall = calendar.wall(calendar.instants(ticks, phases))
    flags = counted_features(names, calendar, wall, holidays)
    step = int(wall[1] - wall[0]) if len(wall) > _MANY and (np.diff(wall) == wall[1] - wall[0]).all() else 0

    def compute(feature: Feature) -> np.ndarray:
        if 0 < step <= feature.cycle and feature.cycle % step == 0:  # Even steps go round one cycle again and again.
            return np.resize(feature.compute(wall[: feature.cycle // step]), len(wall))
        return feature.compute(wall)

    values = (flags[name] if name in flags else compute(FEATURES[name]) for name in names)
    return [each.astype(np.int32 if each.dtype.kind == "i" else np.float64, copy=False)[rows] for each in values]


def counted_features(names: tuple[str, ...], calendar: Calendar, wall: Ints, place: str | None) -> dict[str, Floats]:
    """Return the days of each kind in the steps at these local times; and -1 before a holiday, +1 after one.

    Holidays include those that most regions keep only if `names` has the feature that tells the two kinds apart.
    """
    if not set(names) & set(COUNTED_FEATURES):
        return {}
    first, stop = calendar.days_covered(wall)
    features = {STEP_LENGTH: (stop - first).astype(np.float64)}
    if not place:
        return features

    def count(dates: Ints, start: Ints, end: Ints) -> Floats:
        return (np.searchsorted(dates, end) - np.searchsorted(dates, start)).astype(np.float64)

    days = wall // DAY
    years = years_of(days)
    years = range(years.start - 1, years.stop + 1)
    dates = holiday_days(place, years)
    if REGIONAL_HOLIDAY in names:
        features[REGIONAL_HOLIDAY] = count(regional_days(place, years), first, stop)
        dates = np.union1d(dates, regional_days(place, years))
    if WORKED_WEEKEND in names:
        features[WORKED_WEEKEND] = count(worked_days(place, years), first, stop)
    near = count(dates, days - 1, days) - count(dates, days + 1, days + 2)
    return features | {HOLIDAY: count(dates, first, stop), NEAR_HOLIDAY: near}
