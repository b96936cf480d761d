"""The part of a table that has something to forecast from."""

import warnings

import numpy as np

from foreloom.core.errors import DataError, ForeloomWarning
from foreloom.tables.rows import Rows

MAX_GRID = 200_000_000
"""Steps in all series together, gaps included."""
_SPARSEST = 100
"""Past a million steps, a grid may be at most this many times as long as the rows that fill it."""
_STRAY_ROWS, _STRAY_GAP = 2, 300


def trim_to_history(rows: Rows) -> Rows:
    """Drop the rows before each series' first observed target, and refuse times that would stretch the grid."""
    first, last = rows.extent(rows.observed)
    if len(empty := np.flatnonzero(first > last)) == len(rows.index):
        raise DataError(
            f"The target {rows.keys.targets[0]!r} is blank in every row of {rows.source.title}; check --target."
        )
    if len(empty):
        message = f"{len(empty):,} series with no target cannot be forecast, such as {rows.index.name(empty[0])}."
        warnings.warn(message, ForeloomWarning, stacklevel=2)
    rows = rows.select(rows.ticks >= first[rows.series])
    _refuse_strays(rows, int((last - first + 1)[first <= last].sum(dtype=np.float64)))
    return rows


def _refuse_strays(rows: Rows, steps: int) -> None:
    """A mistyped year leaves a row or two far from the rest, and the forecast would start from there."""
    seen = np.flatnonzero(rows.observed)
    too_long = steps > min(MAX_GRID, max(1_000_000, _SPARSEST * len(seen)))
    ticks = rows.ticks[seen]
    count = min(_STRAY_ROWS + 1, len(ticks))
    ends = np.sort(np.partition(ticks, [count - 1, -count])[np.r_[:count, -count:0]]) if len(ticks) > 20 else ticks[:0]
    gaps = np.diff(ends) * (np.arange(len(ends) - 1) != count - 1)
    if len(gaps) and gaps.max() > max(_STRAY_GAP, ends[count] - ends[count - 1]):
        at = int(np.argmax(gaps))
        row, gap = seen[np.argmax(ticks == ends[at + (at >= count)])], int(gaps[at])
    elif too_long:
        gaps = np.diff(ticks) * (np.diff(rows.series[seen]) == 0)
        row, gap = seen[np.argmax(gaps) + 1], int(gaps.max())
    else:
        return
    raise DataError(
        f"The time {rows.when(rows.series[row], rows.ticks[row])} in {rows.source.place(rows.positions[row])} of "
        f"{rows.source.title} is {gap:,} steps of {rows.calendar.describe()} from its neighbour, which stretches "
        f"{len(seen):,} values over {steps:,} steps; correct or remove it."
    )
