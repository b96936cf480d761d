"""Which steps to forecast, and whether the known columns are there for them."""

import warnings
from dataclasses import replace

import numpy as np

from foreloom.core.arrays import Bools, Ints, ranges
from foreloom.core.errors import DataError, ForeloomWarning
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.closures import with_holidays
from foreloom.tables.calendar.durations import steps_a_day
from foreloom.tables.calendar.inference import open_slots
from foreloom.tables.calendar.instants import DAY
from foreloom.tables.parse.columns import labels
from foreloom.tables.rows.alignment import arrange
from foreloom.tables.rows.open_flags import open_flags
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema
from foreloom.tables.source import Source

SCENARIO = "scenario"
_LONGEST_LEAP = 1_000_000
_MOST_SCENARIOS = 1000
_INCOMPLETE = "The future table needs a complete row", "add the missing rows and values"
_CLOSED_DAYS = 3
"""A future table that stops more than this many days short is taken to be too short, not to end in closed days."""


def scenarios(source: Source, schema: Schema) -> dict[str | None, Source]:
    """The rows of each plan in a future table, in the order of their first rows."""
    name = source.find(SCENARIO)
    if name is None or name in map(source.find, (*schema.keys.names, *(each.name for each in schema.covariates))):
        return {None: source}
    codes, found = labels(source.column(name))
    if "" in found:
        row = np.argmax(codes == found.index(""))
        raise DataError(f"The {name} is blank in {source.place(row)} of {source.title}; name its plan.")
    if len(found) > _MOST_SCENARIOS:
        raise DataError(f"{source.title} has {len(found):,} scenarios, and the limit is {_MOST_SCENARIOS:,}; split it.")
    parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return {found[codes[part[0]]]: source.take(part) for part in sorted(parts, key=lambda part: part[0])}


