"""Numbers written as text: with either decimal mark, grouped digits, signs of all kinds and units."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Bools, Floats, Ints

BLANKS = (
    "", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "null", "(null)", "none", "nil", "nat", "<na>", "missing", "\\n",
    "?", "-", "--", "---", "–", "—", ".", "..", "...", "…", ":", "/", "n/d", "k.a.", "缺失", "无",
    "#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#wert!",
    "n.d.", "н/д", "#н/д", "#знач!", "#дел/0!", "#valeur!", "#¡valor!", "#¡div/0!",
)  # fmt: skip
_CURRENCY = r"(?:us|[acr]|hk|nz)?\p{Sc}|usd|eur|gbp|chf|jpy|cny|rmb|inr|cad|aud|sek|nok|dkk|pln|kr\.?|rs\.?"
_NUMERAL = (
    rf"^(?P<lead>[-+( ]*)(?P<before>{_CURRENCY})?(?P<sign>[-+( ]*)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)"
    r"(?P<power>e[+-]?\d+)?(?P<minus>[-) ]*)"
    r"(?P<after>(?:m[23]|[\pL\p{Sc}%‰°])(?:[\pL\p{Sc}%°/. ]|m[23])*)?(?P<close>\)?)$"
)
_SPACED = r"^\d{1,3}(?:[ ']\d{3})+(?:[.,]\d*)?$"
_WITH_POINT = r"^(?:\d*|[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+)(?:\.\d*)?$"
_WITH_COMMA = r"^(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?$"
_STATUS = (
    r"(?:provis|prelim|estim|r[eé]vis|imput|vorl[aä]ufig|gesch[aä]tzt|voorlopig|stimat)[a-zéá]*|(?:prov|est|rev)\.?"
)
_LETTERS = r"[bcdefnprsuz]|b?d?e?p?u?"
"""The observation flags of Eurostat and SDMX, which are written in this order when there are several."""
_SURE_FLAG = rf"[*#†‡]+|[(\[](?:[a-z]{{1,2}}|{_STATUS})[)\]]|{_STATUS}"
_FLAGGED = rf"^(?P<number>.*?[^\s*#†‡])(?P<flag>(?:\s*(?i:{_SURE_FLAG}))+)\s*$"
_FOOTNOTED = r"^(?P<number>.*[\d%])(?P<flag>\s*(?:[⁽(]?[¹²³⁰⁴-⁹ᵃᵇᶜᵈᵉᵖʳ]+[⁾)]?|\[\d\d?\])|\s+\(\d\))\s*$"
_LETTERED = rf"^(?P<number>.*?\S)(?P<flag>\s+(?:{_LETTERS})|\s*[eprEPR])\s*$"
_WITHHELD = rf"^\s*(?:\*+|-{{2,}}|:\s*[a-z@]{{0,3}}|\((?:D|NA|X)\)|\[[cxz]\])(?:\s+(?i:{_SURE_FLAG}))?\s*$"
FLAG_CELL = re.compile(rf"(?i:{_STATUS})|\([a-z]\)|\[[a-z]\]|[bepru]")
"""A cell that holds only a flag, which a separator has parted from its number."""
_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "infinity": np.inf, "-inf": -np.inf, "-infinity": -np.inf}


class Numerals(NamedTuple):
    """The value of each text under each decimal mark, as arrays of shape (texts,).

    A value is NaN for a blank, and where that mark cannot have been meant.
    """

    point: Floats
    comma: Floats
    blank: Bools
    unit: np.ndarray
    """The unit that is written beside each number, such as "kw" or "%"."""
    flagged: Bools
    """Whether each number has a flag, as in "5400 p" and "12.3*", or a flag stands in for it, as in ": c"."""

    @property
    def valid(self) -> Bools:
        """Whether each text is a number under either mark."""
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @property
    def ambiguous(self) -> Bools:
        """Whether each value depends on a mark that its text does not show, as that of 1.234 does."""
        return (self.point < self.comma) | (self.point > self.comma)

    def marks(self) -> set[str]:
        """Return the decimal marks that some number can only be read with."""
        point, comma = ~np.isnan(self.point), ~np.isnan(self.comma)
        return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}

    def values(self, mark: str) -> Floats:
        """Return the values under a decimal mark, or under the other where a text allows only that."""
        first, second = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        return np.where(np.isnan(first), second, first)


def trimmed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return text in lower case without padding, and null where it stands for a blank."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    return pc.if_else(pc.is_in(text, pa.array(BLANKS)), None, text)


def matches(text: pa.Array, pattern: str) -> Bools:
    """Return whether each text holds a match of a regular expression. A null never does."""
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def named_groups(match: pa.StructArray) -> dict[str, pa.Array]:
    """Return the text of each group of a regular expression by its name. It is empty where nothing matched."""
    return {field.name: column.fill_null("") for field, column in zip(match.type, match.flatten(), strict=True)}


def simplified(text: pa.Array) -> pa.Array:
    """Return text without accents, full-width forms, typographic signs, or the guards that spreadsheets add."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_normalize(text, "NFKD")
        for pattern, plain in ((r"[\p{Mn}\p{Cf}]", ""), ("[−–‐]", "-"), ("’", "'")):
            text = pc.replace_substring_regex(text, pattern, plain)
    return pc.utf8_trim(text, "='\" \0")


