"""The signs that a table lists events, such as sales, and not the readings of a sensor.

The difference decides what an absent row means: in a log nothing happened, and from a sensor nothing is known.
Every function takes rows that are sorted by series and time.
"""

from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.instants import DAY
from foreloom.tables.rows.series import run_starts

_JUDGED = slice(1_000_000)
"""The rows that are enough to judge a table by."""
_FEWEST_GAPS = 5
_LEAST_SPREAD = 0.15
"""Values whose deviation is below this share of their mean are readings of a level."""
_SMOOTH = 0.8
"""A series is smooth if its mean change is below this share of its mean deviation. For noise the share is 1.4."""


class Entries(NamedTuple):
    """These are the series, time and value of each row. Rows may share a time."""

    series: Ints
    instants: Ints
    values: Floats

    def sample(self) -> "Entries":
        """Return the first rows that have a value."""
        return self.take(np.flatnonzero(np.isfinite(self.values[_JUDGED])))

    def take(self, rows: Ints) -> "Entries":
        return Entries(self.series[rows], self.instants[rows], self.values[rows])


def gaps_within(series: Ints, instants: Ints) -> Ints:
    """Return the time from each row to the next of its series."""
    return np.diff(instants)[series[1:] == series[:-1]]


def is_steady(series: Ints, instants: Ints, share: float = 0.35) -> bool:
    """Return whether this share of the times follow at about one interval. Of random times, a sixth do."""
    gaps = gaps_within(series[_JUDGED], instants[_JUDGED])
    if len(gaps := gaps[gaps > 0]) < _FEWEST_GAPS:
        return True
    usual = np.quantile(gaps, [0.1, 0.5], method="lower")
    return any(np.mean(np.abs(gaps - each) <= each / 4) >= share for each in usual)


def is_uneven(series: Ints, instants: Ints) -> bool:
    """Return whether times fall at random, or the number of rows at each does."""
    series, instants = series[_JUDGED], instants[_JUDGED]
    sizes = np.diff(run_starts(series, instants), append=len(series))
    changes = np.count_nonzero(np.diff(sizes))
    return bool(changes >= max(_FEWEST_GAPS, len(sizes) / 4)) or not is_steady(series, instants)


def are_whole(values: Floats) -> bool:
    return bool((values == np.rint(values)).all())


def are_cents(values: Floats) -> bool:
    """Return whether the values have at most two decimals, also where they were stored in single precision."""
    return np.allclose(values, values.round(2), rtol=1e-7, atol=0)


def are_counts(values: Floats) -> bool:
    """Return whether the values are whole numbers among which 1 is common."""
    return bool(len(values)) and are_whole(values) and bool(np.mean(values == 1) >= 0.02)


def are_amounts(entries: Entries) -> bool:
    """Return whether the values could be sales: next to none is zero, few are returns, and they hold no level."""
    series, _, values = entries.sample()
    if not len(values) or np.mean(values == 0) > 0.01 or np.mean(values < 0) > 0.15:
        return False
    if np.ptp(values) and values.std() < _LEAST_SPREAD * values.mean() and not are_counts(values):
        return False
    within = series[1:] == series[:-1]
    means = np.bincount(series, values) / np.bincount(series).clip(1)
    changes, deviations = np.abs(np.diff(values))[within], np.abs(values - means[series])[1:][within]
    return not changes.any() or bool(changes.sum() >= _SMOOTH * deviations.sum())


def lists_events(entries: Entries) -> bool:
    """Return whether each row is an event: an amount at a time that no clock chose, or one of several counts."""
    series, instants, values = entries = entries.sample()
    if not are_amounts(entries):
        return False
    shared = int(np.count_nonzero(gaps_within(series, instants) == 0))
    return is_uneven(series, instants) or (shared > len(values) / 2 and are_counts(values))


def omits_zeros(entries: Entries, calendar: Calendar) -> bool:
    """Return whether rows of one step each, with ticks for instants, seem to be written only for non-zero values.

    Outages are few and long, and the readings about them are smooth or far from zero. Days without a sale are many
    and scattered, and no row ever says zero.
    """
    gaps = gaps_within(entries.series[_JUDGED], entries.instants[_JUDGED])
    if (holes := np.count_nonzero(gaps > 1)) < max(_FEWEST_GAPS, len(gaps) / 100):
        return False
    values = entries.sample().values
    if not values.all() or not are_amounts(entries):
        return False
    absent = 1 - len(gaps) / gaps.sum()
    mostly_scattered = holes >= len(gaps) / 10 and not calendar.duration < DAY
    if not np.ptp(values):
        return bool(mostly_scattered and absent > 0.5 and are_whole(values))
    if are_counts(values):
        return True
    like_money = are_cents(values) and values.std() > 0.4 * values.mean()
    return bool(mostly_scattered and absent > 0.25 and (are_whole(values) or like_money))


def has_quiet_steps(series: Ints, ticks: Ints, lone: Bools) -> bool:
    """Return whether a log's absent steps are those without an event. A busy log's few are closures or lost rows.

    `lone` marks the steps that have a single event.
    """
    holes = np.count_nonzero(gaps_within(series, ticks) > 1)
    return bool(lone.mean() >= 0.01 or holes >= max(_FEWEST_GAPS, len(ticks) / 20))
