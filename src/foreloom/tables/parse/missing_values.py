"""Numbers and words that stand for "no reading"."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Bools, Floats, Ints, latest, ratio
from foreloom.tables.parse.columns import is_text, plain
from foreloom.tables.source import Source, folded

CODES = (
    -99.0, -99.9, -99.99, -200.0, -999.0, -999.9, -999.25, -999.99, -6999.0, -7999.0, -9999.0, -9999.9, -9999.99,
    -32767.0, -32768.0, -99999.0, -999999.0, 999.0, 999.9, 999.99, 9999.0, 9999.9, 9999.99, 32767.0, 65535.0, 99999.0,
    999999.0,
)  # fmt: skip
_INTEGER_LIMITS, _PRICE_POINTS = (32767.0, 65535.0), (999.99, 9999.99)
_NEAR_NEGATIVE, _NEAR_POSITIVE, _NEAR_SAVED = 0.5, 0.1, 0.9
"""A series that has come this share of the way from zero to a code may really reach it."""
_SIGNED = 0.05
"""A series that has come this share of the way to a negative code has no floor at zero."""
_DEVIATIONS_IF_SIGNED, _DEVIATIONS_IF_YOUNG = 7, 3
"""How many standard deviations a negative code must lie below the mean, where a floor at zero has not been shown."""
_FEWEST_FOR_FLOOR, _FEWEST_FOR_POSITIVE = 20, 10
"""How many earlier values it takes to show a floor at zero, or that a series is far smaller than a positive code."""
_TIMES_MEASURED, _TIMES_COUNTED, _TIMES_PRICED = 20, 50, 100
"""How many times the largest earlier value a code of nines must be, as people choose such numbers for real things."""


def stated_for(source: Source, name: str, missing: tuple[str, ...]) -> list[str]:
    """Return the values of the option `missing` that apply to a column. Each entry is VALUE or COLUMN=VALUE."""
    scoped = [entry.rpartition("=") for entry in missing]
    return [value.strip() for column, _, value in scoped if not column or source.find(column) == source.find(name)]


def _number(text: str) -> float | None:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def stated_codes(stated: list[str]) -> list[float]:
    """Return the numbers among the missing values that the user stated."""
    return [code for code in map(_number, stated) if code is not None]


def without_words(source: Source, missing: tuple[str, ...], ids: tuple[str, ...]) -> Source:
    """Return the table with the words that the user listed made blank. Ids are left as they are."""
    table, kept = source.table, set(map(folded, ids))
    for i, name in enumerate(source.names):
        words = [word.lower() for word in stated_for(source, name, missing) if _number(word) is None]
        if words and is_text(table[name].type) and folded(name) not in kept:
            text = plain(table[name])
            listed = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(text)), pa.array(words))
            table = table.set_column(i, name, pc.if_else(listed, None, text))
    return replace(source, table=table)


def equals(values: Floats, code: float) -> Bools:
    """Return which values equal a code, also where the code was stored in single precision."""
    single = float(np.float32(code)) if abs(code) < 1e38 else code
    return values == code if single == code else (values == code) | (values == single)


def find_codes(
    values: Floats, order: Ints, series: Ints, saved: Mapping[float, Ints], *, searching: bool
) -> dict[float, Ints]:
    """Return, for each well-known code, the rows in which it stands for no reading.

    `order` lists the rows by series and time. Each cell is judged by the earlier values of its own series, so no
    cutoff is crossed. `saved` holds the series that used each code in training, which need not show it again. Without
    `searching`, only those are looked at.
    """
    if not (searching or saved):
        return {}
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not (present := [code for code in CODES if low - 0.01 <= code <= high + 0.01 and equals(values, code).any()]):
        return {}
    others = values[order]
    places = {code: np.flatnonzero(equals(others, code)) for code in present}
    others[np.concatenate(list(places.values()))] = np.nan
    found = {}
    for code, at in places.items():
        earlier = _EarlierValues(others, at, np.searchsorted(series, series[at]), code)
        missing = _is_evident(earlier) if searching else np.zeros(len(at), dtype=np.bool_)
        if code in saved:
            missing |= np.isin(series[at], saved[code]) & ~earlier.reached(_NEAR_SAVED)
        if missing.any():
            found[code] = order[at[missing]]
    return found


class _EarlierValues(NamedTuple):
    """The values that came before each cell that holds a code, in that cell's series."""

    values: Floats
    """(rows,) The column in order of series and time, with every well-known code blank."""
    at: Ints
    """(cells,) The row of each cell."""
    first: Ints
    """(cells,) The first row of each cell's series."""
    code: float

    def how_many(self, chosen: Bools) -> Ints:
        """Return, for each cell, how many earlier rows of its series are among the chosen ones."""
        rows = np.flatnonzero(chosen)
        return np.searchsorted(rows, self.at) - np.searchsorted(rows, self.first)

    def reached(self, share: float) -> Bools:
        """Return whether an earlier value came more than this share of the way from zero to the code."""
        return self.how_many(self.values < share * self.code if self.code < 0 else self.values > share * self.code) > 0

    def deviations(self) -> Floats:
        """Return how many standard deviations the code lies from the mean; infinite where nothing has varied."""
        # Bounded terms keep one series' size from costing the next its precision in the running sums.
        shares, count = np.nan_to_num(self.values / self.code).clip(-100, 100), self.how_many(~np.isnan(self.values))
        sums = (np.cumsum(each) for each in (shares, shares**2))
        mean, square = (ratio(each[self.at] - np.r_[0.0, each][self.first], count, 0.0) for each in sums)
        return ratio(np.abs(1 - mean), np.sqrt(np.maximum(square - mean**2, 0.0)), np.inf)

    def lead_to_code(self) -> Bools:
        """Return whether the code continues the line through the two values before it."""
        last, before = (self.values[np.maximum(self.at - back, self.first)] for back in (1, 2))
        return np.abs(self.code - (2 * last - before)) < 0.25 * np.abs(last - before)


