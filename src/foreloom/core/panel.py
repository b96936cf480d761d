"""All series of a table as flat arrays, and places in them to forecast from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints, carry, group_moments, latest, offsets_of, ranges
from foreloom.core.issues import Issues


@dataclass(frozen=True, eq=False)
class Origins:
    """Pairs of a series and the last row of the panel that a forecast of it may see."""

    series: Ints
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | np.ndarray) -> "Origins":
        return Origins(self.series[which], self.rows[which])

    def sample(self, most: int) -> "Origins":
        """Return at most `most` origins, always the same ones.

        They are drawn, as a fixed stride can lock onto a season.

        A smaller sample is a part of a larger one.
        """
        if len(self) <= most:
            return self
        return self[np.sort(np.random.default_rng(0).permutation(len(self))[:most])]

    def chunks(self, size: int) -> list["Origins"]:
        return [self[start : start + size] for start in range(0, len(self), size)]


class Revision(NamedTuple):
    """Corrected target values, each of which may be seen only from some steps after its row. Both are (rows,)."""

    values: Floats
    delays: np.ndarray
    """The number of steps before each correction may be seen, which is 0 for a row that is not revised."""


class Components(Protocol):
    """Parts of the target that belong to an origin rather than to a row, being worked out afresh for each."""

    def prepare(self, panel: "Panel", origins: Origins, lookback: int) -> None:
        """Compute ahead of time, if that is faster, the components of origins that will be asked for."""

    def gather(self, panel: "Panel", origins: Origins, lookback: int) -> np.ndarray:
        """Return (N, lookback, 1 + C) values: the noise to remove, then the C parts that `Task.components` names.

        All together they sum to the target less its value at the origin.
        """


@dataclass(frozen=True, eq=False)
class Panel:
    """Series on a regular grid, stored end to end. A tick numbers a step of that grid, alike for all series.

    A series' first row has an observed target. A series may be empty.
    """

    offsets: Ints
    """The (series + 1,) first row of each series, followed by the number of rows."""
    starts: Ints
    """The (series,) tick of each series' first row."""
    identities: Ints
    """The (series,) number of each series among those met in training, from 1. A new series has 0."""
    target: Floats
    """The (rows,) values of the target, with NaN where it was not observed."""
    columns: tuple[np.ndarray, ...] = ()
    """A (rows,) array for each of `Task.columns`, which holds float64 with NaN for blanks, or integer codes."""
    components: Components | None = None
    revision: Revision | None = None
    """The corrections that cleaning made to the target, if it made any."""
    issues: Mapping[int, Issues] = field(default_factory=dict)
    """The issues of the known columns that are issued afresh, by position. Each row of one holds what was known at
    that row, so only `ahead` says what an origin knew of later ones."""
    movement: Floats | None = None
    """The (series,) stand-in for the target's recent movement, in a task that hides the target's past."""

    @property
    def count(self) -> int:
        return len(self.starts)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def median_length(self) -> float:
        """The median number of rows in the series that are not empty."""
        return float(np.median(self.lengths[self.lengths > 0]))

    @cached_property
    def series(self) -> Ints:
        """The (rows,) series of each row."""
        return np.repeat(np.arange(self.count), self.lengths)

    @cached_property
    def first(self) -> Ints:
        """The (rows,) first row of each row's series."""
        return np.repeat(self.offsets[:-1], self.lengths)

    @cached_property
    def observed(self) -> Bools:
        return ~np.isnan(self.target)

    @cached_property
    def filled(self) -> Floats:
        """The target, with the last observed value carried through each gap."""
        return carry(self.target, self.first)

    @property
    def ticks(self) -> Ints:
        return ranges(self.starts, self.lengths)

    def moments(self) -> tuple[Floats, Floats]:
        """Return the (series,) mean and standard deviation of each target."""
        return group_moments(self.target, self.series, self.count)

    def until(self, tick: int) -> Self:
        """Return a panel in which each series ends at its last observed target up to `tick`."""
        lengths = np.clip(tick + 1 - self.starts, 0, self.lengths)
        begun, first = lengths > 0, self.offsets[:-1]
        lengths[begun] = latest(self.observed, self.first)[(first + lengths - 1)[begun]] + 1 - first[begun]
        if np.array_equal(lengths, self.lengths):
            return self
        return self.take(ranges(first, lengths), self.starts, lengths)

    def take(self, rows: Ints, starts: Ints, lengths: Ints) -> Self:
        """Return the same series made of these rows. Each has `lengths` of them, and begins at its tick in `starts`."""
        columns = tuple(column[rows] for column in self.columns)
        revision = self.revision and Revision(self.revision.values[rows], self.revision.delays[rows])
        return replace(
            self,
            offsets=offsets_of(lengths),
            starts=starts,
            target=self.target[rows],
            columns=columns,
            revision=revision,
        )

    def origins(self, rows: Ints) -> Origins:
        return Origins(self.series[rows], rows)

    def last_observed(self) -> Origins:
        """Return the origin at each series' last observed target."""
        return self.origins(latest(self.observed, self.first)[self.offsets[1:][self.lengths > 0] - 1])

    def ticks_at(self, origins: Origins) -> Ints:
        return self.starts[origins.series] + origins.rows - self.offsets[origins.series]

    def has_target_ahead(self, horizon: int) -> Bools:
        """Return (rows,) flags: whether a target is observed within `horizon` steps, and the issues reach that far."""
        seen = np.cumsum(self.observed)
        last = np.minimum(np.arange(len(seen)) + horizon, self.offsets[1:][self.series] - 1)
        if not self.issues:
            return seen[last] > seen
        ticks = self.ticks
        lacking = [np.isnan(each.at(self.series, ticks + horizon, ticks)) for each in self.issues.values()]
        return (seen[last] > seen) & ~np.all(lacking, axis=0)

    def around(self, origins: Origins, steps: Ints) -> tuple[Ints, Bools]:
        """Return the (N, steps) rows at `steps` from each origin, clipped to its series, and which were not clipped."""
        wanted = origins.rows[:, None] + steps
        rows = np.minimum(
            np.maximum(wanted, self.offsets[origins.series, None]), self.offsets[origins.series + 1, None] - 1
        )
        return rows, rows == wanted

    def actuals(self, origins: Origins, horizon: int) -> Floats:
        """Return the (N, horizon) targets after each origin, with NaN where none was observed."""
        rows, inside = self.around(origins, np.arange(1, horizon + 1))
        return np.where(inside, self.target[rows], np.nan)

    def ahead(self, column: int, origins: Origins, horizon: int) -> Floats:
        """Return the (N, horizon) values of a known column as each origin knew them, with NaN where it did not."""
        steps = np.arange(1, horizon + 1)
        if column in self.issues:
            cutoffs = self.ticks_at(origins)[:, None]
            return self.issues[column].at(origins.series[:, None], cutoffs + steps, cutoffs)
        rows, inside = self.around(origins, steps)
        return np.where(inside, self.columns[column][rows], np.nan)
