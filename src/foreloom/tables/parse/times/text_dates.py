"""Times written as text."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.tables.calendar.instants import DAY, HOUR, MINUTE, SECOND, DateOrder, date_of, months_of
from foreloom.tables.parse.numbers import matches, named_groups, simplified
from foreloom.tables.parse.times.centuries import Years, with_centuries
from foreloom.tables.parse.times.week_numbers import week_start

_MONTH_NAMES = (
    "january januar janner janvier enero gennaio janeiro januari января январь styczen stycznia ocak",
    "february februar fevrier febrero febbraio fevereiro februari февраля февраль luty lutego subat",
    "march marz maerz mrz mars marzo marco maart mrt марта marzec marca mart marts maret",
    "april avril abril aprile апреля апрель kwiecien kwietnia nisan",
    "may mai mayo maggio maio mei мая маи maja mayıs",
    "june juni juin junio giugno junho июня июнь czerwiec czerwca haziran",
    "july juli juillet julio luglio julho июля июль lipiec lipca temmuz",
    "august aout agosto augustus августа sierpien sierpnia agustos augusti agustus",
    "september septembre septiembre settembre setembro сентября сентябрь wrzesien wrzesnia eylul",
    "october oktober octobre octubre ottobre outubro октября октябрь pazdziernika ekim",
    "november novembre noviembre novembro ноября ноябрь listopada kasım",
    "december dezember decembre diciembre dicembre dezembro декабря декабрь grudzien grudnia aralık desember",
)
"""The names of each month, without accents.

