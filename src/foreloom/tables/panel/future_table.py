"""Which steps to forecast, and whether the known columns are there for them."""

from dataclasses import replace

import numpy as np

from foreloom.core.arrays import Bools, Ints, ranges
from foreloom.core.errors import DataError, warn
from foreloom.core.notice import Notice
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
_CLOSED_DAYS = 3
"""A future table that stops more than this many days short is taken to be too short, not to end in closed days."""


def scenarios(source: Source, schema: Schema) -> dict[str | None, Source]:
    """Return the rows of each plan in a future table, in the order of their first rows."""
    name = source.find(SCENARIO)
    if name is None or name in map(source.find, (*schema.keys.names, *(each.name for each in schema.covariates))):
        return {None: source}
    codes, found = labels(source.column(name))
    if "" in found:
        row = np.argmax(codes == found.index(""))
        raise DataError(
            "blank-scenario",
            "The {column} is blank in {place} of {title}; name its plan.",
            column=name,
            place=source.place(row),
            title=source.title,
        )
    if len(found) > _MOST_SCENARIOS:
        raise DataError(
            "too-large",
            "{title} has {count:,} scenarios, and the limit is {limit:,}; split it.",
            title=source.title,
            count=len(found),
            limit=_MOST_SCENARIOS,
        )
    parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return {found[codes[part[0]]]: source.take(part) for part in sorted(parts, key=lambda part: part[0])}


def forecast_starts(
    rows: Rows, schema: Schema, horizon: int, trained: int, source: Source | None, gap: int = 0, fixed: bool = False
) -> tuple[Ints, Rows | None]:
    """Return each series' first tick to deliver, and the future table's rows, numbered by the history's series.

    With `fixed`, an origin has set the times, and the future table only supplies values for them.
    """
    starts, future = rows.ends + 1 + gap, None
    if source is not None:
        _refuse_past_columns(source, schema)
        future = aligned(source, rows, schema, rows.ends + gap)
        if fixed:
            future = future.take(future.ticks > rows.ends[future.series])
        else:
            starts = _starts_in(future, rows, schema, horizon, trained, gap)
    if future or schema.planned:
        _require_complete(future, rows, schema, starts, horizon)
    return starts, future


