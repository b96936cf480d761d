"""Tables in JSON: records, columns, the orients that pandas writes, and JSON lines."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any

import pyarrow as pa

from foreloom.core.errors import DataError, FileError, listing
from foreloom.core.notice import Notice
from foreloom.tables.limits import check_shape
from foreloom.tables.parse.times.time_columns import looks_like_times
from foreloom.tables.source import Format, Source, folded
from foreloom.tables.sources.excel import cell_text

_REMARK = rb"(?:#|//|```)[^\r\n]*"
"""A comment, or the Markdown fence, that some exports put before the JSON."""
_START = re.compile(
    rb"(?:\s*%s)*+" % _REMARK + rb'\s*(\{\s*("|\}\s*$)|\[\s*([{\[]|\]\s*$|("[^"\n]*"|-?\d[\d.eE+-]*|null|NaN)\s*,))'
)
_SECOND_LINE = re.compile(rb"\s*[^\n]*[}\]][ \t\r]*\n\s*[{\[]")
_HEADER_KEYS, _ROW_KEYS = ("columns", "column_names", "fields", "header"), ("data", "rows", "values")
_BATCH, _DEEPEST = 50_000, 4

_Columns = dict[str, list[Any]]


def is_json(data: bytes) -> bool:
    """Return whether some text starts as a JSON document or as JSON lines do."""
    return bool(_START.match(data))


def read_json(data: bytes, title: str, format: Format, named: frozenset[str]) -> Source:
    """Read a document that is a table or holds one under some key, or a record on each line."""
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if re.match(rb"\s*" + _REMARK, data):
        data = re.sub(rb"(?m)^[ \t]*" + _REMARK, b"", data)
    if _SECOND_LINE.match(data):
        return Source(_read_lines(data, title), "pandas", title, format=format)
    document = _parsed(data, title, 1)
    tables = dict(_tables(document, title))
    if not tables and isinstance(document, dict):
        tables = {"": _from_records([document], title)}
    if not tables:
        raise DataError(
            "no-rows",
            "There are no rows in {title}; give it a list of records, or a list for each column.",
            title=title,
        )
    key = _choose_table(tables, title, format, named)
    notes = (Notice("sheet", "the table under {name!r}", name=key),) if key else ()
    format = format.replace(sheet=key or None)
    return Source(_as_table(tables[key], title), "pandas", title, format=format, notes=notes)


def _parsed(text: bytes, title: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        line, reason = first_line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", "A number is too long")
        raise FileError(
            "invalid-json",
            "Line {line:,} of {title} is not valid JSON ({reason}); check that it is whole.",
            line=line,
            title=title,
            reason=reason,
        ) from None


def _read_lines(data: bytes, title: str) -> pa.Table:
    """Read JSON lines in batches, as Python's objects take many times the memory of the table."""
    lines = (_parsed(line.rstrip(), title, number) for number, line in enumerate(io.BytesIO(data), 1) if line.strip())
    batches: list[pa.Table] = []
    header = None
    while records := list(islice(lines, _BATCH)):
        if not batches and len(records) > 1 and _is_header(records[0]):
            header = records.pop(0)
        if len({isinstance(record, dict) for record in records}) > 1 or not all(map(_is_nested, records)):
            raise DataError(
                "not-records", "The lines of {title} are not all records; write one JSON object on each.", title=title
            )
        rows = _from_records(records, title) if isinstance(records[0], dict) else _from_rows(records, header)
        batches.append(_as_table(rows, title))
        check_shape(sum(batch.num_rows for batch in batches), 0, title)
    try:
        return pa.concat_tables(batches, promote_options="permissive")
    except pa.ArrowException:  # A column holds numbers in one batch and words in another.
        texts = [{name: _as_text(cells) for name, cells in batch.to_pydict().items()} for batch in batches]
        return pa.concat_tables(map(pa.table, texts), promote_options="default")


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list)


def _is_header(row: Any) -> bool:
    return isinstance(row, list) and all(isinstance(cell, str) and re.match(r"\W*[^\W\d]", cell) for cell in row)


def _is_index(keys: dict[str, Any]) -> bool:
    """Return whether an object's keys label rows, as numbers and times do, rather than name columns."""
    first = list(islice(keys, 20))
    return all(re.fullmatch(r"-?[\d.]+", key) for key in first) or looks_like_times(pa.chunked_array([first]))


def _tables(value: Any, title: str, path: tuple[str, ...] = ()) -> Iterator[tuple[str, _Columns]]:
    """Yield each table in a document, with the keys that lead to it."""
    if not _is_nested(value) or not value or len(path) > _DEEPEST:
        return
    if columns := _from_list(value, title) if isinstance(value, list) else _from_object(value, title):
        yield ".".join(path), columns
    else:
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _tables(part, title, (*path, str(key)))


def _from_list(items: list[Any], title: str) -> _Columns | None:
    """Return the columns of a list of records, of rows or of values, or None for any other list."""
    if all(isinstance(item, dict) for item in items):
        return _from_series(items, title) or _from_records(items, title)
    if all(isinstance(item, list) for item in items):
        return _from_rows(items[1:], items[0]) if _is_header(items[0]) else _from_rows(items, None)
    return None if any(map(_is_nested, items)) else {"1": items}


