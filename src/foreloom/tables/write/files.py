"""The writing of tables as CSV, Parquet or Excel files."""

from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.storage import replacing
from foreloom.tables.parse.columns import is_text
from foreloom.tables.write.excel import check_length, write_workbook

_FORMULA, _SIGNED_NUMBER = r"^\s*[-+=@]", r"^\s*[-+][\d.]*$"


def write_table(table: pa.Table, path: Path) -> None:
    """Write a table in the format that the path's suffix names, replacing any old file only once it is whole."""
    name = path.name.lower()
    check_length(path, len(table))
    with replacing(path) as scratch:
        if name.endswith(".xlsx"):
            write_workbook(table, scratch)
        elif name.endswith(".parquet"):
            from pyarrow import parquet

            parquet.write_table(table, scratch)
        else:
            with pa.output_stream(scratch, compression="gzip" if name.endswith(".gz") else None) as stream:
                write_csv(table, stream)


def write_csv(table: pa.Table, stream: IO[bytes]) -> None:
    """Write a table as CSV. Cells are quoted only where they need it, and times are ISO 8601 with any offset."""
    header = _cells(pa.array(table.column_names)).to_pylist()
    stream.write((",".join(header) + "\n").encode())
    for batch in table.to_batches(65_536):
        lines = pc.binary_join_element_wise(*map(_cells, batch.columns), ",")
        stream.write(("\n".join(lines.to_pylist()) + "\n").encode())


def _times_as_text(column: pa.Array) -> pa.Array:
    import pandas as pd

    encoded = column.dictionary_encode()
    times = pd.DatetimeIndex(encoded.dictionary.to_pandas())
    return pa.array([time.isoformat(" ") for time in times], pa.string()).take(encoded.indices)


def _cells(column: pa.Array) -> pa.Array:
    """Return a column as cells of CSV.

    Text that a spreadsheet would run as a formula gets a tab in front, which reading takes off again.
    """
    text = (_times_as_text(column) if pa.types.is_timestamp(column.type) else column.cast(pa.string())).fill_null("")
    if (
        is_text(getattr(column.type, "value_type", column.type))
        and pc.any(pc.match_substring_regex(text, _FORMULA)).as_py()
    ):
        harmless = pc.match_substring_regex(text, _SIGNED_NUMBER)
        text = pc.if_else(harmless, text, pc.replace_substring_regex(text, f"({_FORMULA})", "\t\\1"))
    if not pc.any(special := pc.match_substring_regex(text, r'[",\t\r\n]')).as_py():
        return text
    return pc.if_else(special, pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', ""), text)
