"""Which bins hold too few of their rows to stand for their step."""

from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.tables.calendar.instants import DAY, WEEK, Times
from foreloom.tables.rows.logs import is_steady
from foreloom.tables.rows.resampling import Bins, Grid, own_grid

_NEIGHBOURS = 31
"""How many bins of a series show what is usual about the one in their middle."""
_NEARLY_ALL, _MOST = 0.98, 0.9
"""The share of the usual rows that a sum needs: where its neighbours are whole, and where they are not."""


class Coverage(NamedTuple):
    """Coverage says, for each bin, in which ways its rows fall short of its step."""

    begun_late: Bools
    """Whether a series' values begin part-way through the bin."""
    unfinished: Bools
    """Whether they end part-way through it."""
    short: Bools
    """Whether it lacks rows that its neighbours have, so that its sum is too low."""
    incomplete: Bools
    """Whether it lacks any row of a regular table."""


def sensor_coverage(
    bins: Bins, times: Times, series: Ints, observed: Bools, grid: Grid | None, *, sums: bool
) -> Coverage:
    """Return the coverage of a table in which an absent row is a missing value. Only `sums` suffer within a bin."""
    begun_late, unfinished = _edges(bins, times, series, observed, grid)
    counts = np.diff(bins.starts, append=len(series))
    none = np.zeros(len(counts), dtype=np.bool_)
    if sums and grid is not None:
        shares = counts / _capacity(bins, series[bins.starts], grid).clip(1)
        incomplete = shares < 1
    elif sums and is_steady(series, times.instants, 0.6):
        shares, incomplete = counts / (bins.ends - bins.begins), none
    else:
        return Coverage(begun_late, unfinished, none, none)
    doubtful = shares < _NEARLY_ALL if grid else ~none
    if doubtful.any():  # Rows at a coarser step than their neighbours' still cover a bin.
        longest, shortest = _waits(bins, times.instants)
        even = (counts > 1) & (longest < 1.5 * shortest)
        doubtful, incomplete = doubtful & ~even, incomplete & ~even
    at, short = np.flatnonzero(doubtful), none.copy()
    if len(at):
        usual = _usual(shares, series[bins.starts], at)
        if bins.calendar.duration <= DAY:  # A shop may keep shorter hours on one day of the week.
            slots = np.unique(bins.calendar.wall(bins.labels) % WEEK, return_inverse=True)[1]
            groups = series[bins.starts] * (slots.max() + 1) + slots
            order = np.argsort(groups, kind="stable")
            alike = _usual(shares[order], groups[order], np.argsort(order)[at], fewest=3)
            usual = np.minimum(usual, alike)
        short[at] = shares[at] < np.where(usual == 1, _NEARLY_ALL, _MOST) * usual
    return Coverage(begun_late, unfinished, short, incomplete)


def log_coverage(bins: Bins, times: Times, observed: Bools, closed: str | None) -> Coverage:
    """Return the coverage of a table in which an absent row is a zero. All series begin and end with the table."""
    marks = np.zeros((4, len(bins.starts)), dtype=np.bool_)
    if not observed.any():
        return Coverage(*marks)
    times = times._replace(instants=np.unique(times.instants[observed]))
    begins, examples = np.unique(bins.begins, return_index=True)
    used, starts = np.unique(np.searchsorted(begins, times.instants, "right") - 1, return_index=True)
    pooled = Bins(bins.calendar, starts, *(each[examples[used]] for each in (bins.labels, bins.begins, bins.ends)))
    series = np.zeros(len(times.instants), dtype=np.int64)
    grid = own_grid(times, series, closed)
    if grid and times.kind != "date" and not is_steady(series, times.instants, 0.9):
        grid = None  # These are the minutes that a till rounds to, and not a step.
    late, unfinished = _edges(pooled, times, series, np.ones(len(series), dtype=np.bool_), grid)
    if len(starts) > _NEIGHBOURS / 2:  # An export may also lack the start or the middle of its last bin.
        longest, counts = _waits(pooled, times.instants)[0], np.diff(starts, append=len(series))
        unfinished[-1] |= longest[-1] > 1.1 * np.quantile(longest[:-1], 0.98) and counts[-1] < np.median(counts) / 2
    marks[0] = late[0] & (bins.begins == pooled.begins[0])
    marks[1] = unfinished[-1] & (bins.begins == pooled.begins[-1])
    return Coverage(*marks)


