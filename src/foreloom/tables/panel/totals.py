"""What a total adds together: periods of time, and groups of series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Floats, Ints
from foreloom.core.errors import DataError, SettingError, listing, suggest, warn
from foreloom.core.notice import Notice
from foreloom.core.totals import Totals
from foreloom.tables.calendar.durations import in_steps, parse_duration
from foreloom.tables.calendar.instants import DAY, HOUR, MONDAY, WEEK, months_of
from foreloom.tables.parse.columns import labels
from foreloom.tables.rows.rows import Rows
from foreloom.tables.rows.series import SeriesIndex, index_series
from foreloom.tables.schema.schema import Schema
from foreloom.tables.source import folded

ALL, HORIZON = "all", "horizon"
_PERIODS: dict[str, tuple[int, Callable[[Ints], Ints]]] = {
    "hour": (HOUR, lambda wall: wall // HOUR),
    "day": (DAY, lambda wall: wall // DAY),
    "week": (WEEK, lambda wall: (wall - MONDAY) // WEEK),
    "month": (30 * DAY, months_of),
    "quarter": (91 * DAY, lambda wall: months_of(wall) // 3),
    "year": (365 * DAY, lambda wall: months_of(wall) // 12),
}


@dataclass(frozen=True)
class TotalsWanted:
    """The options that ask for totals. It is false where they ask for none."""

    total: tuple[str, ...] = ()
    lead_time: int | str | None = None
    total_as: str = "sum"

    def __bool__(self) -> bool:
        return bool(self.names)

    @property
    def names(self) -> tuple[str, ...]:
        """What a title calls the totals."""
        return self.total if self.lead_time is None else (*self.total, "lead time")


class Summing(NamedTuple):
    """This says which series and steps each total adds up."""

    totals: tuple[Totals, ...]
    """The totals of each kind of period. They all have the same groups."""
    keys: dict[str, pa.Array]
    """The columns that tell the groups apart, with a value for each group."""
    joins_series: bool

    @property
    def groups(self) -> Ints:
        return self.totals[0].groups


def summing(rows: Rows, wanted: TotalsWanted, last: int, horizon: int) -> Summing:
    """Return the totals over some periods, some columns, or both, for forecasts that deliver `horizon` steps.

    Periods follow the local calendar up to the tick `last`.
    """
    periods, columns, has_all = _kinds(wanted.total, rows)
    if rows is not rows.as_read:
        _refuse_in_hierarchy(rows, wanted, [ALL] * has_all + columns)
    if has_all and columns:
        raise SettingError(
            "several-levels",
            "`total` gives one level of sums, and all is another level than {columns}; get every level at once with "
            "`hierarchy`, or run it once with `total=all`, and once with `total={names}`.",
            columns=listing(columns),
            names=tuple(columns),
        )
    groups, keys = np.arange(len(rows.index)), rows.index.columns
    if has_all or columns:
        groups, keys = _groups(rows, columns)
    if wanted.total_as == "hours":
        _require_dates(rows, Notice("option", "`total_as=hours`"))
    weights = partial(_hours_in, rows) if wanted.total_as == "hours" else None
    apart = Totals(groups, averaged=wanted.total_as == "mean", weights=weights)
    totals = [_over_period(apart, rows, name, last, horizon) for name in periods]
    if wanted.lead_time is not None:
        totals.append(replace(apart, name="lead time", lead=_lead_times(rows, wanted.lead_time, groups, horizon)))
    return Summing(tuple(totals) or (apart,), keys, has_all or bool(columns))


def _refuse_in_hierarchy(rows: Rows, wanted: TotalsWanted, groups: list[str]) -> None:
    """Refuse the totals that would count a series twice, or add up members whose lead times differ."""
    if groups:
        template = "A `hierarchy` has the sums over series already, so `total` takes only periods; leave out {name!r}."
        raise SettingError("total-in-hierarchy", template, name=groups[0])
    if isinstance(wanted.lead_time, str) and rows.source.find(wanted.lead_time) is not None:
        template = "The members of a `hierarchy` need one `lead_time` to add up; give a duration in place of {name!r}."
        raise SettingError("lead-times-in-hierarchy", template, name=wanted.lead_time)


def report_absent(found: Summing, rows: Rows, schema: Schema) -> None:
    """Warn of the series that the model was fitted on and that the table lacks, where a total may be short of them."""
    if not found.joins_series:
        return
    present, ids = rows.index.positions, list(rows.index.columns)
    absent = [label for label in schema.series if label not in present]
    # Where ids make the groups, a group that is wholly absent has no total to be short.
    if set(found.keys) <= set(ids):
        at = [ids.index(name) for name in found.keys]
        groups = {tuple(label[i] for i in at) for label in present}
        absent = [label for label in absent if tuple(label[i] for i in at) in groups]
    if absent:
        template = (
            "The model was fitted on {count:,} series that this table lacks, such as {series}, so the totals leave "
            "them out; add their rows if they belong in a total."
        )
        name = SeriesIndex(absent, rows.index.columns).name(0)
        warn(Notice("absent-members", template, count=len(absent), series=name))


def one_level(names: Sequence[str], rows: Rows) -> tuple[str, ...]:
    """Return saved totals as the fit gave them. A model file may hold `all` beside a column, which alone was summed."""
    periods, columns, has_all = _kinds(names, rows)
    return (*periods, *columns) if has_all and columns else tuple(names)


def _kinds(names: Sequence[str], rows: Rows) -> tuple[list[str], list[str], bool]:
    """Return the periods among some totals, the columns among them, and whether one is the total of all series."""
    periods = [name for name in dict.fromkeys(names) if _is_period(name, rows)]
    others = [name for name in dict.fromkeys(names) if name not in periods]
    columns = [name for name in others if name != ALL or rows.source.find(name)]
    return periods, columns, len(columns) < len(others)


def _is_period(name: str, rows: Rows) -> bool:
    if name in rows.index.columns:
        return False
    if folded(name) in _PERIODS:
        return True
    return rows.source.find(name) is None and (folded(name) == HORIZON or name.strip()[:1].isdecimal())


def _length(text: str) -> int | str:
    """Return a whole number of steps as such, and any other length as its text."""
    whole, _, decimals = text.strip().partition(".")
    return int(whole) if whole.isdecimal() and len(whole) < 18 and not decimals.strip("0") else text.strip()


def _require_dates(rows: Rows, option: Notice) -> None:
    if rows.calendar.unit == "number":
        template = "{option} needs dates, but this table's times are plain numbers; name a `time`."
        raise SettingError("needs-dates", template, option=option)


def _over_period(apart: Totals, rows: Rows, name: str, last: int, horizon: int) -> Totals:
    """Return the totals over a period. A duration that divides a day follows the clock, and any other the forecast."""
    period, calendar, apart = folded(name), rows.calendar, replace(apart, name=name)
    if period == HORIZON:
        return replace(apart, lead=np.full(apart.count, horizon))
    if period in _PERIODS:
        _require_dates(rows, Notice("option", "`total={period}`", period=period))
        if calendar.duration < _PERIODS[period][0]:
            return replace(apart, periods=_first_ticks(rows, *_PERIODS[period], last))
    elif (steps := in_steps(length := _length(name), calendar, "total")) > 1:
        time, months = (0, 0) if isinstance(length, int) else parse_duration(length, "total")
        if time and not months and not DAY % time:
            return replace(apart, periods=_first_ticks(rows, int(time), lambda wall: wall // int(time), last))
        return replace(apart, length=min(steps, 2**40))
    raise SettingError(
        "short-period",
        "`total={period}` has nothing to add at a step of {step}; use a longer period.",
        period=name,
        step=calendar.describe(),
    )


def _first_ticks(rows: Rows, length: int, number: Callable[[Ints], Ints], last: int) -> Ints:
    """Return the tick at which each period after the first begins, up to the tick `last`."""
    calendar, ticks = rows.calendar, np.arange(rows.ticks.min(), last + 1)
    wall = calendar.wall(rows.instants(ticks))
    if calendar.labels and calendar.cycle != "month":  # A fiscal January may begin in December, so its middle decides.
        first, stop = calendar.days_covered(wall)
        wall = (first + stop) // 2 * DAY
    # The hour that is repeated when the clocks go back is a period of its own.
    repeated = (np.diff(wall) < 0) & (length <= HOUR)
    return ticks[1:][(np.diff(number(wall)) != 0) | repeated]


def _hours_in(rows: Rows, ticks: Ints) -> Floats:
    """Return the length in hours of the step at each tick. A day counts as 24 hours."""
    calendar = rows.calendar
    if calendar.unit == "time" and not calendar.labels:
        return np.full(len(ticks), calendar.step / HOUR)
    first, stop = calendar.days_covered(calendar.wall(rows.instants(ticks)))
    return 24.0 * (stop - first)


def _lead_times(rows: Rows, given: int | str, groups: Ints, horizon: int) -> Ints:
    """Return each group's lead time in steps, from a length or from a column of lengths."""
    if isinstance(given, str) and (name := rows.source.find(given)) is not None:
        _, codes, values = of_each_series(rows, name, "lead_time")
        steps = np.array([_lead_steps(rows, name, text) for text in map(str, values.to_pylist())])[codes]
    elif isinstance(given, int) or given[:1].isdecimal():
        steps = np.full(len(groups), min(in_steps(given, rows.calendar, "lead_time"), 2**40))
    else:
        template = "`lead_time` is a duration, a number of steps or a column, and there is no column {given!r}; {fix}"
        raise SettingError("unknown-lead-time", template, given=given, fix=suggest(given, rows.source.names))
    if steps.min() < 1:
        template = "The lead time of {series} is zero, so there is nothing to add; give it at least one step."
        raise SettingError("no-lead-time", template, series=rows.index.name(int(steps.argmin())))
    if steps.max() > horizon:
        raise SettingError(
            "lead-time-beyond-horizon",
            "The lead time of {series} is {steps:,} steps, and the forecast has {horizon:,}; "
            "fit and forecast with `horizon={steps}`.",
            series=rows.index.name(int(steps.argmax())),
            steps=int(steps.max()),
            horizon=horizon,
        )
    of_groups = np.empty(groups.max() + 1, dtype=np.int64)
    of_groups[groups] = steps
    if len(differing := np.flatnonzero(of_groups[groups] != steps)):
        raise SettingError(
            "mixed-lead-times",
            "The lead time of {series} differs from that of others in its total; "
            "give one `lead_time` for all, or group by {column!r} too.",
            series=rows.index.name(differing[0]),
            column=given,
        )
    return of_groups


def _lead_steps(rows: Rows, column: str, text: str) -> int:
    try:
        return min(in_steps(_length(text), rows.calendar, "lead_time"), 2**40)
    except SettingError:
        template = (
            "{column!r} holds {text!r}, which is no whole number of steps of {step}; "
            "give a number of steps, or a duration such as 14d."
        )
        raise DataError("bad-lead-time", template, column=column, text=text, step=rows.calendar.describe()) from None


def _groups(rows: Rows, names: list[str]) -> tuple[Ints, dict[str, pa.Array]]:
    """Return each series' group by these columns, and each group's value in them."""
    found = [of_each_series(rows, name, "total") for name in names]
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


def of_each_series(rows: Rows, given: str, option: str) -> tuple[str, Ints, pa.Array]:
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
            fix=suggest(given, [*_PERIODS, HORIZON, ALL, *source.names]),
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
            "{column!r} changes within {series}; give `{option}` a column that has one value for each series.",
            column=name,
            series=rows.index.name(rows.series[filled[varying[0]]]),
            option=option,
        )
    return name, each, index.columns[name]
