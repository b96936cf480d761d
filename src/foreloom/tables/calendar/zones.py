"""Time zones: between instants and what the clock on the wall says."""

import re
import zoneinfo
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from foreloom.core.arrays import Bools, Ints
from foreloom.core.errors import DataError, SettingError
from foreloom.tables.calendar.instants import DAY, HOUR, MINUTE

_COMMON = ("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York", "America/Chicago",
           "America/Denver", "America/Los_Angeles", "Australia/Sydney")  # fmt: skip
_OTHERS = ("Pacific/Auckland", "America/Sao_Paulo", "America/Santiago", "America/Mexico_City", "Africa/Cairo")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_wall(instants: Ints, zone: str | None) -> Ints:
    """Return what a zone's clocks say at these instants."""
    if zone in (None, "UTC"):
        return instants
    import pandas as pd

    local = pd.DatetimeIndex(instants.astype("datetime64[us]"), tz="UTC").tz_convert(zone)
    return local.tz_localize(None).as_unit("us").asi8


def from_wall(wall: Ints, zone: str | None, first: np.ndarray | None = None) -> Ints:
    """Return the instants of a zone's local times.

    A time that the clocks repeat is its first passing, or its second where `first` is False. A time that they skip
    becomes the moment of the change.
    """
    if zone in (None, "UTC"):
        return wall
    import pandas as pd

    first = np.ones(len(wall), dtype=np.bool_) if first is None else first
    local = pd.DatetimeIndex(wall.astype("datetime64[us]")).tz_localize(
        zone, ambiguous=first, nonexistent="shift_forward"
    )
    return local.as_unit("us").asi8


def usable_zone(name: str) -> str:
    """Return the zone that a file or a frame gives, as it is spelled there, if this machine knows it."""
    try:
        to_wall(np.zeros(1, dtype=np.int64), name)
    except (LookupError, ValueError, OSError):
        raise DataError(
            "unknown-zone", "There is no time zone {name!r} on this machine; convert the times to UTC.", name=name
        ) from None
    return name


Zone = Annotated[str, AfterValidator(usable_zone)]


def check_zone(name: str) -> str:
    """Return a zone's proper name, given one in any letter case or an offset such as +05:30."""
    if re.fullmatch(r"[+-](0\d|1[0-4]):[0-5]\d", name):
        return name
    known = {zone.lower(): zone for zone in zoneinfo.available_timezones()}
    if (zone := known.get(name.strip().lower())) is None:
        nearest = get_close_matches(name.strip().lower(), known, n=1) or [
            key for key in sorted(known) if name.strip() and name.strip().lower() in key
        ]
        fix = f"did you mean {known[nearest[0]]!r}?" if nearest else "name one as Europe/Berlin."
        raise SettingError("unknown-zone", "There is no time zone {name!r}; {fix}", name=name, fix=fix)
    return zone


def runs_backwards(instants: Ints, series: Ints) -> bool:
    """Return whether a table mostly lists each series' newest row first."""
    order = np.argsort(series, kind="stable")
    steps = np.diff(instants[order])[np.diff(series[order]) == 0]
    return bool((steps < 0).sum() > (steps > 0).sum())


def localise(wall: Ints, series: Ints, zone: str) -> Ints:
    """Return local times as instants. Where the clocks go back, the order of rows tells the two passings apart."""
    instants = from_wall(wall, zone)
    later = from_wall(wall, zone, np.zeros(len(wall), dtype=np.bool_))
    # A stamp that ends its hour repeats at 02:00, where one that starts it repeats at 01:00.
    earlier = np.minimum(instants, from_wall(wall - MINUTE, zone) + MINUTE)
    rows = np.flatnonzero((later - earlier >= HOUR // 2) & (to_wall(instants, zone) == wall))
    rows = rows[::-1] if len(rows) and runs_backwards(wall, series) else rows
    rows = rows[np.lexsort((wall[rows], series[rows]))]
    twice = np.flatnonzero((np.diff(wall[rows]) == 0) & (np.diff(series[rows]) == 0))
    instants = instants.copy()
    instants[rows[twice]], instants[rows[twice + 1]] = earlier[rows[twice]], later[rows[twice + 1]]
    return instants


def repeated_somewhere(wall: Ints) -> Bools:
    """Return which local times lie in, or end, an hour that a widely used zone's clocks repeat."""
    wall, rows = np.unique(wall, return_inverse=True)
    found, second = np.zeros((2, len(wall)), dtype=np.bool_)
    for zone in (*_COMMON, *_OTHERS):
        for times in (wall, wall - MINUTE):
            found |= from_wall(times, zone) != from_wall(times, zone, second)
    return found[rows]


def zone_with_offsets(instants: Ints, offsets: Ints) -> str:
    """Return a zone whose clocks give these offsets, so that later changes are known, or else the last offset."""
    order = np.argsort(instants)
    instants, offsets = instants[order], offsets[order]
    changes = np.flatnonzero(np.diff(offsets))[-12:]
    if len(changes):
        rows = np.concatenate([changes, changes + 1, [0, -1]])
        probes = [
            (_EPOCH + timedelta(microseconds=int(instants[i])), timedelta(microseconds=int(offsets[i]))) for i in rows
        ]
        for name in (*_COMMON, *sorted(zoneinfo.available_timezones())):
            zone = zoneinfo.ZoneInfo(name)
            if all(moment.astimezone(zone).utcoffset() == offset for moment, offset in probes):
                return name
    hours, minutes = divmod(abs(int(offsets[-1])) % DAY // MINUTE, 60)
    return f"{'-' if offsets[-1] < 0 else '+'}{hours:02}:{minutes:02}" if offsets[-1] else "UTC"
