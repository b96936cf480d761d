"""Calendar features from local times, given as microseconds since 1970."""

import math

import numpy as np
from torch import Tensor

from foreloom.core.errors import SettingError
from foreloom.core.windows.arrays_graph import constant
from foreloom.tables.calendar.features import COUNTED_FEATURES, FEATURES, counted_features
from foreloom.tables.calendar.instants import DAY, HOUR, MONDAY, month_start, months_of
from foreloom.tables.schema.schema import Schema

_YEARS_BACK, _YEARS_AHEAD = 20, 30


def holiday_years(schema: Schema, tick: int) -> range:
    """The years whose holidays and lengths of periods the graph holds, around the last tick that the model has seen."""
    year = int(months_of(schema.calendar.instants(np.array([tick]), np.zeros(1, dtype=np.int64)))[0]) // 12 + 1970
    return range(max(year - _YEARS_BACK, 2), year + _YEARS_AHEAD + 1)


def _floor(values: Tensor, divisor: int) -> Tensor:
    return (values - values.remainder(divisor)).div(divisor, rounding_mode="trunc")


def _month_and_day(wall: Tensor) -> tuple[Tensor, Tensor]:
    """Each from 0. Years are counted from March, which puts the leap day last."""
    day = (_floor(wall, DAY) + 719_468).remainder(146_097)
    year = _floor(day - _floor(day, 1460) + _floor(day, 36_524) - _floor(day, 146_096), 365)
    day = day - (365 * year + _floor(year, 4) - _floor(year, 100))
    month = _floor(5 * day + 2, 153)
    return (month + 2).remainder(12), day - _floor(153 * month + 2, 5)


def holiday_rows(wall: Tensor, years: range) -> tuple[Tensor, Tensor]:
    """Each time's day, counted from the start of `years` and held inside them; and whether it was inside."""
    days = _days_of(years)
    rows = _floor(wall, DAY) - int(days[0])
    return rows.clamp(0, len(days) - 1), (rows >= 0) & (rows < len(days))


def _days_of(years: range) -> np.ndarray:
    return np.arange(*month_start(12 * (np.array([years.start, years.stop]) - 1970)) // DAY)


def feature(name: str, wall: Tensor, schema: Schema, years: range) -> Tensor:
    if name in COUNTED_FEATURES:
        table = counted_features(schema.features, schema.calendar, _days_of(years) * DAY, schema.holidays)[name]
        return constant(table.astype(np.int16 if table.max() > 127 else np.int8))[holiday_rows(wall, years)[0]].double()
    if name.endswith((" sin)", " cos)")):
        cycle = FEATURES[name].cycle
        angle = wall.remainder(cycle).double() * constant(2 * math.pi / cycle)
        return (angle + constant(math.pi / 2 * name.endswith(" cos)"))).sin()
    match name:
        case "(hour)":
            return _floor(wall, HOUR).remainder(24) + 1
        case "(weekday)":
            return _floor(wall - MONDAY, DAY).remainder(7) + 1
        case "(day of month)":
            return _month_and_day(wall)[1].double() / 30
        case "(month)":
            return _month_and_day(wall)[0] + 1
    raise SettingError(f"The calendar feature {name} cannot be exported; fit with --set calendar_inputs=false.")
