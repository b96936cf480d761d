"""Known inputs that the calendar gives for free."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Floats, Ints
from foreloom.core.errors import SettingError, suggest
from foreloom.tables.calendar import Calendar
from foreloom.tables.units import DAY, HOUR, MINUTE, SECOND, WEEK, month_start, months_of, weekday_of

_YEAR = 31_556_952 * SECOND
_MANY = 2000


class Feature(NamedTuple):
    levels: int
    compute: Callable[[Ints], np.ndarray]
    """From local times to numbers, or to codes from 1."""
    cycle: int = 0
    """After how long it repeats; 0 if it does not."""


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


def choose_features(calendar: Calendar, span_ticks: int, holidays: str | None) -> tuple[str, ...]:
    """The features that vary at this step, and whose cycle the history has been round more than once."""
    step = calendar.duration
    span = span_ticks * (WEEK / len(calendar.slots) if calendar.slots else step)
    if holidays and calendar.unit == "number":
        raise SettingError("Holidays need dates, but this table's times are plain numbers; name a --time column.")
    wanted = {
        ("(minute sin)", "(minute cos)"): step <= MINUTE and span >= 3 * HOUR,
        ("(time of day sin)", "(time of day cos)"): step < DAY and span >= 2 * DAY,
        ("(hour)",): step < DAY and span >= 7 * DAY,
        ("(weekday)",): step < WEEK and span >= 2 * WEEK,
        ("(day of month)",): DAY <= step <= WEEK and span >= 180 * DAY,
        ("(time of year sin)", "(time of year cos)"): step <= _YEAR / 4 and span >= 1.5 * _YEAR,
        ("(month)",): calendar.unit == "month" and calendar.step < 12 and span >= 2 * _YEAR,
        (HOLIDAY,): bool(holidays),
        (NEAR_HOLIDAY,): bool(holidays) and step <= DAY,
    }
    return tuple(name for names, chosen in wanted.items() if chosen for name in names)


def compute_features(
    names: tuple[str, ...], calendar: Calendar, ticks: Ints, phases: Ints, holidays: str | None
) -> list[np.ndarray]:
    """Each named feature at each tick."""
    if not names:
        return []
    rows: Ints | slice = slice(None)
    if (phases == phases[0]).all() and np.ptp(ticks) < len(ticks) // 2:  # Series share times: work each out once.
        rows, ticks = ticks - ticks.min(), np.arange(ticks.min(), ticks.max() + 1)
        phases = np.full(len(ticks), phases[0])
    wall = calendar.wall(calendar.instants(ticks, phases))
    flags = holiday_features(holidays, calendar, wall) if holidays else {}
    step = int(wall[1] - wall[0]) if len(wall) > _MANY and (np.diff(wall) == wall[1] - wall[0]).all() else 0

    def compute(feature: Feature) -> np.ndarray:
        if 0 < step <= feature.cycle and feature.cycle % step == 0:  # Even steps go round one cycle again and again.
            return np.resize(feature.compute(wall[: feature.cycle // step]), len(wall))
        return feature.compute(wall)

    values = (flags[name] if name in flags else compute(FEATURES[name]) for name in names)
    return [each.astype(np.int32 if each.dtype.kind == "i" else np.float64, copy=False)[rows] for each in values]


def holiday_features(place: str, calendar: Calendar, wall: Ints) -> dict[str, Floats]:
    """The number of holidays in each step; and -1 on the day before one, +1 on the day after."""
    days = wall // DAY
    first, last = (int(month) // 12 + 1970 for month in months_of(np.array([wall.min(), wall.max()])))
    dates = holiday_days(place, range(first - 1, last + 2))

    def count(start: Ints, stop: Ints) -> Floats:
        return (np.searchsorted(dates, stop) - np.searchsorted(dates, start)).astype(np.float64)

    if calendar.unit == "month":  # A date late in its month labels the period that ends there.
        months = months_of(wall)
        months = np.where(wall - month_start(months) >= 25 * DAY, months + 1 - calendar.step, months)
        return {HOLIDAY: count(month_start(months) // DAY, month_start(months + calendar.step) // DAY)}
    near = count(days - 1, days) - count(days + 1, days + 2)
    return {HOLIDAY: count(days, days + max(calendar.step // DAY, 1)), NEAR_HOLIDAY: near}


@lru_cache(maxsize=64)
def holiday_days(place: str, years: range) -> Ints:
    """The holidays of a country (DE), a part of one (DE-BY) or an exchange (XNYS), as sorted days since 1970."""
    import holidays

    country, _, part = place.strip().upper().partition("-")
    try:
        if len(country) > 3 and country in holidays.list_supported_financial():
            dates = holidays.financial_holidays(country, years=years)
        else:
            dates = holidays.country_holidays(country, subdiv=part or None, years=years)
    except NotImplementedError:
        supported = holidays.list_supported_countries()
        fix = (
            suggest(part, supported[country]) if supported.get(country) else "use an ISO code such as US, DE or DE-BY."
        )
        raise SettingError(f"There are no holidays for {place!r}; {fix}") from None
    return np.sort(np.array(list(dates), dtype="datetime64[D]")).astype(np.int64)
