"""A second table of columns that are known in advance, with a step and zone of its own, and perhaps many issues."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints, group_mean, ranges
from foreloom.core.errors import DataError, SettingError, listing
from foreloom.core.issues import Issues
from foreloom.core.task import MAX_HORIZON
from foreloom.tables.calendar.anchors import ticks_holding
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.instants import DAY
from foreloom.tables.calendar.zones import localise
from foreloom.tables.limits import MAX_GRID
from foreloom.tables.parse.columns import LARGEST, kind_of, labels
from foreloom.tables.parse.times.instants import as_in_training, read_times_beside, written_time
from foreloom.tables.parse.times.time_columns import Parts, find_parts, looks_like_times
from foreloom.tables.rows.cells import Cells
from foreloom.tables.rows.series import SeriesIndex, index_series, run_starts
from foreloom.tables.schema.keys import Keys
from foreloom.tables.schema.read_options import Reading
from foreloom.tables.source import Source, is_row_label
from foreloom.tables.sources.formats import open_source

_SAME_STEP = 1.15
"""Months, and days with a clock change, differ in length by less than this."""
_LONGEST_INTERPOLATION = 6
"""Values are interpolated across at most this many of the table's steps, as weather runs thin out to six hours."""


def open_known(data: Any, ids: tuple[str, ...]) -> Source:
    """Open the table of columns that are known in advance."""
    return open_source(data, "the known table", labels=(*ids, "unique_id"))


