"""The writing of tables as Excel workbooks."""

import io
import shutil
import traceback
import zipfile
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.errors import FileError

MOST_ROWS = 1_048_575
_MARK = "Written by foreloom"
_EARLIEST_DAY = date(1900, 3, 1)
"""Excel has no dates before 1900, and spreadsheets disagree by a day about that year's first two months."""


def check_length(path: Path | None, rows: int) -> None:
    """Refuse to put a table of this many rows at `path`, if it is a workbook that cannot take it."""
    if path is not None and path.suffix.lower() == ".xlsx" and rows > MOST_ROWS:
        raise FileError(
            "too-long-for-sheet",
            "The table has {rows:,} rows and a sheet holds {most:,}; write .csv or .parquet instead.",
            rows=rows,
            most=MOST_ROWS,
        )


def read_own_workbook(path: Path, header_only: bool) -> pa.Table:
    """Return the cells, as text, of a workbook that foreloom wrote, and raise a `ValueError` for any other.

    Its mark is the archive's comment, which a spreadsheet drops when it saves the file.
    """
    from python_calamine import CalamineWorkbook

    if not zipfile.is_zipfile(path):
        raise ValueError("not a workbook")
    with zipfile.ZipFile(path) as archive:
        if archive.comment != _MARK.encode():
            raise ValueError("not foreloom's workbook")
    with CalamineWorkbook.from_path(path) as book:
        header, *rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python(nrows=1 if header_only else None)
    return pa.table([[str(row[i]) for row in rows] for i in range(len(header))], header)


def write_workbook(table: pa.Table, path: Path) -> None:
    """Write a table as one sheet. Text is never stored as a formula or a link, and zoned times are local."""
    import xlsxwriter

    options = {"constant_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    packed = io.BytesIO()  # xlsxwriter leaves a file that it failed to write open, to fail again when it is collected.
    (parts := path.with_suffix(".parts")).mkdir()
    try:
        book = xlsxwriter.Workbook(packed, options | {"tmpdir": str(parts)})
        _fill(book, table)
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        traceback.clear_frames(error.args[0].__traceback__)  # So that its archive goes before `packed` does.
        raise error.args[0] from None
    finally:
        shutil.rmtree(parts, ignore_errors=True)
    with zipfile.ZipFile(packed, "a") as archive:
        archive.comment = _MARK.encode()
    path.write_bytes(packed.getbuffer())


def _too_early(column: pa.ChunkedArray) -> bool:
    """Return whether a column has a date that a sheet cannot hold. Its dates are then written as ISO 8601 text."""
    if not (pa.types.is_date(column.type) or pa.types.is_timestamp(column.type)):
        return False
    first = pc.min(column).as_py()
    return first is not None and first.toordinal() < _EARLIEST_DAY.toordinal()


def _fill(book: Any, table: pa.Table) -> None:
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    as_text = [_too_early(column) for column in table.columns]
    for i, field in enumerate(table.schema):
        pattern = "yyyy-mm-dd" if pa.types.is_date(field.type) else "yyyy-mm-dd hh:mm:ss"
        dated = pa.types.is_temporal(field.type)
        sheet.set_column(i, i, 19 if dated else 12, book.add_format({"num_format": pattern}) if dated else None)
        sheet.write_string(0, i, field.name, book.add_format({"bold": True}))
    rows = (row for batch in table.to_batches(65_536) for row in zip(*(c.to_pylist() for c in batch), strict=True))
    for line, row in enumerate(rows, 1):
        for i, value in enumerate(row):
            if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 10**15) or (value and as_text[i]):
                sheet.write_string(line, i, str(value))
            elif value is not None:
                sheet.write(line, i, value)
