"""Numbers and words that stand for "no reading"."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.tables.source import Source, folded
from foreloom.tables.values import is_text, plain

CODES = (
    -99.0, -99.9, -99.99, -200.0, -999.0, -999.9, -999.25, -999.99, -6999.0, -7999.0, -9999.0, -9999.9, -9999.99,
    -32767.0, -32768.0, -99999.0, -999999.0, 999.0, 999.9, 999.99, 9999.0, 9999.9, 9999.99, 32767.0, 65535.0, 99999.0,
    999999.0,
)  # fmt: skip
_NEAR_NEGATIVE, _NEAR_POSITIVE = 0.5, 0.1
"""A series that has come this share of the way from zero to a code may really reach it."""
_EVIDENCE = 10
"""How many other values above zero must come before a positive code, as a price may well start at 999."""


def stated_for(source: Source, name: str, missing: tuple[str, ...]) -> list[str]:
    """The user's --missing values that apply to a column. Each is VALUE or COLUMN=VALUE."""
    scoped = [entry.rpartition("=") for entry in missing]
    return [value.strip() for column, _, value in scoped if not column or source.find(column) == source.find(name)]


def _number(text: str) -> float | None:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def stated_codes(stated: list[str]) -> list[float]:
    return [code for code in map(_number, stated) if code is not None]


def without_words(source: Source, missing: tuple[str, ...], ids: tuple[str, ...]) -> Source:
    """The table with the words that the user listed made blank. Ids are left as they are."""
    if not missing:
        return source
    table, kept = source.table, set(map(folded, ids))
    for i, name in enumerate(source.names):
        words = [word.lower() for word in stated_for(source, name, missing) if _number(word) is None]
        if words and is_text(table[name].type) and folded(name) not in kept:
            text = plain(table[name])
            listed = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(text)), pa.array(words))
            table = table.set_column(i, name, pc.if_else(listed, None, text))
    return replace(source, table=table)


def equals(values: Floats, code: float) -> Bools:
    """Also where the code was stored in single precision."""
    single = float(np.float32(code)) if abs(code) < 1e38 else code
    return values == code if single == code else (values == code) | (values == single)


def find_codes(values: Floats, order: Ints, series: Ints) -> dict[float, Ints]:
    """The rows where each well-known code stands far outside what its series had shown until then.

    `order` lists the rows by series and time. No later value is consulted, so no cutoff is crossed.
    """
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not (present := [code for code in CODES if low - 0.01 <= code <= high + 0.01 and equals(values, code).any()]):
        return {}
    others = values[order]
    places = {code: np.flatnonzero(equals(others, code)) for code in present}
    others[np.concatenate(list(places.values()))] = np.nan
    found = {}
    for code, at in places.items():
        first = np.searchsorted(series, series[at])
        near = np.flatnonzero(others < code * _NEAR_NEGATIVE if code < 0 else others > code * _NEAR_POSITIVE)
        far = np.searchsorted(near, at) == np.searchsorted(near, first)
        if code > 0 and far.any():
            shown = np.flatnonzero(others > 0)
            far &= np.searchsorted(shown, at) - np.searchsorted(shown, first) >= _EVIDENCE
        if far.any():
            found[code] = order[at[far]]
    return found
