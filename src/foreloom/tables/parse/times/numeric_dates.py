"""Times written as numbers: 20240131, 202405 for a month or a week, decimal years, serials and counts from 1970."""

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.tables.calendar.instants import DAY, HOUR, MINUTE, SECOND, WEEK, TimeFormat, date_of, months_of, years_of
from foreloom.tables.parse.times.centuries import Years, with_centuries
from foreloom.tables.parse.times.date_fields import Part, date_from
from foreloom.tables.parse.times.week_numbers import NUMBERINGS, week_start

DESCRIPTIONS = {
    "digits": "digits run together", "yymmdd": "a two-digit year, a month and a day",
    "ddmmyyyy": "a day, a month and a year", "mmddyyyy": "a month, a day and a year",
    "yyyyddd": "a year and a day of the year", "yyyyq": "a year and a quarter",
    "years": "years and their twelfths", "mid-months": "decimal years in the middle of each month",
    "decimal-years": "decimal years, to the day", "excel": "spreadsheet serial numbers",
    "epoch-s": "seconds since 1970", "epoch-ms": "milliseconds since 1970",
    "epoch-us": "microseconds since 1970", "epoch-ns": "nanoseconds since 1970",
    **{name: numbering.description for name, numbering in NUMBERINGS.items()},
}  # fmt: skip
FIRST_YEAR, LAST_YEAR = 1700, 2100
"""The range in which a number may be taken for a year without being called one."""
_RARE_FORMATS: tuple[TimeFormat, ...] = (
    "yymmdd",
    "ddmmyyyy",
    "mmddyyyy",
    "yyyyddd",
    "yyyyq",
    "mid-months",
    "decimal-years",
)
_DIGITS: dict[TimeFormat, dict[Part, int]] = {
    "yymmdd": {"year": 2, "month": 2, "day": 2},
    "ddmmyyyy": {"day": 2, "month": 2, "year": 4},
    "mmddyyyy": {"month": 2, "day": 2, "year": 4},
    "yyyyddd": {"year": 4, "yearday": 3},
    "yyyyq": {"year": 4, "quarter": 1},
}
"""The number of digits that each part of a date has in a format, from the left."""
_EPOCHS: dict[TimeFormat, float] = {"epoch-s": 1e6, "epoch-ms": 1e3, "epoch-us": 1.0, "epoch-ns": 1e-3}
"""The number of microseconds in the unit of each count from 1970."""
_SERIAL_1970 = 25_569
_LATEST = 2.5e17
"""The number of microseconds from 1970 to near the year 9999."""


