"""Columns of numbers as a model may read them: codes made blank, and merged rows combined."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Floats, Ints, ratio
from foreloom.tables.missing import equals, find_codes, stated_codes, stated_for
from foreloom.tables.reading import Aggregate, Reading
from foreloom.tables.series import SeriesIndex
from foreloom.tables.source import Source
from foreloom.tables.values import not_a_number, numbers_and_strays


class Merge(NamedTuple):
    """Groups of the source's rows, each of which becomes its last row."""

    members: Ints
    starts: Ints
    how: Aggregate
    """For the target. Inputs are averaged, since a sum of prices means nothing, or take their last value too."""

    @property
    def survivors(self) -> Ints:
        return self.members[np.append(self.starts[1:], len(self.members)) - 1]

    def apply(self, column: Floats, is_target: bool) -> Floats:
        values, how = column[self.members], self.how if is_target or self.how == "last" else "mean"
        seen = ~np.isnan(values)
        if how == "sum":  # With a part unknown, so is the sum.
            merged = np.add.reduceat(values, self.starts)
        elif how == "last":
            merged = values[np.maximum(np.maximum.reduceat(np.arange(len(values)) * seen, self.starts), self.starts)]
        else:
            merged = (np.fmin if how == "min" else np.fmax).reduceat(values, self.starts)
        if how == "mean":  # Measured from the largest, a constant stays exactly constant.
            below = np.where(seen, values - merged.repeat(np.diff(self.starts, append=len(values))), 0.0)
            merged += ratio(np.add.reduceat(below, self.starts), np.add.reduceat(seen.astype(np.int64), self.starts))
        column = column.copy()
        column[self.survivors] = merged
        return column


class Coded(NamedTuple):
    """A column's use of one missing-value code."""

    cells: int
    always: bool
    """Whether every cell that holds the number was taken for the code."""


@dataclass(frozen=True, eq=False)
class Cells:
    source: Source
    reading: Reading
    order: Ints
    """The source's rows by series and time."""
    series: Ints
    """Of each row in `order`."""
    searching: bool
    """Whether to look for codes, beyond those stated or saved."""
    merges: tuple[Merge, ...] = ()
    index: SeriesIndex | None = None
    """The ids that `series` numbers, by which a saved code finds its series."""
    coded: dict[str, dict[float, Coded]] = field(default_factory=dict)
    """The codes met in each column that has been read so far."""
    strays: dict[str, Ints] = field(default_factory=dict)
    """The rows of each input that hold something other than a number, and count as blank."""

    def numbers(self, name: str, *, is_target: bool = False) -> Floats:
        """One value for each of the source's rows."""
        values = self.readings(name, is_target=is_target)
        for merge in self.merges:
            values = merge.apply(values, is_target)
        return values

    def readings(self, name: str, *, is_target: bool = False) -> Floats:
        """The same, before any rows are merged."""
        values, strays = numbers_and_strays(self.source, name)
        if len(strays) > (0 if is_target else len(values) / 10):
            raise not_a_number(self.source, name, strays[0])
        if len(strays):
            self.strays[name] = strays
        stated = stated_for(self.source, name, self.reading.missing)
        known = (*stated_codes(stated), *self.reading.codes.get(name, ()))
        places = {code: at for code in known if len(at := np.flatnonzero(equals(values, code)))}
        if self.searching and not stated_codes(stated) and "none" not in map(str.lower, stated):
            places = find_codes(values, self.order, self.series) | places
        if places:
            values = values.copy()
            values[np.concatenate(list(places.values()))] = np.nan
            self.coded[name] = {code: Coded(len(at), not equals(values, code).any()) for code, at in places.items()}
        return values
