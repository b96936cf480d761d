"""Tables in CSV and in other text with a separator."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError, warn
from foreloom.core.notice import Notice
from foreloom.tables.limits import check_shape
from foreloom.tables.parse.columns import SHOWS_POINT
from foreloom.tables.parse.header import (
    HEAD_ROWS,
    NUMBER,
    TEXT,
    TIME,
    Grid,
    Layout,
    find_layout,
    kinds_of,
    trim,
    usual_width,
)
from foreloom.tables.parse.numbers import FLAG_CELL, matches
from foreloom.tables.source import Format, Source, folded

_NO_SEPARATOR = "\x1f"
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces", _NO_SEPARATOR: "nothing"}
LARGE = 2**20
"""The size in bytes from which Arrow's parser is tried first. It takes only files with no irregular line."""
_ISO = r"^\d{4}-\d\d-\d\d"
_CLOCK = re.compile(r"\d\d?:\d\d\S*|[ap]m", re.IGNORECASE)
_TYPES = (
    (_ISO + "$", pa.date32()),
    (_ISO + r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?$", pa.timestamp("us")),
    (_ISO + r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?Z$", pa.timestamp("us", "UTC")),
    (r"^(-?(0|[1-9]\d{0,14})|NA|NaN|)$", pa.int64()),
    (r"^(-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?|NA|NaN|)$", pa.float64()),
)


def read_delimited(data: bytes, title: str, format: Format, named: frozenset[str], labels: frozenset[str]) -> Source:
    """Read UTF-8 text. `named` are the folded names of the columns that the user named, and `labels` must stay text."""
    if b"\r\r\n" in data[:100_000]:  # What Python's csv module writes on Windows unless told not to.
        data = data.replace(b"\r\r\n", b"\n")
    head = list(islice(_lines(data), HEAD_ROWS))
    separator = _choose_separator(head, format, named) if "".join(head).strip() else ","
    records = list(_records(iter(head), separator, title, whole=False))
    if not any(cell.strip() for _, cells in records for cell in cells):
        raise DataError(
            "no-rows", "There are no rows in {title}; check the file or the export that made it.", title=title
        )
    layout = find_layout([cells for _, cells in records], named, format.header, spaced=separator == " ")
    check_shape(0, len(layout.names), title)
    first = records[layout.start][0] if layout.start < len(records) else len(head) + 1
    source = Source(pa.table({}), "pandas", title, first, "text", format, separator)
    if separator not in (",", _NO_SEPARATOR):
        name = _SEPARATORS.get(separator, repr(separator))
        source = source.noting(Notice("separator", "separated by {separator}", separator=name))
    if len(data) >= LARGE and separator != " ":
        skipped = sum(len(line.encode()) for line in head[: first - 1])
        types = _column_types(layout, [cells for _, cells in records[layout.start : -1]], labels)
        if (table := _read_regular(data, skipped, separator, types)) is not None:
            return trim(replace(source, table=table), layout)
    return _read_any(data, first, source, layout)


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _records(lines: Iterator[str], separator: str, title: str, whole: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Yield each record with the line that it starts on. In a `whole` file, an open quotation mark is refused."""
    if separator == " ":  # The mark of a comment is no cell of its own.
        lines = (re.sub(r"^#+ +", "#", line.strip().replace("\t", " ")) for line in lines)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            swallowed = reader.line_num > line and any(
                cell.count(separator) > max(len(cells) - 2, 1)
                and re.search(rf"[\r\n][^\r\n]*\d{re.escape(separator)}", cell)
                for cell in cells
            )
            if swallowed and whole:
                raise csv.Error
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        if whole:
            raise DataError(
                "open-quote",
                "A quotation mark in line {line:,} of {title} is not closed; close or remove it.",
                line=line,
                title=title,
            ) from None


def _choose_separator(head: list[str], format: Format, named: frozenset[str]) -> str:
    """Return the stated separator, unless it was an earlier file's and only another brings out the columns' names."""
    if format.binds("separator"):
        return str(format.separator)

    def names(separator: str) -> int:
        return max((len(named.intersection(map(folded, cells))) for cells in _split(head, separator)), default=0)

    found = _find_separator(head, format, named)
    earlier = format.separator
    if format.first_separator == _NO_SEPARATOR and found == "," and not format.secondary:
        earlier = earlier or _NO_SEPARATOR  # In a lone column, a comma belongs to the number.
    return earlier if earlier and names(earlier) >= names(found) else found


def _split(lines: list[str], separator: str) -> Grid:
    return [cells for _, cells in _records(iter(lines), separator, "", whole=False)]


def _find_separator(head: list[str], format: Format, named: frozenset[str]) -> str:
    """Return the separator that cuts the most text into numbers and times, and then the most lines evenly."""
    if stated := re.fullmatch(r'"?sep=(.)"?\s*', head[0], re.IGNORECASE):
        return stated[1]
    lines = [line for line in head if line.strip()]
    splits: dict[str, tuple[int, int, Grid]] = {}
    for separator in _SEPARATORS:
        grid = _split(lines, separator)
        if (width := usual_width(grid)) > 1 or separator == _NO_SEPARATOR:
            even = [cells for cells in grid if len(cells) == width]
            splits[separator] = width, len(even), [row for row in even[-20:] if re.search(r"\d", "".join(row))]
    if len(splits) > 2:
        splits.pop(" ", None)
    if "," in splits and splits[","][0] == 2 and all(re.fullmatch(r"-?\d+,\d+\s*", line) for line in lines):
        return _NO_SEPARATOR if format.decimal == "," or any(re.search(r",0\d", line) for line in lines) else ","

    def score(separator: str) -> tuple[float, int]:
        width, count, grid = splits[separator]
        width = min(width, 50)
        sizes = np.array([[len(cell.strip()) - cell.count(",") for cell in cells[:width]] for cells in grid]).reshape(
            len(grid), width
        )
        kinds = kinds_of(grid, width)
        valued = sizes[kinds != TEXT].sum() / max(sizes.sum(), 1)
        return round(valued, 2), count if valued or separator != _NO_SEPARATOR else 0

    best = max(splits, key=score)
    if best == _NO_SEPARATOR and "," in splits and score(",")[0] >= score(best)[0] and _has_columns(lines, named):
        return ","
    return best


def _has_columns(lines: list[str], named: frozenset[str]) -> bool:
    """Return whether commas part columns in lines that are values as they stand too, such as 1,100 or 09:00:00,125."""
    if named.intersection(map(folded, lines)):
        return False
    kinds = kinds_of([[line] for line in lines], 1)[:, 0]
    values = [i for i, line in enumerate(lines) if "," in line and kinds[i] in (NUMBER, TIME)]
    if not values or (kinds[values] == TIME).any():
        return True
    headed = any(line.count(",") == lines[values[0]].count(",") for line in lines[max(values[0] - 2, 0) : values[0]])
    return headed and all("," in line for line in lines[values[0] : values[-1]])


def _column_types(layout: Layout, sample: Grid, labels: frozenset[str]) -> dict[str, pa.DataType]:
    """Return the types that the first rows suggest. Text that could be read in two ways stays text."""
    types = dict.fromkeys(layout.names, pa.string())
    for i, name in enumerate(layout.names):
        cells = pa.array([row[i] for row in sample if i < len(row)], pa.string())
        if folded(name) in labels:
            types[name] = pa.dictionary(pa.int32(), pa.string())
        elif matches(cells, r"\d").any() and (matches(cells, SHOWS_POINT).any() or matches(cells, r"^[^.]*$|:").all()):
            types[name] = next((kind for pattern, kind in _TYPES if matches(cells, pattern).all()), pa.string())
    return types


def _read_regular(data: bytes, skipped: int, separator: str, types: dict[str, pa.DataType]) -> pa.Table | None:
    """Return the table as Arrow parses it, or None unless each line is one row of the header's width."""
    from pyarrow import csv as arrow

    end = len(data)
    while data[end - 1] in b"\r\n":
        end -= 1
    quoted = b'"' in data
    if quoted and f'{separator} "'.encode() in data:
        return None
    for kinds in (types, dict.fromkeys(types, pa.string())):
        try:
            table = arrow.read_csv(
                pa.py_buffer(data).slice(skipped),
                arrow.ReadOptions(column_names=list(types), block_size=4 * 2**20),
                arrow.ParseOptions(delimiter=separator, newlines_in_values=quoted),
                arrow.ConvertOptions(column_types=kinds, null_values=["", "NA", "NaN"], check_utf8=False),
            )
        except pa.ArrowInvalid:
            continue
        return table if table.num_rows == data.count(b"\n", skipped, end) + 1 else None
    return None


def _read_any(data: bytes, first: int, source: Source, layout: Layout) -> Source:
    """Read each line from line `first`, which lets lines be empty, short, long or broken inside quotation marks."""
    width, separator = len(layout.names), str(source.separator)
    needed = max((i + 1 for i, name in enumerate(layout.names) if not name.startswith("Unnamed: ")), default=0)
    uneven: dict[int, int] = {}
    hashes_comment = width > 1 and layout.kinds[0] in (NUMBER, TIME)

    def rows() -> Iterator[tuple[int, list[str]]]:
        for line, cells in _records(_lines(data), separator, source.title):
            if line < first or (hashes_comment and cells and cells[0].startswith("#") and _is_remark(cells)):
                continue
            if len(cells) > width:
                cells = _rejoined(cells, width, separator)
            if len(cells) != width:
                if width > 1 and len(cells) < 2 and "".join(cells).strip()[:1] in ("", "#", "\x1a"):
                    continue
                if 0 < len(cells) < needed or "".join(cells[width:]).strip():
                    uneven[line] = len(cells)
                cells = (cells + [""] * width)[:width]
            yield line, cells

    parts = [pa.table([pa.array([], pa.string())] * width, layout.names)]
    numbers: list[Ints] = [np.empty(0, dtype=np.int64)]
    stream = rows()
    while batch := list(islice(stream, 50_000)):
        numbers.append(np.array([line for line, _ in batch]))
        columns = zip(*(cells for _, cells in batch), strict=True)
        parts.append(pa.table([pa.array(column, pa.string()) for column in columns], layout.names))
    source = trim(replace(source, table=pa.concat_tables(parts[1:] or parts), lines=np.concatenate(numbers)), layout)
    kept = np.asarray(source.lines)[: source.table.num_rows]
    _report_uneven({int(line): uneven[line] for line in kept[np.isin(kept, list(uneven))]}, width, source)
    return source


def _is_remark(cells: list[str]) -> bool:
    """Return whether a line that starts with # is a comment, as opposed to a row that starts with #N/A or #12."""
    return not re.fullmatch(r"#+\d*|#[A-Z/0]+[!?]|#N/?[AV]", cells[0].strip()) or cells[0].strip() == "#"


def _rejoined(cells: list[str], width: int, separator: str) -> list[str]:
    """Return a row that is too long with its flags, and any time of day, put back in the cells that they belong to."""
    spaced, joined = separator == " ", cells[:1]
    for i, cell in enumerate(cells[1:], 1):
        belongs = FLAG_CELL.fullmatch(cell.strip()) or (spaced and _CLOCK.fullmatch(cell))
        if belongs and len(joined) + len(cells) - i > width and (spaced or i >= width):
            joined[-1] += " " + cell.strip()
        else:
            joined.append(cell)
    return joined


def _report_uneven(uneven: dict[int, int], width: int, source: Source) -> None:
    """Refuse a line with too many cells, and warn of lines with too few. `uneven` maps lines to their counts."""
    for line, count in uneven.items():
        if count > width:
            raise DataError(
                "long-line",
                "Line {line:,} of {title} has {count} cells, but the table has {width} columns; put quotation marks "
                "round any cell that holds {separator!r}, or name the right `separator`.",
                line=line,
                title=source.title,
                count=count,
                width=width,
                separator=source.separator,
            )
    if uneven:
        template = (
            "{count:,} line(s) of {title}, such as line {line:,}, stop short of the last column; "
            "the rest is read as blank, so check that they were not cut off."
        )
        warn(Notice("short-lines", template, count=len(uneven), title=source.title, line=min(uneven)))
