"""A user's data to rows: for the first time, or as a model's first table was read."""

from typing import Any

import pyarrow as pa

from foreloom.tables.arranging import arrange
from foreloom.tables.attributes import join_attributes
from foreloom.tables.history import to_history
from foreloom.tables.keys import Named, find_ids, find_keys
from foreloom.tables.missing import without_words
from foreloom.tables.opening import open_source
from foreloom.tables.reading import Reading
from foreloom.tables.rows import Rows
from foreloom.tables.schema import Schema
from foreloom.tables.source import Format, Source
from foreloom.tables.wide import lengthen


def open_table(data: Any, reading: Reading, named: Named, static_file: Any) -> tuple[Source, tuple[str, ...]]:
    """The table with one row for each series and time, and its id columns."""
    names = [name for group in named for name in group if "*" not in name]
    source = open_source(data, "the data", reading.format, names, labels=(*named.ids, "unique_id"))
    source, ids = lengthen(source, named.targets, find_ids(source, named.ids))
    if static_file is not None:
        source = join_attributes(source, open_source(static_file, "the static table", names=ids, labels=ids), ids)
    return without_words(source, reading.missing, ids), ids


def to_rows(source: Source, reading: Reading, named: Named) -> Rows:
    for column in filter(None, (entry.rpartition("=")[0] for entry in reading.missing)):
        source.require(column)
    return to_history(arrange(source, find_keys(source, named), reading))


def read_later(data: Any, schema: Schema, static_file: Any) -> Rows:
    keys, reading = schema.keys, schema.reading
    source, _ = open_table(data, reading, Named(keys.targets, tuple(keys.parts.values()), keys.ids), static_file)
    if any(source.find(name) is None for name in reading.attributes):
        saved = {name: [label[i] for label in schema.series] for i, name in enumerate(keys.ids)} | reading.attributes
        table = pa.table(saved).group_by(list(saved), use_threads=False).aggregate([])
        attributes = Source(table, "arrow", "the static table that the model saved", format=Format(decimal="."))
        source = join_attributes(source, attributes, keys.ids, strict=False)
    return to_history(arrange(source, keys, reading, calendar=schema.calendar))


def open_future(data: Any, schema: Schema) -> Source:
    reading = schema.reading
    format = Format(encoding=reading.format.encoding, decimal=reading.format.decimal, remembered=True)
    names = (*schema.keys.names, *schema.named("known"))
    source = open_source(data, "the future table", format, names, schema.keys.ids)
    return without_words(source, reading.missing, schema.keys.ids)
