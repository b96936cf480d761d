"""Excel and OpenDocument workbooks."""

import io
import re
from datetime import datetime, time, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from foreloom.core.errors import DataError, FileError, listing
from foreloom.core.notice import Notice
from foreloom.tables.parse.header import HEAD_ROWS, NUMBER, TIME, Grid, find_layout, kinds_of, trim
from foreloom.tables.source import Format, Source, folded

_FEWEST_REFUSED_CELLS, _CELLS_A_BYTE = 5_000_000, 100
"""No file packs filled cells so tightly, so a sheet past both is all but empty."""
_MOST_SHEETS = 99


def read_workbook(data: bytes, title: str, format: Format, named: frozenset[str]) -> Source:
    """Read the sheet that the user chose, or else the one that holds a table with the `named` columns."""
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
        if (name := format.find_sheet([sheet.name for sheet in sheets], title)) is None:
            heads = {
                name: _as_text(book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROWS))
                for name in names[:_MOST_SHEETS]
                if len(names) > 1
            }
            name = _table_sheet(heads, named, title) or names[0]
        is_open_document = b"opendocument.spreadsheet" in data[:200]  # It cannot report its merged cells.
        sheet = book.get_sheet_by_name(name, load_merged_cells=not is_open_document)
        merged = None if is_open_document else sheet.merged_cell_ranges
        height, width = (last + 1 for last in sheet.end or (0, 0))
        if height * width > max(_FEWEST_REFUSED_CELLS, _CELLS_A_BYTE * len(data)):
            raise DataError(
                "sparse-sheet",
                "The sheet {sheet!r} of {title} reaches to row {height:,} and column {width:,}, and is nearly all "
                "empty; delete the stray cells that lie far from its table.",
                sheet=name,
                title=title,
                height=height,
                width=width,
            )
        grid = _as_text(sheet.to_python(skip_empty_area=False))
    except BaseException as error:
        panic = type(error).__name__ == "PanicException"  # Of the reader's Rust. It cannot be imported.
        if not panic and not isinstance(error, calamine.CalamineError | IndexError | OverflowError):
            raise
        fix = (
            "check its dates and durations" if isinstance(error, OverflowError) else "save it again, without a password"
        )
        fix = "delete any stray cells that lie far from its table" if "limit exceeded" in str(error) else fix
        raise FileError(
            "unreadable", "Cannot read the workbook {title} ({reason}); {fix}.", title=title, reason=str(error), fix=fix
        ) from None
    if not any("".join(row).strip() for row in grid[:HEAD_ROWS]):
        raise DataError(
            "no-rows",
            "There are no rows in the sheet {sheet!r} of {title}; name another with `sheet`.",
            sheet=name,
            title=title,
        )
    margin = min(next((i for i, cell in enumerate(row) if cell), len(row)) for row in grid)
    grid = [row[margin:] for row in grid]
    layout = find_layout(grid[:HEAD_ROWS], named, format.header)
    for (top, left), (bottom, _) in merged or ():  # A date or an id merged down its rows.
        if top >= layout.start and 0 <= left - margin < len(layout.names):
            for row in grid[top + 1 : bottom + 1]:
                row[left - margin] = grid[top][left - margin]
    columns = [pa.array([row[i] for row in grid[layout.start :]], pa.string()) for i in range(len(layout.names))]
    notes = (Notice("sheet", "sheet {name!r}", name=name),) if len(sheets) > 1 else ()
    table = pa.table(columns, layout.names)
    return trim(
        Source(table, "pandas", title, layout.start + 1, "sheet", format.replace(sheet=name), None, notes), layout
    )


def _table_sheet(heads: dict[str, Grid], named: frozenset[str], title: str) -> str | None:
    """Return the one sheet with rows of values, or among several the one with the columns that the user named."""
    sizes = {}
    for name, grid in heads.items():
        if grid and grid[0]:
            sizes[name] = int(np.isin(kinds_of(grid, min(len(grid[0]), 20)), (NUMBER, TIME)).any(axis=1).sum())
    tables = [name for name, size in sizes.items() if size >= min(5, max(sizes.values())) and size]
    tables = [name for name in tables if named <= {folded(cell) for row in heads[name] for cell in row}] or tables
    if len(tables) > 1:
        raise DataError(
            "several-tables",
            "Several sheets of {title} hold tables ({tables}); choose one with `sheet`.",
            title=title,
            tables=listing(tables, 6),
        )
    return tables[0] if tables else None


def _as_text(rows: list[list[Any]]) -> Grid:
    return [[cell if isinstance(cell, str) else cell_text(cell) for cell in row] for row in rows]


def cell_text(cell: object) -> str:
    """Return a value as text that can be read in only one way."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text
    if isinstance(cell, time):
        cell = datetime.combine(datetime.min, cell) - datetime.min
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if isinstance(cell, datetime):  # Filling a column down by adding 1/24 drifts by milliseconds.
        near = cell + timedelta(seconds=0.5)
        cell = near.replace(microsecond=0) if near.second == 0 and abs(near.microsecond - 500_000) < 10_000 else cell
    return str(cell)
