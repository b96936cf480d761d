"""What a total adds together: calendar periods, and groups of series."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError, SettingError, listing, suggest, warn
from foreloom.core.notice import Notice
from foreloom.core.totals import Totals
from foreloom.tables.calendar.instants import DAY, HOUR, MONDAY, WEEK, months_of
from foreloom.tables.parse.columns import labels
from foreloom.tables.rows.rows import Rows
from foreloom.tables.rows.series import index_series
from foreloom.tables.source import folded

ALL = "all"
_PERIODS: dict[str, tuple[int, Callable[[Ints], Ints]]] = {
    "hour": (HOUR, lambda wall: wall // HOUR),
    "day": (DAY, lambda wall: wall // DAY),
    "week": (WEEK, lambda wall: (wall - MONDAY) // WEEK),
    "month": (30 * DAY, months_of),
    "quarter": (91 * DAY, lambda wall: months_of(wall) // 3),
    "year": (365 * DAY, lambda wall: months_of(wall) // 12),
}


class Summing(NamedTuple):
    """This says which series and steps each total adds up."""

    totals: Totals
    keys: dict[str, pa.Array]
    """The columns that tell the groups apart, with a value for each group."""


def summing(rows: Rows, names: tuple[str, ...], last: int) -> Summing:
    """Return the totals over one period, any columns, or both.

    Periods follow the local calendar up to the tick `last`.
    """
    periods, columns, has_all = _kinds(names, rows)
    if len(periods) > 1:
        raise SettingError(
            "several-levels", "`total` takes one period, not {periods}; run it once for each.", periods=listing(periods)
        )
    if has_all and columns:
        raise SettingError(
            "several-levels",
            "`total` gives one level of sums, and all is another level than {columns}; "
            "run it once with `total=all`, and once with `total={names}`.",
            columns=listing(columns),
            names=tuple(columns),
        )
    groups, keys = np.arange(len(rows.index)), rows.index.columns
    if has_all or columns:
        groups, keys = _groups(rows, columns)
    return Summing(Totals(groups, _first_ticks(rows, folded(periods[0]), last) if periods else None), keys)


def one_level(names: Sequence[str], rows: Rows) -> tuple[str, ...]:
    """Return saved totals as the fit gave them. A model file may hold `all` beside a column, which alone was summed."""
    periods, columns, has_all = _kinds(names, rows)
    return (*periods, *columns) if has_all and columns else tuple(names)


def _kinds(names: Sequence[str], rows: Rows) -> tuple[list[str], list[str], bool]:
    """Return the periods among some totals, the columns among them, and whether one is the total of all series."""
    periods = [name for name in dict.fromkeys(names) if folded(name) in _PERIODS and name not in rows.index.columns]
    others = [name for name in dict.fromkeys(names) if name not in periods]
    columns = [name for name in others if name != ALL or rows.source.find(name)]
    return periods, columns, len(columns) < len(others)


def _first_ticks(rows: Rows, period: str, last: int) -> Ints:
    """Return the tick at which each period after the first begins, up to the tick `last`."""
    (length, number), calendar = _PERIODS[period], rows.calendar
    if calendar.unit == "number":
        raise SettingError(
            "needs-dates",
            "`total={period}` needs dates, but this table's times are plain numbers; name a `time`.",
            period=period,
        )
    if calendar.duration >= length:
        raise SettingError(
            "short-period",
            "`total={period}` has nothing to add at a step of {step}; use a longer period.",
            period=period,
            step=calendar.describe(),
        )
    ticks = np.arange(rows.ticks.min(), last + 1)
    wall = calendar.wall(rows.instants(ticks))
    if calendar.labels and calendar.cycle != "month":  # A fiscal January may begin in December, so its middle decides.
        first, stop = calendar.days_covered(wall)
        wall = (first + stop) // 2 * DAY
    return ticks[1:][np.diff(number(wall)) != 0]


def _groups(rows: Rows, names: list[str]) -> tuple[Ints, dict[str, pa.Array]]:
    """Return each series' group by these columns, and each group's value in them."""
    found = [_of_each_series(rows, name) for name in names]
    codes = [each for _, each, _ in found] or [np.zeros(len(rows.index), dtype=np.int64)]
    _, examples, groups = np.unique(codes, axis=1, return_index=True, return_inverse=True)
    for i, (name, each, _) in enumerate(found):
        others = codes[:i] + codes[i + 1 :]
        if others and 1 < len(np.unique(each)) < np.unique(others, axis=1).shape[1] == len(examples):
            template = (
                "`total` sums each combination of its columns, so {column!r} labels the rows and has no sums of its "
                "own; for those, run it with only `total={column}`."
            )
            warn(Notice("nested-total", template, column=name))
    return groups.ravel(), {name: values.take(each[examples]) for name, each, values in found}


def _of_each_series(rows: Rows, given: str) -> tuple[str, Ints, pa.Array]:
    """Return a column's proper name, each series' code in it, and the value of each code."""
    source = rows.source
    if given in rows.index.columns and given not in rows.keys.ids:  # Several targets make an id of their own.
        encoded = rows.index.columns[given].dictionary_encode()
        return given, encoded.indices.to_numpy().astype(np.int64), encoded.dictionary
    if (name := source.find(given)) is None:
        raise SettingError(
            "unknown-total",
            "`total` cannot be {given!r}; {fix}",
            given=given,
            fix=suggest(given, [*_PERIODS, ALL, *source.names]),
        )
    cells, found = labels(source.column(name))
    filled = np.flatnonzero(np.array([bool(label) for label in found])[cells[rows.positions]])
    if len(lacking := np.setdiff1d(np.arange(len(rows.index)), rows.series[filled])):
        raise DataError(
            "blank-group",
            "{column!r} is blank for {series}, so it is in no total; fill it in.",
            column=name,
            series=rows.index.name(lacking[0]),
        )
    codes, index = index_series(source.take(rows.positions[filled]), (name,))
    each = np.empty(len(rows.index), dtype=np.int64)
    each[rows.series[filled]] = codes
    if len(varying := np.flatnonzero(each[rows.series[filled]] != codes)):
        raise DataError(
            "group-changes",
            "{column!r} changes within {series}, so it cannot group series; "
            "give `total` an id, a static column, all, or one of {periods}.",
            column=name,
            series=rows.index.name(rows.series[filled[varying[0]]]),
            periods=", ".join(_PERIODS),
        )
    return name, each, index.columns[name]