@dataclass(frozen=True, eq=False)
class KnownTable:
    """A known table holds its rows by series, issue and time. A run is the rows of one series and issue."""

    cells: Cells
    names: tuple[str, ...]
    """The columns that are used."""
    ids: tuple[str, ...]
    index: SeriesIndex
    instants: Ints
    issued: Ints | None
    runs: Ints

    @classmethod
    def of(cls, source: Source, named: tuple[str, ...], keys: Keys, calendar: Calendar, reading: Reading) -> Self:
        """Read a known table. With `named`, only those columns are used, and otherwise all but the ids and times."""
        if not keys.parts:
            raise SettingError(
                "needs-time", "`known_file` is joined on time, and the data has no time column; name it with `time`."
            )
        ids = tuple(name for name in keys.ids if source.find(name) is not None)
        issue = source.require(reading.issued) if reading.issued else None
        free = [name for name in source.names if name not in (issue, *map(source.find, ids)) and not is_row_label(name)]
        parts = _time_parts(source, free, keys, named)
        free = [name for name in free if name not in parts.values()]
        dated = [
            name for name in free if kind_of(source.column(name)) != "number" and looks_like_times(source.column(name))
        ]
        if dated and not issue:
            raise DataError(
                "unnamed-issue-time",
                "{title} has the times {columns}; name the one that says when each row was issued with `issued`, "
                "or later issues could reach a backtest.",
                title=source.title,
                columns=listing([*parts.values(), *dated]),
            )
        usable = [name for name in free if name not in dated and kind_of(source.column(name)) != "other"]
        if not (names := tuple(name for name in named if source.find(name) in usable) if named else tuple(usable)):
            raise DataError(
                "no-known-columns",
                "{title} has no column beside its times and ids; add the values, or leave it out.",
                title=source.title,
            )
        series, index = index_series(source, ids)
        issued = _instants(source, {"time": issue}, calendar, reading, None) if issue else np.zeros_like(series)
        runs = np.unique([series, issued], axis=1, return_inverse=True)[1].ravel()
        instants = _instants(source, parts, calendar, reading, runs)
        order = np.lexsort((instants, runs))
        if len(twice := np.flatnonzero((np.diff(runs[order]) == 0) & (np.diff(instants[order]) == 0))):
            first, second = order[twice[0] : twice[0] + 2]
            template = "In {title}, {first} and {second} are both for {time!r}; keep one"
            raise DataError(
                "repeated-time",
                template + ("." if issue else ", or name the column that says when each was issued with `issued`."),
                title=source.title,
                first=source.place(first),
                second=source.place(second),
                time=written_time(source, parts, first),
            )
        cells = Cells(source, reading, order, series[order], searching=False)
        return cls(cells, names, ids, index, instants[order], issued[order] if issue else None, runs[order])

    @property
    def source(self) -> Source:
        return self.cells.source

    def categories(self, name: str, until: int) -> list[str]:
        """Return a text column's labels, most frequent first, among the rows for and from times up to an instant."""
        codes, found = labels(self.source.column(name))
        seen = self.instants <= until if self.issued is None else np.maximum(self.instants, self.issued) <= until
        counts = np.bincount(codes[self.cells.order[seen]], minlength=len(found))
        return [found[i] for i in sorted(np.flatnonzero(counts), key=lambda i: (-counts[i], found[i]))]

    def on_grid(self, calendar: Calendar, phase: int, index: SeriesIndex, first: int, last: int) -> "PlacedTable":
        """Place the table on the data's series and ticks, from `first` to as far past `last` as a forecast goes."""
        groups = self.index.find(index, self.ids)
        if (groups < 0).all():
            raise DataError(
                "unmatched-ids",
                "{title} has {own} but none of the data's series, such as {series}; "
                "write the ids alike in both tables.",
                title=self.source.title,
                own=self.index.name(0),
                series=index.name(0),
            )
        steps = np.diff(self.instants)[np.diff(self.runs) == 0]
        own = calendar.step if calendar.unit == "number" else calendar.duration
        usual = float(np.quantile(steps, 0.1, method="lower")) if len(steps) else own
        anchor = self.cells.reading.anchor
        ticks = ticks_holding(calendar, anchor, self.instants)
        final = min(int(ticks.max() + _SAME_STEP * usual / own) + 2, last + MAX_HORIZON)
        grid = np.arange(first, max(final, first) + 1)
        times = calendar.instants(grid, np.full(len(grid), phase))
        if anchor is not None:  # A bin that is labelled by its end begins earlier.
            times = calendar.from_clock(anchor.bounds(calendar, calendar.wall(times))[0])
        if usual < (own * _SAME_STEP if own >= DAY else own):
            place = ticks - first
            if calendar.labels:  # Periods of whole weeks need not begin on Monday, as ticks do.
                begin, end = calendar.days_covered(calendar.wall(times))
                place = np.searchsorted(np.r_[begin[0], end], calendar.wall(self.instants) // DAY, "right") - 1
            inside = (place >= 0) & (place < len(grid))
            if calendar.slots:  # A closed day's rows belong to no step.
                inside &= calendar.is_open(self.instants)
            spans = _Spans(np.flatnonzero(inside), place[inside], None, None)
        else:
            spans = self._spread(times, usual, interpolate=usual < DAY or calendar.unit == "number")
        usable = np.zeros_like(self.instants) if self.issued is None else np.searchsorted(times, self.issued)
        return PlacedTable(self, groups, first, usable + first, spans)

    def _spread(self, times: Ints, usual: float, *, interpolate: bool) -> "_Spans":
        """Pair each row with the steps from its own time to the next row's, or within one of the table's steps."""
        instants = self.instants
        gaps = np.where(np.diff(self.runs, append=-1) == 0, np.diff(instants, append=0), np.inf)
        length = np.where(
            gaps <= _SAME_STEP * usual, gaps, np.minimum(gaps, usual * (31 / 28 if usual >= 28 * DAY else 1))
        )
        joined = (gaps <= _LONGEST_INTERPOLATION * usual) & interpolate
        low, high = np.searchsorted(times, [instants, instants + np.where(joined, gaps, length).astype(np.int64)])
        if (count := int((high - low).sum())) > MAX_GRID:
            raise DataError(
                "too-large",
                "{title} comes to {count:,} values at the data's step, and the limit is {limit:,}; "
                "keep fewer issues, or resample the data with `freq` and `aggregate`.",
                title=self.source.title,
                count=count,
                limit=MAX_GRID,
            )
        rows, places = np.arange(len(instants)).repeat(high - low), ranges(low, high - low)
        elapsed = times[places] - instants[rows]
        return _Spans(rows, places, np.where(joined[rows], elapsed / gaps[rows], 0.0), elapsed < length[rows])


class _Spans(NamedTuple):
    """Each span pairs one of the table's rows with a step of the data that it describes."""

    rows: Ints
    places: Ints
    shares: Floats | None
    """How far the step lies towards the next row; None where the table is finer than the data."""
    held: Bools | None
    """Whether the step lies within the row's own."""


class PlacedTable(NamedTuple):
    """This is a known table that has been placed on the data's calendar."""

    table: KnownTable
    groups: Ints
    """The table's series that serves each of the data's, or -1."""
    first: int
    usable: Ints
    """The first cutoff that is not before each row's issue."""
    spans: _Spans

    def issues(self, name: str, categories: tuple[str, ...] | None) -> Issues:
        """Return a column's value at each step, as each issue gave it.

        Numbers are interpolated within one issue, never between two, or are averaged over a step. Flags and labels are
        held.
        """
        table, (rows, places, shares, held) = self.table, self.spans
        if categories is None:
            values = table.cells.numbers(name)[table.cells.order]
            values = np.where(np.abs(values) <= LARGEST, values, np.nan)
        else:
            codes, found = labels(table.source.column(name))
            values = np.array([categories.index(each) + 1.0 if each in categories else 0.0 for each in found])
            values = values[codes[table.cells.order]]
        placed = values[rows]
        if held is not None and shares is not None:
            placed = np.where(held, placed, np.nan)
            if categories is None and not np.isin(values[~np.isnan(values)], (0, 1)).all():
                line = values[rows] + shares * np.diff(values, append=0)[rows]
                placed = np.where(np.isnan(line), placed, line)
        elif len(rows):
            opens = run_starts(table.runs[rows], places)
            steps = np.arange(len(opens)).repeat(np.diff(opens, append=len(rows)))
            placed = placed[opens] if categories else group_mean(placed, steps, len(opens))
            rows, places = rows[opens], places[opens]
        given = ~np.isnan(placed)
        rows, places, placed = rows[given], places[given], placed[given]
        return Issues.of(self.groups, table.cells.series[rows], places + self.first, self.usable[rows], placed)


def _time_parts(source: Source, free: list[str], keys: Keys, named: tuple[str, ...]) -> Parts:
    """Return the table's time columns, which are those of the data's time if it has them too."""
    same = {part: found for part, name in keys.parts.items() if (found := source.find(name)) in free}
    inputs = tuple(filter(None, map(source.find, named)))
    if not (parts := same if len(same) == len(keys.parts) else find_parts(source, free, (), inputs)):
        raise DataError(
            "needs-time",
            "{title} has no time column to be joined on; add one called {column!r}.",
            title=source.title,
            column=keys.time,
        )
    return parts


def _instants(source: Source, parts: Parts, calendar: Calendar, reading: Reading, runs: Ints | None) -> Ints:
    """Return the times in some columns. Those without a zone are in `known_timezone`, or else in the data's."""
    times = read_times_beside(source, parts, reading, numbered=calendar.unit == "number")
    if (times.zone or reading.known_timezone) and not calendar.zone:
        raise DataError(
            "needs-zone",
            "The times in {title} have a zone and the data's have none; "
            "say which the data is in, as in `timezone=Europe/Berlin`.",
            title=source.title,
        )
    if calendar.zone and not times.zone and times.kind != "number":
        zone, instants = reading.known_timezone or calendar.zone, times.instants
        if not str(times.format).startswith("epoch"):
            instants = localise(instants, np.arange(len(instants)) if runs is None else runs, zone)
        times = times._replace(instants=instants, zone=zone)
    return as_in_training(times, calendar, source).instants
