"""A few rows far before or after all the others, as a mistyped year, month or day leaves them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError
from foreloom.tables.calendar.instants import DAY, EARLIEST, LATEST, Times
from foreloom.tables.calendar.zones import to_wall
from foreloom.tables.rows.logs import is_steady
from foreloom.tables.source import Source

_FEWEST_TIMES = 5
_FEW_TIMES, _FEW_SHARE = 3, 0.05
"""Strays are at most this many different times, or this share of them all."""
_SHORTEST_GAP, _LONG_GAP, _VAST_GAP = 4, 10, 300
"""In steps. A gap that is not long needs a sign of a typing error."""
_MOST_SERIES, _FEWEST_IN_SERIES = 500, 24
"""How many series with a gap near an end are searched one by one, and how many rows such a series needs."""
_MOST_BREAKS = 10
_STEADY = 0.75
"""The share of rows that must keep a step before a hole among them means anything."""
_LISTED_ROWS = 3
_FIELDS = ("year", "month", "day")
"""Those of a date that may be mistyped. Among many series or gaps, some would fit a wrong month or day by chance."""
_EPOCH = datetime(1970, 1, 1)


class _Break(NamedTuple):
    """A gap with a small share of the times beyond it."""

    near: int
    """The time on the side of the other rows."""
    far: int
    step: int
    beyond: int
    """How many different times lie beyond the gap."""
    are_few: bool
    is_vast: bool
    """Whether the gap alone is reason enough to stop."""


@dataclass(frozen=True, eq=False)
class Timed:
    """The rows that have a target, sorted by series and time, with none repeated."""

    source: Source
    times: Times
    series: Ints
    positions: Ints

    def refuse_strays(self, resumed: tuple[str, ...]) -> None:
        """Stop at rows that would move the forecast's start or stretch its history, unless `resumed` excuses them."""
        instants = self.times.instants
        if len(instants) < _FEWEST_TIMES:
            return
        bounds = np.searchsorted(self.series, np.arange(self.series[0], self.series[-1] + 2))
        whole = instants if len(bounds) == 2 else np.sort(pc.unique(pa.array(instants)).to_numpy())
        dated = self.times.kind != "number"
        for found in _breaks(whole, dated):
            self._judge(found, slice(None), found.is_vast, resumed)
        if not dated or len(bounds) == 2 or not is_steady(self.series, instants, _STEADY):
            return
        for part in self._broken_series(bounds):
            for found in _breaks(instants[part], dated):
                self._judge(found, part, False, resumed)

    def _broken_series(self, bounds: Ints) -> list[slice]:
        """The series that keep a step but for a gap near one end. Their strays may hide among other series' rows."""
        instants, starts, ends = self.times.instants, bounds[:-1], bounds[1:]
        long = ends - starts >= _FEWEST_IN_SERIES
        starts, ends = starts[long], ends[long]
        few = np.maximum(_FEW_TIMES, _FEW_SHARE * (ends - starts)).astype(np.int64)
        low, high = instants[starts + few], instants[ends - 1 - few]
        step = (high - low) / (ends - starts - 1 - 2 * few)
        outer = np.maximum(low - instants[starts], instants[ends - 1] - high)
        middle = (starts + ends) // 2
        steady = step <= 1.5 * (instants[middle + 1] - instants[middle - 1]) / 2
        broken = np.flatnonzero(steady & (outer / step >= few + _SHORTEST_GAP - 1.5))[:_MOST_SERIES]
        return [slice(starts[i], ends[i]) for i in broken]

    def _judge(self, found: _Break, part: slice, certain: bool, resumed: tuple[str, ...]) -> None:
        instants, late = self.times.instants[part], found.far > found.near
        rows = (part.start or 0) + np.flatnonzero(instants >= found.far if late else instants <= found.far)
        after = as_text(self.times, max(found.near, found.far))
        if after in (each.strip().replace("T", " ").removesuffix(" 00:00:00") for each in resumed):
            return
        row = int(rows[np.abs(self.times.instants[rows] - found.near).argmin()])
        meant = self._likely_time(row, found, _FIELDS if part.stop is None and found.are_few else _FIELDS[:1])
        if not certain and meant is None and not self._is_misplaced(row, found):
            return
        rows = rows[np.argsort(self.positions[rows])]
        listed = ", ".join(
            f"{as_text(self.times, int(self.times.instants[at]))} in {self.source.place(self.positions[at])}"
            for at in rows[:_LISTED_ROWS]
        )
        more = f" and {len(rows) - _LISTED_ROWS:,} more" if len(rows) > _LISTED_ROWS else ""
        gap = abs(found.far - found.near)
        size = (
            f"{gap // DAY:,} days" if self.times.kind != "number" and gap >= 2 * DAY else f"{gap // found.step:,} steps"
        )
        others = "the table's other rows" if part.stop is None else "the other rows of that series"
        guess = "" if meant is None else f" (perhaps {as_text(self.times, meant)} was meant)"
        subject, verb, them = ("time", "is", "it") if len(rows) == 1 else ("times", "are", "them")
        raise DataError(
            f"The {subject} {listed}{more} of {self.source.title} {verb} {size} {'after' if late else 'before'} "
            f"{others}, which {'end' if late else 'start'} at {as_text(self.times, found.near)}; correct or remove "
            f"{them}{guess}, or add --resumed '{after}' if the gap is real."
        )

    def _likely_time(self, row: int, found: _Break, fields: tuple[str, ...]) -> int | None:
        """A hole in the row's series, or the time that was due next, from which its own differs in only one field."""
        times = self.times
        own = times.instants[slice(*np.searchsorted(self.series, [self.series[row], self.series[row] + 1]))]
        others = own[own <= found.near] if found.far > found.near else own[own >= found.near]
        if times.kind == "number" or len(others) < _FEWEST_TIMES or not is_steady(0 * others, others, _STEADY):
            return None
        typed = _clock(times, int(times.instants[row]))
        offset = int(times.instants[row]) - (typed - _EPOCH) // timedelta(microseconds=1)
        step, gaps = int(np.median(np.diff(others))), np.diff(others)
        holes = others[:-1][(gaps > 1.5 * step) & (gaps < (max(found.beyond, _FEW_TIMES) + 1.5) * step)]
        if len(holes) > _FEW_TIMES + len(others) / 500:  # Among many holes, one would fit by chance.
            holes = holes[:0]
        # After any outage of whole days, a row differs only in its day from the one that was due.
        due = others[-1] + step if found.far > found.near else others[0] - step
        for field, meant in _retyped(typed, _clock(times, int(others[0])).year, _clock(times, int(others[-1])).year):
            meant += offset
            fits = np.abs(np.r_[holes + step, [] if field == "day" else [due]] - meant) <= step / 9
            if field in fields and fits.any() and meant not in own:
                return meant
        return None

    def _is_misplaced(self, row: int, found: _Break) -> bool:
        """Whether the row stands in the midst of a series that the file otherwise gives in order."""
        own = slice(*np.searchsorted(self.series, [self.series[row], self.series[row] + 1]))
        instants, positions = self.times.instants[own], self.positions[own]
        others = positions[instants <= found.near if found.far > found.near else instants >= found.near]
        in_order = (np.diff(others) > 0).all() or (np.diff(others) < 0).all()
        return bool(len(others) >= _FEWEST_TIMES and in_order and others.min() < self.positions[row] < others.max())


