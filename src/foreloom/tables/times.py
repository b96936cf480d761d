"""A time column as instants."""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError
from foreloom.tables.dates import DateOrder, Written, readings, regularity
from foreloom.tables.source import Source
from foreloom.tables.values import is_text, parse_numbers, plain, trimmed
from foreloom.tables.zones import zone_with_offsets

_SAMPLE = 200


class Times(NamedTuple):
    instants: Ints
    """Microseconds since 1970, in UTC where there is a zone; or the column's own whole numbers."""
    kind: Literal["number", "date", "datetime"]
    zone: str | None = None
    order: DateOrder | None = None
    """Of day and month, where the text left that open."""


def looks_like_times(column: pa.ChunkedArray) -> bool:
    column = plain(column.slice(0, _SAMPLE))
    if not is_text(column.type):
        return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
    text = trimmed(column).drop_null().combine_chunks()
    return len(parse_numbers(column)[1]) > 0 and any(each.valid.mean() > 0.5 for each in readings(text))


def read_times(source: Source, name: str | None, order: DateOrder | None = None) -> Times:
    """With no column, time is the row number."""
    if name is None:
        return Times(np.arange(source.table.num_rows), "number")
    column = plain(source.column(name))
    if is_text(column.type):
        column = trimmed(column)
    if column.null_count:
        row = int(np.argmax(column.is_null().to_numpy()))
        raise DataError(
            f"The time {name!r} is blank in {source.place(row)} of {source.title}; fill it in or remove the row."
        )
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        zone = getattr(column.type, "tz", None)
        instants = column.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()).to_numpy()
        return Times(instants, "date" if pa.types.is_date(column.type) else "datetime", zone)
    if is_text(column.type) and looks_like_times(column):
        return _from_text(source, name, column, order)
    values, _ = parse_numbers(column)
    if len(odd := np.flatnonzero(~((values == np.round(values)) & (np.abs(values) < 2**53)))):
        raise _unreadable(source, name, int(odd[0]))
    return Times(values.astype(np.int64), "number")


def _unreadable(source: Source, name: str, row: int) -> DataError:
    return DataError(
        f"{str(source.column(name)[row].as_py())[:40]!r} in {source.place(row)} of {source.title} is not a time "
        f"like the others in {name!r}; write it as 2024-01-31 13:00, or name the right column with --time."
    )


def _from_text(source: Source, name: str, column: pa.ChunkedArray, order: DateOrder | None) -> Times:
    encoded = column.combine_chunks().dictionary_encode()
    rows, options = encoded.indices.to_numpy(), readings(encoded.dictionary, order)
    if not (whole := [option for option in options if option.valid.all()]):
        raise _unreadable(source, name, int(np.argmin(max(options, key=lambda option: option.valid.sum()).valid[rows])))
    written = _most_regular(whole, name, encoded.dictionary)
    order = written.order if len(options) > 1 and not _alike(options) else order
    if not (zoned := np.isfinite(written.offsets)).any():
        return Times(written.wall[rows], "datetime" if written.has_clock else "date", None, order)
    if not zoned.all():
        raise _unreadable(source, name, int(np.argmax(zoned[rows] != (zoned.mean() > 0.5))))
    offsets = written.offsets.astype(np.int64)
    instants = written.wall - offsets
    return Times(instants[rows], "datetime", zone_with_offsets(instants, offsets), order)


def _alike(options: list[Written]) -> bool:
    return all(np.array_equal(option.wall, options[0].wall) for option in options)


def _most_regular(options: list[Written], name: str, text: pa.Array) -> Written:
    if _alike(options):
        return options[0]
    scores = [regularity(option.wall) for option in options]
    best = [option for option, score in zip(options, scores, strict=True) if score > max(scores) - 1e-9]
    if not _alike(best):
        example = text[int(np.argmax(best[0].wall != best[-1].wall))].as_py()
        raise DataError(
            f"Dates in {name!r}, such as {example!r}, can be read in more than one order; "
            f"say which with {' or '.join(f'--date-order {option.order}' for option in best)}."
        )
    return best[0]
