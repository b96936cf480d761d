"""Lengths of time, such as 14h or 6w, as numbers of a calendar's steps."""

import re
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from foreloom.core.errors import SettingError
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.inference import parse_step
from foreloom.tables.calendar.instants import DAY

_PART = r"(\d{1,12}(?:\.\d{1,9})?)\s*([A-Za-z]+)\s*"


class Duration(NamedTuple):
    """A duration has a fixed part and a part in months, whose length varies."""

    microseconds: Fraction
    months: Fraction


def parse_duration(text: str, option: str) -> Duration:
    """Return a duration such as 90min, 1.5h, 1d12h or 3mo. `option` is the one that it was given for."""
    sizes = {"time": Fraction(0), "month": Fraction(0)}
    if re.fullmatch(f"(?:{_PART})+", text.strip()):
        with suppress(SettingError):
            for count, unit in re.findall(_PART, text):
                step = parse_step(unit)
                sizes[step.unit] += Fraction(count) * step.step
            return Duration(*sizes.values())
    raise SettingError(
        "unknown-duration",
        "The option {option!r} cannot be {text!r}: give a whole number of steps, or a duration such as 30min, "
        "14h, 1d, 6w or 3mo.",
        option=option,
        text=text,
    )


def steps_a_day(calendar: Calendar) -> int | None:
    """Return how many steps the longest open day has, where that is a whole number."""
    if calendar.unit != "time" or DAY % calendar.step or calendar.labels:
        return None
    return len(calendar.longest_day) if calendar.slots and calendar.cycle == "week" else DAY // calendar.step


def in_steps(length: int | str, calendar: Calendar, option: str, *, exact: bool = True) -> int:
    """Return an option's length as a number of steps. Unless `exact`, a part of a step is dropped.

    Where some months, days or hours have no steps, a whole cycle or a day stands for those that it does have.
    """
    if isinstance(length, int):
        return length
    time, months = parse_duration(length, option)
    if calendar.unit == "number":
        raise SettingError(
            "needs-dates",
            "`{option}={length}` needs dates, but this table's times are plain numbers; give a number of steps.",
            option=option,
            length=length,
        )
    if months and calendar.steps_a_year is None:
        raise SettingError(
            "uneven-duration",
            "`{option}={length}` is no fixed number of steps, as months differ; give days or weeks, such as 30d.",
            option=option,
            length=length,
        )
    steps = _months_in_steps(months, calendar) + _time_in_steps(time, calendar)
    if exact and steps.denominator != 1:
        raise SettingError(
            "uneven-duration",
            "`{option}={length}` is not a whole number of steps of {step}; use {nearest} steps, or a duration that is.",
            option=option,
            length=length,
            step=calendar.describe(),
            nearest=max(round(steps), 1),
        )
    return int(steps)


def _months_in_steps(months: Fraction, calendar: Calendar) -> Fraction:
    if calendar.unit == "month" and months % 12:
        return months / calendar.step
    return months / 12 * (calendar.steps_a_year or 0)


def _time_in_steps(time: Fraction, calendar: Calendar) -> Fraction:
    if calendar.unit == "month" or not calendar.slots or calendar.cycle == "month":
        return time / Fraction(calendar.duration)
    cycle = calendar.repeat.sizes[0] * calendar.step
    if calendar.labels or not time % cycle:
        return time / cycle * len(calendar.slots)
    if not time % DAY and (a_day := steps_a_day(calendar)):
        return time / DAY * a_day
    return time / calendar.step
