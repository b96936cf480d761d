"""Columns as numbers or as labels, whatever type they were stored in."""

import unicodedata
from itertools import compress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.core.errors import DataError, listing
from foreloom.core.notice import Caution, Notice
from foreloom.tables.parse.numbers import Numerals, matches, odd_units, read_numerals, trimmed
from foreloom.tables.source import DecimalMark, Source

_SAMPLE = 500
_SIZED_COLUMNS = 50
_OUT_OF_SCALE = 100
"""The wrong decimal mark makes a number a thousand times too large or small, which stands out beyond this factor."""
SHOWS_POINT = r"\.(\d{0,2}|\d{4,})\s*$|(^|\D)0\.|\d{4}\.|\..*[eE]"
"""A pattern for the plain numbers whose point cannot be one that groups thousands."""
_VALUE_OR_GAP = r"^\PL{0,4}\d[^:/]*$|^\PL{0,3}$"
_MAY_BE_FLAGGED = r"[*#†‡\p{No}\[]|[\d%:(-].*\pL|\d\s+\("
LARGEST = 1e100
"""The largest magnitude that a value may have. Squares of anything larger would overflow."""


def is_text(kind: pa.DataType) -> bool:
    """Return whether an Arrow type holds strings."""
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null)
    return any(test(kind) for test in tests)


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column without dictionary encoding."""
    if not pa.types.is_dictionary(column.type):
        return column
    return pa.chunked_array([chunk.dictionary.take(chunk.indices) for chunk in column.chunks], column.type.value_type)


def distinct(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Return each row's position among a column's different values, and those values."""
    if pa.types.is_nested(column.type):
        column = pa.chunked_array([list(map(str, column.to_pylist()))], pa.string())
    if column.null_count or getattr(column.type, "value_type", None) not in (pa.string(), pa.large_string()):
        encoded = plain(column).dictionary_encode(null_encoding="encode")
    else:
        encoded = column.unify_dictionaries()
    if not encoded.num_chunks:
        return np.empty(0, dtype=np.int32), pa.array([], encoded.type.value_type)
    return np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks]), encoded.chunk(0).dictionary


def blanks(column: pa.ChunkedArray) -> Bools:
    """Return which cells are empty, or hold a word for "no value"."""
    if not column.null_count and (pa.types.is_temporal(column.type) or pa.types.is_integer(column.type)):
        return np.zeros(len(column), dtype=np.bool_)
    if is_text(column.type):
        column = trimmed(column)
    elif pa.types.is_dictionary(column.type):
        rows, values = distinct(column)
        return blanks(pa.chunked_array([values]))[rows]
    return column.is_null(nan_is_null=True).to_numpy()


def _plain_numbers(column: pa.ChunkedArray) -> Floats | None:
    """Return the values of a column of numbers, or of text that holds only plain numbers and blanks, or None."""
    if not is_text(column.type):
        return (column if column.type == pa.float64() else column.cast(pa.float64(), safe=False)).to_numpy()
    for tidy in (lambda cells: cells, trimmed):
        try:
            tidy(column.slice(0, _SAMPLE)).cast(pa.float64(), safe=False)  # Failing is slow, so it is done on a few.
            return tidy(column).cast(pa.float64(), safe=False).to_numpy()
        except pa.ArrowInvalid:
            continue
    return None


def _written_numbers(column: pa.ChunkedArray) -> tuple[Numerals, Bools]:
    """Return a text column's numbers, and which cells are neither numbers nor blank."""
    rows, text = distinct(column)
    numerals = read_numerals(text)
    others = ~(numerals.valid | numerals.blank) | odd_units(numerals)
    point, comma, blank, unit, flagged = numerals
    return Numerals(point[rows], comma[rows], blank[rows], unit[:0], flagged[rows]), others[rows]


def parse_numbers(column: pa.ChunkedArray) -> tuple[Floats, Ints]:
    """Return a column's values, NaN where blank, and the rows that hold something other than a number.

    An ambiguous number such as 1.234 is read with a decimal point.
    """
    column = plain(column)
    if not is_text(column.type) and not _is_number(column.type):
        return np.full(len(column), np.nan), np.flatnonzero(column.is_valid())
    if (values := _plain_numbers(column)) is not None:
        return values, np.empty(0, dtype=np.int64)
    numerals, others = _written_numbers(column)
    return np.where(others, np.nan, numerals.values(".")), np.flatnonzero(others)


