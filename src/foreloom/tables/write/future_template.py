"""The future table for a user to fill in."""

import numpy as np
import pyarrow as pa

from foreloom.tables.parse.columns import kind_of
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema
from foreloom.tables.write.results import join_columns, key_columns


def future_template(rows: Rows, schema: Schema, steps: int, shared: bool) -> pa.Table:
    """Return ids, times and known columns for some steps after each series' end, or once for all if `shared`.

    Values that the data already has for those steps are filled in, and the rest are blank.
    """
    ids = len(rows.keys.ids)
    series = np.array(sorted({label[:ids]: i for i, label in enumerate(rows.index.labels)}.values()))
    series = np.array([rows.ends.argmax()]) if shared else series
    keys = {
        name: column
        for name, column in key_columns(rows, series, rows.ends[series] + 1, steps).items()
        if name not in rows.index.columns or (name in rows.keys.ids and not shared)
    }
    ahead = rows.ticks - rows.ends[rows.series] - 1
    given = np.flatnonzero((ahead >= 0) & (ahead < steps) & (not shared))
    positions = np.full((len(rows.index), steps), -1)
    positions[rows.series[given], ahead[given]] = rows.positions[given]
    positions = positions[series].ravel()
    values = {}
    for name in (each.name for each in schema.planned):
        column = rows.source.column(name)
        cells = (
            pa.array(rows.cells.numbers(name), from_pandas=True)
            if kind_of(column) == "number"
            else column.cast(pa.string())
        )
        values[name] = cells.take(pa.array(positions, mask=positions < 0))
    return join_columns(keys, values)