def read_numerals(text: pa.Array) -> Numerals:
    """Read the cells of one column. Whether a letter is a flag or a unit depends on the other cells."""
    written = _read_with_units(text)
    if not len(unsure := np.flatnonzero((written.unit != "") | ~(written.valid | written.blank))):
        return written
    cells = text.take(unsure)
    withheld = unsure[matches(cells, _WITHHELD)]
    written.blank[withheld] = written.flagged[withheld] = True
    for pattern in (_FLAGGED, _FOOTNOTED, _LETTERED):
        number, flag = pc.extract_regex(cells, pattern).flatten()
        if number.null_count == len(number):
            continue
        cells, flags = (
            pc.coalesce(number, cells),
            np.asarray(pc.utf8_lower(pc.utf8_trim_whitespace(flag)).fill_null("")),
        )
        bare = _read_with_units(cells)
        chosen = _are_flags(written, unsure, bare, flags) if pattern == _LETTERED else bare.valid & (flags != "")
        at = unsure[chosen]
        written.point[at], written.comma[at] = bare.point[chosen], bare.comma[chosen]
        written.unit[at], written.flagged[at] = bare.unit[chosen], True
    return written


def _are_flags(written: Numerals, places: Ints, bare: Numerals, letters: np.ndarray) -> Bools:
    """Return which letters are flags rather than units, such as b for billions, or p for pence among pounds."""
    lettered = bare.valid & (letters != "")
    others = written.valid
    others[places[lettered]] = False
    never_units = np.isin(letters, ("e", "p", "r")) | (np.char.str_len(letters.astype(str)) > 1)
    if not others.any():  # The same letter on every number is as good as a unit.
        mixed = len(set(letters[lettered])) > 1 and never_units[lettered].any()
        return lettered & mixed
    sizes, own = np.abs(written.values(".")[others]), np.abs(bare.values("."))
    in_scale = (own >= sizes.min() / 10) & (own <= sizes.max() * 10)
    units = set(written.unit[others])
    return lettered & (never_units | in_scale) & np.array([unit in units for unit in bare.unit])


def _read_with_units(text: pa.Array) -> Numerals:
    """Read each text as a number with an optional sign, currency and unit, but no flag."""
    text = trimmed(text)
    blank = np.asarray(text.is_null()) | matches(text, r"^\p{Sc}\s*-$")
    match = pc.extract_regex(simplified(text), _NUMERAL)
    part = named_groups(match)
    digits = part["digits"]
    digits = pc.if_else(matches(digits, _SPACED), pc.replace_substring_regex(digits, "[ ']", ""), digits)
    nothing = pa.scalar("", digits.type)
    signs = pc.binary_join_element_wise(*(part[name] for name in ("lead", "sign", "minus", "close")), nothing)
    signs = pc.replace_substring(signs, " ", "")
    usable = np.asarray(match.is_valid()) & matches(signs, r"^([+-]|\(\))?$")
    usable &= ~matches(text, r"\d[\s.,]*\p{No}")  # Simplifying would make a raised digit one of the number's own.
    sign, powered = np.where(matches(signs, "[-(]"), -1.0, 1.0), matches(part["power"], ".")

    def read(pattern: str, grouping: str) -> Floats:
        fits = usable & matches(digits, pattern) & ~(powered & matches(digits, f"[{grouping}]"))
        plain = pc.replace_substring(pc.replace_substring(digits, grouping, ""), ",", ".")
        whole = pc.binary_join_element_wise(plain, part["power"], nothing)
        return sign * np.asarray(pc.if_else(fits, whole, None).cast(pa.float64()))

    point, comma = read(_WITH_POINT, ","), read(_WITH_COMMA, ".")
    words = np.asarray(pc.index_in(text, pa.array(list(_WORDS))).fill_null(-1))
    point[words >= 0] = comma[words >= 0] = np.array(list(_WORDS.values()))[words[words >= 0]]
    unit = pc.utf8_trim_whitespace(pc.binary_join_element_wise(part["before"], part["after"], nothing))
    return Numerals(point, comma, blank, np.array(unit), np.zeros_like(blank))


def odd_units(numerals: Numerals) -> Bools:
    """Return which numbers cannot be compared with the rest, such as 1.2k among 950s, or 3 MW among kW."""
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
