"""Irregular or too-fine rows, gathered into bins of a stated step."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError
from foreloom.tables.calendar.anchors import Anchor
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.closures import with_holidays
from foreloom.tables.calendar.inference import infer_calendar, open_slots, stated_step
from foreloom.tables.calendar.instants import HOUR, Times
from foreloom.tables.calendar.zones import to_wall
from foreloom.tables.rows.series import run_starts


class Bins(NamedTuple):
    """Bins gather a table's sorted rows by series and step."""

    calendar: Calendar
    starts: Ints
    """(bins,) The first row of each bin."""
    labels: Ints
    """(bins,) The time that stands for each bin."""
    begins: Ints
    """(bins,) When each bin begins."""
    ends: Ints
    """(bins,) When the step after each bin begins."""


def bin_rows(times: Times, series: Ints, freq: str, anchor: Anchor | None, calendar: Calendar | None) -> Bins:
    """Gather sorted rows into the steps of `calendar`, or else of `freq`, by the local clock."""
    anchor, wall = anchor or Anchor(), to_wall(times.instants, times.zone)
    if calendar is None:
        step = stated_step(freq, times)
        calendar = step.replace(zone=times.zone, on_wall=step.duration > HOUR)
        if anchor.on_weekday:
            calendar = calendar.replace(roll="backward" if anchor.labelled_by_end else "forward")
    low, high = anchor.bounds(calendar, wall)
    if not calendar.on_wall:  # The hour that a clock change repeats makes two bins.
        low, high = low + times.instants - wall, high + times.instants - wall
    starts = run_starts(series, low)
    low, high = low[starts], high[starts]
    return Bins(calendar, starts, *map(calendar.from_clock, (anchor.labels(low, high), low, high)))


def with_closures(bins: Bins, zone: str | None) -> Calendar:
    """Return the bins' calendar without the weekdays and hours that never have a row."""
    calendar = bins.calendar
    if calendar.unit != "time" or calendar.slots:
        return calendar
    slots = open_slots(to_wall(bins.labels, zone), calendar.step)
    return calendar.replace(slots=slots, on_wall=True) if slots else calendar


class Grid(NamedTuple):
    """A grid is a calendar with the places of a table's rows on it."""

    calendar: Calendar
    ticks: Ints
    """(rows,) The tick of each row."""
    phases: Ints
    """(series,) Where in the step each series' times fall."""


def own_grid(times: Times, series: Ints, closed: str | None) -> Grid | None:
    """Return the calendar that rows are on before they are binned, without the holidays of `closed`, if any fits."""
    with suppress(DataError):
        calendar = with_holidays(infer_calendar(times, series, None), times.instants, closed)
        ticks, phases = calendar.locate(times.instants, series)
        dense = np.median(np.diff(ticks)[np.diff(series) == 0]) == 1 or times.kind == "date"
        if dense and not len(calendar.strays(times.instants, series, ticks, phases)):
            return Grid(calendar, ticks, phases)
    return None
