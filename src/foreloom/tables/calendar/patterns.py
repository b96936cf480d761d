"""Finding the pattern that a table's steps repeat in, and telling it from gaps that fall at random.

Every pattern is judged alike, by the length of the description that it gives of the table's times: the pattern itself,
which of its steps have no row, and each row that is off it. Lengths are in nats, so a pattern that saves 8 of them
would arise from random gaps about once in e**8 tables.
"""

from collections.abc import Iterator
from math import gcd, lgamma, log
from typing import Literal, NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Ints
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.cycles import Cycle
from foreloom.tables.calendar.instants import DAY, MINUTE, MONDAY, WEEK, month_start, months_of, weekday_of

_EVIDENCE = 8.0
"""The nats that a pattern must save."""
_FILLED = 0.7
"""The share of a pattern's steps that must have a row. A log of occasional events has fewer."""
_STRAYS = 0.05
"""The share of times that may be off periods of uneven length. They are then named, as any time off the step is."""
_LONGEST_ROTA = {DAY: 42, WEEK: 13}
"""The most steps in a cycle of fixed length."""
_FISCAL_YEARS = ((4, 4, 5) * 4, (4, 5, 4) * 4, (5, 4, 4) * 4, (4,) * 13, (13,) * 4, (26, 26), (52,))
"""The weeks in each period. A year is counted from the period that follows the 53rd week, wherever that is put."""
_ANCHORS = np.arange(-365, 365)
_SUNDAY = 6
_NEW_YEAR = 306
"""The days from 1 March to 1 January."""


class _Candidate(NamedTuple):
    """A candidate is a pattern that the times may keep."""

    calendar: Calendar
    cost: float
    """The nats that it takes to state the pattern."""


def find_pattern(even: Calendar, instants: Ints, series: Ints) -> Calendar | None:
    """Return the pattern that describes these times clearly better than an even calendar does, if there is one."""
    ticks, phases = even.locate(instants, series)
    strays = even.strays(instants, series, ticks, phases)
    least = _length(np.unique(ticks), len(np.unique(instants[strays])))
    if least <= _EVIDENCE:
        return None
    wall, within, best = even.wall(instants), series[1:] == series[:-1], None
    grids = list(_grids(even, wall, within, has_strays=len(strays) > 0))
    least = min([least, *(_length(steps, 0) for _, steps in grids)]) - _EVIDENCE
    for grid, steps in grids:
        for calendar, cost in _candidates(grid, steps, int(np.bincount(weekday_of(wall)).argmax())):
            if (length := cost + _length_under(calendar, steps)) < least:
                best, least = calendar, length
    return best and best.replace(zone=even.zone, on_wall=True, roll=even.roll if best.unit == "month" else best.roll)