def numbers(source: Source, name: str) -> Floats:
    """Return the values of a column that must hold numbers, with NaN for blanks."""
    values, others = numbers_and_strays(source, name)
    if len(others):
        raise not_a_number(source, name, others[0])
    return values


def not_a_number(source: Source, name: str, row: int | np.integer) -> DataError:
    """Return the error for a cell that should hold a number."""
    return DataError(
        "not-a-number",
        "The column {column!r} should hold numbers, but {place} of {title} holds {cell!r}; correct it, or read it as "
        "a blank with `missing={word}`.",
        column=name,
        word=source.cell(name, row).strip(),
        **source.locate(name, row),
    )


def numbers_and_strays(source: Source, name: str) -> tuple[Floats, Ints]:
    """Return what `parse_numbers` does, with the decimal mark that the table and the options show."""
    column = plain(source.column(name))
    if not is_text(column.type):
        return parse_numbers(column)
    if (values := _plain_numbers(column)) is not None and (
        matches(column.slice(0, _SAMPLE), SHOWS_POINT).any() or not pc.any(pc.match_substring(column, ".")).as_py()
    ):
        return values, np.empty(0, dtype=np.int64)
    numerals, others = _written_numbers(column)
    mark = _column_mark(source, name, numerals) if numerals.ambiguous.any() else "."
    return np.where(others, np.nan, numerals.values(mark)), np.flatnonzero(others)


def _column_mark(source: Source, name: str, numerals: Numerals) -> str:
    """Return the decimal mark of a column that holds numbers such as 1.234 or 1,234, or ask for it."""
    own, row = numerals.marks(), int(np.argmax(numerals.ambiguous))
    if len(own) == 1:
        return own.pop()
    format = source.format
    if format.binds("decimal"):
        return str(format.decimal)
    if mark := None if own else decimal_mark(source):
        return mark
    guess = format.decimal if format.decimal and _is_written_alike(source) else _usual_mark(source, name, numerals)
    if guess and not _is_out_of_scale(source, name, numerals, guess):
        return guess
    if format.decimal and "decimal" in format.stated:
        return format.decimal
    doubt = Notice("mark-not-shown", "nothing else in {column!r} shows which", column=name)
    if format.decimal or guess:
        doubt = Notice("mark-differs", "it does not seem to be written as the first table was")
    raise DataError(
        "decimal-mark",
        "{cell!r} in {place} of {title} may hold a decimal mark or a thousands separator, and {doubt}; give the "
        "decimal mark with `decimal=.` or `decimal=,`",
        doubt=doubt,
        **source.locate(name, row),
    )


def _usual_mark(source: Source, name: str, numerals: Numerals) -> str | None:
    """Return the usual decimal mark for a table that shows none, or None where that would be unsafe.

    Whole numbers such as 987 beside 1.012 suggest that the point groups thousands, and so do semicolons.
    """
    if numerals.marks() or source.separator == ";":
        return None
    hundreds = (np.abs(numerals.point[~numerals.ambiguous]) >= 100).any()
    if "." in source.cell(name, np.argmax(numerals.ambiguous)):
        return None if hundreds else "."
    return "." if hundreds or source.separator == "," else None


def _is_written_alike(source: Source) -> bool:
    """Return whether nothing in a table's form shows that it has another origin than the first table."""
    first = source.format.first_separator
    if first is None:
        return source.separator != source.format.decimal
    return source.separator in (first, None)


def _is_out_of_scale(source: Source, name: str, numerals: Numerals, mark: str) -> bool:
    """Return whether a mark puts a column far from the first table's sizes, where the other mark would not."""
    for column, low, high in source.format.sizes:
        if source.find(column) == source.find(name):
            sizes = {each: np.median(np.abs(numerals.values(each)[numerals.ambiguous])) for each in ".,"}
            fits = {each: low / _OUT_OF_SCALE <= size <= high * _OUT_OF_SCALE for each, size in sizes.items()}
            return not fits[mark] and any(fits.values())
    return False


