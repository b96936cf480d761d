"""The century of years that are written with two digits."""

from datetime import date

import numpy as np

from foreloom.core.arrays import Bools, Ints

Years = tuple[int, int]
"""The first and the last year of a table."""

POSIX_YEARS: Years = (1969, 2068)
"""The fixed century of two-digit years in models that record no years."""
_PLANNED_YEARS = 10
"""The number of years past today that a table's times may reach, as those of a plan do."""


def with_centuries(year: np.ndarray, near: Years | None, is_short: Bools | None = None) -> np.ndarray:
    """Return years in full. Two-digit ones go with the years `near`, or else with the four-digit ones beside them."""
    is_short = has_two_digits(year) if is_short is None else is_short
    if not is_short.any():
        return year
    if near is None and len(full := year[(year >= 1000) & (year < 10_000)]):
        near = int(full.min()), int(full.max())
    year = year.copy()
    year[is_short] = _full_years(year[is_short].astype(np.int64), near)
    return year


def has_two_digits(year: np.ndarray) -> Bools:
    """Return which years were written without their century."""
    return (year >= 0) & (year < 100)


def _full_years(short: Ints, near: Years | None = None) -> Ints:
    """Return two-digit years in full, as one unbroken run of years.

    On a dial of a hundred years, the run starts after the widest gap. It is then placed as close as it can be to the
    years `near`, or without those in the latest century that does not put it far in the future.
    """
    if near == POSIX_YEARS:
        return (short - near[0]) % 100 + near[0]
    written = np.unique(short)
    gaps = (written - np.roll(written, 1) - 1) % 100
    starts = written[gaps == gaps.max()]
    today = date.today().year
    # Among equal gaps, as those between censuses, the one between the last row and the first is the run's edge.
    edges = [a for a, b in ((short[0], short[-1]), (short[-1], short[0])) if (a - b - 1) % 100 == gaps.max()]
    start = next((each for each in edges if each in starts), starts[np.argmin((starts - today - 1) % 100)])
    run = (short - start) % 100 + start
    centuries = np.arange(9900, -1, -100)
    if near is None:
        bulk = np.quantile(run, 0.95, method="higher")  # One mistyped year must not move all the others.
        return run + centuries[np.argmax(bulk + centuries <= today + _PLANNED_YEARS)]
    distances = np.maximum(near[0] - (run.max() + centuries), run.min() + centuries - near[1] - _PLANNED_YEARS)
    return run + centuries[np.argmin(distances)]
