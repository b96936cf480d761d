"""Columns of numbers as a model may read them: codes made blank, and merged rows combined."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Floats, Ints, ratio
from foreloom.core.errors import listing
from foreloom.core.notice import Caution, Notice
from foreloom.tables.parse.columns import not_a_number, numbers_and_strays
from foreloom.tables.parse.missing_values import equals, find_codes, stated_codes, stated_for
from foreloom.tables.rows.series import SeriesIndex
from foreloom.tables.schema.read_options import Aggregate, Reading
from foreloom.tables.source import Source


class Merge(NamedTuple):
    """A merge combines groups of the source's rows, each of which becomes its last row."""

    members: Ints
    """The source's rows, group by group."""
    starts: Ints
    """Where each group begins among the members."""
    how: Aggregate
    """How the target is combined.

    Inputs are averaged, as a sum of prices means nothing, or take their last value too.
    """

    @property
    def survivors(self) -> Ints:
        """The last row of each group."""
        return self.members[np.append(self.starts[1:], len(self.members)) - 1]

    def apply(self, column: Floats, is_target: bool) -> Floats:
        """Return a copy of a column in which each group's last row holds the group's combined value."""
        merged = column.copy()
        merged[self.survivors] = self.combine(
            column[self.members], self.how if is_target or self.how == "last" else "mean"
        )
        return merged

    def combine(self, values: Floats, how: Aggregate) -> Floats:
        """Return one value for each group, given one for each member."""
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
        return merged


class CodeUse(NamedTuple):
    """This records where a column holds one missing-value code."""

    rows: Ints
    """The source's rows in which the number was read as a blank."""
    stated: bool
    """Whether the user named the code."""


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells read a table's columns as numbers, and record what they blank on the way."""

    source: Source
    reading: Reading
    order: Ints
    """The source's rows by series and time."""
    series: Ints
    """The series of each row in `order`."""
    searching: bool
    """Whether to look for codes, beyond those stated or saved."""
    merges: tuple[Merge, ...] = ()
    index: SeriesIndex | None = None
    """The ids that `series` numbers, by which a saved code finds its series."""
    coded: dict[str, dict[float, CodeUse]] = field(default_factory=dict)
    """The codes met in each column that has been read so far."""
    strays: dict[str, Ints] = field(default_factory=dict)
    """The rows of each input that hold something other than a number, and count as blank."""
    doubts: dict[str, Caution] = field(default_factory=dict)
    """What the user must be template about each column that was found to hold later values of the target."""

    def numbers(self, name: str, *, is_target: bool = False) -> Floats:
        """Return a column's value in each of the source's rows, with merged rows combined."""
        values = self.readings(name, is_target=is_target)
        for merge in self.merges:
            values = merge.apply(values, is_target)
        return values

    def readings(self, name: str, *, is_target: bool = False) -> Floats:
        """Return a column's value in each of the source's rows, before any rows are merged."""
        values, strays = numbers_and_strays(self.source, name)
        if len(strays) > (0 if is_target else len(values) / 10):
            raise not_a_number(self.source, name, strays[0])
        if len(strays):
            self.strays[name] = strays
        stated = stated_for(self.source, name, self.reading.missing)
        named, guessing = stated_codes(stated), "none" not in map(str.lower, stated)
        searching, places = self.searching and not named, {}
        if guessing:
            places = find_codes(values, self.order, self.series, self._saved_codes(name), searching=searching)
        for code in (*named, *(self.reading.codes.get(name, ()) if guessing else ())):
            if len(at := np.flatnonzero(equals(values, code))):
                places[code] = at
        if places:
            values = values.copy()
            values[np.concatenate(list(places.values()))] = np.nan
            self.coded[name] = {code: CodeUse(at, code in named) for code, at in places.items()}
        return values

    def _saved_codes(self, name: str) -> dict[float, Ints]:
        """Return the series that used each code in training. A table without ids serves them all."""
        if self.index is None:
            return {}
        positions, saved = self.index.positions, self.reading.series_codes.get(name, ())
        return {
            code: np.array([positions.get(label, positions.get((), -1)) for label in users]) for code, users in saved
        }

    def codes_to_save(self) -> dict[str, list[tuple[float, list[tuple[str, ...]]]]]:
        """Return each column's codes, with the ids of the series in which the last such number was a code."""
        if self.index is None:
            return {}
        saved: dict[str, list[tuple[float, list[tuple[str, ...]]]]] = {}
        for name, uses in self.coded.items():
            values = numbers_and_strays(self.source, name)[0][self.order]
            for code, use in uses.items():
                at = np.flatnonzero(equals(values, code))
                last = at[np.diff(self.series[at], append=-1) != 0]
                users = self.series[last[np.isin(self.order[last], use.rows)]]
                if len(users) and not use.stated:
                    saved.setdefault(name, []).append((code, [self.index.labels[i] for i in users]))
        return saved

    def notes(self) -> list[Notice]:
        """Return what was blanked or doubted in the columns that have been read so far."""
        counts: dict[tuple[float, bool], dict[str, int]] = {}
        for name, uses in self.coded.items():
            for code, use in uses.items():
                counts.setdefault((code, use.stated), {})[name] = len(use.rows)
        notes, template = [], "{value:g} read as missing in {cells:,} cell(s) of {columns}"
        for (code, stated), columns in sorted(counts.items()):
            fields = {"value": code, "cells": sum(columns.values()), "columns": listing(columns)}
            if stated:
                notes.append(Notice("stated-code", template, **fields))
            else:
                notes.append(Caution("missing-code", template + " (`missing=none` keeps it)", **fields))
        for name, rows in self.strays.items():
            template = "{cells:,} cell(s) of {column!r} read as blank, as they are not numbers ({example!r} in {place})"
            example, place = self.source.cell(name, rows[0]), self.source.place(rows[0])
            notes.append(Caution("stray-cells", template, cells=len(rows), column=name, example=example, place=place))
        return [*notes, *self.doubts.values()]
