"""The grid of times that a table's rows lie on."""

from itertools import pairwise
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from foreloom.core.arrays import Ints, offsets_of
from foreloom.core.errors import SettingError
from foreloom.core.settings import Settings
from foreloom.tables.blocks import map_blocks
from foreloom.tables.units import DAY, HOUR, MINUTE, MONDAY, SECOND, WEEK, month_start, months_of
from foreloom.tables.zones import Zone, from_wall, to_wall

_LAST_DAY = 30
"""Days of the month count from 0, and one past a month's end means its end."""
_MONTH_PHASE = 31 * DAY
_MOST_DAYS = 10_000 * 366


class Calendar(Settings):
    """Numbers each step with a tick. A series' phase says where in the step its times fall.

    So one calendar serves weeks that start on Monday and weeks that end on Friday, or month starts and ends.
    """

    unit: Literal["time", "month", "number"]
    step: int = Field(ge=1, lt=2**62)
    """In microseconds, months or plain numbers."""
    zone: Zone | None = None
    on_wall: bool = False
    """Whether steps are even on the local clock, as days are, rather than in elapsed time."""
    slots: tuple[int, ...] = ()
    """The steps of each week that exist, counted from Monday 00:00, where not all do."""
    roll: Literal["forward", "backward"] | None = None
    """Which way a monthly date moves off a weekend."""
    closed: tuple[int, ...] = ()
    """Holidays that have no steps, as ascending days since 1970."""
    closure: str | None = None
    """Whose holidays they are."""
    decimals: int = Field(0, ge=0, le=9)
    """Of plain numbers, which are held as whole ones."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        in_days = self.unit == "time" and not DAY % self.step
        for values, low, high in ((self.slots, -1, WEEK // self.step), (self.closed, -_MOST_DAYS, _MOST_DAYS)):
            if values and not (in_days and all(a < b for a, b in pairwise((low, *values, high)))):
                raise SettingError("Closed hours and days need a step that divides a day; change --freq.")
        if self.unit == "month" and self.step > _MOST_DAYS // 31:
            raise SettingError(f"A step of {self.describe()} is too long for any calendar; change --freq.")
        return self

    def wall(self, instants: Ints) -> Ints:
        return to_wall(instants, self.zone)

    def locate(self, instants: Ints, series: Ints) -> tuple[Ints, Ints]:
        """Each time's tick, and each series' phase. `series` ascends from 0. `instants` tells whether they fit."""
        clock = self.wall(instants) if self.on_wall else instants
        if self.unit == "month":
            return self._locate_months(clock, series)
        ticks, starts = np.empty_like(clock), np.flatnonzero(np.r_[True, series[1:] != series[:-1]])
        phases = (clock[starts] - self.origin) % self.step

        def place(part: slice) -> bool:
            ticks[part] = (clock[part] - self.origin) // self.step
            return np.array_equal(clock[part] - self.origin - ticks[part] * self.step, phases[series[part]])

        if not all(map_blocks(place, len(clock))):
            phases = _typical((clock - self.origin) % self.step, series)
        ticks = self._open_ticks(ticks)
        if self.closed:
            after, removed = self._closures
            passed = np.searchsorted(after, ticks)
            within = (ticks - np.append(after - np.diff(removed), ticks.max())[passed]).clip(0)
            ticks = ticks - removed[passed] - within
        return ticks, phases

    def strays(self, instants: Ints, series: Ints, ticks: Ints, phases: Ints) -> Ints:
        """The rows whose times are not those of the ticks that `locate` gave them."""
        fits = map_blocks(lambda part: self.instants(ticks[part], phases[series[part]]) == instants[part], len(ticks))
        return np.flatnonzero(~np.concatenate(fits))

    def instants(self, ticks: Ints, phases: Ints) -> Ints:
        """The times at these ticks, with a phase for each."""
        if self.unit == "month":
            clock = self._month_times(ticks, phases)
        else:
            if self.closed:
                after, removed = self._closures
                ticks = ticks + removed[np.searchsorted(after - removed[1:], ticks, "right")]
            if self.slots:
                weeks, slot = np.divmod(ticks, len(self.slots))
                ticks = weeks * (WEEK // self.step) + np.array(self.slots)[slot]
            clock = ticks * self.step + phases + self.origin
        return self.from_clock(clock)

    def from_clock(self, clock: Ints) -> Ints:
        """The instants of times on the clock that the steps are even on."""
        return from_wall(clock, self.zone) if self.on_wall else clock

    @property
    def origin(self) -> int:
        return MONDAY if self.unit == "time" else 0

    def _open_ticks(self, steps: Ints) -> Ints:
        """Steps counted again without the weekdays and hours that are never open."""
        if not self.slots:
            return steps
        weeks, slot = np.divmod(steps, WEEK // self.step)
        return weeks * len(self.slots) + np.searchsorted(self.slots, slot)

    @property
    def _closures(self) -> tuple[Ints, Ints]:
        """The step after each holiday; and how many steps the holidays before each take out, then all of them."""
        midnights = (np.array(self.closed) * DAY - self.origin) // self.step
        first, after = self._open_ticks(midnights), self._open_ticks(midnights + DAY // self.step)
        return after, offsets_of(after - first)

    def _locate_months(self, clock: Ints, series: Ints) -> tuple[Ints, Ints]:
        months = months_of(clock)
        ticks, month = np.divmod(months, self.step)
        day, time = np.divmod(clock - month_start(months), DAY)
        if self.roll:
            day = np.full_like(day, 0 if self.roll == "forward" else _LAST_DAY)
        else:
            # A month's last day may be "the last" or, say, "the 30th". The series' other days settle which.
            day = np.where(months_of(clock + DAY) != months, _LAST_DAY, day)
            day = _typical(day, series, _LAST_DAY)[series]
        return ticks, _typical(month * _MONTH_PHASE + day * DAY + time, series)

    def _month_times(self, ticks: Ints, phases: Ints) -> Ints:
        month, within = np.divmod(phases, _MONTH_PHASE)
        months = ticks * self.step + month
        days = np.minimum(month_start(months) // DAY + within // DAY, month_start(months + 1) // DAY - 1)
        if self.roll:
            days = np.busday_offset(days.astype("datetime64[D]"), 0, self.roll).astype(np.int64)
        return days * DAY + within % DAY

    @property
    def duration(self) -> float:
        """A step's usual length in microseconds; NaN for plain numbers."""
        return {"time": self.step, "month": self.step * 30.4375 * DAY, "number": np.nan}[self.unit]

    def seasons(self) -> tuple[int, ...]:
        """The periods, in steps, that data at this step tends to repeat in. The main one is first."""
        if self.unit == "number":
            return ()
        if self.unit == "month":
            return (12 // self.step,) if self.step < 12 and 12 % self.step == 0 else ()
        if self.slots:
            per_day = len({slot * self.step % DAY for slot in self.slots})
            periods = [per_day, len(self.slots)] if self.step < DAY else [len(self.slots), 52 * len(self.slots)]
        else:
            cycles = (HOUR, DAY) if self.step < MINUTE else (DAY, WEEK, 52 * WEEK)
            periods = [cycle // self.step for cycle in cycles if cycle % self.step == 0]
        return tuple(dict.fromkeys(period for period in periods if period > 1))[:2]

    def describe(self) -> str:
        """Such as "10 minutes" or "1 day (Mon, Tue, Wed, Thu, Fri)"."""
        if self.unit == "number":
            return f"{self.step / 10**self.decimals:g}" if self.decimals else str(self.step)
        units = _TIME_UNITS if self.unit == "time" else (("year", 12), ("month", 1))
        name, count = next((name, self.step // size) for name, size in units if self.step % size == 0)
        text = f"{count} {name}{'s' * (count > 1)}"
        if self.slots:
            days = dict.fromkeys(_WEEKDAYS[slot * self.step // DAY] for slot in self.slots)
            part = len(self.slots) * self.step < len(days) * DAY
            text += f" ({'part of the day, ' * part}{', '.join(days)})"
        return text + f" without {self.closure} holidays" * bool(self.closed)


_TIME_UNITS = (("week", WEEK), ("day", DAY), ("hour", HOUR), ("minute", MINUTE), ("second", SECOND),
               ("millisecond", 1000), ("microsecond", 1))  # fmt: skip
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def _typical(values: Ints, series: Ints, last_resort: int | None = None) -> Ints:
    """(series,) The median value of each series, so that a stray row is the one that is blamed.

    `last_resort`, which must be the largest value, is chosen only by a series that mostly has it.
    """
    starts = np.flatnonzero(np.r_[True, series[1:] != series[:-1]])
    if ((values[1:] == values[:-1]) | (series[1:] != series[:-1])).all():
        return values[starts]
    counts = np.diff(starts, append=len(series))
    if last_resort is not None:
        others = np.bincount(series, values != last_resort).astype(np.int64)
        counts = np.where(4 * others >= counts, others, counts)
    return values[np.lexsort((values, series))][starts + (counts - 1) // 2]
