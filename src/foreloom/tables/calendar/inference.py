"""Which calendar a table's times follow."""

import re
from collections.abc import Iterator

import numpy as np

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError, SettingError
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.instants import DAY, HOUR, MINUTE, MONDAY, SECOND, WEEK, Times, months_of
from foreloom.tables.calendar.patterns import find_pattern, weekday_hours
from foreloom.tables.calendar.zones import to_wall

_DURATIONS = {
    "ms|millisecond": 1000, "s|sec|second": SECOND, "min|t|minute": MINUTE, "h|hr|hour|hourly": HOUR,
    "d|day|daily|b|weekday": DAY, "w|week|weekly|w-[a-z]{3}": WEEK,
}  # fmt: skip
_MONTHS = {"mo|month|monthly|b?M[SE]?": 1, "q[se]?|quarter|quarterly": 3, "[ya][se]?|year|yearly": 12}
_WEEKDAYS = (0, 1, 2, 3, 4)
_ROUND_STEPS = ("10ms", "100ms", "1s", "5s", "10s", "30s", "1min", "5min", "10min", "15min", "30min", "1h", "6h", "1d",
                "1w", "1mo", "1q")  # fmt: skip
_MOST_ROWS = 200_000
_CLOSED_WEEKS = 4
"""How many weeks running a weekday or an hour must be absent to count as closed. A weekend needs only one."""


def parse_step(text: str) -> Calendar:
    """Return the calendar of a step such as 15min, 1h, 1d, B (weekdays), 1w, 1mo, 1q or 1y, or a plain number."""
    if (match := re.fullmatch(r"\s*(\d{0,9})\.(\d{1,9})\s*", text)) and float(text):
        return Calendar(unit="number", step=int(match[1] + match[2]), decimals=len(match[2]))
    if match := re.fullmatch(r"\s*([1-9]\d{0,8})?\s*([A-Za-z-]*)\s*", text):
        count, unit = int(match[1] or 1), match[2]
        if match[1] and not unit:
            return Calendar(unit="number", step=count)
        for pattern, size in _MONTHS.items():  # Letter case matters only to tell pandas' MS from milliseconds.
            if re.fullmatch(f"(?:{pattern})s?", unit, re.IGNORECASE) and unit not in ("m", "ms"):
                return Calendar(unit="month", step=count * size)
        for pattern, size in _DURATIONS.items():
            if re.fullmatch(f"(?:{pattern})s?", unit, re.IGNORECASE):
                weekdays = unit.lower().startswith(("b", "weekday")) and count == 1
                return Calendar(unit="time", step=count * size, slots=_WEEKDAYS if weekdays else ())
    raise SettingError(
        "unknown-step",
        "{text!r} is not a step; write one such as 15min, 1h, 1d, B (weekdays), 1w, 1mo, 1q or 1y.",
        text=text,
    )


def stated_step(text: str, times: Times) -> Calendar:
    """Return the user's step, in the units of the table's times."""
    step = parse_step(text)
    if (step.unit == "number") != (times.kind == "number") or step.step * 10**times.decimals % 10**step.decimals:
        wanted = "a plain number as fine as they are" if times.kind == "number" else "a duration such as 1h"
        raise SettingError(
            "unsuited-step",
            "A step of {step} does not suit this table's times; give `freq` {wanted}.",
            step=step.describe(),
            wanted=wanted,
        )
    return step.replace(step=step.step * 10**times.decimals // 10**step.decimals, decimals=times.decimals)


def suggest_step(times: Times, series: Ints) -> str:
    """Return a round step, written as `freq` takes it, at which most bins would hold a row."""
    gaps = np.diff(times.instants)[series[1:] == series[:-1]]
    usual = float(np.median(gaps)) if len(gaps) else 1.0
    if times.kind == "number":
        return np.format_float_positional(max(float(f"{usual:.1g}"), 1) / 10**times.decimals, trim="-")
    return next((text for text in _ROUND_STEPS if parse_step(text).duration >= 0.9 * usual), "1y")


def infer_calendar(times: Times, series: Ints, stated: str | None) -> Calendar:
    """Return the even calendar or the pattern that fits best. Rows come by series and time, with none repeated."""
    best, fewest, rows = None, len(series) + 1, _sample(len(series))
    instants, judged = times.instants[rows], np.cumsum(np.sign(np.diff(series[rows], prepend=series[rows[0]])))
    for calendar in _candidates(times, series, stated_step(stated, times) if stated else None):
        misfits = len(calendar.strays(instants, judged, *calendar.locate(instants, judged)))
        if misfits < fewest:
            best, fewest = calendar, misfits
        if not fewest:
            break
    assert best is not None
    if stated or best.unit == "number" or (best.duration < DAY and not fewest):
        return best
    return find_pattern(best, instants, judged) or best


def _sample(count: int) -> Ints:
    """Return every row, or of a long table always the same ones from all through it."""
    if count <= _MOST_ROWS:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).integers(count, size=_MOST_ROWS))


