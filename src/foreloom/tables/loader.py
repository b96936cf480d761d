"""The steps that turn a user's data into rows, for the first time or as a model's first table was read."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from foreloom.core.errors import DataError
from foreloom.tables.parse.columns import noting_flags, number_sizes
from foreloom.tables.parse.missing_values import without_words
from foreloom.tables.rows.alignment import arrange
from foreloom.tables.rows.history import to_history
from foreloom.tables.rows.known_table import KnownTable, open_known
from foreloom.tables.rows.rows import Rows
from foreloom.tables.rows.static_table import join_attributes
from foreloom.tables.schema.keys import Named, choose_keys, find_ids
from foreloom.tables.schema.read_options import Reading
from foreloom.tables.schema.schema import Schema
from foreloom.tables.source import Format, Source, cautions_about
from foreloom.tables.sources.formats import open_source
from foreloom.tables.sources.wide import lengthen


def open_table(data: Any, reading: Reading, named: Named, static_file: Any) -> tuple[Source, tuple[str, ...]]:
    """Return the table with one row for each series and time, and its id columns."""
    names = [name for group in named for name in group if "*" not in name]
    source = open_source(data, "the data", reading.format, names, labels=(*named.ids, "unique_id"))
    source, ids = lengthen(source, named.targets, find_ids(source, named.ids))
    if not reading.format.remembered:
        stated = tuple(name for name in ("encoding", "decimal") if reading.format.binds(name))
        first = source.format.replace(stated=stated, first_separator=source.separator, sizes=number_sizes(source))
        source = replace(source, format=first)
    if static_file is not None:
        format = source.format.for_secondary(only_stated=True)
        source = join_attributes(source, open_source(static_file, "the static table", format, ids, ids), ids)
    return noting_flags(without_words(source, reading.missing, ids), ids), ids


def to_rows(source: Source, reading: Reading, named: Named) -> Rows:
    """Return the rows of each series' history, placed on the calendar."""
    return to_history(to_grid(source, reading, named))


def to_grid(source: Source, reading: Reading, named: Named) -> Rows:
    """Return all of a table's rows, placed on the calendar."""
    for column in filter(None, (entry.rpartition("=")[0] for entry in reading.missing)):
        source.require(column)
    return arrange(*choose_keys(source, named), reading)


def join_known(rows: Rows, source: Source, named: tuple[str, ...]) -> Rows:
    """Return the rows with a known table beside them. `named` are the columns that are wanted from it."""
    stated = rows.source.format.for_secondary(only_stated=True)
    source = replace(source, format=stated.replace(encoding=source.format.encoding))
    source = noting_flags(source, rows.keys.ids)
    known = KnownTable.of(source, named, rows.keys, rows.calendar, rows.reading)
    if both := [name for name in known.names if rows.source.find(name) is not None]:
        raise DataError(
            "column-in-both",
            "{title} and {known_title} both have a column {column!r}; rename one, or choose the known table's other "
            "columns with `known`.",
            title=rows.source.title,
            known_title=source.title,
            column=both[0],
        )
    cells = replace(rows.cells, source=rows.source.noting(*cautions_about(source)))
    return replace(rows, cells=cells, known=known)


def read_later(data: Any, schema: Schema, static_file: Any, known_file: Any = None, *, history: bool = True) -> Rows:
    """Read a table as a model's first table was read.

    Without `history`, every row is kept, and the target's column need not be there.
    """
    keys, reading = schema.keys, schema.reading
    named = Named(keys.targets if history else (), tuple(keys.parts.values()), keys.ids)
    source, _ = open_table(data, reading, named, static_file)
    if any(source.find(name) is None for name in reading.attributes):
        saved = {name: [label[i] for label in schema.series] for i, name in enumerate(keys.ids)} | reading.attributes
        table = pa.table(saved).group_by(list(saved), use_threads=False).aggregate([])
        attributes = Source(table, "arrow", "the static table that the model saved", format=Format(decimal="."))
        source = join_attributes(source, attributes, keys.ids, strict=False)
    with_target = history or all(source.find(name) is not None for name in keys.targets)
    rows = arrange(source, keys, reading, calendar=schema.calendar, with_target=with_target)
    rows = to_history(rows) if history else rows
    if known_file is None or not (outside := tuple(each.name for each in schema.covariates if each.outside)):
        return rows
    return join_known(rows, open_known(known_file, keys.ids), outside)


def open_future(data: Any, schema: Schema) -> Source:
    """Open the table of future values for a model's known columns."""
    reading = schema.reading
    format = reading.format.for_secondary()
    names = (*schema.keys.names, *(each.name for each in schema.planned))
    source = open_source(data, "the future table", format, names, (*schema.keys.ids, "scenario"))
    return noting_flags(without_words(source, reading.missing, schema.keys.ids), schema.keys.ids)
