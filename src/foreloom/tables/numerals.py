"""Numbers written as text: with either decimal mark, grouped digits, signs of all kinds and units."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Bools, Floats

BLANKS = (
    "", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "null", "(null)", "none", "nil", "nat", "<na>", "missing", "\\n",
    "?", "-", "--", "---", "–", "—", ".", "..", "...", "…", ":", "/", "n/d", "k.a.", "缺失", "无",
    "#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#wert!",
)  # fmt: skip
_CURRENCY = r"(?:us|[acr]|hk|nz)?\p{Sc}|usd|eur|gbp|chf|jpy|cny|rmb|inr|cad|aud|sek|nok|dkk|pln|kr\.?|rs\.?"
_NUMERAL = (
    rf"^(?P<lead>[-+( ]*)(?P<before>{_CURRENCY})?(?P<sign>[-+( ]*)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)"
    r"(?P<power>e[+-]?\d+)?(?P<minus>[-) ]*)(?P<after>[\pL\p{Sc}%‰°](?:[\pL\p{Sc}%°/. ]|m[23])*)?(?P<close>\)?)$"
)
_SPACED = r"^\d{1,3}(?:[ ']\d{3})+(?:[.,]\d*)?$"
_WITH_POINT = r"^(?:\d*|[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+)(?:\.\d*)?$"
_WITH_COMMA = r"^(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?$"
_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "infinity": np.inf, "-inf": -np.inf, "-infinity": -np.inf}


class Numerals(NamedTuple):
    """Each text's value under each decimal mark; NaN for a blank, or where that mark cannot have been meant."""

    point: Floats
    comma: Floats
    blank: Bools
    unit: np.ndarray
    """What is written beside each number, such as "kw" or "%"."""

    @property
    def valid(self) -> Bools:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @property
    def open(self) -> Bools:
        """Where the mark matters and the text does not show it, as in 1.234."""
        return (self.point < self.comma) | (self.point > self.comma)

    def marks(self) -> set[str]:
        """The decimal marks that some number can only be read with."""
        point, comma = ~np.isnan(self.point), ~np.isnan(self.comma)
        return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}

    def values(self, mark: str) -> Floats:
        first, second = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        return np.where(np.isnan(first), second, first)


def trimmed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text in lower case without padding, and null where it stands for a blank."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    return pc.if_else(pc.is_in(text, pa.array(BLANKS)), None, text)


def matches(text: pa.Array, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def simplified(text: pa.Array) -> pa.Array:
    """Text without accents, full-width forms, typographic signs, or the guards that spreadsheets put round it."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_normalize(text, "NFKD")
        for pattern, plain in ((r"[\p{Mn}\p{Cf}]", ""), ("[−–‐]", "-"), ("’", "'")):
            text = pc.replace_substring_regex(text, pattern, plain)
    return pc.utf8_trim(text, "='\" \0")


def read_numerals(text: pa.Array) -> Numerals:
    text = trimmed(text)
    blank = np.asarray(text.is_null()) | matches(text, r"^\p{Sc}\s*-$")
    match = pc.extract_regex(simplified(text), _NUMERAL)
    part = {field.name: column.fill_null("") for field, column in zip(match.type, match.flatten(), strict=True)}
    digits = part["digits"]
    digits = pc.if_else(matches(digits, _SPACED), pc.replace_substring_regex(digits, "[ ']", ""), digits)
    signs = pc.binary_join_element_wise(*(part[name] for name in ("lead", "sign", "minus", "close")), _like(digits, ""))
    signs = pc.replace_substring(signs, " ", "")
    usable = np.asarray(match.is_valid()) & matches(signs, r"^([+-]|\(\))?$")
    sign, powered = np.where(matches(signs, "[-(]"), -1.0, 1.0), matches(part["power"], ".")

    def read(pattern: str, grouping: str) -> Floats:
        fits = usable & matches(digits, pattern) & ~(powered & matches(digits, f"[{grouping}]"))
        plain = pc.replace_substring(pc.replace_substring(digits, grouping, ""), ",", ".")
        whole = pc.binary_join_element_wise(plain, part["power"], _like(digits, ""))
        return sign * np.asarray(pc.if_else(fits, whole, None).cast(pa.float64()))

    point, comma = read(_WITH_POINT, ","), read(_WITH_COMMA, ".")
    words = np.asarray(pc.index_in(text, pa.array(list(_WORDS))).fill_null(-1))
    point[words >= 0] = comma[words >= 0] = np.array(list(_WORDS.values()))[words[words >= 0]]
    unit = pc.utf8_trim_whitespace(pc.binary_join_element_wise(part["before"], part["after"], _like(digits, "")))
    return Numerals(point, comma, blank, np.asarray(unit))


def odd_units(numerals: Numerals) -> Bools:
    """Numbers that cannot be compared with the rest, as 1.2k among 950s, or 3 MW among kW."""
    counted = numerals.valid & (numerals.values(".") != 0)
    if not (numerals.unit[counted] != "").any():
        return np.zeros(len(counted), dtype=np.bool_)
    units, which = np.unique(numerals.unit[counted].astype(str), return_inverse=True)
    counts, odd = np.bincount(which), counted.copy()
    money = matches(pa.array(units), f"^(?:{_CURRENCY})$")
    if money.any():  # A currency sign may be left off, as it scales nothing.
        odd[counted] = (which != np.argmax(counts * money)) & (units[which] != "")
    else:
        odd[counted] = which != np.argmax(counts)
    return odd


def _like(text: pa.Array, value: str) -> pa.Scalar:
    return pa.scalar(value, text.type)
