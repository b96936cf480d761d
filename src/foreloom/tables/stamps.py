"""Times written as numbers: 20240131, spreadsheet serials, and counts from 1970."""

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.tables.dates import date_of
from foreloom.tables.reading import TimeFormat
from foreloom.tables.units import DAY, HOUR, MINUTE, SECOND

DESCRIPTIONS = {
    "digits": "digits run together", "years": "years and their twelfths",
    "excel": "spreadsheet serial numbers", "epoch-s": "seconds since 1970",
    "epoch-ms": "milliseconds since 1970", "epoch-us": "microseconds since 1970", "epoch-ns": "nanoseconds since 1970",
}  # fmt: skip
_EPOCHS: dict[TimeFormat, float] = {"epoch-s": 1e6, "epoch-ms": 1e3, "epoch-us": 1.0, "epoch-ns": 1e-3}
"""Microseconds in each unit."""
_SERIAL_1970 = 25_569
_LATEST = 2.5e17
"""Microseconds from 1970 to near the year 9999."""


def find_format(values: Floats | Ints, dated: bool) -> TimeFormat:
    """What nearly all of a column's numbers look like. One that is `dated` by its name may hold older serials."""
    values = values[:: len(values) // 1000 + 1].astype(np.float64)

    def mostly(chosen: Bools) -> bool:
        return bool(chosen.mean() > 0.9)

    wall, valid = decode(values, "digits")
    if mostly(valid & (wall > -170 * 365 * DAY) & (wall < 130 * 365 * DAY)):
        return "digits"
    if decode(values, "years")[1].all() and (values % 1).any() and values.min() >= 1700 and values.max() < 2100:
        return "years"
    for name, unit in _EPOCHS.items():
        if mostly((values * unit > 3e14) & (values * unit < 4.1e15)):  # 1979 to 2099
            return name
    low = 10_000 if dated else _SERIAL_1970
    return "excel" if mostly((values >= low) & (values < 60_000)) else "number"


def decode(values: Floats, format: TimeFormat) -> tuple[Ints, Bools]:
    """Microseconds since 1970, and which of the numbers stand for a time."""
    values = np.where(usable := np.isfinite(values), values, 0.0)
    if format == "digits":
        wall, valid = _from_digits(values)
        return wall, valid & usable
    if format == "years":  # As R writes a monthly or quarterly series.
        months = np.round(values.clip(0, 10_000) * 12)
        wall, valid = date_of(months // 12, months % 12 + 1, np.ones_like(months))
        return wall, valid & usable & (np.abs(values - months / 12) < 0.004)
    micros = (values - _SERIAL_1970) * DAY if format == "excel" else values * _EPOCHS[format]
    usable &= (micros < _LATEST) & (micros > -_LATEST / 5)
    micros = np.where(usable, micros, 0.0)
    grain = 1
    if format == "excel":  # A serial is a rounded fraction of a day; four decimals leave it 4.3 seconds out.
        grain = MINUTE if (np.abs(micros - np.round(micros / MINUTE) * MINUTE) < 4.4 * SECOND).all() else SECOND
        grain = (
            SECOND if len(np.unique(np.round(micros / grain))) < len(np.unique(np.round(micros / SECOND))) else grain
        )
    return np.round(micros / grain).astype(np.int64) * grain, usable


def _from_digits(values: Floats) -> tuple[Ints, Bools]:
    """2024.01, 202401, 20240131, 2024013113, 202401311300 or 20240131130000."""
    values = np.where((values >= 1000) & (values < 10_000), np.round(np.minimum(values, 10_000) * 100, 6), values)
    length = np.floor(np.log10(np.clip(values, 1, 1e15))).astype(np.int64) + 1
    valid = (values % 1 == 0) & np.isin(length, (6, 8, 10, 12, 14))
    full = np.where(valid, values, 0).astype(np.int64) * 10 ** np.clip(14 - length, 0, 8)
    month, day, hour, minute, second = (full // 10**power % 100 for power in (8, 6, 4, 2, 0))
    date, exists = date_of(full // 10**10, month, np.where(length == 6, 1, day))
    clock = hour * HOUR + minute * MINUTE + second * SECOND
    return date + clock, valid & exists & (clock <= DAY) & (minute < 60) & (second < 60)
