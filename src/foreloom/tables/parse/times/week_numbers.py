"""The ways in which weeks are numbered, and which of them a table follows."""

import re
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Ints
from foreloom.core.notice import Caution, Notice
from foreloom.tables.calendar.instants import DAY, WEEK, date_of, weekday_of


class Numbering(NamedTuple):
    """One way to number the weeks of a year."""

    weekday: int
    """The day on which a week starts. Monday is 0."""
    anchor: int
    """The day of January that week 1 always holds."""
    description: str


NUMBERINGS = {
    "iso-weeks": Numbering(0, 4, "ISO weeks, from Monday"),
    "mmwr-weeks": Numbering(6, 4, "MMWR weeks, from Sunday"),
    "sunday-weeks": Numbering(6, 7, "weeks counted from the year's first Sunday"),
    "monday-weeks": Numbering(0, 7, "weeks counted from the year's first Monday"),
    "jan1-sunday-weeks": Numbering(6, 1, "weeks from Sunday, of which the first holds 1 January"),
    "jan1-monday-weeks": Numbering(0, 1, "weeks from Monday, of which the first holds 1 January"),
}
"""The numberings by their names as time formats, the commonest first."""
_HEADINGS = {"iso-weeks": "iso", "mmwr-weeks": "mmwr|epi"}


def week_start(year: np.ndarray, week: np.ndarray, numbering: str | None = None) -> tuple[Ints, Bools]:
    """Return the first day of each week, and whether the numbering, by default the likeliest, has such a week."""
    weekday, anchor, _ = NUMBERINGS[numbering or likeliest_numberings(year, week)[0]]
    held, valid = date_of(year, np.ones_like(year), np.full_like(year, anchor))
    valid &= (week >= 0) & (week <= 54) & (np.floor(week) == week)
    start = held - (weekday_of(held) - weekday) % 7 * DAY + (np.where(valid, week, 1).astype(np.int64) - 1) * WEEK
    # An ISO or MMWR week belongs to the year of its middle day. Other numberings cut a week in two at New Year.
    first, last = (start + 3 * DAY, start + 3 * DAY) if anchor == 4 else (start, start + 6 * DAY)
    new_year = held - (anchor - 1) * DAY
    years_end = date_of(year, np.full_like(year, 12), np.full_like(year, 31))[0]
    return start, valid & (last >= new_year) & (first <= years_end)


def likeliest_numberings(year: np.ndarray, week: np.ndarray) -> list[str]:
    """Return the numberings that fit these weeks best, the commonest first.

    Numberings differ in which years have a week 53 or a week 0. The right one has every week that is written, and
    never skips one at New Year. Of two that do both, the better is one that does not give a week under both its years.
    """
    year, week = np.divmod(np.unique(year.clip(0, 10_000) * 100.0 + week.clip(0, 99)), 100)
    faults = {}
    for name in NUMBERINGS:
        start, valid = week_start(year, week, name)
        turns = np.diff(start[valid])[np.diff(year[valid]) > 0]
        faults[name] = (np.count_nonzero(~valid), bool((turns == 2 * WEEK).any()), bool((turns == 0).any()))
    fewest = min(faults.values())
    return [name for name in NUMBERINGS if faults[name] == fewest]


def choose_numbering(year: np.ndarray, week: np.ndarray, heading: str) -> tuple[str, Notice]:
    """Return the likeliest numbering, and a note on it. That is a caution if the guess could move a forecast a week."""
    likeliest = likeliest_numberings(year, week)
    named = [name for name, word in _HEADINGS.items() if name in likeliest and re.search(word, heading.lower())]
    chosen, *others = named or likeliest
    fields = {"description": NUMBERINGS[chosen].description}
    if chosen != "iso-weeks" and not named and week_start(year, week, "iso-weeks")[1].all():
        template = "times read as {description}, as a year lacks its last ISO week (or give `time_format=iso-weeks`)"
        return chosen, Caution("weeks-assumed", template, **fields)
    if not others:
        return chosen, Notice("time-format", "times read as {description}", **fields)
    last_year = np.array([np.nanmax(year, initial=0)])
    has_53rd = {week_start(last_year, np.array([53]), name)[1].item() for name in (chosen, others[0])}
    kind = Caution if len(has_53rd) > 1 else Notice
    template = "times assumed to be {description}; they also fit {other} (`time_format={name}`)"
    return chosen, kind("weeks-assumed", template, other=NUMBERINGS[others[0]].description, name=others[0], **fields)
