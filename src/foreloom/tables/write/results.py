"""Results as tables, and tables as the kind of frame that the user works with."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Floats, Ints
from foreloom.core.errors import DataError
from foreloom.core.totals import Layout
from foreloom.tables.rows.rows import Rows
from foreloom.tables.source import FrameKind

_CHUNK_ROWS = 65_536


def check_key_names(rows: Rows, needed: list[str]) -> None:
    """Refuse an id or time column whose name the result needs for one of its own."""
    if clashes := [name for name in (*rows.index.columns, rows.keys.time) if name in needed]:
        raise DataError(
            "name-needed",
            "The result needs the column name {column!r}, which an id or time column has; rename it.",
            column=clashes[0],
        )


class KeyColumns(dict[str, Any]):
    """Ids and times under the user's names. One whose name a result needs for itself gains an underscore there."""


def join_columns(*groups: Mapping[str, Any]) -> pa.Table:
    """Return one table from groups of columns. NaN becomes blank."""
    names = [name for group in groups for name in group]
    yielding = [isinstance(group, KeyColumns) for group in groups for _ in group]
    for i in np.flatnonzero(yielding):
        while names.count(names[i]) > 1:
            names[i] += "_"
    values = [column for group in groups for column in group.values()]
    return pa.table(
        [pa.array(each, from_pandas=True) if isinstance(each, np.ndarray) else each for each in values], names
    )


def key_columns(rows: Rows, series: Ints, starts: Ints, horizon: int) -> dict[str, pa.Array]:
    """Return the ids and times of `horizon` steps from each start."""
    series, ticks = np.repeat(series, horizon), (starts[:, None] + np.arange(horizon)).ravel()
    ids = {name: column.take(series) for name, column in rows.index.columns.items()}
    return KeyColumns(ids | {rows.keys.time or "ds": rows.times(series, ticks)})


def total_columns(rows: Rows, keys: Mapping[str, pa.Array], layout: Layout, period: str | None = None) -> KeyColumns:
    """Return each total's group, its first time, and the number of `steps` in it, which shows a partial period.

    A table with several kinds of period also names the `period`.
    """
    groups, series = (each.repeat(layout.steps.shape[1]) for each in (layout.groups, layout.examples))
    ids = {name: column.take(groups) for name, column in keys.items()}
    times = {rows.keys.time or "ds": rows.times(series, layout.ticks.ravel())}
    kind = {} if period is None else {"period": pa.repeat(period, len(groups))}
    named = join_columns(KeyColumns(ids), kind, KeyColumns(times), {"steps": layout.steps.ravel()})
    return KeyColumns(zip(named.column_names, named.columns, strict=True))


def forecast_columns(point: Floats, quantiles: Floats, levels: tuple[float, ...]) -> dict[str, Floats]:
    """Return the point forecast and a column for each quantile level, with one row for each series and step."""
    return {"forecast": point.ravel()} | {str(level): quantiles[..., i].ravel() for i, level in enumerate(levels)}


def chance_columns(chances: Floats, thresholds: tuple[float, ...]) -> dict[str, Floats]:
    """Return a column such as "above 3000" for each threshold, from chances whose last axis runs over them."""
    names = (np.format_float_positional(threshold, trim="-") for threshold in thresholds)
    return {f"above {name}": chances[..., i].ravel() for i, name in enumerate(names)}


def sample_table(keys: pa.Table, paths: Floats) -> pa.Table:
    """Return (S, rows) paths one sample after another, each with the same rows of keys."""
    samples, size = paths.shape
    # The chunks of a key's column share their memory, which for text ids would otherwise be most of the table's.
    copies = -(-_CHUNK_ROWS // size)
    chunk = keys.take(np.tile(np.arange(size), copies))
    repeated = pa.concat_tables([chunk] * -(-samples // copies))[: paths.size]
    values = {"sample": pa.array(np.arange(samples, dtype=np.int32).repeat(size)), "forecast": pa.array(paths.ravel())}
    return join_columns(KeyColumns(zip(keys.column_names, repeated.columns, strict=True)), values)


def to_frame(table: pa.Table, kind: FrameKind) -> Any:
    """Return a table as a pandas, polars or Arrow frame. Whole numbers with blanks stay whole, as ids must."""
    if kind == "polars":
        import polars

        return polars.from_arrow(table)
    if kind != "pandas":
        return table
    import pandas

    frame = table.to_pandas(date_as_object=False, use_threads=False)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count:
            frame[name] = column.to_pandas(types_mapper={column.type: pandas.Int64Dtype()}.get)
    return frame