def find_formats(values: Floats | Ints, dated: bool, *, screening: bool = False) -> list[TimeFormat]:
    """Return what nearly all of a column's numbers look like: one format, or several that fit equally well.

    A column that is `dated` by its name may hold older serials. "iso-weeks" stands for weeks in any numbering.
    In `screening` the numbers are only some of the column's, so it is enough that each could be a time.
    """
    sample = values[:: len(values) // 1000 + 1].astype(np.float64).clip(-1e20, 1e20)
    if not len(sample) or (usual := np.median(sample)) < FIRST_YEAR:
        return ["number"]
    formats: tuple[TimeFormat, ...] = ("digits", "iso-weeks", *_RARE_FORMATS)
    possible = [format for format in formats if _share_of_times(sample, format) > 0.9]
    if possible == ["digits"] or (possible and screening):
        return possible
    is_twelfths = usual < LAST_YEAR and (sample % 1).any() and decode(sample, "years")[1].all()
    if is_twelfths and "digits" not in possible:
        return ["years"]
    if possible and (best := _best_fitting(np.unique(values).astype(np.float64), possible)):
        return best
    ranges = {name: (3e14 / unit, 4.1e15 / unit) for name, unit in _EPOCHS.items()}  # From 1979 to 2099.
    ranges["excel"] = (10_000 if dated else _SERIAL_1970, 60_000)
    return [name for name, (low, high) in ranges.items() if np.mean((sample >= low) & (sample < high)) > 0.9] or [
        "number"
    ]


def _share_of_times(values: Floats, format: TimeFormat) -> float:
    """Return the share of some numbers that are times of a likely year in a format."""
    wall, valid = decode(values, format)
    return float(np.mean(valid & (years_of(wall) >= FIRST_YEAR) & (years_of(wall) < LAST_YEAR)))


def _best_fitting(values: Floats, formats: list[TimeFormat]) -> list[TimeFormat]:
    """Return the formats in which these distinct numbers leave the fewest steps empty, if that is few enough."""
    scores = {}
    for format in formats:
        wall, valid = decode(values, format)
        times = np.unique(wall[valid])
        filled = filled_share(times)
        if format in _RARE_FORMATS:  # Such numbers are more often something else, so they must run on without a break.
            stretch = 7 if format in ("yyyyq", "mid-months") else 40
            fits = filled > 0.6 and len(times) >= max(stretch, 0.99 * len(values))
            if format == "decimal-years":
                fits = fits and np.median(np.diff(times)) <= WEEK and is_regular(times)
        else:
            fits = format == "digits" or (filled > 0.3 and len(times) > 3)
        if fits:
            scores[format] = (
                round(filled * valid.mean(), 3),
                -_RARE_FORMATS.index(format) if format in _RARE_FORMATS else 1,
            )
    return [format for format, score in scores.items() if score == max(scores.values())]


def usual_step(times: Ints) -> tuple[Ints, int]:
    """Return the steps between distinct, sorted times, in months if they are that far apart, and the usual step."""
    steps = np.diff(times)
    if np.median(steps) >= 28 * DAY and (months := np.diff(months_of(times))).min() > 0:
        steps = months
    return steps, int(np.quantile(steps, 0.5, method="lower"))


def filled_share(times: Ints) -> float:
    """Return the share of the usual steps, from the first of some distinct times to the last, that have a time."""
    if len(times) < 2:
        return 1.0
    steps, step = usual_step(times)
    return float(np.count_nonzero(steps % step == 0) * step / steps.sum())


def is_regular(times: Ints, tolerance: float = 0.0) -> bool:
    """Return whether distinct, sorted times mostly follow one step of a kind that clocks and calendars have."""
    if len(times) < 4:
        return False
    steps, step = usual_step(times)
    if steps.sum() == times[-1] - times[0]:
        is_natural = DAY % step == 0 or step in (WEEK, 2 * WEEK, 4 * WEEK)
        return is_natural and bool(np.mean(np.abs(steps - step) <= tolerance * step) > 0.7)
    days = np.diff(times) / DAY / steps  # For each month. Rolling to a weekday moves a date by up to three days.
    return 12 % step == 0 and bool(np.mean((steps == step) & (np.abs(days - 30.5) * step <= 4)) > 0.7)


def year_and_week(values: Floats) -> tuple[Floats, Floats]:
    """Split numbers such as 202405 or 2024.05. The year is NaN where a number has some other form."""
    year, week = np.divmod(_without_point(values), 100)
    is_bare_year = (values < 10_000) & (week == 0)
    return np.where((year >= 1000) & (year < 10_000) & ~is_bare_year, year, np.nan), week


def decode(values: Floats, format: TimeFormat, near: Years | None = None) -> tuple[Ints, Bools]:
    """Return the microseconds since 1970 that numbers stand for, and which of them stand for a time.

    Weeks are read in the numbering that fits them best, and two-digit years are placed near the years `near`.
    """
    values = np.where(usable := np.isfinite(values), values, 0.0)
    if format == "excel" or format in _EPOCHS:
        wall, valid = _from_count(values, format)
    elif format in NUMBERINGS:
        wall, valid = week_start(*year_and_week(values))
    elif format in ("years", "mid-months", "decimal-years"):
        wall, valid = _from_years(values.clip(0, 10_000), format)
    else:
        wall, valid = _from_digits(values) if format == "digits" else _from_layout(values, format, near)
    return wall, valid & usable


def _from_years(values: Floats, format: TimeFormat) -> tuple[Ints, Bools]:
    """Decode years with decimals, to the month or to the day."""
    if format == "decimal-years":
        (start, valid), (end, _) = date_from({"year": values // 1}), date_from({"year": values // 1 + 1})
        days = values % 1 * (end - start) / DAY
        at_noon = np.median(np.abs(days % 1 - 0.5)) < 0.25
        return start + (np.floor(days) if at_noon else np.round(days)).astype(np.int64) * DAY, valid
    # R writes the start of a month or a quarter, and climate records write the middle of a month.
    offset, tolerance = (0.0, 0.048) if format == "years" else (0.5, 0.15)
    months = np.round(values * 12 - offset)
    wall, valid = date_from({"year": months // 12, "month": months % 12 + 1})
    return wall, valid & (np.abs(values * 12 - offset - months) < tolerance)


def _from_layout(values: Floats, format: TimeFormat, near: Years | None) -> tuple[Ints, Bools]:
    """Decode whole numbers in which each part of the date has a fixed number of digits."""
    is_whole = (values % 1 == 0) & (values > 0) & (values < 10 ** sum(_DIGITS[format].values()))
    values = np.where(is_whole, values, 0.0)
    fields = {}
    for part, digits in reversed(_DIGITS[format].items()):
        values, fields[part] = np.divmod(values, 10**digits)
    if format == "yymmdd":
        fields["year"] = with_centuries(fields["year"], near, is_whole)
    wall, valid = date_from(fields)
    return wall, is_whole & valid


def _from_count(values: Floats, format: TimeFormat) -> tuple[Ints, Bools]:
    """Decode a spreadsheet's serial numbers, or a count of seconds or smaller units since 1970."""
    micros = (values - _SERIAL_1970) * DAY if format == "excel" else values * _EPOCHS[format]
    usable = (micros < _LATEST) & (micros > -_LATEST / 5)
    micros = np.where(usable, micros, 0.0)
    grain = 1
    if format == "excel":  # A serial is a rounded fraction of a day; four decimals leave it 4.3 seconds out.
        minutes, seconds = np.round(micros / MINUTE), np.round(micros / SECOND)
        is_near = (np.abs(micros - minutes * MINUTE) < 4.4 * SECOND).all()
        grain = MINUTE if is_near and len(np.unique(minutes)) == len(np.unique(seconds)) else SECOND
    return np.round(micros / grain).astype(np.int64) * grain, usable


def _without_point(values: Floats) -> Floats:
    """Write 2024.05 as 202405."""
    return np.where((values >= 1000) & (values < 10_000), np.round(np.minimum(values, 10_000) * 100, 6), values)


def _from_digits(values: Floats) -> tuple[Ints, Bools]:
    """Decode numbers such as 2024.01, 202401, 20240131, 2024013113, 202401311300 or 20240131130000."""
    values = _without_point(values)
    length = np.floor(np.log10(np.clip(values, 1, 1e15))).astype(np.int64) + 1
    valid = (values % 1 == 0) & np.isin(length, (6, 8, 10, 12, 14))
    full = np.where(valid, values, 0).astype(np.int64) * 10 ** np.clip(14 - length, 0, 8)
    month, day, hour, minute, second = (full // 10**power % 100 for power in (8, 6, 4, 2, 0))
    date, exists = date_of(full // 10**10, month, np.where(length == 6, 1, day))
    clock = hour * HOUR + minute * MINUTE + second * SECOND
    return date + clock, valid & exists & (clock <= DAY) & (minute < 60) & (second < 60)
