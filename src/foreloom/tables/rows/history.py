"""The part of a table that has something to forecast from."""

from dataclasses import replace
from typing import Any

import numpy as np

from foreloom.core.arrays import Ints, offsets_of, ranges
from foreloom.core.errors import DataError, warn
from foreloom.core.notice import Caution, Notice
from foreloom.tables.limits import longest_grid
from foreloom.tables.parse.columns import kind_of, labels
from foreloom.tables.rows.rows import Rows

_TELLING_CHANGES = 0.2
"""A known column that changes on more than this share of a log's rows marks them out from the zeros between."""


def to_history(rows: Rows) -> Rows:
    """Drop the rows before each series' first observed target, and refuse times that would stretch the grid."""
    if rows.reading.open and rows.observed.any():
        rows = _without_closed(rows)
    first, last = rows.extent(rows.observed)
    if len(empty := np.flatnonzero(first > last)) == len(rows.index):
        if any(isinstance(note, Notice) and note.code == "edge-bins" for note in rows.notes):
            template = "The rows of {title} cover no whole step of {step}; add more history, or use a shorter `freq`."
            raise DataError("no-whole-step", template, title=rows.source.title, step=rows.calendar.describe())
        raise DataError(
            "blank-target",
            "The target {column!r} is blank in every row of {title}; check `target`.",
            column=rows.keys.targets[0],
            title=rows.source.title,
        )
    if len(empty):
        template = "{count:,} series with no target cannot be forecast, such as {series}."
        warn(Notice("empty-series", template, count=len(empty), series=rows.index.name(empty[0])))
    if not rows.observed.all():
        rows = rows.select(rows.ticks >= first[rows.series])
    _refuse_sparse(rows, first, last)
    return _with_zeros(rows) if rows.reading.gaps == "zero" else rows


def _without_closed(rows: Rows) -> Rows:
    """Blank the targets of closed rows. A series with no rows at the table's end was closed, so all end together."""
    if (closed := int((rows.observed & ~rows.is_open).sum())) == rows.observed.sum():
        raise DataError(
            "all-closed",
            "{column!r} says that every row is closed; check that it is 1 on the open ones.",
            column=rows.reading.open,
        )
    rows = replace(rows, target=np.where(rows.is_open, rows.target, np.nan), until=int(rows.ticks[rows.observed].max()))
    return rows.noting(Notice("closed-rows", "{count:,} closed rows left out", count=closed)) if closed else rows


def _with_zeros(rows: Rows) -> Rows:
    """Add a zero for each absent step up to the table's last value. It takes its inputs from the row before."""
    first, last = rows.extent(rows.observed)
    lengths = last.max() - first + 1
    ahead = rows.ticks > last.max()
    places = (offsets_of(lengths)[:-1] - first)[rows.series[~ahead]] + rows.ticks[~ahead]
    origin, target = np.zeros(lengths.sum(), dtype=np.int64), np.zeros(lengths.sum())
    origin[places], target[places] = np.flatnonzero(~ahead), rows.target[~ahead]
    grid = {
        "positions": rows.positions[np.maximum.accumulate(origin)],
        "series": np.arange(len(first)).repeat(lengths),
        "ticks": ranges(first, lengths),
        "target": target,
    }
    joined = {name: np.concatenate([values, getattr(rows, name)[ahead]]) for name, values in grid.items()}
    order = np.argsort(joined["series"], kind="stable")
    columns: dict[str, Any] = {name: values[order] for name, values in joined.items()}
    note = Notice("zeros-added", "{count:,} absent steps read as zero", count=len(target) - len(places))
    return replace(rows, **columns).noting(note)


def check_known_on_zeros(rows: Rows, known: tuple[str, ...]) -> Rows:
    """Refuse a known column that would betray which steps had a sale, as a log's price of each sale does.

    A step that is read as zero has no row, and takes its inputs from the row before. So they change only with a sale.
    """
    if rows.reading.gaps != "zero" or not known:
        return rows
    within = (np.diff(rows.series) == 0) & rows.observed[1:]
    filled = within & (np.diff(rows.positions) == 0)
    if filled.sum() <= within.sum() / 20:
        return rows
    for name in filter(None, map(rows.source.find, known)):
        column = rows.source.column(name)
        values = np.nan_to_num(rows.cells.numbers(name)) if kind_of(column) == "number" else labels(column)[0]
        changes = np.diff(values[rows.positions])[within & ~filled] != 0
        if changes.sum() > _TELLING_CHANGES * len(changes):
            raise DataError(
                "known-betrays-sales",
                "The known column {column!r} has no value on the {count:,} steps that are read as zero, so each "
                "change in it would tell a model that there was a sale; leave it out of `known`, or remove it from "
                "{title} and give its planned value for every step in a `known_file`.",
                column=name,
                count=int(filled.sum()),
                title=rows.source.title,
            )
        if changes.any():
            template = "the known column {name!r} keeps its last value on the steps that are read as zero"
            rows = rows.noting(Caution("known-carried", template, name=name))
    return rows


def _refuse_sparse(rows: Rows, first: Ints, last: Ints) -> None:
    """Refuse a grid that is far longer than the values that would fill it."""
    ends = last.max() if rows.reading.gaps == "zero" else last
    steps, count = int((ends - first + 1)[first <= last].sum(dtype=np.float64)), int(rows.observed.sum())
    if steps <= (limit := longest_grid(count)):
        return
    observed = np.flatnonzero(rows.observed)
    gaps = np.diff(rows.ticks[observed]) * (np.diff(rows.series[observed]) == 0)
    if gaps.max(initial=0) < steps / 10:
        raise DataError(
            "sparse-grid",
            "The {count:,} values in {title} are spread over {steps:,} steps of {step}, and the limit is {limit:,}; "
            "resample them with a longer `freq` and `aggregate`.",
            count=count,
            title=rows.source.title,
            steps=steps,
            step=rows.calendar.describe(),
            limit=limit,
        )
    row = observed[gaps.argmax() + 1]
    raise DataError(
        "vast-gap",
        "The time {time} in {place} of {title} is {gap:,} steps of {step} from its neighbour, which "
        "stretches {count:,} values over {steps:,} steps; correct it, or remove the rows on one side of the gap.",
        time=rows.when(rows.series[row], rows.ticks[row]),
        place=rows.source.place(rows.positions[row]),
        title=rows.source.title,
        gap=int(gaps.max()),
        step=rows.calendar.describe(),
        count=count,
        steps=steps,
    )