def _candidates(times: Times, series: Ints, stated: Calendar | None) -> Iterator[Calendar]:
    """Yield the even calendars that the rows may be on, the likeliest first."""
    within = series[1:] == series[:-1]
    if not stated and not within.any():
        raise DataError(
            "no-step", "No series has two different times, so the step is unknown; add history or check `id`."
        )

    def gaps(clock: Ints) -> Ints:
        rows = _sample(len(within))
        rows = rows[within[rows]] if within[rows].any() else np.flatnonzero(within)
        return clock[rows + 1] - clock[rows]

    if times.kind == "number":
        yield stated or Calendar(unit="number", step=_common_step(gaps(times.instants)), decimals=times.decimals)
        return
    wall = to_wall(times.instants, times.zone)
    if stated.unit == "month" if stated else np.median(gaps(wall)) >= 26 * DAY:
        step = stated.step if stated else _common_step(gaps(months_of(wall)))
        for roll in (None, "backward", "forward"):
            yield Calendar(unit="month", step=step, zone=times.zone, on_wall=True, roll=roll)
    if stated and stated.unit == "month":
        return
    elapsed = stated.step if stated else _common_step(gaps(times.instants))
    local = elapsed if stated or times.zone is None else _common_step(gaps(wall))
    slots = stated.slots if stated else open_slots(wall, local)
    on_wall = Calendar(unit="time", step=local, zone=times.zone, on_wall=True, slots=slots)
    in_elapsed_time = Calendar(unit="time", step=elapsed, zone=times.zone)
    yield from (on_wall, in_elapsed_time) if local >= DAY or slots else (in_elapsed_time, on_wall)


def _common_step(gaps: Ints) -> int:
    """Return the step that divides every gap, unless it is so rare that a stray time must have made it."""
    steps, counts = np.unique(gaps[gaps > 0], return_counts=True)
    if not len(steps):
        return 1
    divisor, shares = int(np.gcd.reduce(steps)), counts / counts.sum()
    regular = shares[steps == divisor].sum() >= 0.1 or (
        divisor in (1, DAY) and shares.max() < 0.7 and steps[0] < 60 * divisor
    )
    return divisor if regular else int(steps[np.argmax(counts)])


def open_slots(wall: Ints, step: int) -> tuple[int, ...]:
    """Return the steps of the week that exist, if some weekdays or some hours never appear, and otherwise none."""
    if DAY % step or step < MINUTE:
        return ()
    sample = wall[_sample(len(wall))]  # It is usually enough to show that nothing is closed.
    if np.bincount((sample - MONDAY) % WEEK // step, minlength=WEEK // step).all():
        return ()
    steps = _distinct((wall - MONDAY) // step)
    weeks = int(steps[-1] - steps[0]) * step / WEEK
    slots = _days_by_hours(steps, step, weeks)
    if step < DAY and weeks >= _CLOSED_WEEKS - 0.5:  # The last of the weeks ends with its last open day.
        slots = weekday_hours(steps, step, slots)
    return () if len(slots) == WEEK // step else slots


def _distinct(values: Ints) -> Ints:
    """Return the different values in order, without sorting them where they lie close together."""
    if np.ptp(values) > 8 * len(values):
        return np.unique(values)
    low = values.min()
    return np.flatnonzero(np.bincount(values - low)) + low


def _days_by_hours(steps: Ints, step: int, weeks: float) -> tuple[int, ...]:
    """Return the slots of a week whose open days all keep the same hours. `steps` are distinct and ascend."""
    a_day, a_week = DAY // step, WEEK // step
    used = np.bincount(steps % a_week, minlength=a_week).reshape(7, -1) > 0
    days, hours = np.flatnonzero(used.any(axis=1)), np.flatnonzero(used.any(axis=0))
    if weeks < _CLOSED_WEEKS or len(_distinct(steps // a_day)) < 0.7 * weeks * len(days):
        crosses_weekend = steps[-1] // a_week > steps[0] // a_week
        days = days if tuple(days) == _WEEKDAYS and crosses_weekend else np.arange(7)
    if weeks < 1 or len(hours) > 0.9 * a_day or len(steps) < 0.5 * weeks * len(days) * len(hours):
        hours = np.arange(a_day)
    return tuple((days[:, None] * a_day + hours).ravel().tolist())