def number_sizes(source: Source) -> tuple[tuple[str, float, float], ...]:
    """Return columns of numbers, each with the smallest and largest size other than zero in a sample of its rows."""
    names = [name for name in source.names[:_SIZED_COLUMNS] if not pa.types.is_dictionary(source.table[name].type)]
    table, sizes = source.table.select(names), []
    if table.num_rows > 4 * _SAMPLE:
        starts = np.linspace(0, table.num_rows - 20, _SAMPLE // 5, dtype=np.int64)
        table = pa.concat_tables(table.slice(start, 20) for start in starts).combine_chunks()
    mark = source.format.decimal or decimal_mark(source) or "."
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_written = is_text(column.type) and (mark == "," or _plain_numbers(column) is None)
        values = read_numerals(column.combine_chunks()).values(mark) if is_written else parse_numbers(column)[0]
        if len(values := np.abs(values[np.isfinite(values) & (values != 0)])):
            sizes.append((name, float(values.min()), float(values.max())))
    return tuple(sizes)


def noting_flags(source: Source, ids: tuple[str, ...]) -> Source:
    """Return the table with a caution about the flags in its columns of numbers, if they have any."""
    found = {}
    for name, column in zip(source.names, source.table.columns, strict=True):
        if name in ids or not is_text(column.type) or not matches(column.slice(0, _SAMPLE), _VALUE_OR_GAP).any():
            continue
        if matches(column, _MAY_BE_FLAGGED).any():
            numerals, others = _written_numbers(column)
            if numerals.flagged.any() and others.mean() < 0.5:
                found[name] = np.flatnonzero(numerals.flagged)
    if not found:
        return source
    name, rows = next(iter(found.items()))
    note = Caution(
        "flags",
        "flags passed over in {count:,} cell(s) of {columns} ({cell!r} in {place}), keeping any number beside them",
        count=sum(map(len, found.values())),
        columns=listing(found),
        cell=source.cell(name, rows[0]).strip(),
        place=source.place(rows[0]),
    )
    return source.noting(note)


def decimal_mark(source: Source) -> DecimalMark | None:
    """Return the one decimal mark that the first rows of a table's text show, if they show one."""
    marks: set[str] = set()
    for column in source.table.slice(0, _SAMPLE).columns[:50]:
        if is_text(column.type):
            numerals = read_numerals(plain(column).combine_chunks())
            if (numerals.valid | numerals.blank).all():
                marks |= numerals.marks()
        elif source.medium == "text" and pa.types.is_floating(column.type) and (column.to_numpy() % 1 > 0).any():
            marks.add(".")
    return "." if marks == {"."} else "," if marks == {","} else None


def kind_of(column: pa.ChunkedArray) -> Literal["number", "text", "other"]:
    """Return what a column holds. Text counts as numbers if it has only those, or many and a few stray words."""
    if pa.types.is_dictionary(column.type):
        return "text"
    if not is_text(column.type):
        return "number" if _is_number(column.type) else "other"
    values, others = parse_numbers(column)
    parsed = values[~np.isnan(values)]
    return "number" if not len(others) or (len(others) < len(parsed) / 10 and len(np.unique(parsed)) > 20) else "text"


def labels(column: pa.ChunkedArray) -> tuple[np.ndarray, list[str]]:
    """Return each row's position in a list of distinct labels, and that list.

    A blank is "", and 7, 7.0 and " 7" are all "7".
    """
    rows, values = distinct(column)
    found: dict[str, int] = {}
    used = np.zeros(len(values), dtype=np.bool_)
    used[rows] = True
    positions = np.zeros(len(values), dtype=np.int32)
    positions[used] = [found.setdefault(_label(value), len(found)) for value in compress(values.to_pylist(), used)]
    return positions[rows], list(found)


def _label(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = str(value).strip().strip("\0")
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    return text.capitalize() if text.lower() in ("true", "false") else text


def natural_order(label: str) -> tuple[bool, int, str]:
    """Return a sort key that puts 2 before 10, whether they were stored as numbers or as text."""
    return (not label.isdecimal(), len(label) if label.isdecimal() else 0, label)
