"""The grid of times that a table's rows lie on."""

from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from foreloom.core.arrays import Bools, Ints, offsets_of
from foreloom.core.errors import SettingError
from foreloom.core.settings import Settings
from foreloom.tables.blocks import map_blocks
from foreloom.tables.calendar.cycles import Cycle
from foreloom.tables.calendar.instants import DAY, HOUR, MINUTE, MONDAY, SECOND, WEEK, month_start, months_of
from foreloom.tables.calendar.zones import Zone, from_wall, to_wall

_LAST_DAY = 30
"""Days of the month count from 0, and one past a month's end means its end."""
_MONTH_PHASE = 31 * DAY
_MOST_DAYS = 10_000 * 366
_MONTH = 30.4375 * DAY


class Calendar(Settings):
    """A calendar numbers each step with a tick. A series' phase says where in the step its times fall.

    So one calendar serves weeks that start on Monday and weeks that end on Friday, or month starts and ends.
    Where steps repeat in a pattern, such as opening hours, the 1st and 15th or 4-4-5 weeks, the calendar has a finer
    even step, and only some `slots` of each `cycle` have ticks.
    """

    unit: Literal["time", "month", "number"]
    step: int = Field(ge=1, lt=2**62)
    """The length of an even step, in microseconds, months or plain numbers."""
    zone: Zone | None = None
    on_wall: bool = False
    """Whether steps are even on the local clock, as days are, rather than in elapsed time."""
    slots: tuple[int, ...] = ()
    """The steps of each cycle that exist, counted from 0, where not all do."""
    cycle: Literal["week", "month", "year"] | Annotated[int, Field(ge=1, le=_MOST_DAYS)] = "week"
    """What the slots repeat in: a week from Monday 00:00, a month, a year, or a number of steps."""
    anchor: int = Field(0, ge=-366, le=366)
    """The days by which the start of a month or a year is moved; see `Cycle`."""
    labels: Literal["start", "end"] | None = None
    """Which end of its period a slot marks, where periods fill the time between slots. With None, it is closed."""
    roll: Literal["forward", "backward"] | None = None
    """Which way a date of the month moves off a weekend."""
    closed: tuple[int, ...] = ()
    """The holidays that have no steps, as ascending days since 1970."""
    opened: tuple[int, ...] = ()
    """The days that are worked though their weekday has no slots, as ascending days since 1970."""
    closure: str | None = None
    """The place or exchange whose holidays are closed."""
    decimals: int = Field(0, ge=0, le=9)
    """The number of decimals that plain numbers have. They are held as whole numbers."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        in_days = self.unit == "time" and not DAY % self.step
        weekly = self.slots if self.cycle == "week" else ()
        for values, low in ((weekly, -1), (self.closed, -_MOST_DAYS), (self.opened, -_MOST_DAYS)):
            if values and not (in_days and all(a < b for a, b in pairwise((low, *values)))):
                raise SettingError(
                    "impossible-calendar", "Closed hours and days need a step that divides a day; change `freq`."
                )
        if not self._fits_cycle or max((0, *self.closed, *self.opened)) >= _MOST_DAYS:
            raise SettingError(
                "impossible-calendar", "The steps of this calendar do not fit their cycle; change `freq`."
            )
        if self.unit == "month" and self.step > _MOST_DAYS // 31:
            raise SettingError(
                "impossible-calendar",
                "A step of {step} is too long for any calendar; change `freq`.",
                step=self.describe(),
            )
        return self

    @property
    def _fits_cycle(self) -> bool:
        if not self.slots:
            return not (self.opened or self.labels)
        in_days_or_weeks = self.unit == "time" and self.step in (DAY, WEEK)
        if self.unit == "number" or ((self.labels or self.cycle in ("month", "year")) and not in_days_or_weeks):
            return False
        if self.opened and not (self.cycle == "week" and not self._exists(self._extra_steps, self._slot_ticks).any()):
            return False
        return all(a < b for a, b in pairwise(self.slots)) and self.repeat.holds(self.slots)

    @property
    def repeat(self) -> Cycle:
        """The cycle that the slots lie in."""
        return Cycle(WEEK // self.step if self.cycle == "week" else self.cycle, self.step, self.anchor)

    def always_open(self) -> Self:
        """Return the calendar without its closed hours, days and months. Periods of uneven length are kept."""
        return self if self.labels else self.replace(slots=(), cycle="week", closed=(), opened=(), closure=None)

    def wall(self, instants: Ints) -> Ints:
        """Return what the local clock says at these instants."""
        return to_wall(instants, self.zone)

    def locate(self, instants: Ints, series: Ints) -> tuple[Ints, Ints]:
        """Return each time's tick, and each series' phase. `series` ascends from 0. `strays` finds misfits.

        A time between two steps gets the tick of the period that holds it, or if it is closed, that of the next step.
        """
        steps, phases = self._even_steps(instants, series)
        ticks = self._ticks(steps)
        if self.labels == "start":
            ticks = ticks - ~self._exists(steps, self._ticks)
        return ticks, phases

    def is_open(self, instants: Ints) -> Bools:
        """Return whether each time lies in a step, rather than in a closed hour, day or month."""
        if self.labels:
            return np.ones(len(instants), dtype=np.bool_)
        return self._exists(self._even_steps(instants, np.zeros_like(instants))[0], self._ticks)

    def _even_steps(self, instants: Ints, series: Ints) -> tuple[Ints, Ints]:
        """Return each time's step, counted as if all existed, and each series' phase."""
        clock = self.wall(instants) if self.on_wall else instants
        if self.unit == "month":
            return self._locate_months(clock, series)
        steps, starts = np.empty_like(clock), np.flatnonzero(np.r_[True, series[1:] != series[:-1]])
        phases = (clock[starts] - self.origin) % self.step

        def place(part: slice) -> bool:
            steps[part] = (clock[part] - self.origin) // self.step
            return np.array_equal(clock[part] - self.origin - steps[part] * self.step, phases[series[part]])

        if not all(map_blocks(place, len(clock))):
            phases = _typical((clock - self.origin) % self.step, series)
        return steps, phases

    def strays(self, instants: Ints, series: Ints, ticks: Ints, phases: Ints) -> Ints:
        """Return the rows whose times are not those of the ticks that `locate` gave them."""
        fits = map_blocks(lambda part: self.instants(ticks[part], phases[series[part]]) == instants[part], len(ticks))
        return np.flatnonzero(~np.concatenate(fits))

    def instants(self, ticks: Ints, phases: Ints) -> Ints:
        """Return the times at these ticks, given a phase for each."""
        steps = self._steps(ticks)
        clock = self._month_times(steps, phases) if self.unit == "month" else steps * self.step + phases + self.origin
        if self.roll:
            days, time = np.divmod(clock, DAY)
            clock = np.busday_offset(days.astype("datetime64[D]"), 0, self.roll).astype(np.int64) * DAY + time
        return self.from_clock(clock)

    def days_covered(self, wall: Ints) -> tuple[Ints, Ints]:
        """Return the first day of the step that each local time labels, and the day after its last."""
        days = wall // DAY
        if self.unit == "month":  # A date late in its month labels the period that ends there.
            months = months_of(wall)
            months = np.where(wall - month_start(months) >= 25 * DAY, months + 1 - self.step, months)
            return month_start(months) // DAY, month_start(months + self.step) // DAY
        if not self.labels:
            return days, days + max(self.step // DAY, 1)
        steps = (wall - self.origin) // self.step
        earlier = self._ticks(steps + 1 if self.labels == "start" else steps) - 1
        lengths = (self._steps(earlier + 1) - self._steps(earlier)) * (self.step // DAY)
        return (days, days + lengths) if self.labels == "start" else (days + 1 - lengths, days + 1)

    def from_clock(self, clock: Ints) -> Ints:
        """Return the instants of times on the clock that the steps are even on."""
        return from_wall(clock, self.zone) if self.on_wall else clock

    @property
    def origin(self) -> int:
        """The time from which steps are counted."""
        return MONDAY if self.unit == "time" else 0

    def _slot_ticks(self, steps: Ints) -> Ints:
        return self.repeat.ticks(steps, self.slots) if self.slots else steps

    def _regular_ticks(self, steps: Ints) -> Ints:
        """Count the steps again with only the slots, and without the holidays."""
        ticks = self._slot_ticks(steps)
        if not self.closed:
            return ticks
        after, removed = self._closures
        passed = np.searchsorted(after, ticks)
        within = (ticks - np.append(after - np.diff(removed), ticks.max())[passed]).clip(0)
        return ticks - removed[passed] - within

    def _ticks(self, steps: Ints) -> Ints:
        """Return how many steps exist before each of these even ones, counted from a fixed time."""
        ticks = self._regular_ticks(steps)
        return ticks + np.searchsorted(self._extra_steps, steps) if self.opened else ticks

    def _steps(self, ticks: Ints) -> Ints:
        """Return the even step that has each tick."""
        if self.opened:
            extra = self._extra_steps
            extra_ticks = self._ticks(extra)
            passed = np.searchsorted(extra_ticks, ticks)
            following = passed.clip(max=len(extra) - 1)
            return np.where(extra_ticks[following] == ticks, extra[following], self._regular_steps(ticks - passed))
        return self._regular_steps(ticks)

    def _regular_steps(self, ticks: Ints) -> Ints:
        if self.closed:
            after, removed = self._closures
            ticks = ticks + removed[np.searchsorted(after - removed[1:], ticks, "right")]
        return self.repeat.steps(ticks, self.slots) if self.slots else ticks

    @staticmethod
    def _exists(steps: Ints, ticks_of: Callable[[Ints], Ints]) -> Bools:
        return ticks_of(steps + 1) > ticks_of(steps)

    @property
    def _extra_steps(self) -> Ints:
        """The even steps of the opened days, each of which keeps the hours of the week's longest day."""
        midnights = (np.array(self.opened) * DAY - self.origin) // self.step
        return (midnights[:, None] + self.longest_day).ravel()

    @property
    def longest_day(self) -> Ints:
        """The steps that exist on the weekday that has the most slots, counted from its midnight."""
        days, steps = np.divmod(self.slots, DAY // self.step)
        return steps[days == np.bincount(days).argmax()]

    @property
    def _closures(self) -> tuple[Ints, Ints]:
        """The step after each holiday, and the running count of the steps that holidays take out, from 0."""
        midnights = (np.array(self.closed) * DAY - self.origin) // self.step
        first, after = self._slot_ticks(midnights), self._slot_ticks(midnights + DAY // self.step)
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
        return days * DAY + within % DAY

    @property
    def duration(self) -> float:
        """A step's usual length in microseconds, which is NaN for plain numbers."""
        return self.spacing if self.labels else self._even_length

    @property
    def _even_length(self) -> float:
        return {"time": self.step, "month": self.step * _MONTH, "number": np.nan}[self.unit]

    @property
    def spacing(self) -> float:
        """The mean time from one step to the next in microseconds, closed slots included."""
        if not self.slots:
            return self._even_length
        length = self.repeat.length
        whole = length * self._even_length if isinstance(length, int) else {"month": 1, "year": 12}[length] * _MONTH
        return whole / len(self.slots)

    @property
    def steps_a_year(self) -> Fraction | None:
        """How many steps a year has, where the steps follow months or divide a year of 52 weeks into periods."""
        if not self.slots:
            return Fraction(12, self.step) if self.unit == "month" else None
        length = self.repeat.length
        if not isinstance(length, int):
            return Fraction(len(self.slots) * (12 if length == "month" else 1))
        if self.unit == "month":
            return Fraction(12 * len(self.slots), length * self.step)
        return Fraction(52 * len(self.slots), length) if self.step == WEEK and not 52 % length else None

    def seasons(self) -> tuple[int, ...]:
        """Return the periods, in steps, that data at this step tends to repeat in. The main one is first."""
        if self.unit == "number":
            return ()
        count = len(self.slots)
        if (yearly := self.steps_a_year) is not None:
            periods = [int(yearly) if yearly.denominator == 1 else 1, len(self._rhythm) if self.labels else count]
        elif not self.slots:
            cycles = (HOUR, DAY) if self.step < MINUTE else (DAY, WEEK, 52 * WEEK)
            periods = [cycle // self.step for cycle in cycles if cycle % self.step == 0]
        elif self.cycle != "week":
            periods = [count]
        elif self.step < DAY:  # Where days differ in length, no number of steps leads back to the same time of day.
            periods = [len(self.longest_day), count] if self._days_alike else [count]
        else:
            periods = [count, 52 * count]
        return tuple(dict.fromkeys(period for period in periods if period > 1))[:2]

    @property
    def _days_alike(self) -> bool:
        """Whether the slots of a week go through the same times of day again and again."""
        times = np.array(self.slots) * self.step % DAY
        return np.array_equal(times, np.roll(times, len(self.longest_day)))

    @property
    def _rhythm(self) -> list[int]:
        """The shortest run of gaps between slots that repeats to fill the cycle, such as 4, 4, 5."""
        gaps = np.diff(self.slots, append=self.slots[0] + self.repeat.sizes[0])
        if isinstance(self.cycle, int):  # Such a cycle starts nowhere in particular.
            gaps = np.roll(gaps, -1 - gaps.argmax())
        if self.cycle == "month":
            return gaps.tolist()
        return gaps[: next(n for n in range(1, len(gaps) + 1) if np.array_equal(gaps, np.roll(gaps, n)))].tolist()

    def describe(self) -> str:
        """Return the step in words, such as "10 minutes", "1 day (Mon, Tue)" or "1/2 month (days 1, 15)"."""
        if self.unit == "number":
            return f"{self.step / 10**self.decimals:g}" if self.decimals else str(self.step)
        units = _TIME_UNITS if self.unit == "time" else (("year", 12), ("month", 1))
        name, count = next((name, self.step // size) for name, size in units if self.step % size == 0)
        text = f"{count} {name}s" if count > 1 else f"1 {name}"
        if self.labels:
            text = self._describe_periods(name)
        elif self.slots:
            text += f" ({self._describe_slots()})"
        if self.closed:
            text += f" without {self.closure} holidays"
        return f"{text} and with the weekend days worked for them" if self.opened else text

    def _describe_periods(self, unit: str) -> str:
        if self.cycle == "month" or (self.cycle == "year" and self.step == DAY):
            share = f"1/{len(self.slots)}" if len(self.slots) > 1 else "1"
            return f"{share} {self.cycle} ({self._describe_slots()})"
        text = f"{'-'.join(map(str, self._rhythm))} {unit}s"
        return f"{text} (in years of 52 or 53 weeks)" if self.cycle == "year" else text

    def _describe_slots(self) -> str:
        if self.cycle == "week":
            days = dict.fromkeys(WEEKDAY_NAMES[slot * self.step // DAY] for slot in self.slots)
            if len(self.slots) * self.step >= len(days) * DAY:
                return ", ".join(days)
            return ", ".join(["part of the day" if self._days_alike else "hours that differ by day", *days])
        if self.cycle == "month":
            last = self.repeat.sizes[1] - 1
            listed = ", ".join("last" if slot == last else str(slot + 1) for slot in self.slots)
            if self.step == WEEK:
                return f"{WEEKDAY_NAMES[(6 - self.anchor) % 7]} number {listed}"
            return f"days {listed}, moved {self.roll} off weekends" if self.roll else f"days {listed}"
        if self.unit == "month" and (self.step, self.cycle) == (1, 12):
            return ", ".join(MONTH_NAMES[slot] for slot in self.slots)
        return f"{len(self.slots)} in every {self.cycle}"


_TIME_UNITS = (("week", WEEK), ("day", DAY), ("hour", HOUR), ("minute", MINUTE), ("second", SECOND),
               ("millisecond", 1000), ("microsecond", 1))  # fmt: skip
WEEKDAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def _typical(values: Ints, series: Ints, last_resort: int | None = None) -> Ints:
    """Return the median value of each series, so that a stray row is the one that is blamed.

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
