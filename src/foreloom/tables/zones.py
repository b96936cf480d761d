"""Time zones: between instants and what the clock on the wall says."""

import zoneinfo
from datetime import UTC, datetime, timedelta

import numpy as np

from foreloom.core.arrays import Ints
from foreloom.tables.units import DAY, MINUTE

_COMMON = ("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York", "America/Chicago",
           "America/Denver", "America/Los_Angeles", "Australia/Sydney")  # fmt: skip
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_wall(instants: Ints, zone: str | None) -> Ints:
    if zone in (None, "UTC"):
        return instants
    import pandas as pd

    local = pd.DatetimeIndex(instants.astype("datetime64[us]"), tz="UTC").tz_convert(zone)
    return local.tz_localize(None).as_unit("us").asi8


def from_wall(wall: Ints, zone: str | None, first: np.ndarray | None = None) -> Ints:
    """A time that the clocks repeat is its first passing, or its second where `first` is False.

    A time that they skip becomes the moment of the change.
    """
    if zone in (None, "UTC"):
        return wall
    import pandas as pd

    first = np.ones(len(wall), dtype=np.bool_) if first is None else first
    local = pd.DatetimeIndex(wall.astype("datetime64[us]")).tz_localize(
        zone, ambiguous=first, nonexistent="shift_forward"
    )
    return local.as_unit("us").asi8


def zone_with_offsets(instants: Ints, offsets: Ints) -> str:
    """A zone whose clock changes give these offsets, so that later changes are known too; else the last offset."""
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