def _starts_in(future: Rows, rows: Rows, schema: Schema, horizon: int, trained: int, gap: int) -> Ints:
    """Return each series' first tick to deliver as a future table sets it, if the table spans the horizon."""
    last, (first, final) = rows.ends, future.extent()
    listed = first <= final
    if len(early := np.flatnonzero(listed & (first <= last))):
        series = int(early[0])
        raise DataError(
            "future-overlaps",
            "The future table starts at {first} for {series}, whose target is observed up to {last}; "
            "start it after that, or use backtest.",
            first=rows.when(series, first[series]),
            series=rows.index.name(series),
            last=rows.when(series, last[series]),
        )
    if (leap := int((first - last)[listed].max())) > max(_LONGEST_LEAP // len(last), 10 * len(rows.ticks) // len(last)):
        raise DataError(
            "future-too-late",
            "The future table starts {steps:,} steps after the data ends; check its dates.",
            steps=leap,
        )
    if schema.open is not None:  # The first and last days may be absent, as closed.
        first, final = (np.full_like(last, each) for each in (first.min(), final.max()))
        first, listed = np.maximum(np.minimum(first, final - horizon + 1), last + 1), np.ones_like(listed)
    first = np.maximum(first, last + 1 + gap)  # Rows in the gap supply values, and are not delivered.
    first = np.where(final - first < horizon + gap, np.maximum(first, final - horizon + 1), first)
    longest = int((final - first)[listed].max()) + 1
    if schema.open is None:
        _refuse_skipped_days(future, rows, int(first[listed].min()), longest, horizon, trained)
    if longest > horizon:
        raise DataError(
            "future-too-long",
            "The future table spans {steps:,} steps, but the horizon is {horizon}; shorten it, or {fix}.",
            steps=longest,
            horizon=horizon,
            fix=_longer_horizon(longest, trained),
        )
    if longest < horizon and schema.open is None and len(future.ticks) == longest * len(last):
        raise DataError(
            "future-too-short",
            "The future table has {steps} steps, but the horizon is {horizon}, so it lacks {series} at {time}; "
            "add the missing times, or use `horizon={steps}`.",
            steps=longest,
            horizon=horizon,
            series=rows.index.name(0),
            time=rows.when(0, final[0] + 1),
        )
    # A series that lacks rows is taken to cover the same times as the table does as a whole, where it can.
    whole = final - first + 1 == horizon
    shared = int(first[listed].min())
    return np.where(whole | (listed & (final >= shared + horizon)), first, np.maximum(shared, last + 1 + gap))


def _longer_horizon(steps: int, trained: int) -> Notice:
    """Return the advice to forecast more steps, which past the trained horizon takes another fit."""
    return Notice(
        "longer-horizon", "{verb} `horizon={steps}`", verb="use" if steps <= trained else "fit again with", steps=steps
    )


def _refuse_skipped_days(future: Rows, rows: Rows, first: int, longest: int, horizon: int, trained: int) -> None:
    """Refuse a table whose series all skip the same whole days, as one of trading days does on a daily calendar."""
    calendar, ticks = rows.calendar, np.unique(future.ticks[future.ticks >= first])
    if not steps_a_day(calendar) or not len(ticks) or ticks[-1] - first >= longest:
        return
    skipped = np.setdiff1d(np.arange(first, ticks[-1]), ticks)
    skipped_days, days = (calendar.wall(rows.instants(each)) // DAY for each in (skipped, ticks))
    if not len(skipped) or np.isin(skipped_days, days).any():
        return
    if options := _closing_options(rows, rows.instants(ticks)):
        fix = "as the data skips such days too, fit with {options}"
        if len(ticks) != horizon:
            fix += " and `horizon={steps}`"
    elif longest <= horizon:  # The horizon is right, and the rows are merely missing.
        return
    else:
        fix = "add their rows and {longer}, or if they are holidays, fit with their country or exchange in `closed`"
        if not calendar.slots and calendar.step == DAY and np.is_busday(days.astype("datetime64[D]")).all():
            fix += " and with `freq=B`"
    raise DataError(
        "future-skips-days",
        "The future table skips {count:,} day(s) that steps of {step} include, such as {time}; " + fix + ".",
        count=len(np.unique(skipped_days)),
        step=calendar.describe(),
        time=rows.when(0, skipped[0]),
        options=options,
        steps=len(ticks),
        longer=_longer_horizon(longest, trained),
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
        return Notice("weekdays", "`freq=B` `closed={place}`" if closed.closure else "`freq=B`", place=closed.closure)
    return Notice("no-freq", "no `freq`")


def _refuse_past_columns(source: Source, schema: Schema) -> None:
    """Refuse a future table with values that the model would not read from it."""
    if outside := [each.name for each in schema.covariates if each.outside and source.find(each.name)]:
        raise DataError(
            "future-unread-column",
            "The future table holds {column!r}, which the model reads from `known_file`; put it there.",
            column=outside[0],
        )
    for name in schema.named("past"):
        if source.find(name) is not None and labels(source.column(name))[1] != [""]:
            raise DataError(
                "future-unread-column",
                "The future table holds {column!r}, which the model treats as past-only; "
                "remove the column, or fit with `known={column}` if it is known in advance.",
                column=name,
            )


def aligned(source: Source, rows: Rows, schema: Schema, last: Ints) -> Rows:
    """Return a future table's rows, numbered by the history's series.

    A table that lacks an id column serves every series with its other ids. Without times, its rows follow `last`.
    """
    ids = tuple(name for name in schema.keys.ids if source.find(name) is not None)
    keys, calendar = schema.keys.replace(ids=ids), schema.calendar
    future = arrange(source, keys, schema.reading, calendar=calendar.always_open(), with_target=False)
    future = _without_closures(future, calendar)
    serving = future.index.find(rows.index, future.index.columns)
    if len(strangers := np.setdiff1d(np.arange(len(future.index)), serving)):
        raise DataError(
            "future-unknown-series",
            "The future table has {series}, for which the data has no observed target; add its history or remove it.",
            series=future.index.name(strangers[0]),
        )
    bounds = np.searchsorted(future.series, np.arange(len(future.index) + 1))
    counts = np.where(serving >= 0, np.diff(bounds)[serving], 0)
    future, series = future.take(ranges(bounds[serving], counts)), np.arange(len(serving)).repeat(counts)
    ticks = future.ticks if schema.keys.time else future.ticks + last[series] + 1
    if schema.keys.time:
        given, expected = (
            schema.calendar.instants(ticks, each) for each in (future.phases[future.series], rows.phases[series])
        )
        if len(strays := np.flatnonzero(given != expected)):
            raise DataError(
                "off-step",
                "The time in {place} of the future table is off the data's steps; the nearest is {time}.",
                place=source.place(future.positions[strays[0]]),
                time=rows.when(series[strays[0]], ticks[strays[0]]),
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
            "future-closed-time",
            "The future table has {time} in {place}, which steps of {step} leave out; remove the rows for such times"
            + (", or fit again with `closed=none`." if is_holiday else "."),
            time=future.when(future.series[row], future.ticks[row]),
            place=future.source.place(future.positions[row]),
            step=calendar.describe(),
        )
    return replace(future, calendar=calendar, ticks=calendar.locate(instants, future.series)[0])


def _require_complete(future: Rows | None, rows: Rows, schema: Schema, starts: Ints, horizon: int) -> None:
    """Refuse a step to forecast that lacks a known value. Without a future table, the data must hold them."""
    part = future or rows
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
    need, fix = "The future table needs a complete row", "add the missing rows and values."
    if future is None:
        need = f"The known column {schema.planned[0].name!r} is needed"
        fix = "give it in a `future` table, which foreloom future writes, or in rows with a blank target."
    raise DataError(
        "future-incomplete",
        "{need} for every series and step, but there is none for {steps}; {cause}" + fix,
        need=need,
        steps=", ".join(examples) + more,
        cause=cause,
    )


def _absent_is_closed(rows: Rows, series: Ints, steps: Ints, horizon: int) -> Bools:
    """Return at which steps of the horizon an absent row is a closed one: all, unless the rows stop well short."""
    if not len(steps):
        return np.zeros(horizon, dtype=np.bool_)
    if len(absent := np.setdiff1d(np.arange(len(rows.index)), series)):
        template = "{count:,} series have no future rows, so they are forecast as closed throughout, such as {series}."
        warn(Notice("closed-throughout", template, count=len(absent), series=rows.index.name(absent[0])))
    short = horizon - 1 - steps.max() > _CLOSED_DAYS * (steps_a_day(rows.calendar) or 0)
    return np.arange(horizon) <= (steps.max() if short else horizon)


def _blank_known_cells(part: Rows, schema: Schema, positions: Ints) -> dict[str, Bools]:
    """Return which of some rows are blank in each known column.

    A blank counts as a value only in a category that had blanks in training, such as the name of an event.
    """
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
