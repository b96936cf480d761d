"""Columns as numbers or as labels, whatever type they were stored in."""

import unicodedata
from itertools import compress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.core.errors import DataError
from foreloom.tables.numerals import Numerals, matches, odd_units, read_numerals, trimmed
from foreloom.tables.source import DecimalMark, Source

_SAMPLE = 500
SHOWS_POINT = r"\.(\d{0,2}|\d{4,})\s*$|(^|\D)0\.|\d{4}\.|\..*[eE]"
"""Among plain numbers, those whose point cannot be one that groups thousands."""
LARGEST = 1e100
"""Squares of anything larger would overflow."""


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null)
    return any(test(kind) for test in tests)


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column without dictionary encoding."""
    if not pa.types.is_dictionary(column.type):
        return column
    return pa.chunked_array([chunk.dictionary.take(chunk.indices) for chunk in column.chunks], column.type.value_type)


def distinct(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each row's position among the column's different values, and those values."""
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
    """Which cells are empty, or hold a word for "no value"."""
    if not column.null_count and (pa.types.is_temporal(column.type) or pa.types.is_integer(column.type)):
        return np.zeros(len(column), dtype=np.bool_)
    if is_text(column.type):
        column = trimmed(plain(column))
    elif pa.types.is_dictionary(column.type):
        rows, values = distinct(column)
        return blanks(pa.chunked_array([values]))[rows]
    return column.is_null(nan_is_null=True).to_numpy()


def _plain_numbers(column: pa.ChunkedArray) -> Floats | None:
    """The values of a column of numbers, or of text that is nothing but plain numbers and blanks."""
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
    """A text column's numbers, and which cells are neither numbers nor blank."""
    rows, text = distinct(column)
    numerals = read_numerals(text)
    others = ~(numerals.valid | numerals.blank) | odd_units(numerals)
    return Numerals(numerals.point[rows], numerals.comma[rows], numerals.blank[rows], numerals.unit[:0]), others[rows]


def parse_numbers(column: pa.ChunkedArray) -> tuple[Floats, Ints]:
    """The values, NaN where blank, and the rows that hold something other than a number. 1.234 is taken as written."""
    column = plain(column)
    if not is_text(column.type) and not _is_number(column.type):
        return np.full(len(column), np.nan), np.flatnonzero(column.is_valid())
    if (values := _plain_numbers(column)) is not None:
        return values, np.empty(0, dtype=np.int64)
    numerals, others = _written_numbers(column)
    return np.where(others, np.nan, numerals.values(".")), np.flatnonzero(others)


def numbers(source: Source, name: str) -> Floats:
    """A column that must hold numbers."""
    values, others = numbers_and_strays(source, name)
    if len(others):
        raise not_a_number(source, name, others[0])
    return values


def not_a_number(source: Source, name: str, row: int | np.integer) -> DataError:
    cell = source.cell(name, row)
    return DataError(
        f"The column {name!r} should hold numbers, but {source.place(row)} of {source.title} holds {cell!r}; "
        f"correct it, or read it as a blank with --missing {cell.strip()!r}."
    )


def numbers_and_strays(source: Source, name: str) -> tuple[Floats, Ints]:
    """As `parse_numbers`, with the decimal mark settled."""
    column = plain(source.column(name))
    if not is_text(column.type):
        return parse_numbers(column)
    if (values := _plain_numbers(column)) is not None and (
        matches(column.slice(0, _SAMPLE), SHOWS_POINT).any() or not pc.any(pc.match_substring(column, ".")).as_py()
    ):
        return values, np.empty(0, dtype=np.int64)
    numerals, others = _written_numbers(column)
    mark = _mark(source, name, numerals) if numerals.open.any() else "."
    return np.where(others, np.nan, numerals.values(mark)), np.flatnonzero(others)


def _mark(source: Source, name: str, numerals: Numerals) -> str:
    """The decimal mark of a column that holds numbers such as 1.234 or 1,234."""
    own, row = numerals.marks(), int(np.argmax(numerals.open))
    if len(own) == 1:
        return own.pop()
    if mark := source.format.decimal or (None if own else decimal_mark(source)):
        return mark
    # With no mark shown anywhere, whole numbers such as 987 beside 1.012 suggest thousands, as do semicolons.
    has_point, hundreds = "." in source.cell(name, row), (np.abs(numerals.point[~numerals.open]) >= 100).any()
    if not own and source.separator != ";" and (not hundreds if has_point else hundreds or source.separator == ","):
        return "."
    raise DataError(
        f"{source.cell(name, row)!r} in {source.place(row)} of {source.title} may hold a decimal mark or a thousands "
        f"separator, and nothing else in {name!r} shows which; give the decimal mark with --decimal . or --decimal ,"
    )


def decimal_mark(source: Source) -> DecimalMark | None:
    """The one decimal mark that the first rows of a table's text show, if they show one."""
    marks: set[str] = set()
    for column in source.table.slice(0, _SAMPLE).columns[:50]:
        if is_text(column.type):
            numerals = read_numerals(plain(column).combine_chunks())
            marks |= numerals.marks() if (numerals.valid | numerals.blank).all() else set()
        elif source.medium == "text" and pa.types.is_floating(column.type):
            marks |= {"."} if (column.to_numpy() % 1 > 0).any() else set()
    return "." if marks == {"."} else "," if marks == {","} else None


def kind_of(column: pa.ChunkedArray) -> Literal["number", "text", "other"]:
    """A text column counts as numbers if it holds only those, or many different ones and a few stray words."""
    if pa.types.is_dictionary(column.type):
        return "text"
    if not is_text(column.type):
        return "number" if _is_number(column.type) else "other"
    values, others = parse_numbers(column)
    parsed = values[~np.isnan(values)]
    return "number" if not len(others) or (len(others) < len(parsed) / 10 and len(np.unique(parsed)) > 20) else "text"


def labels(column: pa.ChunkedArray) -> tuple[np.ndarray, list[str]]:
    """Each row's position in a list of distinct labels. Blank is "", and 7, 7.0 and " 7" are all "7"."""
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
    """A sort key that puts 2 before 10, whether they were stored as numbers or as text."""
    return (not label.isdecimal(), len(label) if label.isdecimal() else 0, label)
