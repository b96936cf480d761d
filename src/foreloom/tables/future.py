"""Which steps to forecast, and whether the known columns are there for them."""

from dataclasses import replace

import numpy as np

from foreloom.core.arrays import Bools, Ints
from foreloom.core.errors import DataError
from foreloom.tables.arranging import arrange
from foreloom.tables.rows import Rows
from foreloom.tables.schema import Schema
from foreloom.tables.source import Source
from foreloom.tables.values import labels

_LONGEST_LEAP = 1_000_000


def forecast_starts(
    rows: Rows, schema: Schema, horizon: int, trained: int, source: Source | None
) -> tuple[Ints, Rows | None]:
    """(series,) The first tick to forecast, and the future table's rows, numbered by the history's series."""
    last = rows.extent(rows.observed)[1]
    if source is None:
        if known := schema.named("known"):
            fix = "give it in a --future table, or in rows with a blank target"
            _require_complete(rows, rows, schema, last + 1, horizon, f"The known column {known[0]!r} is needed", fix)
        return last + 1, None
    _refuse_past_columns(source, schema)
    future = _aligned(source, rows, schema, last)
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
    longest = int((final - first)[listed].max()) + 1
    if longest > horizon:
        fix = f"use --horizon {longest}" if longest <= trained else f"fit again with --horizon {longest}"
        raise DataError(
            f"The future table spans {longest:,} steps, but the horizon is {horizon}; shorten it, or {fix}."
        )
    if longest < horizon and len(future.ticks) == longest * len(last):
        raise DataError(
            f"The future table has {longest} steps, but the horizon is {horizon}, so it lacks {rows.index.name(0)} at "
            f"{rows.when(0, final[0] + 1)}; add the missing times, or use --horizon {longest}."
        )
    # A series that lacks rows is taken to cover the same times as the table does as a whole, where it can.
    whole = final - first + 1 == horizon
    shared = int(first[listed].min())
    starts = np.where(whole | (listed & (final >= shared + horizon)), first, np.maximum(shared, last + 1))
    _require_complete(
        future,
        rows,
        schema,
        starts,
        horizon,
        "The future table needs a complete row",
        "add the missing rows and values",
    )
    return starts, future


def _refuse_past_columns(source: Source, schema: Schema) -> None:
    for name in schema.named("past"):
        if source.find(name) is not None and labels(source.column(name))[1] != [""]:
            raise DataError(
                f"The future table holds {name!r}, which the model treats as past-only; "
                f"remove the column, or fit with --known {name!r} if it is known in advance."
            )


def _aligned(source: Source, rows: Rows, schema: Schema, last: Ints) -> Rows:
    future = arrange(source, schema.keys, schema.reading, calendar=schema.calendar, with_target=False)
    mapping = np.array([rows.index.positions.get(label, -1) for label in future.index.labels])
    if len(strangers := np.flatnonzero(mapping < 0)):
        raise DataError(
            f"The future table has {future.index.name(strangers[0])}, for which the data has no observed target; "
            "add its history or remove it."
        )
    series = mapping[future.series]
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


def _require_complete(part: Rows, rows: Rows, schema: Schema, starts: Ints, horizon: int, need: str, fix: str) -> None:
    steps = part.ticks - starts[part.series]
    usable = (steps >= 0) & (steps < horizon)
    usable[usable] = _has_known_values(part, schema, part.positions[usable])
    covered = np.zeros((len(starts), horizon), dtype=np.bool_)
    covered[part.series[usable], steps[usable]] = True
    if covered.all():
        return
    series, steps = np.nonzero(~covered)
    examples = [
        f"{rows.index.name(s)} at {rows.when(s, starts[s] + step)}"
        for s, step in zip(series[:3], steps[:3], strict=True)
    ]
    more = f" and {len(series) - 3:,} more" if len(series) > 3 else ""
    raise DataError(f"{need} for every series and step, but there is none for {', '.join(examples)}{more}; {fix}.")


def _has_known_values(part: Rows, schema: Schema, positions: Ints) -> Bools:
    """A blank counts as a value only in a category that had blanks in training, such as the name of an event."""
    filled = np.ones(len(positions), dtype=np.bool_)
    for covariate in schema.covariates:
        if covariate.role == "known" and covariate.categories is None:
            filled &= np.isfinite(part.cells.numbers(covariate.name)[positions])
        elif covariate.role == "known" and "" not in (covariate.categories or ()):
            codes, distinct = labels(part.source.column(covariate.name))
            filled &= np.array([bool(label) for label in distinct])[codes[positions]]
    return filled
