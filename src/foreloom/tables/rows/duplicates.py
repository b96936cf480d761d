"""Rows that share a series and a time."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Ints
from foreloom.core.errors import DataError
from foreloom.core.notice import Caution, Notice
from foreloom.tables.blocks import blocks
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.inference import stated_step
from foreloom.tables.calendar.instants import DAY, Times
from foreloom.tables.calendar.zones import repeated_somewhere, runs_backwards
from foreloom.tables.parse.columns import distinct, kind_of, labels, numbers_and_strays, parse_numbers, plain
from foreloom.tables.parse.times.instants import written_time
from foreloom.tables.rows.cells import Merge
from foreloom.tables.rows.log_columns import log_question
from foreloom.tables.rows.logs import Entries, are_amounts, are_counts, are_whole, gaps_within, is_steady, lists_events
from foreloom.tables.rows.series import SeriesIndex, run_starts, subgroups
from foreloom.tables.schema.keys import Keys
from foreloom.tables.schema.read_options import Aggregate, Reading
from foreloom.tables.source import OpenQuestion, Source, is_row_label

REPEAT_CODES = ("repeats-merged", "copies-dropped", "clock-change-merged")
"""The codes of the notices that say what became of repeated times."""
_ROWS_A_DAY = (24, 48, 96, 144, 288, 1440)
_JUDGED_ROWS = 200_000
_MOST_COPIES = 3
"""An export may be pasted in this many times."""
_PASTED_ROWS = 30
"""A log is taken to hold a pasted copy where this many different rows running each appear twice."""


class Repeats(NamedTuple):
    """This says how the rows that repeat a time are merged."""

    merge: Merge
    kept: Ints
    """One of the sorted rows for each series and time."""
    notes: list[str]
    added: bool = False
    """Whether the rows of one time are all added up, as the lines of a log are."""


@dataclass(frozen=True, eq=False)
class SortedRows:
    """These are a table's rows before any are merged.

    `order` lists the source's rows by series and time, and `series` and `times` are in that order.
    """

    source: Source
    keys: Keys
    reading: Reading
    index: SeriesIndex
    order: Ints
    series: Ints
    times: Times

    def settle_repeats(self, with_target: bool) -> Repeats | None:
        """Merge the rows of one time as the user said. Otherwise add a log's lines, drop copies, or ask."""
        if not len(self._repeats):
            return None
        how, adding = self.reading.duplicates, with_target and self.reading.aggregate == "sum"
        if how == "mean" or how == "sum" or how == "last":
            return self._merged(how)
        if (clash := self._first_clash()) is not None:
            ids, is_panel = self._likely_ids(clash[1])
            is_log = with_target and not is_panel and lists_events(self.entries)
            if adding and (is_log or (not ids and self._sizes.max() > 2)):
                return self._added_lines()
            raise self._clash_question(clash[0], ids, is_log)
        if (
            how == "drop"
            or not with_target
            or self._by_clock_change.all()
            or self.reading.aggregate not in (None, "sum")
        ):
            return self._without_copies()
        return self._settle_identical(adding)

    @cached_property
    def entries(self) -> Entries:
        """The rows with their first target."""
        values = numbers_and_strays(self.source, self.keys.targets[0])[0]
        return Entries(self.series, self.times.instants, values[self.order])

    @cached_property
    def _is_repeat(self) -> Bools:
        """(rows,) Whether each row has the series and time of the one before."""
        series, instants = self.series, self.times.instants
        return np.r_[False, (series[1:] == series[:-1]) & (instants[1:] == instants[:-1])]

    @cached_property
    def _repeats(self) -> Ints:
        return np.flatnonzero(self._is_repeat)

    @cached_property
    def _kept(self) -> Ints:
        return np.flatnonzero(~self._is_repeat)

    @cached_property
    def _sizes(self) -> Ints:
        """How many rows each series and time has."""
        return np.diff(self._kept, append=len(self.order))

    @cached_property
    def _others(self) -> list[str]:
        """The columns that are neither times nor ids."""
        keys = (*self.keys.parts.values(), *self.keys.ids)
        return [name for name in self.source.names if name not in keys and not is_row_label(name)]

    @property
    def _widespread(self) -> bool:
        return len(self._repeats) > len(self.order) / 4

    @cached_property
    def _by_clock_change(self) -> Bools:
        """(repeats,) Whether a clock change explains each repeat."""
        if self.times.kind != "datetime" or self.times.zone or self._widespread:
            return np.zeros(len(self._repeats), dtype=np.bool_)
        return repeated_somewhere(self.times.instants[self._repeats]) & ~self._is_repeat[self._repeats - 1]

    def _first_clash(self) -> tuple[int, list[str]] | None:
        """Return the first repeat that differs from the row before it, and the columns in which those near it do."""
        pairs = np.stack([self.order[self._repeats - 1], self.order[self._repeats]])
        for part in blocks(len(self._repeats)):
            differs = {
                name: _differs(self.source, name, pairs[:, part]) & ~self._by_clock_change[part]
                for name in self._others
            }
            if differing := [name for name in self._others if differs[name].any()]:
                return int(
                    self._repeats[part.start + min(int(differs[name].argmax()) for name in differing)]
                ), differing
        return None

    def _settle_identical(self, adding: bool) -> Repeats:
        """Add up identical rows, drop them as copies, or ask which they are.

        Separate sales agree by chance only where few values are likely. A meter's copies agree on any value.
        """
        series, instants, values = kept = self.entries.take(self._kept)
        changes = (np.diff(values) != 0)[series[1:] == series[:-1]]
        could_be_sales = are_amounts(kept) and not (values == 0).any()
        regular = is_steady(series, instants, 0.7)
        many = np.median(self._sizes) > _MOST_COPIES and are_whole(values)
        if not could_be_sales or (regular and changes.sum() > len(changes) / 10 and not many):
            return self._without_copies()
        doubled = regular and self._sizes.max() == 2
        side_by_side = (np.abs(self.order[self._repeats] - self.order[self._repeats - 1]) == 1).all()
        if doubled and not (side_by_side and (values == 1).all()):
            if adding:
                raise self._copy_question(int(self._repeats[0]))
            return self._without_copies()
        if adding:
            return self._added_lines()
        if not (many or are_counts(values)) and (changes.any() or not self._widespread):
            return self._without_copies()
        otherwise = Notice("copies", "if they are copies, use `duplicates=drop`")
        raise self._log_question(self._identical(int(self._repeats[0])), otherwise)

    def _identical(self, row: int, other: int | None = None) -> str:
        """Return the opening of a question about two identical rows."""
        return (
            f"In {self.source.title}, {self._places(row, other)} are identical, and {len(self._repeats):,} of the "
            f"{len(self.order):,} rows repeat a time"
        )

    def _merged(self, how: Aggregate) -> Repeats:
        kind = Notice if self.reading.duplicates else Caution
        template = "{count:,} rows with a repeated time merged by their {how}"
        if not self.reading.duplicates:
            template += " (`duplicates=drop` keeps one of each set of identical rows)"
        note = kind("repeats-merged", template, count=len(self._repeats), how=how)
        return Repeats(Merge(self.order, self._kept, how), self._kept, [note], how == "sum")

    def _added_lines(self) -> Repeats:
        """Add up a log's lines, unless a stretch of it seems to have been pasted in twice."""
        kinds = np.cumsum(~self._is_repeat, dtype=np.int64)
        for name in self._others:
            kinds = subgroups(kinds, distinct(self.source.column(name))[0][self.order])
        _, examples, counts = np.unique(kinds, return_index=True, return_counts=True)
        if self.reading.duplicates == "drop":
            members = np.sort(examples)
            merge = Merge(self.order[members], np.flatnonzero(~self._is_repeat[members]), "sum")
            return Repeats(merge, self._kept, [self._dropped(len(kinds) - len(members))], added=True)
        by_time = np.argsort(self.times.instants[examples], kind="stable")
        examples, counts = examples[by_time], counts[by_time]
        odd = np.r_[-1, np.flatnonzero(counts % 2), len(counts)]
        longest = int(np.diff(odd).argmax())
        run = slice(odd[longest] + 1, odd[longest + 1])
        values = self.entries.values[examples[run]]
        if len(values) >= min(_PASTED_ROWS, max(len(counts), 8)) and np.median(counts[run]) == 2 and np.ptp(values):
            first, second = np.flatnonzero(kinds == kinds[examples[run.start]])[:2]
            raise self._copy_question(int(second), int(first))
        return self._merged("sum")

    def _without_copies(self) -> Repeats:
        """Keep one of each set of identical rows, and merge the two passings of an hour that the clocks repeat."""
        shifted = self._by_clock_change
        how: Aggregate = "sum" if self.reading.aggregate == "sum" else "mean"
        members = np.delete(np.arange(len(self.order)), self._repeats[~shifted])
        notes: list[str] = [] if shifted.all() else [self._dropped(int((~shifted).sum()))]
        if shifted.any():
            template = "{count:,} times repeated by a clock change merged by their {how}"
            notes.append(Caution("clock-change-merged", template, count=int(shifted.sum()), how=how))
        return Repeats(Merge(self.order[members], np.flatnonzero(~self._is_repeat[members]), how), self._kept, notes)

    def _dropped(self, count: int) -> Notice:
        if self.reading.duplicates == "drop":
            return Notice("copies-dropped", "{count:,} duplicate rows dropped", count=count)
        return Caution("copies-dropped", "{count:,} duplicate rows dropped (`duplicates=sum` adds them)", count=count)

    def _places(self, row: int, other: int | None = None) -> str:
        """Return where the user finds one of the sorted rows and another, which is by default the one before it."""
        return " and ".join(map(self.source.place, sorted(self.order[[row - 1 if other is None else other, row]])))

    def _copy_question(self, row: int, other: int | None = None) -> OpenQuestion:
        return OpenQuestion(
            "identical-rows",
            "{problem}; if rows were pasted in twice, use `duplicates=drop`, or if each one counts, "
            "use `duplicates=sum`.",
            answer={"duplicates": "drop"},
            problem=self._identical(row, other),
        )

    def _log_question(self, problem: str, otherwise: str) -> OpenQuestion:
        return log_question(problem, otherwise, self.source, self.keys, self.reading, self.times, self.order)

    def _clash_question(self, row: int, ids: list[str], is_log: bool) -> OpenQuestion:
        """Return the question about rows of one time that differ, with the likeliest way to read them."""
        when = written_time(self.source, self.keys.parts, self.order[row])
        problem = (
            f"In {self.source.title}, {self._places(row)} give {self.index.name(self.series[row])} different values "
            f"for the same time, {when!r}"
        )
        merge = Notice("merge", "merge them with `duplicates=mean`, sum or last")
        usual = int(np.median(self._sizes))
        dates_only = self.times.kind != "number" and not (self.times.instants % DAY).any()
        if not ids and usual in _ROWS_A_DAY and dates_only and np.mean(self._sizes == usual) > 0.5:
            template = (
                "{problem}; if the {count} rows of each date are its times of day in order, use "
                "`duplicates=spread`, or else {merge}."
            )
            return OpenQuestion(
                "repeated-time", template, answer={"duplicates": "spread"}, problem=problem, count=usual, merge=merge
            )
        if is_log:
            return self._log_question(problem, Notice("readings", "if they are readings, {merge}", merge=merge))
        if not ids:
            template = "{problem}; remove the repeats, or {merge}."
            return OpenQuestion("repeated-time", template, answer={"duplicates": "mean"}, problem=problem, merge=merge)
        template = "{problem}; if that tells series apart, use `id={ids}`, or else {merge}"
        if len(ids) == 1 and self._could_be_hours(ids[0]):
            template += "; if it is a part of the time, use `time={times}`"
        answer, times = {"id": (*self.keys.ids, *ids)}, (*self.keys.parts.values(), *ids)
        return OpenQuestion(
            "repeated-time",
            template + ".",
            answer=answer,
            problem=problem,
            ids=answer["id"],
            merge=merge,
            times=times,
        )

    def _could_be_hours(self, name: str) -> bool:
        """Return whether a column may hold hours. Values alone cannot tell the hours 8 to 17 from shops 8 to 17."""
        values = parse_numbers(self.source.column(name).slice(0, _JUDGED_ROWS))[0]
        return not (self.times.instants % DAY).any() and bool(np.isin(values, np.arange(25)).all())

    def _likely_ids(self, differing: list[str]) -> tuple[list[str], bool]:
        """Return the columns that tell the rows of a time apart, and whether their series have a row at most times."""
        candidates = [name for name in differing if self._widespread and name not in self.keys.targets]
        order, groups = self.order[:_JUDGED_ROWS], np.cumsum(~self._is_repeat[:_JUDGED_ROWS], dtype=np.int64)
        if not (ids := _separating_columns(self.source, candidates, order, groups)):
            return [], False
        series = self.series[:_JUDGED_ROWS]
        for name in ids:
            series = subgroups(series, distinct(self.source.column(name))[0][order])
        by_series = np.argsort(series, kind="stable")
        gaps = gaps_within(series[by_series], groups[by_series])
        return ids, bool(len(gaps) > len(order) / 2 and np.mean(gaps == 1) > 0.8)