def weekday_hours(steps: Ints, step: int, slots: tuple[int, ...]) -> tuple[int, ...]:
    """Return the slots of a week less those that never have a row, if that is clearly no accident; else all of them."""
    week = Cycle(WEEK // step, step)
    counts = np.bincount(week.split(steps)[1], minlength=WEEK // step)
    used = tuple(np.flatnonzero(counts).tolist())
    is_regular = counts >= 0.45 * counts.max()
    if len(used) > 0.9 * len(counts) or is_regular.sum() < 0.9 * len(used):
        return slots
    ticks, edges = week.ticks(steps, used), np.count_nonzero((counts > 0) != np.roll(counts > 0, 1))
    cost = min(_choices(len(slots), len(used)), _choices(len(counts), int(edges)))
    saved = _length(week.ticks(steps, slots), 0) - _length(ticks, 0) - cost
    return used if saved > _EVIDENCE and len(ticks) >= _FILLED * (ticks[-1] - ticks[0] + 1) else slots


def _choices(count: int, chosen: int) -> float:
    """Return the logarithm of the number of ways to choose some of `count` things."""
    return lgamma(count + 1) - lgamma(chosen + 1) - lgamma(count - chosen + 1)


def _length(ticks: Ints, strays: int) -> float:
    """Return the nats that it takes to say which ticks have rows, given distinct ascending ones, and to list strays."""
    span = int(ticks[-1] - ticks[0]) + 1
    return _choices(span, len(ticks)) + strays * (log(span) + _EVIDENCE / 2)


def _length_under(calendar: Calendar, steps: Ints) -> float:
    """Return the length of some distinct even steps in a pattern, which is infinite if they do not keep it."""
    instants = month_start(steps * calendar.step) if calendar.unit == "month" else steps * calendar.step + MONDAY
    series = np.zeros_like(steps)
    ticks, phases = calendar.locate(instants, series)
    strays = calendar.strays(instants, series, ticks, phases)
    if len(strays) > (_STRAYS * len(steps) if calendar.labels else 0):
        return np.inf
    ticks = np.delete(ticks, strays)
    return _length(ticks, len(strays)) if len(ticks) >= _FILLED * (ticks[-1] - ticks[0] + 1) else np.inf


def _grids(even: Calendar, wall: Ints, within: Bools, *, has_strays: bool) -> Iterator[tuple[Calendar, Ints]]:
    """Yield the even calendars that a pattern could be a part of, each with the distinct steps that have rows."""
    if even.unit == "month":
        months = months_of(wall)
        step = gcd(12, int(np.gcd.reduce(np.diff(months)[within])))
        if not has_strays:
            yield Calendar(unit="month", step=step), np.unique(months // step)
            return
    if not len(gaps := np.diff(wall)[within]):
        return
    finest = gcd(DAY, int(np.gcd.reduce(gaps)))
    step = next((each for each in (WEEK, DAY) if np.mean(gaps % each > 0) <= 2 * _STRAYS), finest)
    if step >= MINUTE:
        yield Calendar(unit="time", step=step), np.unique((wall - MONDAY) // step)


def _candidates(grid: Calendar, steps: Ints, weekday: int) -> Iterator[_Candidate]:
    """Yield the patterns that these steps suggest. `weekday` is the one that most rows fall on."""
    if grid.unit == "month":
        for slots, cost in _usual_slots(Cycle(12 // grid.step, grid.step), steps):
            yield _Candidate(grid.replace(slots=slots, cycle=12 // grid.step), cost)
        return
    if grid.step < WEEK:
        for days in (1, 7):
            length = days * DAY // grid.step
            for slots, cost in _usual_slots(Cycle(length, grid.step), steps):
                weekly = (np.arange(7 // days)[:, None] * length + slots).ravel()
                yield _Candidate(grid.replace(slots=weekly.tolist()), cost)
    if grid.step < DAY:
        return
    cycles = [Cycle(length, grid.step) for length in range(3, _LONGEST_ROTA[grid.step] + 1)]
    cycles.append(Cycle("month", grid.step, 6 - weekday if grid.step == WEEK else 0))
    if grid.step == DAY and np.median(np.diff(steps)) >= 5:  # Weeks or other periods may start afresh each January.
        cycles.append(Cycle("year", DAY, _NEW_YEAR))
    for cycle in cycles:
        for slots, cost in _usual_slots(cycle, steps):
            labels = _labels(cycle, slots, weekday)
            calendar = grid.replace(slots=slots, cycle=cycle.length, anchor=cycle.anchor, labels=labels)
            yield _Candidate(calendar, cost + (1 if isinstance(cycle.length, int) else 0))
            if labels and (cycle.length, cycle.step) == ("month", DAY):
                yield _Candidate(calendar.replace(roll="forward", labels="start"), cost + 1)
                yield _Candidate(calendar.replace(roll="backward", labels="end"), cost + 1)
    if grid.step == WEEK and np.median(np.diff(steps)) >= 4:
        yield from _fiscal_years(grid, steps, weekday)


def _usual_slots(cycle: Cycle, steps: Ints) -> Iterator[tuple[tuple[int, ...], float]]:
    """Yield sets of the positions in a cycle that rows keep coming back to, each with the nats that state it."""
    fewest, most = cycle.sizes
    if steps[-1] - steps[0] < 2 * fewest:
        return
    numbers, positions = cycle.split(steps)
    is_last = steps + 1 == cycle.starts(numbers + 1)
    found = {}
    for last in range(most - 1, fewest - 2, -1):  # The 28th of February may stand for any day from the 28th on.
        counts = np.bincount(np.where(is_last, np.maximum(positions, last), positions))
        for least in (2, max(2, 0.45 * counts.max())):
            slots = tuple(np.flatnonzero(counts >= least).tolist())
            if 0 < len(slots) < most and cycle.holds(slots):
                found[slots] = _choices(most, len(slots))
    yield from found.items()


def _labels(cycle: Cycle, slots: tuple[int, ...], weekday: int) -> Literal["start", "end"] | None:
    """Return which end of its period a slot marks. Slots are periods if they are well apart and nearly even."""
    gaps = np.diff(slots, append=slots[0] + cycle.sizes[1])
    if gaps.max() > 2 * gaps.min() or gaps.min() * cycle.step < 5 * DAY:
        return None
    if cycle.length == "month":
        return "end" if slots[-1] >= cycle.sizes[0] else "start"
    return "end" if cycle.step == WEEK and _ends_weeks(weekday) else "start"


def _ends_weeks(weekday: int) -> bool:
    """Return whether business weeks more often end than begin on this day, as they do from Thursday to Saturday."""
    return 3 <= weekday <= 5


def _fiscal_years(grid: Calendar, steps: Ints, weekday: int) -> Iterator[_Candidate]:
    """Yield, for each usual division of a year of 52 or 53 weeks, the rule for the year's start that fits best."""
    recent = steps[-400:]
    positions = np.array([Cycle("year", WEEK, anchor).split(recent)[1] for anchor in _ANCHORS.tolist()])
    # Several rules may fit the years seen so far. Firms take the first or last such weekday of a month, or the one
    # nearest to its turn, so the earliest date that a year can start on is 0, 6 or 3 days before the 1st.
    earliest = _ANCHORS - 6 + weekday
    firsts = (month_start(np.arange(2, 15)) - month_start(np.array([2]))) // DAY
    starts, ends = (np.isin(earliest + shift, firsts[:, None] - [0, 3, 6]) for shift in (0, 1))
    likelier, other = (ends, starts) if _ends_weeks(weekday) else (starts, ends)
    for weeks in _FISCAL_YEARS:
        slots = np.cumsum((0, *weeks[:-1]))
        best = np.lexsort((~other, ~likelier, np.isin(positions, slots, invert=True).sum(axis=1)))[0]
        by_end = _ends_weeks(weekday) or (weekday == _SUNDAY and ends[best])
        calendar = grid.replace(
            slots=slots.tolist(), cycle="year", anchor=int(_ANCHORS[best]), labels="end" if by_end else "start"
        )
        yield _Candidate(calendar, log(len(_ANCHORS) * len(_FISCAL_YEARS)))
