"""Which series each row belongs to."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError
from foreloom.tables.blocks import blocks
from foreloom.tables.parse.columns import distinct, is_text, labels, natural_order
from foreloom.tables.source import Source


@dataclass(frozen=True, eq=False)
class SeriesIndex:
    """An index lists the series of a table, in an order that depends only on their ids."""

    labels: list[tuple[str, ...]]
    """Each series' ids as text."""
    columns: dict[str, pa.Array]
    """Each series' ids as the user gave them."""

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def positions(self) -> dict[tuple[str, ...], int]:
        """The number of the series that has each label."""
        return {label: i for i, label in enumerate(self.labels)}

    def name(self, series: int) -> str:
        """Return what a message calls a series: "Store '7'", or "the series" where there are no ids."""
        pairs = zip(self.columns, self.labels[series], strict=True)
        return ", ".join(f"{column} {label!r}" for column, label in pairs) or "the series"

    def find(self, other: "SeriesIndex", ids: Iterable[str]) -> Ints:
        """Return which of these series serves each series of another index, or -1. `ids` are the shared columns."""
        at = [list(other.columns).index(name) for name in ids]
        return np.array([self.positions.get(tuple(label[i] for i in at), -1) for label in other.labels])

    def take(self, series: Ints) -> "SeriesIndex":
        """Return an index of only these series."""
        return SeriesIndex(
            [self.labels[i] for i in series], {name: ids.take(series) for name, ids in self.columns.items()}
        )

    def for_each(self, name: str, targets: tuple[str, ...]) -> "SeriesIndex":
        """Return all the series again for each target, told apart by one more id column."""
        repeated = self.take(np.tile(np.arange(len(self)), len(targets)))
        which = [target for target in targets for _ in range(len(self))]
        labels = [(*label, target) for label, target in zip(repeated.labels, which, strict=True)]
        return SeriesIndex(labels, repeated.columns | {name: pa.array(which)})


def index_series(source: Source, ids: tuple[str, ...]) -> tuple[Ints, SeriesIndex]:
    """Return the number of each row's series, and the index of the series."""
    series = np.zeros(source.table.num_rows, dtype=np.int64)
    parts: list[tuple[Ints, list[str]]] = []
    for name in ids:
        codes, found = labels(source.column(name))
        if "" in found:
            row = int(np.argmax(codes == found.index("")))
            raise DataError(
                "blank-id",
                "The id {column!r} is blank in {place} of {title}; fill it in or remove the row.",
                column=name,
                place=source.place(row),
                title=source.title,
            )
        ranks = np.argsort(sorted(range(len(found)), key=lambda i: natural_order(found[i])))
        series = subgroups(series, ranks[codes]) if parts else ranks[codes]
        parts.append((codes, found))
    examples = np.zeros(series.max(initial=0) + 1, dtype=np.int64)
    for part in blocks(len(series) if ids else 0):
        examples[series[part]] = np.arange(part.start, part.stop)
    texts = [[found[code] for code in codes[examples]] for codes, found in parts]
    columns = {name: _as_given(source, name, examples) for name in ids}
    return series, SeriesIndex(list(zip(*texts, strict=True)) if ids else [()], columns)


def subgroups(groups: Ints, codes: Ints) -> Ints:
    """Split groups of rows by their codes in one more column. The combinations that occur are numbered in order."""
    return np.unique(groups * (int(codes.max()) + 1) + codes, return_inverse=True)[1]


def run_starts(series: Ints, values: Ints) -> Ints:
    """Return the first row of each run of rows that share their series and their value."""
    return np.flatnonzero(np.r_[True, (series[1:] != series[:-1]) | (values[1:] != values[:-1])])


def _as_given(source: Source, name: str, rows: Ints) -> pa.Array:
    """Return the ids in some rows.

    A text file's become integers if that changes none, and a frame's keep their type.
    """
    codes, values = distinct(source.column(name))
    ids = values.take(codes[rows])
    if source.medium == "frame" or not is_text(ids.type):
        return ids
    ids = pc.utf8_trim_whitespace(ids)
    return ids.cast(pa.int64()) if pc.all(pc.match_substring_regex(ids, r"^(0|[1-9]\d{0,14})$")).as_py() else ids
