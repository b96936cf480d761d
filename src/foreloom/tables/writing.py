"""Tables to files, and the check that a file can be written before the work that fills it."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.errors import FileError
from foreloom.core.storage import replacing
from foreloom.tables.values import is_text
from foreloom.tables.workbook_writing import check_workbook, write_workbook

_SUFFIXES = (".csv", ".csv.gz", ".parquet", ".xlsx")
TYPESET = (".md", ".tex")
"""What a table of scores may also be."""
_FORMULA, _SIGNED_NUMBER = r"^\s*[-+=@]", r"^\s*[-+][\d.]*$"


def _cannot(option: str, path: Path) -> str:
    return f"Cannot write --{option.replace('_', '-')} {str(path)!r}"


def refuse_replacing(outputs: Mapping[str, Path | None], inputs: Iterable[Any]) -> None:
    """Refuse paths, keyed by their options, that would replace an input or one another."""
    taken = {Path(path).expanduser(): "one of the inputs" for path in inputs if isinstance(path, str | os.PathLike)}
    for option, path in outputs.items():
        if path is None:
            continue
        for other, what in taken.items():
            if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
                raise FileError(f"{_cannot(option, path)}, because it is {what}; choose another path.")
        taken[path] = f"also given as --{option}"


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Any], tables: Iterable[str] = ()) -> None:
    """Refuse those paths, and any that cannot be written."""
    refuse_replacing(outputs, inputs)
    for option, path in outputs.items():
        if path is None:
            continue
        said = _cannot(option, path)
        suffixes = (*_SUFFIXES, *TYPESET) if option == "scores" else _SUFFIXES
        if option in tables and not path.name.lower().endswith(suffixes):
            raise FileError(f"{said}, because its ending names no format; use one of {', '.join(suffixes)}.")
        if not path.resolve().parent.is_dir():
            raise FileError(f"{said}, because the folder {str(path.parent)!r} does not exist; create it first.")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise FileError(
                f"{said}, because it is {'read-only' if path.is_file() else 'not a file'}; choose another path."
            )
        check_length(path if option in tables else None, 0)
        try:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise FileError(f"{said} ({error.strerror}); choose another folder.") from None


def check_length(path: Path | None, rows: int) -> None:
    """Refuse to put a table of this many rows at `path`, if it is a workbook that cannot take it."""
    if path is not None and path.suffix.lower() == ".xlsx":
        check_workbook(path, rows)


def write_table(table: pa.Table, path: Path) -> None:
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
    """Cells are quoted only where they need it, and times are ISO 8601 with their offset if they have a zone."""
    header = _cells(pa.array(table.column_names)).to_pylist()
    stream.write((",".join(header) + "\n").encode())
    for batch in table.to_batches(65_536):
        lines = pc.binary_join_element_wise(*map(_cells, batch.columns), ",")
        stream.write(("\n".join(lines.to_pylist()) + "\n").encode())


def as_text(column: pa.Array) -> pa.Array:
    text = column.cast(pa.string()) if not pa.types.is_timestamp(column.type) else _times_as_text(column)
    return text.fill_null("")


def _times_as_text(column: pa.Array) -> pa.Array:
    import pandas as pd

    encoded = column.dictionary_encode()
    times = pd.DatetimeIndex(encoded.dictionary.to_pandas())
    return pa.array([time.isoformat(" ") for time in times], pa.string()).take(encoded.indices)


def _cells(column: pa.Array) -> pa.Array:
    """Text that a spreadsheet would run as a formula gets a tab in front, which reading takes off again."""
    text = as_text(column)
    if (
        is_text(getattr(column.type, "value_type", column.type))
        and pc.any(pc.match_substring_regex(text, _FORMULA)).as_py()
    ):
        harmless = pc.match_substring_regex(text, _SIGNED_NUMBER)
        text = pc.if_else(harmless, text, pc.replace_substring_regex(text, f"({_FORMULA})", "\t\\1"))
    if not pc.any(special := pc.match_substring_regex(text, r'[",\t\r\n]')).as_py():
        return text
    return pc.if_else(special, pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', ""), text)
