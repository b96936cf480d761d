"""A few rows far before or after all the others, as a mistyped year, month or day leaves them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Bools, Ints
from foreloom.core.errors import DataError
from foreloom.tables.calendar.instants import DAY, EARLIEST, LATEST, Times
from foreloom.tables.calendar.zones import to_wall
from foreloom.tables.rows.logs import is_steady
from foreloom.tables.source import Source

_FEWEST_TIMES = 5
_FEW_TIMES, _FEW_SHARE = 3, 0.05
"""Strays are at most this many different times, or this share of them all."""
_SHORTEST_GAP, _LONG_GAP, _VAST_GAP = 4, 10, 300
"""These lengths are in steps. A gap that is not long needs a sign of a typing error."""
_MOST_SERIES, _FEWEST_IN_SERIES = 500, 24
"""How many series with a gap near an end are searched one by one, and how many rows such a series needs."""
_MOST_GAPS = 10
_STEADY = 0.75
"""The share of rows that must keep a step before a hole among them means anything."""
_YEARS = 1700, 2100
"""Plain numbers that nearly all lie between these are taken for years, in which a long gap is a typing error."""
_LISTED_ROWS, _MOST_OF_A_YEAR = 3, 330
_FIELDS = ("year", "month", "day")
"""These fields of a date may be mistyped. Among many series or gaps, a wrong month or day would fit by chance."""
_EPOCH = datetime(1970, 1, 1)


class _Gap(NamedTuple):
    """A gap of this kind has a small share of the times beyond it."""

    near: int
    """The time on the side of the other rows."""
    far: int
    """The time on the side of the strays."""
    step: int
    beyond: int
    """How many different times lie beyond the gap."""
    are_few: bool
    """Whether the times beyond the gap are few enough to be strays."""
    is_vast: bool
    """Whether the gap alone is reason enough to stop."""


@dataclass(frozen=True, eq=False)
class StrayCheck:
    """This check reads the rows that have a target, sorted by series and time, with none repeated."""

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
        for found in _outlying_gaps(whole, dated):
            self._judge(found, slice(None), found.is_vast, resumed)
        if not dated or len(bounds) == 2 or not is_steady(self.series, instants, _STEADY):
            return
        for part in self._series_with_gaps(bounds):
            for found in _outlying_gaps(instants[part], dated):
                self._judge(found, part, False, resumed)

    def _series_with_gaps(self, bounds: Ints) -> list[slice]:
        """Return the series that keep a step but for a gap near one end, whose strays other series may hide."""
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

    def _judge(self, found: _Gap, part: slice, certain: bool, resumed: tuple[str, ...]) -> None:
        """Refuse the rows beyond a gap if that is `certain`, or if they show a sign of a typing error."""
        instants, late = self.times.instants[part], found.far > found.near
        rows = (part.start or 0) + np.flatnonzero(instants >= found.far if late else instants <= found.far)
        after = as_text(self.times, max(found.near, found.far))
        if after in (each.strip().replace("T", " ").removesuffix(" 00:00:00") for each in resumed):
            return
        row = int(rows[np.abs(self.times.instants[rows] - found.near).argmin()])
        own = slice(*np.searchsorted(self.series, [self.series[row], self.series[row] + 1]))
        inner = self.times.instants[own] <= found.near if late else self.times.instants[own] >= found.near
        fields = _FIELDS if part.stop is None and found.are_few else _FIELDS[:1]
        meant = self._likely_time(row, own, inner, found, fields)
        is_far_back = self.times.kind != "number" and found.near - found.far >= _MOST_OF_A_YEAR * DAY
        if (
            not certain
            and meant is None
            and not _is_misplaced(self.positions[row], self.positions[own][inner], is_far_back)
        ):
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
        subject, verb, them = ("time", "is", "it") if len(rows) == 1 else ("times", "are", "them")
        raise DataError(
            "stray-times",
            "The {subject} {rows} of {title} {verb} {size} {side} {others}, which {edge} at {near}; correct or remove "
            "{them}{guess}, or add `resumed={after}` if the gap is real.",
            subject=subject,
            rows=listed + more,
            title=self.source.title,
            verb=verb,
            size=size,
            side="after" if late else "before",
            others="the table's other rows" if part.stop is None else "the other rows of that series",
            edge="end" if late else "start",
            near=as_text(self.times, found.near),
            them=them,
            guess="" if meant is None else f" (perhaps {as_text(self.times, meant)} was meant)",
            after=after,
        )

    def _likely_time(self, row: int, own: slice, inner: Bools, found: _Gap, fields: tuple[str, ...]) -> int | None:
        """Return a hole in the row's series, or the time due next, from which its time differs in only one field.

        `own` are the rows of that series, and `inner` marks those of them that are not beyond the gap.
        """
        times, others = self.times, self.times.instants[own][inner]
        if (
            times.kind == "number"
            or len(others) < _FEWEST_TIMES
            or not is_steady(np.zeros_like(others), others, _STEADY)
        ):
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
            if field in fields and fits.any() and meant not in times.instants[own]:
                return meant
        return None


def _is_misplaced(position: int, others: Ints, is_far_back: bool) -> bool:
    """Return whether a row is out of place in a series whose other rows the file gives in order of time.

    It is if it stands in their midst, or if it follows their newest though its time `is_far_back`.
    """
    if len(others) < _FEWEST_TIMES or not ((np.diff(others) > 0).all() or (np.diff(others) < 0).all()):
        return False
    follows_newest = (position > others[-1]) == (others[-1] > others[0])
    return bool(others.min() < position < others.max() or (is_far_back and follows_newest))


def as_text(times: Times, instant: int) -> str:
    """Return one of these times as a message writes it, on the local clock."""
    if times.kind != "number":
        return str(_clock(times, instant)).removesuffix(" 00:00:00")
    return np.format_float_positional(instant / 10**times.decimals, trim="-") if times.decimals else str(instant)


def _clock(times: Times, instant: int) -> datetime:
    wall = to_wall(np.array([instant]).clip(EARLIEST + DAY, LATEST - DAY), times.zone)
    return _EPOCH + timedelta(microseconds=int(wall[0]))


def _outlying_gaps(times: Ints, dated: bool) -> Iterator[_Gap]:
    """Yield the gaps towards either end of ascending times that are unlike those between, from the inside out."""
    if len(times) < _FEWEST_TIMES:
        return
    gaps = np.diff(times)
    few = int(max(min(_FEW_TIMES, len(times) // 3), _FEW_SHARE * len(times)))
    middle = gaps[few:-few]
    sample = np.sort(middle[:: len(middle) // 100_000 + 1])
    step = int(sample[(len(sample) - 1) // 2])
    common = int(sample[min(int(0.99 * len(sample)), len(sample) - 1 - min(len(sample) // 8, 2))])
    searched = max(few, len(times) // 4)
    are_years = not dated and _YEARS[0] <= times[few] and times[-few - 1] <= _YEARS[1]
    for late, outer in ((True, gaps[::-1][:searched]), (False, gaps[:searched])):
        # A gap must dwarf those that the series often has, and the stretch of rows beyond it.
        places = np.flatnonzero(outer >= max((_SHORTEST_GAP - 0.2) * step, 3.0 * common))
        for place in places[outer[places] >= (places + 1.0) * step / 2][:_MOST_GAPS][::-1].tolist():
            gap, beyond = int(outer[place]), place + 1
            is_long = beyond <= few and gap >= max(_LONG_GAP * step, 5 * beyond * step, 8 * common)
            days = _suspicious_days(late, beyond, by_clock=step < DAY and common <= 3 * step)
            is_far = dated and len(middle) > 2 and gap >= days * DAY and gap > 1.5 * middle.max()
            is_vast = gap > max(_VAST_GAP * step, times[-few - 1] - times[few]) and (beyond <= _FEW_TIMES or not dated)
            near, far = (times[-beyond - 1], times[-beyond]) if late else (times[beyond], times[place])
            yield _Gap(
                int(near),
                int(far),
                step,
                beyond,
                beyond <= few,
                bool(is_long and (is_far or is_vast or (are_years and beyond <= _FEW_TIMES and (late or gap > 100)))),
            )


def _suspicious_days(late: bool, beyond: int, *, by_clock: bool) -> int:
    """Return the days from which a long gap is questioned with no other sign of a typing error.

    Strays at the end move the forecast, so they are questioned sooner than those at the start. Times that a sensor's
    clock wrote are seldom wrong, so they must be off by a month.
    """
    if not late:
        return _MOST_OF_A_YEAR
    if beyond > _FEW_TIMES:
        return 55
    return 27 if by_clock else 14


def _retyped(typed: datetime, first_year: int, last_year: int) -> Iterator[tuple[str, int]]:
    """Yield each time that differs from the typed one in a single field, with the name of that field."""
    choices = {"year": range(max(first_year - 1, last_year - 300), last_year + 2), "month": range(1, 13)}
    for field, values in (choices | {"day": range(1, 32)}).items():
        for value in values:
            with suppress(ValueError):
                meant = typed.replace(**{field: value})  # type: ignore[arg-type]
                yield field, (meant - _EPOCH) // timedelta(microseconds=1)
