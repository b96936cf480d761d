"""A user's file or frame as one Arrow table."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from foreloom.core.errors import DataError, FileError, suggest

FrameKind = Literal["pandas", "polars", "arrow"]


@dataclass(frozen=True, eq=False)
class Source:
    table: pa.Table
    kind: FrameKind
    """The kind of frame to answer with."""
    title: str
    """What messages call it."""
    first_line: int | None = None
    """The line of a text file that holds the first row."""

    @property
    def names(self) -> list[str]:
        return self.table.column_names

    def place(self, row: int) -> str:
        """Where the user will find a row."""
        return f"row {row + 1:,}" if self.first_line is None else f"line {row + self.first_line:,}"

    def find(self, name: str) -> str | None:
        """The column with this name, or else the only one that differs from it in letter case or padding."""
        if name in self.names:
            return name
        alike = [each for each in self.names if each.strip().casefold() == name.strip().casefold()]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise DataError(f"There is no column {name!r} in {self.title}; {suggest(name, self.names)}")
        return found

    def column(self, name: str) -> pa.ChunkedArray:
        return self.table.column(self.require(name))


def open_source(data: Any, title: str = "the data") -> Source:
    """Read a path, or wrap a pandas, polars or Arrow frame."""
    library = next(
        (name for kind in type(data).__mro__ if (name := kind.__module__.partition(".")[0]) in _LIBRARIES), ""
    )
    if isinstance(data, str | os.PathLike):
        source = _read_file(Path(data).expanduser())
    elif library == "pandas" and hasattr(data, "reset_index"):
        source = Source(_from_pandas(data), "pandas", title)
    elif library == "polars":
        frame = data.collect() if hasattr(data, "collect") else data.to_frame() if hasattr(data, "to_frame") else data
        source = Source(frame.to_arrow(), "polars", title)
    elif isinstance(data, pa.Table | pa.RecordBatch):
        source = Source(pa.table(data), "arrow", title)
    else:
        raise DataError(
            f"A {type(data).__name__} cannot be read as {title}; pass a path, or a pandas, polars or Arrow frame."
        )
    if repeated := [name for name, count in Counter(source.names).items() if count > 1 and name.strip()]:
        raise DataError(f"The column name {repeated[0]!r} appears twice in {source.title}; rename one of them.")
    if not source.table.num_rows:
        raise DataError(f"There are no rows in {source.title}; check the file or the filter that made it.")
    return source


_LIBRARIES = ("pandas", "polars")


def _from_pandas(data: Any) -> pa.Table:
    import pandas as pd

    frame = data.to_frame("y" if data.name is None else data.name) if isinstance(data, pd.Series) else data
    columns = [(str(name), values) for name, values in frame.items()]
    for level, name in reversed(list(enumerate(frame.index.names))):
        values = frame.index.get_level_values(level)
        name = "ds" if name is None and isinstance(values, pd.DatetimeIndex | pd.PeriodIndex) else name
        if name is not None and str(name) not in map(str, frame.columns):
            columns.insert(0, (str(name), values.to_series()))

    def convert(values: Any) -> pa.Array:
        if isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # Numbers and text mixed in one column.
            return pa.array(values.astype("string"), from_pandas=True)

    return pa.table([convert(values) for _, values in columns], names=[name for name, _ in columns])


def _read_file(path: Path) -> Source:
    title = repr(path.name)
    if not path.is_file():
        raise FileError(f"There is no file {str(path)!r}; check the path.")
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            from pyarrow import parquet

            return Source(_without_row_labels(parquet.read_table(path)), "pandas", title)
        from pyarrow import csv

        # Everything is read as text, so that an id such as 007 or NA survives.
        with csv.open_csv(path) as reader:
            as_text = csv.ConvertOptions(column_types=dict.fromkeys(reader.schema.names, pa.string()))
        return Source(csv.read_csv(path, convert_options=as_text), "pandas", title, first_line=2)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        reason = str(error).splitlines()[0][:160]
        raise FileError(f"Cannot read {title} ({reason!r}); save it as UTF-8 CSV or as Parquet.") from None


def _without_row_labels(table: pa.Table) -> pa.Table:
    """Drop the unnamed index that pandas stores after a filter or a shuffle, unless it holds times."""
    labels = [f.name for f in table.schema if f.name.startswith("__index_level_") and not pa.types.is_temporal(f.type)]
    return table.drop_columns(labels)
