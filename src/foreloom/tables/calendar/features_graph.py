"""The exportable form of the calendar's features, from local times in microseconds since 1970."""

import math

import numpy as np
from torch import Tensor

from foreloom.core.errors import SettingError
from foreloom.core.windows.arrays_graph import constant
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.features import COUNTED_FEATURES, FEATURES, counted_features
from foreloom.tables.calendar.instants import DAY, HOUR, month_start, months_of

_YEARS_BACK, _YEARS_AHEAD = 20, 30


class CalendarGraph:
    """A model's calendar features. Those that no formula gives are held for each day of the `years` around `tick`."""

    def __init__(self, names: tuple[str, ...], calendar: Calendar, holidays: str | None, tick: int) -> None:
        self.years = range(0)
        if set(names) & set(COUNTED_FEATURES):
            year = int(months_of(calendar.instants(np.array([tick]), np.zeros(1, dtype=np.int64)))[0]) // 12 + 1970
            self.years = range(max(year - _YEARS_BACK, 2), year + _YEARS_AHEAD + 1)
        self._days = np.arange(*month_start(12 * (np.array([self.years.start, self.years.stop]) - 1970)) // DAY)
        self._tables = counted_features(names, calendar, self._days * DAY, holidays)

    def covers(self, wall: Tensor) -> Tensor:
        """Return whether each time lies in the years whose features are held."""
        return (wall >= constant(self._days[0] * DAY)) & (wall < constant((self._days[-1] + 1) * DAY))

    def feature(self, name: str, wall: Tensor) -> Tensor:
        """Return a feature at each time. A time outside the years that are held gets their nearest day's counts."""
        if (table := self._tables.get(name)) is None:
            return formula_feature(name, wall)
        rows = (_floor(wall, DAY) - int(self._days[0])).clamp(0, len(table) - 1)
        return constant(table.astype(np.int16 if table.max() > 127 else np.int8))[rows].double()


def formula_feature(name: str, wall: Tensor) -> Tensor:
    """Return one of `FEATURES` at each time. Any but a wave is looked up in a table that the original fills."""
    compute, cycle = FEATURES[name].compute, FEATURES[name].cycle
    if name.endswith((" sin)", " cos)")):
        phase = math.asin(compute(np.zeros(1, dtype=np.int64))[0])
        return (wall.remainder(cycle).double() * constant(2 * math.pi / cycle) + constant(phase)).sin()
    match name:
        case "(hour)" | "(weekday)":
            times, rows = np.arange(0, cycle, HOUR), _floor(wall.remainder(cycle), HOUR)
        case "(day of month)":
            times, rows = np.arange(31) * DAY, _month_and_day(wall)[1]
        case "(month)":
            times, rows = month_start(np.arange(12)), _month_and_day(wall)[0]
        case _:
            template = "The calendar feature {name} cannot be exported; fit with `set=calendar_inputs=False`."
            raise SettingError("not-exportable", template, name=name)
    return constant(compute(times))[rows]


def _floor(values: Tensor, divisor: int) -> Tensor:
    return (values - values.remainder(divisor)).div(divisor, rounding_mode="trunc")


def _month_and_day(wall: Tensor) -> tuple[Tensor, Tensor]:
    """Return the month and the day of the month, each from 0. Years are counted from March, to put leap days last."""
    day = (_floor(wall, DAY) + 719_468).remainder(146_097)
    year = _floor(day - _floor(day, 1460) + _floor(day, 36_524) - _floor(day, 146_096), 365)
    day = day - (365 * year + _floor(year, 4) - _floor(year, 100))
    month = _floor(5 * day + 2, 153)
    return (month + 2).remainder(12), day - _floor(153 * month + 2, 5)
