"""Irregular or too-fine rows, gathered into bins of a stated step."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Ints
from foreloom.core.errors import DataError
from foreloom.tables.calendar import Calendar
from foreloom.tables.steps import infer_calendar, open_slots, stated_step
from foreloom.tables.times import Times
from foreloom.tables.units import HOUR, month_start, months_of
from foreloom.tables.zones import to_wall


class Bins(NamedTuple):
    calendar: Calendar
    starts: Ints
    """(bins,) The first row of each."""
    instants: Ints
    """(bins,) When each begins."""
    ends: Ints


def bin_rows(times: Times, series: Ints, freq: str, calendar: Calendar | None) -> Bins:
    """Bins start on the hour, at midnight, on Monday or on the 1st, by the local clock. Rows come sorted."""
    wall = to_wall(times.instants, times.zone)
    if calendar is None:
        step = stated_step(freq, times)
        calendar = step.replace(zone=times.zone, on_wall=step.duration > HOUR)
    if calendar.unit == "month":
        months = months_of(wall) // calendar.step * calendar.step
        low, high = (calendar.from_clock(month_start(each)) for each in (months, months + calendar.step))
    else:
        within = (wall - calendar.origin) % calendar.step
        low = calendar.from_clock(wall - within) if calendar.on_wall else times.instants - within
        high = calendar.from_clock(wall - within + calendar.step) if calendar.on_wall else low + calendar.step
    starts = np.flatnonzero(np.r_[True, (np.diff(low) != 0) | (np.diff(series) != 0)])
    return Bins(calendar, starts, low[starts], high[starts])


def with_closures(bins: Bins, zone: str | None) -> Calendar:
    """The bins' calendar, less the weekdays and hours that never have a row."""
    calendar = bins.calendar
    if calendar.unit != "time" or calendar.slots:
        return calendar
    slots = open_slots(to_wall(bins.instants, zone), calendar.step)
    return calendar.replace(slots=slots, on_wall=True) if slots else calendar


class Coverage(NamedTuple):
    """(bins,) each."""

    begun_late: Bools
    """Whether a series' values begin part-way through the bin."""
    unfinished: Bools
    """Whether they end part-way through it."""
    holed: Bools
    """Whether rows of a regular table are absent from it."""


def coverage(bins: Bins, times: Times, series: Ints, observed: Bools, shared: bool) -> Coverage:
    """With `shared`, absent rows are zeros, so every series begins and ends with the table."""
    begun_late, unfinished, holed = np.zeros((3, len(bins.starts)), dtype=np.bool_)
    if not len(rows := np.flatnonzero(observed)):
        return Coverage(begun_late, unfinished, holed)
    changes = np.diff(series[rows]) != 0
    first, last = rows[np.r_[True, changes]], rows[np.r_[changes, True]]
    opening, closing = (np.searchsorted(bins.starts, each, "right") - 1 for each in (first, last))
    if shared:
        first, last = first[[times.instants[first].argmin()]], last[[times.instants[last].argmax()]]
    finals = np.append(bins.starts[1:], len(series)) - 1
    if (own := _own_calendar(times, series)) is not None:  # Would one more row have fallen in the bin?
        ticks, phases = own.locate(times.instants, series)

        def beside(rows: Ints, step: int) -> Ints:
            return own.instants(ticks[rows] + step, phases[series[rows]])

        begun_late[opening] = beside(first, -1) >= bins.instants[opening]
        unfinished[closing] = beside(last, 1) < bins.ends[closing]
        holed = (beside(bins.starts, -1) >= bins.instants) | (beside(finals, 1) < bins.ends)
        holed |= ticks[finals] - ticks[bins.starts] != finals - bins.starts
    else:  # Is more of the bin empty than is usual?
        leads, lags = times.instants[bins.starts] - bins.instants, bins.ends - times.instants[finals]
        for marked, edge, usual, empty in (
            (begun_late, opening, leads, times.instants[first] - bins.instants[opening]),
            (unfinished, closing, lags, bins.ends[closing] - times.instants[last]),
        ):
            others = np.delete(usual, edge)
            lone = (bins.starts == finals)[edge] & (leads[edge] == 0)  # Such a table is in bins already.
            step = np.median(np.diff(times.instants)) if len(series) > 1 else 0
            marked[edge] = empty > 1.05 * np.quantile(others, 0.9) if len(others) else (empty > 1.5 * step) & ~lone
    return Coverage(begun_late, unfinished, holed & ~begun_late & ~unfinished & (not shared))


def _own_calendar(times: Times, series: Ints) -> Calendar | None:
    """The calendar that the rows are on before they are binned, if they are on one."""
    with suppress(DataError):
        calendar = infer_calendar(times, series, None)
        ticks, phases = calendar.locate(times.instants, series)
        dense = np.median(np.diff(ticks)[np.diff(series) == 0]) == 1 or times.kind == "date"
        if dense and not len(calendar.strays(times.instants, series, ticks, phases)):
            return calendar
    return None
