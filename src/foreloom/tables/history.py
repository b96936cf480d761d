"""The part of a table that has something to forecast from."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from foreloom.core.arrays import Ints, offsets_of, ranges
from foreloom.core.errors import DataError, ForeloomWarning
from foreloom.tables.blocks import map_blocks
from foreloom.tables.limits import longest_grid
from foreloom.tables.rows import Rows

_STRAY_ROWS, _STRAY_GAP = 2, 300


def to_history(rows: Rows) -> Rows:
    """Drop the rows before each series' first observed target, and refuse times that would stretch the grid."""
    if rows.reading.open and rows.observed.any():
        rows = _without_closed(rows)
    first, last = rows.extent(rows.observed)
    if len(empty := np.flatnonzero(first > last)) == len(rows.index):
        raise DataError(
            f"The target {rows.keys.targets[0]!r} is blank in every row of {rows.source.title}; check --target."
        )
    if len(empty):
        message = f"{len(empty):,} series with no target cannot be forecast, such as {rows.index.name(empty[0])}."
        warnings.warn(message, ForeloomWarning, stacklevel=2)
    if not rows.observed.all():
        rows = rows.select(rows.ticks >= first[rows.series])
    refuse_strays(rows, first, last)
    return _with_zeros(rows) if rows.reading.gaps == "zero" else rows


def _without_closed(rows: Rows) -> Rows:
    """Closed rows lose their targets. A series with no rows at the table's end was closed, so all end together."""
    if (closed := int((rows.observed & ~rows.is_open).sum())) == rows.observed.sum():
        raise DataError(f"{rows.reading.open!r} says that every row is closed; check that it is 1 on the open ones.")
    notes = (*rows.notes, *[f"{closed:,} closed rows left out"] * bool(closed))
    until = int(rows.ticks[rows.observed].max())
    return replace(rows, target=np.where(rows.is_open, rows.target, np.nan), until=until, notes=notes)


def _with_zeros(rows: Rows) -> Rows:
    """A zero for each absent step up to the table's last value. It takes its inputs from the row before."""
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
    notes = (*rows.notes, f"{len(target) - len(places):,} absent steps read as zero")
    columns: dict[str, Any] = {name: values[order] for name, values in joined.items()}
    return replace(rows, notes=notes, **columns)


def _extremes(ticks: Ints, count: int) -> Ints:
    """The `count` smallest and the `count` largest, in order."""
    if len(ticks) <= 2 * count:
        return np.sort(ticks)
    return np.sort(np.partition(ticks, [count - 1, -count])[np.r_[:count, -count:0]])


def refuse_strays(rows: Rows, first: Ints, last: Ints) -> None:
    """A mistyped year leaves a row or two far from the rest, and the forecast would start from there."""
    steps = int(
        ((last.max() if rows.reading.gaps == "zero" else last) - first + 1)[first <= last].sum(dtype=np.float64)
    )
    ticks = rows.ticks if rows.observed.all() else rows.ticks[rows.observed]
    if not len(ticks):
        return
    limit = longest_grid(len(ticks))
    count = min(_STRAY_ROWS + 1, len(ticks))
    ends = _extremes(np.concatenate(map_blocks(lambda part: _extremes(ticks[part], count), len(ticks))), count)
    ends = ends if len(ticks) > 20 else ticks[:0]
    gaps = np.diff(ends) * (np.arange(len(ends) - 1) != count - 1)
    if len(gaps) and gaps.max() > max(_STRAY_GAP, ends[count] - ends[count - 1]):
        at = int(np.argmax(gaps))
        stray, gap = np.argmax(ticks == ends[at + (at >= count)]), int(gaps[at])
    elif steps > limit:
        gaps = np.diff(ticks) * (np.diff(rows.series[rows.observed]) == 0)
        stray, gap = np.argmax(gaps) + 1, int(gaps.max())
        if gap < steps / 10:
            raise DataError(
                f"The {len(ticks):,} values in {rows.source.title} are spread over {steps:,} steps of "
                f"{rows.calendar.describe()}, and the limit is {limit:,}; "
                "resample them with a longer --freq and --aggregate."
            )
    else:
        return
    row = np.flatnonzero(rows.observed)[stray]
    raise DataError(
        f"The time {rows.when(rows.series[row], rows.ticks[row])} in {rows.source.place(rows.positions[row])} of "
        f"{rows.source.title} is {gap:,} steps of {rows.calendar.describe()} from its neighbour, which stretches "
        f"{len(ticks):,} values over {steps:,} steps; correct or remove it."
    )
