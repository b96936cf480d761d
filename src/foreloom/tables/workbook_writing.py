"""Tables to Excel workbooks."""

import io
import tempfile
import traceback
import zipfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from foreloom.core.errors import FileError

MOST_ROWS = 1_048_575
_MARK = "Written by foreloom"


def check_workbook(path: Path, rows: int) -> None:
    """Refuse a table that Excel cannot hold, and a path whose workbook may hold someone's own sheets."""
    if rows > MOST_ROWS:
        raise FileError(f"The table has {rows:,} rows and a sheet holds {MOST_ROWS:,}; write .csv or .parquet instead.")
    if path.exists() and not _is_ours(path):
        raise FileError(f"{str(path)!r} was not written by foreloom, or was edited since; choose another path.")


def _is_ours(path: Path) -> bool:
    """The mark is the archive's comment, which a spreadsheet drops when it saves the file."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _MARK.encode()
    except zipfile.BadZipFile:
        return False


def write_workbook(table: pa.Table, path: Path) -> None:
    """Text is stored as text, never as a formula or a link. Excel has no zones, so zoned times are local."""
    import xlsxwriter

    options = {"constant_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    packed = io.BytesIO()  # xlsxwriter leaves a file that it failed to write open, to fail again when it is collected.
    with tempfile.TemporaryDirectory(prefix=".foreloom-", dir=path.parent) as parts:
        book = xlsxwriter.Workbook(packed, options | {"tmpdir": parts})
        _fill(book, table)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            traceback.clear_frames(error.args[0].__traceback__)  # So that its archive goes before `packed` does.
            raise error.args[0] from None
    with zipfile.ZipFile(packed, "a") as archive:
        archive.comment = _MARK.encode()
    path.write_bytes(packed.getbuffer())


def _fill(book: Any, table: pa.Table) -> None:
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    for i, field in enumerate(table.schema):
        pattern = "yyyy-mm-dd" if pa.types.is_date(field.type) else "yyyy-mm-dd hh:mm:ss"
        dated = pa.types.is_temporal(field.type)
        sheet.set_column(i, i, 19 if dated else 12, book.add_format({"num_format": pattern}) if dated else None)
        sheet.write_string(0, i, field.name, book.add_format({"bold": True}))
    rows = (row for batch in table.to_batches(65_536) for row in zip(*(c.to_pylist() for c in batch), strict=True))
    for line, row in enumerate(rows, 1):
        for i, value in enumerate(row):
            if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 10**15):
                sheet.write_string(line, i, str(value))
            elif value is not None:
                sheet.write(line, i, value)