def forecast_starts(
    rows: Rows, schema: Schema, horizon: int, trained: int, source: Source | None, gap: int = 0, fixed: bool = False
) -> tuple[Ints, Rows | None]:
    """(series,) The first tick to deliver, and the future table's rows, numbered by the history's series.

    With `fixed`, an origin has set the times, and the future table only supplies values for them.
    """
    last = rows.ends
    if source is None:
        if known := [each.name for each in schema.planned]:
            fix = "give it in a --future table, which foreloom future writes, or in rows with a blank target"
            _require_complete(
                rows, rows, schema, last + 1 + gap, horizon, f"The known column {known[0]!r} is needed", fix
            )
        return last + 1 + gap, None
    _refuse_past_columns(source, schema)
    future = aligned(source, rows, schema, last + gap)
    if fixed:
        future = _only(future, future.ticks > last[future.series])
        _require_complete(future, rows, schema, last + 1 + gap, horizon, *_INCOMPLETE)
        return last + 1 + gap, future
    first, final = future.extent(np.ones(len(future.ticks), dtype=np.bool_))
    listed = first <= final
    if len(early := np.flatnonzero(listed & (first <= last))):
        series = int(early[0])
        raise DataError(
            f"The future table starts at {rows.when(series, first[series])} for {rows.index.name(series)}, whose "
            f"target is observed up to {rows.when(series, last[series])}; start it after that, or use backtest."
        )
    if (leap := int((first - last)[listed].max())) > max(_LONGEST_LEAP // len(last), 10 * len(rows.ticks) // len(last)):
        raise DataError(f"The future table starts {leap:,} steps after the data ends; check its dates.")
    if schema.open is not None:  # The first and last days may be absent, as closed.
        first, final = (np.full_like(last, each) for each in (first.min(), final.max()))
        first, listed = np.maximum(np.minimum(first, final - horizon + 1), last + 1), np.ones_like(listed)
    first = np.maximum(first, last + 1 + gap)  # Rows in the gap supply values, and are not delivered.
    first = np.where(final - first < horizon + gap, np.maximum(first, final - horizon + 1), first)
    longest = int((final - first)[listed].max()) + 1
    if schema.open is None:
        _refuse_skipped_days(future, rows, int(first[listed].min()), longest, horizon, trained)
    if longest > horizon:
        fix = f"use --horizon {longest}" if longest <= trained else f"fit again with --horizon {longest}"
        raise DataError(
            f"The future table spans {longest:,} steps, but the horizon is {horizon}; shorten it, or {fix}."
        )
    if longest < horizon and schema.open is None and len(future.ticks) == longest * len(last):
        raise DataError(
            f"The future table has {longest} steps, but the horizon is {horizon}, so it lacks {rows.index.name(0)} at "
            f"{rows.when(0, final[0] + 1)}; add the missing times, or use --horizon {longest}."
        )
    # A series that lacks rows is taken to cover the same times as the table does as a whole, where it can.
    whole = final - first + 1 == horizon
    shared = int(first[listed].min())
    starts = np.where(whole | (listed & (final >= shared + horizon)), first, np.maximum(shared, last + 1 + gap))
    _require_complete(future, rows, schema, starts, horizon, *_INCOMPLETE)
    return starts, future


def _refuse_skipped_days(future: Rows, rows: Rows, first: int, longest: int, horizon: int, trained: int) -> None:
    """Refuse a table whose series all skip the same whole days, as one of trading days does on a daily calendar."""
    calendar, ticks = rows.calendar, np.unique(future.ticks[future.ticks >= first])
    if not steps_a_day(calendar) or not len(ticks) or ticks[-1] - first >= longest:
        return
    skipped = np.setdiff1d(np.arange(first, ticks[-1]), ticks)
    skipped_days, days = (calendar.wall(rows.instants(each)) // DAY for each in (skipped, ticks))
    if not len(skipped) or np.isin(skipped_days, days).any():
        return
    again = "use" if longest <= trained else "fit again with"
    fix = f"add their rows and {again} --horizon {longest}"
    if options := _closing_options(rows, rows.instants(ticks)):
        if len(ticks) != horizon:
            options += f" and --horizon {len(ticks)}"
        fix = f"as the data skips such days too, fit with {options}"
    elif longest <= horizon:  # The horizon is right, and the rows are merely missing.
        return
    else:
        fix += ", or if they are holidays, fit with their country or exchange in --closed"
        if not calendar.slots and calendar.step == DAY and np.is_busday(days.astype("datetime64[D]")).all():
            fix += " and with --freq B"
    raise DataError(
        f"The future table skips {len(np.unique(skipped_days)):,} day(s) that steps of {calendar.describe()} include, "
        f"such as {rows.when(0, skipped[0])}; {fix}."
    )


def _closing_options(rows: Rows, future: Ints) -> str | None:
    """Return the options under which the data's own times make the future ones consecutive, if there are any."""
    calendar, history = rows.calendar, rows.instants(np.unique(rows.ticks))
    if calendar.slots or not (slots := open_slots(calendar.wall(history), calendar.step)):
        return None
    closed = with_holidays(calendar.replace(slots=slots, on_wall=True), history, rows.reading.closed)
    if not closed.is_open(future).all() or (np.diff(closed.locate(future, np.zeros_like(future))[0]) != 1).any():
        return None
    if calendar.step == DAY and slots == (0, 1, 2, 3, 4):
        return f"--freq B --closed {closed.closure}" if closed.closure else "--freq B"
    return "no --freq"


def _refuse_past_columns(source: Source, schema: Schema) -> None:
    if outside := [each.name for each in schema.covariates if each.outside and source.find(each.name)]:
        raise DataError(
            f"The future table holds {outside[0]!r}, which the model reads from --known-file; put it there."
        )
    for name in schema.named("past"):
        if source.find(name) is not None and labels(source.column(name))[1] != [""]:
            raise DataError(
                f"The future table holds {name!r}, which the model treats as past-only; "
                f"remove the column, or fit with --known {name!r} if it is known in advance."
            )


def _only(future: Rows, chosen: Ints | Bools) -> Rows:
    return replace(
        future, **{name: getattr(future, name)[chosen] for name in ("positions", "series", "ticks", "target")}
    )


def aligned(source: Source, rows: Rows, schema: Schema, last: Ints) -> Rows:
    """A future table's rows, numbered by the history's series. One that lacks an id serves every series of that id.

    Without times, its rows follow `last`.
    """
    ids = tuple(name for name in schema.keys.ids if source.find(name) is not None)
    keys, calendar = schema.keys.replace(ids=ids), schema.calendar
    future = arrange(source, keys, schema.reading, calendar=calendar.always_open(), with_target=False)
    future = _without_closures(future, calendar)
    at = [list(rows.index.columns).index(name) for name in future.index.columns]
    serving = np.array([future.index.positions.get(tuple(label[i] for i in at), -1) for label in rows.index.labels])
    if len(strangers := np.setdiff1d(np.arange(len(future.index)), serving)):
        raise DataError(
            f"The future table has {future.index.name(strangers[0])}, for which the data has no observed target; "
            "add its history or remove it."
        )
    bounds = np.searchsorted(future.series, np.arange(len(future.index) + 1))
    counts = np.diff(bounds)[serving] * (serving >= 0)
    future, series = _only(future, ranges(bounds[serving], counts)), np.arange(len(serving)).repeat(counts)
    ticks = future.ticks if schema.keys.time else future.ticks + last[series] + 1
    if schema.keys.time:
        given, expected = (
            schema.calendar.instants(ticks, each) for each in (future.phases[future.series], rows.phases[series])
        )
        if len(strays := np.flatnonzero(given != expected)):
            raise DataError(
                f"The time in {source.place(future.positions[strays[0]])} of the future table is off the data's steps; "
                f"the nearest is {rows.when(series[strays[0]], ticks[strays[0]])}."
            )
    return replace(future, index=rows.index, phases=rows.phases, series=series, ticks=ticks)


def _without_closures(future: Rows, calendar: Calendar) -> Rows:
    """Return a future table's rows on the data's calendar, which must have a step for each."""
    if future.calendar == calendar:
        return future
    instants = future.calendar.instants(future.ticks, future.phases[future.series])
    if len(shut := np.flatnonzero(~calendar.is_open(instants))):
        row = shut[0]
        is_holiday = calendar.wall(instants[[row]])[0] // DAY in calendar.closed
        raise DataError(
            f"The future table has {future.when(future.series[row], future.ticks[row])} in "
            f"{future.source.place(future.positions[row])}, which steps of {calendar.describe()} leave out; remove the "
            f"rows for such times{', or fit again with --closed none' if is_holiday else ''}."
        )
    return replace(future, calendar=calendar, ticks=calendar.locate(instants, future.series)[0])


def _require_complete(part: Rows, rows: Rows, schema: Schema, starts: Ints, horizon: int, need: str, fix: str) -> None:
    steps = part.ticks - starts[part.series]
    usable = (steps >= 0) & (steps < horizon)
    covered = np.zeros((len(starts), horizon), dtype=np.bool_)
    if schema.open is not None:
        covered[:] = _absent_is_closed(rows, part.series[usable], steps[usable], horizon)
        covered[part.series[usable], steps[usable]] = False
    listed, blanks = np.flatnonzero(usable), _blank_known_cells(part, schema, part.positions[usable])
    usable[usable] = ~np.any([np.zeros(len(listed), dtype=np.bool_), *blanks.values()], axis=0)
    covered[part.series[usable], steps[usable]] = True
    if covered.all():
        return
    series, steps = np.nonzero(~covered)
    examples = [
        f"{rows.index.name(s)} at {rows.when(s, starts[s] + step)}"
        for s, step in zip(series[:3], steps[:3], strict=True)
    ]
    more = f" and {len(series) - 3:,} more" if len(series) > 3 else ""
    places = (
        (name, part.source.place(part.positions[listed[each.argmax()]])) for name, each in blanks.items() if each.any()
    )
    cause = next((f"{name!r} is blank in {place}, so " for name, place in places), "")
    raise DataError(
        f"{need} for every series and step, but there is none for {', '.join(examples)}{more}; {cause}{fix}."
    )


def _absent_is_closed(rows: Rows, series: Ints, steps: Ints, horizon: int) -> Bools:
    """(horizon,) A step that a series lacks is a closed one, unless the rows stop well short of the horizon."""
    if not len(steps):
        return np.zeros(horizon, dtype=np.bool_)
    if len(absent := np.setdiff1d(np.arange(len(rows.index)), series)):
        told = f"{len(absent):,} series have no future rows, so they are forecast as closed throughout, such as"
        warnings.warn(f"{told} {rows.index.name(absent[0])}.", ForeloomWarning, stacklevel=2)
    short = horizon - 1 - steps.max() > _CLOSED_DAYS * (steps_a_day(rows.calendar) or 0)
    return np.arange(horizon) <= (steps.max() if short else horizon)


def _blank_known_cells(part: Rows, schema: Schema, positions: Ints) -> dict[str, Bools]:
    """A blank counts as a value only in a category that had blanks in training, such as the name of an event."""
    blanks = {}
    flag = None if schema.open is None else schema.covariates[schema.open]
    for covariate in (each for each in schema.planned if each != flag):
        if covariate.categories is None:
            blanks[covariate.name] = ~np.isfinite(part.cells.numbers(covariate.name)[positions])
        elif "" not in covariate.categories:
            codes, distinct = labels(part.source.column(covariate.name))
            blanks[covariate.name] = np.array([not label for label in distinct])[codes[positions]]
    if flag is None:
        return blanks
    flags = open_flags(part.cells, flag.name)[positions]
    return {flag.name: np.isnan(flags)} | {name: each & (flags != 0) for name, each in blanks.items()}
