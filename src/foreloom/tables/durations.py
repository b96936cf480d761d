"""Lengths of time, such as 14h or 6w, as numbers of a calendar's steps."""

import re
from fractions import Fraction
from typing import NamedTuple

from foreloom.core.errors import SettingError
from foreloom.tables.calendar import Calendar
from foreloom.tables.steps import parse_step
from foreloom.tables.units import DAY, WEEK

_PART = r"(\d{1,12}(?:\.\d{1,9})?)\s*([A-Za-z]+)\s*"


class Duration(NamedTuple):
    microseconds: Fraction
    months: Fraction


def parse_duration(text: str, option: str) -> Duration:
    """Such as 90min, 1.5h, 1d12h or 3mo."""
    sizes = {"time": Fraction(0), "month": Fraction(0)}
    try:
        if not re.fullmatch(f"(?:{_PART})+", text.strip()):
            raise SettingError
        for count, unit in re.findall(_PART, text):
            step = parse_step(unit)
            sizes[step.unit] += Fraction(count) * step.step
    except SettingError:
        raise SettingError(
            f"The option {option!r} cannot be {text!r}: give a whole number of steps, or a duration such as 30min, "
            "14h, 1d, 6w or 3mo."
        ) from None
    return Duration(*sizes.values())


def steps_a_day(calendar: Calendar) -> int | None:
    """How many steps an open day has, where that is a whole number."""
    if calendar.unit != "time" or DAY % calendar.step:
        return None
    return len({slot * calendar.step % DAY for slot in calendar.slots}) or DAY // calendar.step


def in_steps(length: int | str, calendar: Calendar, option: str, *, exact: bool = True) -> int:
    """Where some days or hours have no steps, a week or a day stands for those that it does have."""
    if isinstance(length, int):
        return length
    (time, months), said = parse_duration(length, option), f"--{option.replace('_', '-')} {length}"
    if calendar.unit == "number":
        raise SettingError(f"{said} needs dates, but this table's times are plain numbers; give a number of steps.")
    if months and calendar.unit == "time":
        raise SettingError(f"{said} is no fixed number of steps, as months differ; give days or weeks, such as 30d.")
    if calendar.unit == "month":
        steps = months / calendar.step + time / Fraction(calendar.duration)
    elif calendar.slots and not time % WEEK:
        steps = time / WEEK * len(calendar.slots)
    elif calendar.slots and not time % DAY:
        steps = time / DAY * (steps_a_day(calendar) or 1)
    else:
        steps = time / calendar.step
    if exact and steps.denominator != 1:
        raise SettingError(
            f"{said} is not a whole number of steps of {calendar.describe()}; use {max(round(steps), 1)} steps, "
            "or a duration that is."
        )
    return int(steps)
