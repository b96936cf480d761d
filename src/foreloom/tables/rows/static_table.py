"""A second table that describes each series, joined on the ids."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from foreloom.core.errors import DataError, SettingError, warn
from foreloom.core.notice import Notice
from foreloom.tables.parse.columns import kind_of, noting_flags, numbers
from foreloom.tables.rows.series import index_series
from foreloom.tables.source import Source, cautions_about, is_row_label


def join_attributes(source: Source, attributes: Source, ids: tuple[str, ...], strict: bool = True) -> Source:
    """Return the table with each column of `attributes` that it lacks. With `strict`, some series must match."""
    if not ids:
        raise SettingError("needs-ids", "A static file is joined on the series' ids; name their column with `id`.")
    shared = tuple(name for name in ids if attributes.find(name) is not None) or (attributes.require(ids[0]),)
    described, theirs = index_series(attributes, shared)
    if len(theirs) < len(described):
        twice = int(np.bincount(described).argmax())
        first, second = (attributes.place(row) for row in np.flatnonzero(described == twice)[:2])
        raise DataError(
            "repeated-series",
            "In {title}, {first} and {second} both describe {series}; keep one.",
            title=attributes.title,
            first=first,
            second=second,
            series=theirs.name(twice),
        )
    series, ours = index_series(source, shared)
    matched = theirs.find(ours, shared)
    if len(absent := np.flatnonzero(matched < 0)):
        lack = f"{len(absent):,} of {len(ours):,} series, such as {ours.name(absent[0])}, are not in {attributes.title}"
        if strict and len(absent) == len(ours):
            raise DataError(
                "unmatched-ids",
                "{lack}, which has {series}; write the ids alike in both tables.",
                lack=lack,
                series=theirs.name(0),
            )
        warn(Notice("no-attributes", "{lack}, so their attributes are blank.", lack=lack))
    rows = pa.array(np.argsort(described)[matched][series], mask=(matched < 0)[series])
    added = [name for name in attributes.names if source.find(name) is None and not is_row_label(name)]
    table = source.table
    for name in added:
        column = attributes.column(name)
        is_number = kind_of(column) == "number"
        cells = pa.array(numbers(attributes, name), from_pandas=True) if is_number else column
        table = table.append_column(name, cells.take(rows))
    cautions = cautions_about(noting_flags(attributes, tuple(map(attributes.require, shared))))
    return replace(source, table=table, joined=(*source.joined, *added)).noting(*cautions)