def as_text(times: Times, instant: int) -> str:
    """One of these times as a message writes it, on the local clock."""
    if times.kind != "number":
        return str(_clock(times, instant)).removesuffix(" 00:00:00")
    return np.format_float_positional(instant / 10**times.decimals, trim="-") if times.decimals else str(instant)


def _clock(times: Times, instant: int) -> datetime:
    wall = to_wall(np.array([instant]).clip(EARLIEST + DAY, LATEST - DAY), times.zone)
    return _EPOCH + timedelta(microseconds=int(wall[0]))


def _breaks(times: Ints, dated: bool) -> Iterator[_Break]:
    """Among ascending times, the gaps towards either end that are unlike those between, from the inside outwards."""
    if len(times) < _FEWEST_TIMES:
        return
    gaps = np.diff(times)
    few = int(max(min(_FEW_TIMES, len(times) // 3), _FEW_SHARE * len(times)))
    middle = gaps[few:-few]
    sample = np.sort(middle[:: len(middle) // 100_000 + 1])
    step = int(sample[(len(sample) - 1) // 2])
    common = int(sample[min(int(0.99 * len(sample)), len(sample) - 1 - min(len(sample) // 8, 2))])
    searched = max(few, len(times) // 4)
    for late, outer in ((True, gaps[::-1][:searched]), (False, gaps[:searched])):
        # A gap must dwarf those that the series often has, and the stretch of rows beyond it.
        places = np.flatnonzero(outer >= max((_SHORTEST_GAP - 0.2) * step, 3.0 * common))
        for place in places[outer[places] >= (places + 1.0) * step / 2][:_MOST_BREAKS][::-1].tolist():
            gap, beyond = int(outer[place]), place + 1
            is_long = beyond <= few and gap >= max(_LONG_GAP * step, 5 * beyond * step, 8 * common)
            days = _suspicious_days(late, beyond, by_clock=step < DAY and common <= 3 * step)
            is_far = dated and len(middle) > 2 and gap >= days * DAY and gap > 1.5 * middle.max()
            is_vast = gap > max(_VAST_GAP * step, times[-few - 1] - times[few]) and (beyond <= _FEW_TIMES or not dated)
            near, far = (times[-beyond - 1], times[-beyond]) if late else (times[beyond], times[place])
            yield _Break(int(near), int(far), step, beyond, beyond <= few, bool(is_long and (is_far or is_vast)))


def _suspicious_days(late: bool, beyond: int, *, by_clock: bool) -> int:
    """The length from which a long gap is questioned with no other sign of a typing error.

    Strays at the end move the forecast, so they are questioned sooner than those at the start. Times that a sensor's
    clock wrote are seldom wrong, so they must be off by a month.
    """
    if not late:
        return 330
    if beyond > _FEW_TIMES:
        return 55
    return 27 if by_clock else 14


def _retyped(typed: datetime, first_year: int, last_year: int) -> Iterator[tuple[str, int]]:
    """Each time that differs from the typed one in a single field, with the name of that field."""
    choices = {"year": range(max(first_year - 1, last_year - 300), last_year + 2), "month": range(1, 13)}
    for field, values in (choices | {"day": range(1, 32)}).items():
        for value in values:
            with suppress(ValueError):
                meant = typed.replace(**{field: value})  # type: ignore[arg-type]
                yield field, (meant - _EPOCH) // timedelta(microseconds=1)
