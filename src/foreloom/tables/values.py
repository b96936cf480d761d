"""Columns as numbers or as labels, whatever type they were stored in."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Floats, Ints
from foreloom.core.errors import DataError
from foreloom.tables.source import Source

_BLANKS = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "nat", "<na>", "?", "-", "--"])
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
LARGEST = 1e100
"""Squares of anything larger would overflow."""


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def _is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null)
    return any(test(kind) for test in tests)


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column without dictionary encoding, and with text in the type that Arrow's kernels take."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        parts = [plain(pa.chunked_array([chunk.dictionary])).take(chunk.indices) for chunk in column.chunks]
        return pa.chunked_array([chunk for part in parts for chunk in part.chunks])
    return column.cast(pa.large_string()) if pa.types.is_string_view(kind) else column


def trimmed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text in lower case without padding, and null where it stands for a blank."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    return pc.if_else(pc.is_in(text, _BLANKS), None, text)


def parse_numbers(column: pa.ChunkedArray) -> tuple[Floats, Ints]:
    """The values, NaN where blank, and the rows that hold something other than a number."""
    column, none = plain(column), np.empty(0, dtype=np.int64)
    if not is_text(column.type) and not _is_number(column.type):
        return np.full(len(column), np.nan), np.flatnonzero(column.is_valid())
    try:
        return column.cast(pa.float64(), safe=False).to_numpy(), none
    except pa.ArrowInvalid:
        text = trimmed(column)
    for word, digit in (("true", "1"), ("false", "0")):
        text = pc.if_else(pc.equal(text, word), digit, text)
    valid = pc.match_substring_regex(text, _NUMBER)
    return pc.if_else(valid, text, None).cast(pa.float64()).to_numpy(), np.flatnonzero(
        ~valid.fill_null(True).to_numpy()
    )


def numbers(source: Source, name: str) -> Floats:
    """A column that must hold numbers."""
    values, others = parse_numbers(column := source.column(name))
    if len(others):
        raise DataError(
            f"The column {name!r} should hold numbers, but {source.place(others[0])} of {source.title} holds "
            f"{str(column[others[0]].as_py())[:40]!r}; correct it or leave the cell blank."
        )
    return values


def kind_of(column: pa.ChunkedArray) -> Literal["number", "text", "other"]:
    """A text column counts as numbers if it holds only those, or many different ones and a few stray words."""
    if pa.types.is_dictionary(column.type):
        return "text"
    if not is_text(column.type):
        return "number" if _is_number(column.type) else "other"
    values, others = parse_numbers(column)
    parsed = values[~np.isnan(values)]
    return "number" if not len(others) or (len(others) < len(parsed) / 10 and len(np.unique(parsed)) > 20) else "text"


def labels(column: pa.ChunkedArray) -> tuple[Ints, list[str]]:
    """Each row's position in a list of distinct labels. Blank is "", and 7, 7.0 and " 7" are all "7"."""
    encoded = plain(column).combine_chunks().dictionary_encode(null_encoding="encode")
    distinct: dict[str, int] = {}
    positions = [distinct.setdefault(_label(value), len(distinct)) for value in encoded.dictionary.to_pylist()]
    return np.array(positions, dtype=np.int64)[encoded.indices.to_numpy()], list(distinct)


def _label(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = str(value).strip()
    return text.capitalize() if text.lower() in ("true", "false") else text


def natural_order(label: str) -> tuple[bool, int, str]:
    """A sort key that puts 2 before 10, whether they were stored as numbers or as text."""
    return (not label.isdecimal(), len(label) if label.isdecimal() else 0, label)
