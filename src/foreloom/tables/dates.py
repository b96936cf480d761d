"""Times written as text."""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Bools, Ints
from foreloom.tables.units import DAY, HOUR, MINUTE, SECOND, month_start, months_of

DateOrder = Literal["ymd", "dmy", "mdy"]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PART = r"\d{1,4}|[a-z]{3,9}"
_CLOCK = (
    r"(?P<hour>\d{1,2})(?:[:.时h](?P<minute>\d{1,2})?(?:[:.分](?P<second>\d{1,2}(?:[.,]\d+)?)?秒?)?)?"
    r"\s*(?P<half>[ap])?(?:\.?m\.?)?\s*(?P<offset>z|utc|gmt|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?)?"
)
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[,. ]+)?"
    rf"(?P<a>{_PART})(?:st|nd|rd|th)?[-/.,年m ]+(?P<b>{_PART})(?:st|nd|rd|th|月)?"
    rf"(?:[-/.,月 ]+(?P<c>\d{{1,4}})[日.]?(?:[t,_ ]+{_CLOCK})?)?$"
)


class Written(NamedTuple):
    """One way to read some text as times. All arrays are microseconds, one for each text."""

    order: DateOrder
    wall: Ints
    valid: Bools
    offsets: np.ndarray
    """From UTC; NaN where none is written."""
    has_clock: bool


def readings(text: pa.Array, order: DateOrder | None = None) -> list[Written]:
    """The text, trimmed and in lower case, read in each order of day, month and year, or in the one given."""
    try:
        wall = pc.utf8_upper(text).cast(pa.timestamp("us")).cast(pa.int64()).to_numpy()
        has_clock = pc.max(pc.utf8_length(text)).as_py() > len("2000-01-01")
        return [Written("ymd", wall, np.ones(len(wall), dtype=np.bool_), np.full(len(wall), np.nan), has_clock)]
    except pa.ArrowInvalid:
        pass
    for quarter in range(1, 5):
        pattern = rf"^(?:(\d{{4}})[- ]?q{quarter}|q{quarter}[- /](\d{{4}}))$"
        text = pc.replace_substring_regex(text, pattern, rf"\1\2-{3 * quarter - 2}")
    fields = _Fields(pc.extract_regex(text, _DATE))
    return [fields.read(each) for each in ([order] if order else ("ymd", "dmy", "mdy"))]


class _Fields:
    def __init__(self, match: pa.StructArray) -> None:
        self.matched = match.is_valid().to_numpy(zero_copy_only=False)
        self.text = {
            field.name: column.fill_null("") for field, column in zip(match.type, match.flatten(), strict=True)
        }
        hour, minute, second = (self._number(name) for name in ("hour", "minute", "second"))
        self.has_clock = bool(np.isfinite(hour).any())
        hour, minute, second = np.nan_to_num([hour, minute, second])
        half = self.text["half"].to_numpy(zero_copy_only=False)
        self.matched &= (hour <= np.where(half == "", 24, 12)) & (minute < 60) & (second < 61)
        hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
        self.clock = np.round(hour * HOUR + minute * MINUTE + second * SECOND).astype(np.int64)
        self.offsets = self._offsets()

    def _number(self, name: str) -> np.ndarray:
        text = pc.replace_substring(self.text[name], ",", ".")
        return pc.if_else(pc.match_substring_regex(text, r"^\d"), text, None).cast(pa.float64()).to_numpy(False)

    def _offsets(self) -> np.ndarray:
        def parse(text: str) -> float:
            digits = "".join(filter(str.isdigit, text)).ljust(4, "0")
            return (-1 if "-" in text else 1) * (int(digits[:2]) * HOUR + int(digits[2:]) * MINUTE) if text else np.nan

        encoded = self.text["offset"].dictionary_encode()
        return np.array([parse(text) for text in encoded.dictionary.to_pylist()], dtype=float)[encoded.indices]

    def read(self, order: DateOrder) -> Written:
        a, b, c = (self._number(name) for name in "abc")
        named = [pc.index_in(pc.utf8_slice_codeunits(self.text[name], 0, 3), pa.array(_MONTHS)) for name in "ab"]
        a_name, b_name = (index.cast(pa.float64()).to_numpy(False) + 1 for index in named)
        a_digits, b_digits, c_digits = (pc.utf8_length(self.text[name]).to_numpy() for name in "abc")
        # A four-digit year in front or a month's name settles a row's order, whatever the file's is.
        year_first = np.isnan(a_name) & ((a_digits == 4) | ((order == "ymd") & (c_digits < 3) & np.isnan(b_name)))
        month_first = ~year_first & (np.isfinite(a_name) | (c_digits == 0) | ((order == "mdy") & np.isnan(b_name)))
        settled = year_first | np.isfinite(a_name) | np.isfinite(b_name) | (c_digits == 0)
        month = np.where(month_first, np.fmax(a, a_name), np.fmax(b, b_name))
        year = np.where(year_first, a, np.where(c_digits == 0, b, c))
        year_digits = np.where(year_first, a_digits, np.where(c_digits == 0, b_digits, c_digits))
        day = np.where(c_digits == 0, 1, np.where(year_first, c, np.where(month_first, b, a)))
        valid = self.matched & (settled | (order != "ymd")) & (month >= 1) & (month <= 12) & (day >= 1)
        valid &= (year_digits == 4) | ((year_digits == 2) & ((c_digits > 0) | np.isfinite(a_name)))
        valid &= np.isfinite(year)
        year = np.where(year_digits == 2, year + np.where(year < 69, 2000, 1900), year)
        months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
        date = month_start(months) + (np.where(valid, day, 1).astype(np.int64) - 1) * DAY
        return Written(order, date + self.clock, valid & (months_of(date) == months), self.offsets, self.has_clock)


def regularity(wall: Ints) -> float:
    """The share of the steps between dates that are the commonest step, in days or in months."""
    days = np.unique(wall // DAY)
    if len(days) < 2:
        return 1.0
    steps = [np.diff(days), np.diff(months_of(days * DAY))]
    return max(np.unique(each, return_counts=True)[1].max() / len(each) for each in steps if each.min() > 0)