def _from_series(records: list[dict[str, Any]], title: str) -> _Columns | None:
    """Return the rows of records that each hold one series in a list, with the record's other keys beside them.

    A record with a time of its own is a row, whatever lists it holds.
    """
    keys = [key for key, cell in records[0].items() if isinstance(cell, list) and len(cell) > 3]
    texts = (pa.chunked_array([[cell]]) for cell in records[0].values() if isinstance(cell, str))
    if len(keys) != 1 or any(map(looks_like_times, texts)):
        return None
    series: list[Any] = [record.get(keys[0]) for record in records]
    if not all(
        isinstance(rows, list) and all(_is_nested(row) and not _is_header(row) for row in rows) for rows in series
    ):
        return None
    inner = _from_list(list(chain(*series)), title)
    outer = _from_records([{key: cell for key, cell in each.items() if key != keys[0]} for each in records], title)
    return inner and {name: list(chain(*map(repeat, cells, map(len, series)))) for name, cells in outer.items()} | inner


def _from_object(value: dict[str, Any], title: str) -> _Columns | None:
    """Return the columns of an object that is a table, or None for one that may only hold tables."""
    names, rows = (next(filter(None, map(value.get, keys)), None) for keys in (_HEADER_KEYS, _ROW_KEYS))
    if isinstance(rows, list) and rows and not any(isinstance(row, dict) for row in rows):  # pandas' orient "split".
        index = {"": value["index"]} if isinstance(value.get("index"), list) else {}
        if isinstance(names, list) and all(isinstance(row, list) for row in rows):
            return index | _from_rows(rows, [each.get("name") if isinstance(each, dict) else each for each in names])
        if index and "name" in value:
            return index | {str(value["name"] or "y"): rows}
    parts = list(value.values())
    if not any(map(_is_nested, parts)):
        return {"": list(value), "y": parts} if _is_index(value) else None
    if all(isinstance(part, dict) for part in parts):
        if _is_index(value) and not (parts[0] and _is_index(parts[0]) and len(parts[0]) > len(parts)):
            return {"": list(value)} | _from_records(parts, title)
        if all(part and _is_index(part) and not any(map(_is_nested, part.values())) for part in parts):
            labels = list(dict.fromkeys(label for part in parts for label in part))
            check_shape(len(labels), len(parts), title)
            return {"": labels} | {name: list(map(part.get, labels)) for name, part in value.items()}
    lists = {name: part for name, part in value.items() if isinstance(part, list)}
    # Beside an object, a lone list is more likely a detail of the export than the table.
    fewest = 2 if any(isinstance(part, dict) for part in parts) else 1
    return (
        lists
        if len(lists) >= fewest and all(part and not any(map(_is_nested, part)) for part in lists.values())
        else None
    )


def _from_records(records: list[dict[str, Any]], title: str) -> _Columns:
    """Return a column for each key. The keys of an object within a record follow its own key and a dot."""
    names = dict.fromkeys(name for record in records for name in record)
    check_shape(len(records), len(names), title)
    columns: _Columns = {}
    for name in names:
        cells = [record.get(name) for record in records]
        kinds = set(map(type, cells))
        if dict in kinds and kinds <= {dict, type(None)}:
            inner = _from_records([cell or {} for cell in cells], title)
            columns |= {f"{name}.{key}": column for key, column in inner.items()}
        else:
            columns[name] = cells
    return columns


def _from_rows(rows: list[list[Any]], header: list[Any] | None) -> _Columns:
    """Return the columns of rows that are lists. Those that the header does not name are numbered."""
    names = list(map(str, header or ()))
    names += [str(i + 1) for i in range(len(names), max(map(len, rows), default=0))]
    if len(set(names)) < len(names):
        raise DataError(
            "repeated-name",
            "A name appears twice among the columns {columns}; rename one of them.",
            columns=listing(names, 6),
        )
    return {name: [row[i] if i < len(row) else None for row in rows] for i, name in enumerate(names)}


def _choose_table(tables: dict[str, _Columns], title: str, format: Format, named: frozenset[str]) -> str:
    """Return the key of the table that the user chose, or else of the only one with the named columns or numbers."""
    if list(tables) != [""] and (key := format.find_sheet(list(tables), title)) is not None:
        return key

    def score(key: str) -> tuple[bool, bool, bool]:
        columns = tables[key]
        numbers = any(re.match(r"-?\d", str(cell)) for cells in columns.values() for cell in cells[:20])
        return named <= set(map(folded, columns)), numbers, max(map(len, columns.values())) > 1

    best = max(map(score, tables))
    if len(keys := [key for key in tables if score(key) == best]) > 1:
        raise DataError(
            "several-tables",
            "Several keys of {title} hold tables ({tables}); choose one with `sheet`.",
            title=title,
            tables=listing(keys, 6),
        )
    return keys[0]


def _as_table(columns: _Columns, title: str) -> pa.Table:
    lengths = {name: len(cells) for name, cells in columns.items()}
    if len(set(lengths.values())) > 1:
        short, long = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
        raise DataError(
            "uneven-columns",
            "In {title}, {long!r} has {most:,} values and {short!r} has {fewest:,}; give each column one for every "
            "row, with null for a blank.",
            title=title,
            long=long,
            most=lengths[long],
            short=short,
            fewest=lengths[short],
        )
    return pa.table({name: _as_column(cells) for name, cells in columns.items()})


def _as_column(cells: list[Any]) -> pa.Array:
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return _as_text(cells)


def _as_text(cells: list[Any]) -> pa.Array:
    return pa.array([None if cell is None else cell_text(cell) for cell in cells], pa.string())