def _separating_columns(source: Source, candidates: list[str], order: Ints, groups: Ints) -> list[str]:
    """Return the fewest columns of few values that tell all but a hundredth of the rows of each time apart."""
    codes = {name: distinct(source.column(name))[0] for name in candidates}
    largest = np.bincount(groups).max()
    sizes = {name: int(each.max()) + 1 for name, each in codes.items()}
    # Measurements tell rows apart too, so a column of numbers may have few more values than one time has rows.
    most = {name: np.inf if kind_of(source.column(name)) == "text" else 2 * largest for name in codes}
    names = [
        name for name in sorted(codes, key=sizes.__getitem__) if sizes[name] <= min(most[name], len(codes[name]) / 3)
    ]
    chosen: list[str] = []
    while names and len(chosen) < 3:
        split = {name: subgroups(groups, codes[name][order]) for name in names}
        chosen.append(best := max(names, key=lambda name: int(split[name].max())))
        if (groups := split[best]).max() + 1 >= 0.99 * len(order):
            return chosen
        names.remove(best)
    return []


def spread_repeats(times: Times, series: Ints, step: Calendar | str | None) -> Times:
    """Make the rows that share a time successive steps, in the table's order. By default they share out a period."""
    rows = np.arange(len(series))[:: -1 if runs_backwards(times.instants, series) else 1]
    rows = rows[sort_rows(series[rows], times.instants[rows])]
    instants = times.instants[rows]
    starts = run_starts(series[rows], instants)
    sizes, gaps = np.diff(starts, append=len(rows)), np.diff(np.unique(instants))
    if sizes.max() == 1:
        return times
    period = int(gaps.min()) if len(gaps) else DAY
    step = stated_step(step, times) if isinstance(step, str) else step
    size = period // int(np.quantile(sizes, 0.5, method="higher")) if step is None else step.step
    if not size or (step is None and period % size) or (step and step.unit == "month") or sizes.max() * size > period:
        raise DataError(
            "uneven-repeats",
            "Up to {count:,} rows share a time, and they do not fit evenly before the next one; "
            "give their step with `freq`, or merge them with `duplicates=mean`.",
            count=int(sizes.max()),
        )
    spread = np.empty_like(instants)
    spread[rows] = instants + (np.arange(len(rows)) - starts.repeat(sizes)) * size
    return times._replace(instants=spread, kind="number" if times.kind == "number" else "datetime")


def sort_rows(series: Ints, instants: Ints) -> Ints | slice:
    """Return the order of rows by series and time. Most tables need no sorting, or only one stable pass."""
    later = instants[1:] >= instants[:-1]
    if ((series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & later)).all():
        return slice(None)
    narrow = series.astype(np.min_scalar_type(series.max()))
    return np.argsort(narrow, kind="stable") if later.all() else np.lexsort((instants, narrow))


def _differs(source: Source, name: str, pairs: Ints) -> np.ndarray:
    """Return whether a column differs within each of `(2, pairs)` pairs of rows."""
    cells = plain(source.column(name)).take(pairs.ravel())
    values, others = parse_numbers(cells)
    if len(others):
        values = labels(cells)[0].astype(np.float64)
    first, second = values.reshape(2, -1)
    return (first != second) & ~(np.isnan(first) & np.isnan(second))