def _edges(bins: Bins, times: Times, series: Ints, observed: Bools, grid: Grid | None) -> tuple[Bools, Bools]:
    """Return whether a series' values begin part-way through each bin, and whether they end part-way through it."""
    begun_late, unfinished = np.zeros((2, len(bins.starts)), dtype=np.bool_)
    if not len(rows := np.flatnonzero(observed)):
        return begun_late, unfinished
    changes = np.diff(series[rows]) != 0
    first, last = rows[np.r_[True, changes]], rows[np.r_[changes, True]]
    opening, closing = (np.searchsorted(bins.starts, each, "right") - 1 for each in (first, last))
    if grid is not None:  # Would one more row have fallen in the bin?
        calendar, ticks, phases = grid
        begun_late[opening] = calendar.instants(ticks[first] - 1, phases[series[first]]) >= bins.begins[opening]
        unfinished[closing] = calendar.instants(ticks[last] + 1, phases[series[last]]) < bins.ends[closing]
        return begun_late, unfinished
    finals = np.append(bins.starts[1:], len(series)) - 1
    leads, lags = times.instants[bins.starts] - bins.begins, bins.ends - times.instants[finals]
    for marked, edge, usual, empty in (  # Is more of the bin empty than is usual?
        (begun_late, opening, leads, times.instants[first] - bins.begins[opening]),
        (unfinished, closing, lags, bins.ends[closing] - times.instants[last]),
    ):
        others = np.delete(usual, edge)
        # A table with one row to a bin, at its label, is in bins already.
        lone = (bins.starts == finals)[edge] & (times.instants[bins.starts] == bins.labels)[edge]
        step = np.median(np.diff(times.instants)) if len(series) > 1 else 0
        marked[edge] = empty > 1.05 * np.quantile(others, 0.9) if len(others) else (empty > 1.5 * step) & ~lone
    return begun_late, unfinished


def _capacity(bins: Bins, series: Ints, grid: Grid) -> Ints:
    """Return how many steps of the rows' own calendar fall in each bin."""
    calendar, phases = grid.calendar, grid.phases[series]

    def first_tick(bounds: Ints) -> Ints:
        ticks = calendar.locate(bounds, np.zeros_like(bounds))[0]
        return ticks + (calendar.instants(ticks, phases) < bounds)

    return first_tick(bins.ends) - first_tick(bins.begins)


def _waits(bins: Bins, instants: Ints) -> tuple[Ints, Ints]:
    """Return each bin's longest and shortest wait for a row. Its start and its end together count as one wait."""
    finals = np.append(bins.starts[1:], len(instants)) - 1
    waits = np.diff(instants, prepend=0)
    waits[bins.starts] = instants[bins.starts] - bins.begins + bins.ends - instants[finals]
    return np.maximum.reduceat(waits, bins.starts), np.minimum.reduceat(waits, bins.starts)


def _usual(values: Floats, groups: Ints, at: Ints, fewest: int = 1) -> Floats:
    """Return the median of the values nearest to some places in their group, or infinity in too small a group."""
    low, high = np.searchsorted(groups, groups[at]), np.searchsorted(groups, groups[at], "right")
    sizes = np.minimum(high - low, _NEIGHBOURS)
    begins = (at - _NEIGHBOURS // 2).clip(low, high - sizes)
    medians = np.empty(len(at))
    for size in np.unique(sizes):
        chosen = np.flatnonzero(sizes == size)
        for part in np.array_split(chosen, len(chosen) // 100_000 + 1):
            medians[part] = np.sort(values[begins[part, None] + np.arange(size)])[:, size // 2]
    return np.where(sizes >= fewest, medians, np.inf)
