"""What a table's columns show of being a time, looked up cheaply first and in full only where that is promising."""

from collections.abc import Collection, Iterable
from functools import cache, cached_property

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Floats, Ints
from foreloom.tables.parse.columns import distinct, parse_numbers
from foreloom.tables.parse.times.numeric_dates import FIRST_YEAR, LAST_YEAR
from foreloom.tables.source import Source

_HEAD = 200
_SAMPLE = 20_000
_FIRST_COLUMNS, _LAST_COLUMNS = 20, 4
_MOST_LABELS = 4
"""The number of columns that are tried as the id that the user has not named."""


def _distinct_numbers(column: pa.ChunkedArray) -> Floats:
    values = parse_numbers(column)[0]
    return np.unique(values[np.isfinite(values)])


class Evidence:
    """Cached facts about the columns `names` of a table, any of which may hold the time or a part of it."""

    def __init__(self, source: Source, names: list[str], ids: tuple[str, ...]) -> None:
        self.source, self.names, self.ids = source, names, ids
        self._count = cache(lambda names: len(self.combinations(names)[1]))
        self._parsed_head = cache(lambda name: parse_numbers(source.column(name).slice(0, _HEAD)))
        self.encoded = cache(lambda name: distinct(source.column(name)))
        """A function that returns each row's position among a column's different values, and those values."""

    @cached_property
    def outer(self) -> list[str]:
        """The columns that are searched by their values alone. In a wide table, the time is near an edge."""
        return self.names[:_FIRST_COLUMNS] + self.names[_FIRST_COLUMNS:][-_LAST_COLUMNS:]

    def head(self, name: str) -> Floats:
        """Return a column's first numbers, or none if more than a few of its first cells are words."""
        values, words = self._parsed_head(name)
        return values[np.isfinite(values)] if len(words) <= len(values) / 10 else values[:0]

    def may_hold_numbers(self, name: str) -> bool:
        """Return whether a column's first cells include a number, or are all blank."""
        values, words = self._parsed_head(name)
        return bool(np.isfinite(values).any()) or not len(words)

    def within(self, name: str, low: float, high: float, *, whole: bool = False) -> bool:
        """Return whether a column's first cells are numbers in a range."""
        head = self.head(name)
        return len(head) > 0 and head.min() >= low and head.max() <= high and not (whole and (head % 1).any())

    def are_years(self, name: str) -> bool:
        """Return whether a column's first cells are in the range of years."""
        return self.within(name, FIRST_YEAR, LAST_YEAR)

    def levels(self, name: str) -> Floats:
        """Return a column's different numbers, in order."""
        return _distinct_numbers(pa.chunked_array([self.encoded(name)[1]]))

    def sampled_levels(self, name: str) -> Floats:
        """Return a column's different numbers in order, from the same rows all through it where it is long."""
        column = self.source.column(name)
        if len(column) > _SAMPLE:
            column = column.take(np.sort(np.random.default_rng(0).integers(len(column), size=_SAMPLE)))
        return _distinct_numbers(column)

    def varies(self, name: str) -> bool:
        """Return whether a column holds more than one number."""
        return len(np.unique(self.head(name))) > 1 or len(self.sampled_levels(name)) > 1

    def combinations(self, names: Collection[str]) -> tuple[dict[str, Ints], Ints]:
        """Return the combinations of values that some columns have, as positions, and how many rows have each."""
        codes = pa.table({str(i): self.encoded(name)[0] for i, name in enumerate(names)})
        groups = codes.group_by(codes.column_names).aggregate([([], "count_all")])
        return {name: groups[str(i)].to_numpy() for i, name in enumerate(names)}, groups["count_all"].to_numpy()

    def count(self, names: Iterable[str]) -> int:
        """Return how many different combinations of values these columns and the ids have."""
        return self._count((*self.ids, *names))

    def repeats(self, names: Iterable[str]) -> bool:
        """Return whether more than a few rows of a series share their values in all of these columns."""
        return self.count(names) < 0.9 * self.source.table.num_rows

    def tells_rows_apart(self, names: list[str], *, by_numbers: bool = True) -> bool:
        """Return whether these columns tell the rows of a series apart, if need be with an id that was not named.

        That id may be text. With `by_numbers` it may be whole numbers too, in a table sorted by it or by the columns.
        """
        if not self.repeats(names):
            return True
        rows = self.source.table.num_rows
        others = [name for name in self.outer if name not in names]
        labels = [name for name in others if not self.may_hold_numbers(name)][:_MOST_LABELS]
        if by_numbers:
            numbered = [name for name in others if self.within(name, 0, np.inf, whole=True)][:_MOST_LABELS]
            labels += [name for name in numbered if 2 * min(map(self.changes, (name, *names))) <= rows]
        times = self.count(names)
        small = [name for name in labels if len(self.encoded(name)[1]) <= min(rows / 4, 3 * rows / times)]
        return any(self.count([*names, name]) > 0.99 * rows for name in small)

    def share_moving(self, name: str, direction: int) -> float:
        """Return the share of a column's moves within a series that go one way, up for +1 and down for -1."""
        values, levels = parse_numbers(self.source.column(name))[0], self.levels(name)
        if self.ids:
            order, is_same_series = self._by_series
            moves = np.diff(values[order])[is_same_series]
        else:
            moves = np.diff(values)
        moves = moves[np.isfinite(moves) & (moves != 0)]
        if not self.ids and len(levels) < 0.9 * len(moves) + 1:  # A jump back to the start opens another series.
            moves = moves[moves * direction > -0.9 * (levels[-1] - levels[0])]
        return float(np.mean(moves * direction > 0)) if len(moves) else 0.0

    def changes(self, name: str) -> int:
        """Return how often a column's value differs from that in the row above."""
        return int(np.count_nonzero(np.diff(self.encoded(name)[0])))

    @cached_property
    def _by_series(self) -> tuple[Ints, np.ndarray]:
        """The rows in order of series, and whether each after the first continues the series of the row before."""
        codes = [self.encoded(name)[0] for name in self.ids]
        order = np.lexsort(codes)
        return order, np.all([np.diff(each[order]) == 0 for each in codes], axis=0)