They are in English, German, French, Spanish, Italian, Portuguese, Dutch, Russian, Polish, Turkish, Indonesian and the
Scandinavian languages.
"""
_MONTHS = {
    name[:length]: float(month)
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
} | {f"{month}月": float(month) for month in range(1, 13)}
_PART = r"\d{1,4}|[a-zа-яı]{3,12}"
_ZONES = {"cet": 1, "cest": 2, "mez": 1, "mesz": 2, "bst": 1, "eet": 2, "eest": 3, "est": -5, "edt": -4, "cdt": -5,
          "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "jst": 9, "aest": 10, "aedt": 11}  # fmt: skip
_CLOCK = (
    r"(?P<hour>\d{1,2})(?:[:.时h](?P<minute>\d{1,2})?(?:[:.分](?P<second>\d{1,2}(?:[.,]\d+)?)?秒?)?)?"
    r"\s*(?P<half>[ap])?(?:\.?m\.?)?\s*"
    rf"(?P<offset>z|utc|gmt|{'|'.join(_ZONES)}|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?)?"
)
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[,. ]+)?"
    rf"(?P<a>{_PART})(?:st|nd|rd|th|er)?[-/.,年m ]+?(?P<b>{_PART})(?:st|nd|rd|th|月)?"
    rf"(?:[-/.,月 ]+(?P<c>\d{{1,4}})[日.]?(?:[t,_: ]+{_CLOCK})?)?$"
)
_WHOLE_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d\d+"
_RESPELLINGS = (
    (r"([\d日.]) ?(?:\((?:\pL{1,2}|mon|tue|wed|thu|fri|sat|sun)\)|\*+$)", r"\1"),  # A weekday or a flag.
    (rf"^({_WHOLE_DATE}),? (?:mon|tue|wed|thu|fri|sat|sun)[a-z]*", r"\1"),
    (rf"^(?:\pL{{2,3}}\.?|\pL[\pL-]+\.?,) ({_WHOLE_DATE}|\d\d?\.? \pL{{3}})", r"\1"),
    (r"(\d) ?(?:г\.?|года|r\.|uhr)( |,|$)", r"\1\2"),
    (r"^(\d{4})\p{Hangul}+ ?(\d\d?)\p{Hangul}+ ?(\d\d?)\p{Hangul}+", r"\1-\2-\3"),
    (r"^(\d{4})\p{Hangul}+ ?(\d\d?)\x{110b}\x{116f}\x{11af}$", r"\1-\2"),  # Simplifying takes 월 apart.
    (r"(\d)時", r"\1时"),
    (r"([ap])\. m\.", r"\1m"),
    (r" '(\d\d)$", r" \1"),
    (r"^(\d{4})[_m](\d\d)[_d](\d\d)", r"\1-\2-\3"),
    (r"^(\d{4}-\d\d-\d\d)(?:-(\d\d)|[-_ t](\d\d)-?(\d\d))$", r"\1 \2\3:\4"),
    (rf"^(\d\d?:[\d:]+(?: ?[ap]m)?),? ({_WHOLE_DATE})$", r"\2 \1"),
    (r"^([^:]+) - (\d\d?:\d\d)", r"\1 \2"),
    (r"^fy ?(\d{4})$", r"\1-1"),
    *((rf"^(?:(\d{{4}})[- ]?[sh]{half}|[sh]{half}[- /](\d{{4}}))$", rf"\1\2-{6 * half - 5}") for half in (1, 2)),
    (r" (?:- |to |~ ?)\d.*$", ""),  # A period is labelled by its start.
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)[t_ ](\d\d)(\d\d)(\d\d)?(\D.*)?$", r"\1-\2-\3 \4:\5:0\6\7"),
    (r":0(\d\d)", r":\1"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)([t_ ].*)?$", r"\1-\2-\3\4"),
    (r"^(\d\d?)([a-z]{3})(\d\d)", r"\1 \2 \3"),
    (r"^((?:[a-z]+ )?[a-z]+ +\d+) (\d+:.*) (\d{4})$", r"\1 \3 \2"),
    (r" (?:de|of|at) ", " "),
    (r"日(\d)", r"日 \1"),
    (r" ?上午 ?(.*)$", r" \1 am"),
    (r" ?下午 ?(.*)$", r" \1 pm"),
    *(
        (
            rf"^(?:(\d{{4}})[-/年 ]*(?:[qtk]{q}|第?{q}季度)|(?:[qtk]{q}|{q}[qt]|{q}\. ?quartal)[- /]?(\d{{4}}))$",
            rf"\1\2-{3 * q - 2}",
        )
        for q in (1, 2, 3, 4)
    ),
    *(
        (rf"^(?:(\d\d)[- ]?q{q}|(?:q{q}|{q}q)[-/ ']*(\d\d))$", rf"{month} \1\2")
        for q, month in enumerate(("jan", "apr", "jul", "oct"), 1)
    ),
)
"""Patterns and their replacements, which turn other ways to write a time into one that `_DATE` matches."""
_ANY_RESPELLING = "|".join(pattern for pattern, _ in _RESPELLINGS)
_TIME_OF_DAY = rf"^{_CLOCK}$"
_WEEK_MARK = r"(?:[kc]?w|wk|week|woche|semaine|semana) ?"
_YEAR_THEN_WEEK = rf"^(?:(\d{{4}})[-/_ 年]*|(\d\d)-)(?:{_WEEK_MARK}(\d\d?)|s(\d\d)|第?(\d\d?)[周週])$"
_WEEK_THEN_YEAR = rf"^{_WEEK_MARK}(\d\d?)[-/_., ]+(\d{{4}})$"
_MONTH_AND_TWO_DIGITS = r"^(?:(?P<month>\d\d?)/(?P<after>\d\d)|(?P<before>\d\d)[- ](?P<name>[a-z]{3,10}))$"
_TWO_YEARS = r"^(?:fy ?)?(?P<first>(?:1[89]|20)\d\d)[-/](?P<second>\d\d|\d{4})$"
_YEAR_AND_NUMBER = r"^(?P<year>\d{4}|\d\d)[-/_ ](?P<week>\d\d?)$"


class ParsedDates(NamedTuple):
    """One way to read some texts as times. The arrays have one entry for each text, and times are in microseconds."""

    order: DateOrder
    wall: Ints
    valid: Bools
    has_clock: bool = False
    offsets: Floats | None = None
    """(texts,) The offset from UTC, or NaN where a text has none. It is None where no text has one."""
    short_years: Ints = np.empty(0, dtype=np.int64)
    """The years that were written with two digits, as they were written."""


def parse_dates(text: pa.Array, order: DateOrder | None = None, near: Years | None = None) -> list[ParsedDates]:
    """Read trimmed, lower-case text in each order of day, month and year, or only in the given order.

    Two-digit years are placed near the years `near`, where those are known.
    """
    try:
        wall = pc.utf8_upper(text).cast(pa.timestamp("us")).cast(pa.int64()).to_numpy()
        has_clock = pc.max(pc.utf8_length(text)).as_py() > len("2000-01-01")
        return [ParsedDates("ymd", wall, np.ones(len(wall), dtype=np.bool_), has_clock)]
    except pa.ArrowInvalid:
        pass
    text = _without_second_years(simplified(text))
    if weeks := written_weeks(text):
        start, valid = week_start(with_centuries(weeks[0], near), weeks[1])
        return [ParsedDates("ymd", start, valid)]
    if months := _months_of_short_years(text, near):
        return [months]
    if matches(text, _ANY_RESPELLING).any():
        for pattern, plain in _RESPELLINGS:
            text = pc.replace_substring_regex(text, pattern, plain)
    fields = _Fields(pc.extract_regex(text, _DATE))
    return [fields.read(each, near) for each in ([order] if order else ("ymd", "dmy", "mdy"))]


def _without_second_years(text: pa.Array) -> pa.Array:
    """Return financial years such as 2009-10 and 2010/11 as the January of their first year, and other text as it is.

    Either could be a month, but no run of months has the next year's digits in every cell.
    """
    if not matches(text[:1000], _TWO_YEARS).any():
        return text
    first, second = map(_numbers, pc.extract_regex(text, _TWO_YEARS).flatten())
    first, second = first[np.isfinite(first)], second[np.isfinite(first)] % 100
    if ((first + 1) % 100 != second).any() or (np.ptp(first) == 0 and 1 <= second[0] <= 12):
        return text
    return pc.replace_substring_regex(text, _TWO_YEARS, r"\1-1")


def _months_of_short_years(text: pa.Array, near: Years | None) -> ParsedDates | None:
    """Read text such as 03/55 or 55-Mar as months, if it cannot well be days that are written without their year."""
    if not len(text) or matches(text[:1000], _MONTH_AND_TWO_DIGITS).mean() < 0.9:
        return None
    number, after, before, name = pc.extract_regex(text, _MONTH_AND_TWO_DIGITS).flatten()
    year, month = np.fmax(_numbers(after), _numbers(before)), np.fmax(_numbers(number), month_numbers(name))
    is_short = np.isfinite(year) & (month >= 1) & (month <= 12)
    if is_short.mean() < 0.9:
        return None
    short_years = year[is_short].astype(np.int64)
    wall, valid = date_of(with_centuries(year, near, is_short), month, np.ones_like(year))
    months = np.unique(months_of(wall[is_short]))
    may_be_days = short_years.min() >= 1 and short_years.max() <= 31
    is_unbroken = len(months) > max(12, 0.95 * (months[-1] - months[0])) and len(np.unique(short_years)) < 28
    if near is None and (len(months) < 4 or (may_be_days and not is_unbroken)):
        return None
    return ParsedDates("ymd", wall, valid & is_short, short_years=short_years)


def _numbers(text: pa.Array) -> Floats:
    """Return the number in each text, or NaN."""
    text = pc.replace_substring(text, ",", ".")
    return pc.if_else(pc.match_substring_regex(text, r"^\d"), text, None).cast(pa.float64()).to_numpy(False)


def month_numbers(text: pa.Array) -> Floats:
    """Return the number, from 1, of the month that each simplified text names, as jan, marz and 3月 do, or NaN."""
    names = pc.utf8_rtrim(text, ".")
    return pa.array(_MONTHS.values()).take(pc.index_in(names, pa.array(list(_MONTHS)))).to_numpy(False)


def written_weeks(text: pa.Array, stated: bool = False) -> tuple[Floats, Floats] | None:
    """Return the years and the weeks of text such as 2024-W05, or None if it holds no weeks. NaN marks other text.

    Text such as 2024-05 holds weeks if that is `stated`, or if many of its numbers are too high for months.
    """
    if not matches(simplified(text[:1000]), f"{_YEAR_THEN_WEEK}|{_WEEK_THEN_YEAR}|{_YEAR_AND_NUMBER}").any():
        return None
    text = simplified(text)
    bare = pc.replace_substring_regex(text, _YEAR_THEN_WEEK, r"\1\2-\3\4\5")
    bare = pc.replace_substring_regex(bare, _WEEK_THEN_YEAR, r"\2-\1")
    year, week = map(_numbers, pc.extract_regex(bare, _YEAR_AND_NUMBER).flatten())
    is_marked = not bare.equals(text)
    # Financial years such as 2019-20 have one number each, which does not run on.
    high = np.unique((year * 100 + week)[(year >= 1000) & (week > 12) & (week <= 54)])
    runs_on = np.count_nonzero(np.diff(high) <= 2) > 0.1 * len(text.unique())
    return (year, week) if stated or is_marked or runs_on else None


def times_of_day(text: pa.Array) -> tuple[Ints, Bools]:
    """Return text such as 13:30, 1 pm or 13:00-14:00 as microseconds from midnight, and which texts were such."""
    text = pc.replace_substring_regex(
        simplified(text), r"^(?:(?:1899-12-3[01]|1900-01-01) )?(.+?)(?: ?[-~] ?\d.*)?$", r"\1"
    )
    fields = _Fields(pc.extract_regex(text, _TIME_OF_DAY))
    return fields.clock, fields.matched & matches(text, r"[:时h]|[ap]\.?m|\..*\.")


def _offset(text: str) -> float:
    """Return the microseconds from UTC that a text such as +05:30 or cet gives, or NaN for an empty text."""
    if text in _ZONES:
        return _ZONES[text] * HOUR
    digits = "".join(filter(str.isdigit, text)).ljust(4, "0")
    return (-1 if "-" in text else 1) * (int(digits[:2]) * HOUR + int(digits[2:]) * MINUTE) if text else np.nan


class _Fields:
    """The groups that a pattern found in each text, with the time of day and the offset from UTC that they give."""

    def __init__(self, match: pa.StructArray) -> None:
        self.matched = match.is_valid().to_numpy(zero_copy_only=False)
        self.text = named_groups(match)
        hour, minute, second = (_numbers(self.text[name]) for name in ("hour", "minute", "second"))
        self.has_clock = bool(np.isfinite(hour).any())
        hour, minute, second = np.nan_to_num([hour, minute, second])
        half = self.text["half"].to_numpy(zero_copy_only=False)
        self.matched &= (hour <= np.where(half == "", 24, 12)) & (minute < 60) & (second < 61)
        hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
        self.clock = np.round(hour * HOUR + minute * MINUTE + second * SECOND).astype(np.int64)
        encoded = self.text["offset"].dictionary_encode()
        offsets = np.array([_offset(text) for text in encoded.dictionary.to_pylist()], dtype=float)
        self.offsets = offsets[encoded.indices] if np.isfinite(offsets).any() else None

    def read(self, order: DateOrder, near: Years | None) -> ParsedDates:
        """Return the dates that the groups give in one order of day, month and year."""
        a, b, c = (_numbers(self.text[name]) for name in "abc")
        a_name, b_name = (month_numbers(self.text[name]) for name in "ab")
        a_digits, b_digits, c_digits = (pc.utf8_length(self.text[name]).to_numpy() for name in "abc")
        # A four-digit year in front or a month's name settles a row's order, whatever the file's is.
        year_first = np.isnan(a_name) & ((a_digits == 4) | ((order == "ymd") & (c_digits < 3) & np.isnan(b_name)))
        month_first = ~year_first & (np.isfinite(a_name) | (c_digits == 0) | ((order == "mdy") & np.isnan(b_name)))
        settled = year_first | np.isfinite(a_name) | np.isfinite(b_name) | (c_digits == 0)
        month = np.where(month_first, np.fmax(a, a_name), np.fmax(b, b_name))
        year = np.where(year_first, a, np.where(c_digits == 0, b, c))
        year_digits = np.where(year_first, a_digits, np.where(c_digits == 0, b_digits, c_digits))
        day = np.where(c_digits == 0, 1, np.where(year_first, c, np.where(month_first, b, a)))
        valid = self.matched & (settled | (order != "ymd"))
        valid &= (year_digits == 4) | ((year_digits == 2) & ((c_digits > 0) | np.isfinite(a_name)))
        is_short = valid & (year_digits == 2) & np.isfinite(year)
        date, exists = date_of(with_centuries(year, near, is_short), month, day)
        short_years = year[is_short].astype(np.int64)
        return ParsedDates(order, date + self.clock, valid & exists, self.has_clock, self.offsets, short_years)


def regularity(wall: Ints, sub_daily: bool) -> float:
    """Return the share of the steps between dates that are the commonest step, in days or in months."""
    days = np.unique(wall // DAY)
    if len(days) < 2:
        return 1.0
    steps = [np.diff(days), np.diff(months_of(days * DAY))]
    if sub_daily or len(np.unique(wall)) >= 2 * len(days):  # Nobody records all through one day of each month.
        return float(np.mean(steps[0] == 1))
    return max(np.unique(each, return_counts=True)[1].max() / len(each) for each in steps if each.min() > 0)
