"""Where the bins of a step begin and how they are labelled, as in weeks that end on Saturday."""

import re

import numpy as np
from pydantic import Field

from foreloom.core.arrays import Ints
from foreloom.core.errors import SettingError
from foreloom.core.settings import Settings
from foreloom.tables.calendar.calendar import MONTH_NAMES, WEEKDAY_NAMES, Calendar
from foreloom.tables.calendar.instants import DAY, month_start, months_of

_ALIAS = re.compile(r"\s*(\d*)\s*(?:(W)|(B?)([MQYA])([SE]?))(?:-([A-Z]+))?\s*")


class Anchor(Settings):
    """An anchor says where the bins of a step begin and how they are labelled.

    By default, bins start on the hour, at midnight, on Monday or on the 1st, and are labelled by their start.
    """

    shift: int = Field(0, ge=0, le=11)
    """How many days after Monday, or months after January, a bin begins."""
    labelled_by_end: bool = False
    """Whether a bin is labelled by its last day."""
    on_weekday: bool = False
    """Whether a label that falls on a weekend moves to the bin's nearest weekday."""

    def bounds(self, calendar: Calendar, wall: Ints) -> tuple[Ints, Ints]:
        """Return the start of the bin that holds each time on the local clock, and the start of the next bin."""
        if calendar.unit == "month":
            months = months_of(wall)
            months -= (months - self.shift) % calendar.step
            return month_start(months), month_start(months + calendar.step)
        low = wall - (wall - calendar.origin - self.shift * DAY) % calendar.step
        return low, low + calendar.step

    def labels(self, low: Ints, high: Ints) -> Ints:
        """Return the local time that stands for each bin with these bounds."""
        wall = high - DAY if self.labelled_by_end else low
        if not self.on_weekday:
            return wall
        days = (wall // DAY).astype("datetime64[D]")
        return np.busday_offset(days, 0, "backward" if self.labelled_by_end else "forward").astype(np.int64) * DAY


def split_anchor(freq: str) -> tuple[str, Anchor | None]:
    """Return the plain step and the anchor of one of the aliases of pandas, such as W-SAT, ME, QS-FEB or Y-JUN."""
    if freq.strip().endswith("ms") or not (match := _ALIAS.fullmatch(freq.upper())):
        return freq, None
    count, week, business, unit, edge, name = match.groups()
    if not (name or business or edge == "E"):
        return freq, None
    names = [each.upper() for each in (WEEKDAY_NAMES if week else () if unit == "M" else MONTH_NAMES)]
    if name and name not in names:
        raise SettingError(
            "unknown-step",
            "{text!r} is not a step; an anchored one is written like W-SAT, QE-NOV, QS-FEB or YE-JUN.",
            text=freq,
        )
    by_end = edge != "S"
    shift = (names.index(name) + int(by_end)) % len(names) if name else 0
    step = "w" if week else {"M": "mo", "Q": "q"}.get(unit, "y")
    return f"{count or 1}{step}", Anchor(shift=shift, labelled_by_end=by_end, on_weekday=bool(business))


def ticks_holding(calendar: Calendar, anchor: Anchor | None, instants: Ints) -> Ints:
    """Return the tick of the step that each time falls in. `anchor` is that of the reading that made the steps."""
    if anchor is not None:
        instants = calendar.from_clock(anchor.labels(*anchor.bounds(calendar, calendar.wall(instants))))
    return calendar.locate(instants, np.zeros_like(instants))[0]