def _is_evident(earlier: _EarlierValues) -> Bools:
    """Return which cells the earlier values show to be a code. Once shown, it stays one until the series nears it."""
    far = ~earlier.reached(_NEAR_NEGATIVE if earlier.code < 0 else _NEAR_POSITIVE)
    if not far.any():
        return far
    shown = far & (_is_far_below(earlier) if earlier.code < 0 else _is_far_above(earlier))
    return far & (latest(shown, np.searchsorted(earlier.at, earlier.first)) >= 0)


def _is_far_below(earlier: _EarlierValues) -> Bools:
    """Return which cells hold a negative code that lies too far below the earlier values to be one of them.

    A series that keeps above zero cannot take such a value, unless it is falling through zero.
    """
    young = earlier.how_many(~np.isnan(earlier.values)) < _FEWEST_FOR_FLOOR
    needed = np.select([earlier.reached(_SIGNED), young], [_DEVIATIONS_IF_SIGNED, _DEVIATIONS_IF_YOUNG], 0)
    return (earlier.deviations() >= needed) & ~earlier.lead_to_code()


def _is_far_above(earlier: _EarlierValues) -> Bools:
    """Return which cells hold a positive code that lies too far above the earlier values to be one of them.

    A row of nines is also a price or an order, so it is no code among values that are held or that end in nine.
    """
    values, code = earlier.values, earlier.code
    given = np.isfinite(values) & (values != 0)
    count = earlier.how_many(given)
    if code in _INTEGER_LIMITS:
        return count >= _FEWEST_FOR_POSITIVE
    sizes = np.where(given, np.abs(values), 0.0).clip(max=code)
    cents = np.round(100 * sizes).astype(np.int64)
    held = earlier.how_many(given & (sizes == np.roll(sizes, 1))) > 0.8 * count
    priced = earlier.how_many(np.isin(cents % 100, (95, 99)) | (cents % 1000 == 900)) > 0.5 * count
    counted = (earlier.how_many(cents % 100 != 0) == 0) & code.is_integer()
    times = _TIMES_PRICED if code in _PRICE_POINTS else _TIMES_MEASURED
    near = (earlier.how_many(sizes > code / times) > 0) | (counted & earlier.reached(1 / _TIMES_COUNTED))
    return (count >= _FEWEST_FOR_POSITIVE) & ~(near | held | priced)
