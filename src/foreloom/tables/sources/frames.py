"""Tables whose columns come with types: frames, arrays, Parquet and Arrow."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.errors import DataError
from foreloom.core.notice import Caution
from foreloom.tables.calendar.instants import DAY, EARLIEST, LATEST, SECOND
from foreloom.tables.calendar.zones import usable_zone
from foreloom.tables.limits import check_shape
from foreloom.tables.parse.times.time_columns import looks_like_times
from foreloom.tables.source import Source

_MICROSECONDS = {"day": DAY, "s": SECOND, "ms": 1000, "us": 1}


def read_columnar(data: bytes, title: str) -> pa.Table:
    """Read Parquet or Arrow, less the unnamed index that pandas stores after a filter, unless that holds times."""
    from pyarrow import feather, parquet

    if data.startswith(b"PAR1"):
        file = parquet.ParquetFile(pa.BufferReader(data))
        groups = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
        check_shape(max(sum(groups), file.metadata.num_rows), file.metadata.num_columns, title)
        table = file.read()
    else:
        table = feather.read_table(pa.BufferReader(data))
    table.validate(full=True)  # Arrow's kernels trust offsets and indices, and crash on a damaged one.
    labels = [f.name for f in table.schema if f.name.startswith("__index_level_") and not pa.types.is_temporal(f.type)]
    return table.drop_columns(labels)


def from_numbers(data: Any, title: str) -> pa.Table:
    """Return an array or a list as a table whose columns are named 1, 2 and so on."""
    try:
        values = np.ma.asarray(data).astype(np.float64, casting="same_kind" if hasattr(data, "dtype") else "unsafe")
    except (TypeError, ValueError, OverflowError):
        values = None
    if values is None or values.ndim not in (1, 2):
        raise DataError(
            "not-numbers",
            "As {title}, an array or a list must be numbers, in one column or in rows; pass a frame instead.",
            title=title,
        )
    columns = np.atleast_2d(np.ma.filled(values, np.nan).T)
    check_shape(len(values), len(columns), title)
    return pa.table(list(columns), [str(i + 1) for i in range(len(columns))])


def from_pandas(data: Any, title: str) -> pa.Table:
    """Return a frame or a series as a table. A level of the index is kept if it has a name or holds times."""
    import pandas as pd

    frame = data.to_frame("y" if data.name is None else data.name) if isinstance(data, pd.Series) else data
    columns = [(str(name), values) for name, values in frame.items()]

    def convert(values: Any) -> pa.Array:
        if isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        elif isinstance(values.dtype, pd.SparseDtype):
            values = values.sparse.to_dense()
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, ValueError):  # Numbers and text mixed in one column.
            return pa.array(values.astype("string"), from_pandas=True)

    try:
        for level, name in reversed(list(enumerate(frame.index.names))):
            values = frame.index.get_level_values(level)
            if name is None and (
                isinstance(values, pd.DatetimeIndex | pd.PeriodIndex)
                or (
                    values.dtype.kind == "O"
                    and looks_like_times(pa.chunked_array([map(str, values[:50])], pa.string()))
                )
            ):
                name = "ds"
            if name is not None and str(name) not in map(str, frame.columns):
                columns.insert(0, (str(name), values.to_series()))
        return pa.table([convert(values) for _, values in columns], names=[name for name, _ in columns])
    except UnicodeError as error:
        raise DataError(
            "invalid-text",
            "Some text in {title} is not valid Unicode ({reason}); read it with its own encoding.",
            title=title,
            reason=str(error),
        ) from None


def with_plain_types(source: Source) -> Source:
    """Return the table in types that Arrow's kernels take. An impossible time, such as infinity, becomes blank."""
    for i, (name, given) in enumerate(zip(source.names, source.table.columns, strict=True)):
        column = _plain_type(given)
        if zone := getattr(column.type, "tz", None):
            usable_zone(zone)
        if (possible := _possible_times(column)) is not None:
            note = Caution(
                "impossible-times",
                "{count:,} time(s) of {column!r} outside the years 1 to 9999 read as blank",
                count=pc.sum(pc.invert(possible)).as_py(),
                column=name,
            )
            column, source = pc.if_else(possible, column, None), source.noting(note)
        if column is not given:
            source = replace(source, table=source.table.set_column(i, name, column))
    return source


def _plain_type(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return _plain_type(pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type))
    if pa.types.is_string_view(kind):
        return pa.chunked_array([pa.array(column.to_pylist(), pa.large_string())])
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    if pa.types.is_dictionary(kind):
        values = [_plain_type(pa.chunked_array([chunk.dictionary])).combine_chunks() for chunk in column.chunks]
        if values and (values[0].type != kind.value_type or pa.types.is_temporal(kind.value_type)):
            return pa.chunked_array(
                [each.take(chunk.indices) for each, chunk in zip(values, column.chunks, strict=True)]
            )
    return column


def _possible_times(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Return which cells hold a time in the years 1 to 9999, or None if all do."""
    kind = column.type
    unit = "day" if pa.types.is_date32(kind) else "ms" if pa.types.is_date64(kind) else getattr(kind, "unit", "")
    if unit not in _MICROSECONDS:
        return None
    low, high = -(-EARLIEST // _MICROSECONDS[unit]), LATEST // _MICROSECONDS[unit]
    counts = pa.chunked_array(
        [chunk.view(pa.int32() if kind.bit_width == 32 else pa.int64()) for chunk in column.chunks]
    )
    if all(low <= (end or 0) <= high for end in pc.min_max(counts).as_py().values()):
        return None
    return pc.and_(pc.greater_equal(counts, low), pc.less_equal(counts, high))
