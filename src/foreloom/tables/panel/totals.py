"""What `--total` adds together: calendar periods, and groups of series."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError, ForeloomWarning, SettingError, listing, suggest
from foreloom.core.totals import Totals
from foreloom.tables.calendar.instants import DAY, HOUR, MONDAY, WEEK, months_of
from foreloom.tables.parse.columns import labels
from foreloom.tables.rows.rows import Rows
from foreloom.tables.rows.series import index_series
from foreloom.tables.source import folded
from foreloom.tables.write.results import check_key_names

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
    totals: Totals
    keys: dict[str, pa.Array]
    """What tells the groups apart, with a value for each."""


def summing(rows: Rows, names: tuple[str, ...], last: int) -> Summing:
    """For one period, any columns, or both. Periods follow the local calendar, as far as the tick `last`."""
    periods, columns, has_all = _kinds(names, rows)
    if len(periods) > 1:
        raise SettingError(f"--total takes one period, not {listing(periods)}; run it once for each.")
    if has_all and columns:
        raise SettingError(
            f"--total gives one level of sums, and {ALL} is another level than {listing(columns)}; "
            f"run it once with --total {ALL}, and once with {' '.join(f'--total {name!r}' for name in columns)}."
        )
    groups, keys = np.arange(len(rows.index)), rows.index.columns
    if has_all or columns:
        groups, keys = _groups(rows, columns)
    check_key_names(rows, ["steps"])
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
    (length, number), calendar = _PERIODS[period], rows.calendar
    if calendar.unit == "number":
        raise SettingError(f"--total {period} needs dates, but this table's times are plain numbers; name a --time.")
    if calendar.duration >= length:
        raise SettingError(
            f"--total {period} has nothing to add at a step of {calendar.describe()}; use a longer period."
        )
    ticks = np.arange(rows.ticks.min(), last + 1)
    wall = calendar.wall(rows.instants(ticks))
    if calendar.labels and calendar.cycle != "month":  # A fiscal January may begin in December, so its middle decides.
        first, stop = calendar.days_covered(wall)
        wall = (first + stop) // 2 * DAY
    return ticks[1:][np.diff(number(wall)) != 0]


def _groups(rows: Rows, names: list[str]) -> tuple[Ints, dict[str, pa.Array]]:
    found = [_of_each_series(rows, name) for name in names]
    codes = [each for _, each, _ in found] or [np.zeros(len(rows.index), dtype=np.int64)]
    _, examples, groups = np.unique(codes, axis=1, return_index=True, return_inverse=True)
    for i, (name, each, _) in enumerate(found):
        others = codes[:i] + codes[i + 1 :]
        if others and 1 < len(np.unique(each)) < np.unique(others, axis=1).shape[1] == len(examples):
            warnings.warn(
                f"--total sums each combination of its columns, so {name!r} labels the rows and has no sums of its "
                f"own; for those, run it with only --total {name!r}.",
                ForeloomWarning,
                stacklevel=2,
            )
    return groups.ravel(), {name: values.take(each[examples]) for name, each, values in found}


def _of_each_series(rows: Rows, given: str) -> tuple[str, Ints, pa.Array]:
    """A column's proper name, each series' code in it, and the value of each code."""
    source = rows.source
    if given in rows.index.columns and given not in rows.keys.ids:  # Several targets make an id of their own.
        encoded = rows.index.columns[given].dictionary_encode()
        return given, encoded.indices.to_numpy().astype(np.int64), encoded.dictionary
    if (name := source.find(given)) is None:
        raise SettingError(f"--total cannot be {given!r}; {suggest(given, [*_PERIODS, ALL, *source.names])}")
    cells, found = labels(source.column(name))
    filled = np.flatnonzero(np.array([bool(label) for label in found])[cells[rows.positions]])
    if len(lacking := np.setdiff1d(np.arange(len(rows.index)), rows.series[filled])):
        raise DataError(f"{name!r} is blank for {rows.index.name(lacking[0])}, so it is in no total; fill it in.")
    codes, index = index_series(source.take(rows.positions[filled]), (name,))
    each = np.empty(len(rows.index), dtype=np.int64)
    each[rows.series[filled]] = codes
    if len(varying := np.flatnonzero(each[rows.series[filled]] != codes)):
        raise DataError(
            f"{name!r} changes within {rows.index.name(rows.series[filled[varying[0]]])}, so it cannot group series; "
            f"give --total an id, a static column, {ALL}, or one of {', '.join(_PERIODS)}."
        )
    return name, each, index.columns[name]
