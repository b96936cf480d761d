"""What a column's name suggests about time. Values come first, and a name settles only what they leave open."""

import re

from foreloom.tables.calendar.instants import TimeFormat
from foreloom.tables.parse.times.date_fields import Part, Parts
from foreloom.tables.source import folded

_PART_NAMES: dict[Part, str] = {
    "year": "year|yr|yy|yyyy|年份?|jahr|ano|año|anno|année|annee",
    "quarter": "quarter|qtr|季度|quartal|trimestre",
    "month": "month|mo|mon|mnth|mm|月份?|monat|mes|mês|mese|mois",
    "week": "(iso |mmwr |epi ?)?week( of year| no| number)?|wk|ww|kw|周|週|woche|semaine|semana",
    "yearday": "doy|day ?of ?year|yday|julian( day)?",
    "day": "day( ?of ?month)?|dy|dd|日|tag|dia|día|giorno|jour",
    "hour": "hour( ?(ending|beginning|of ?day))?|hr|he|hh|hhmm|hrmn|time|小时|时|时刻|时间|stunde|hora|ora|heure",
    "minute": "minute|min|mi|mn|分钟?|minuto",
    "second": "second|sec|ss|秒",
}
"""The names of each part. A short table has too few values to show what its columns are."""
_UNIT = r"(s|ms|sec|seconds|min|minutes|h|hours|d|days|utc)"
_TIME = rf"(ds|time|date|timestamp|date ?time|时间|日期|zeit|datum|elapsed( time)?) ?([\[(]?{_UNIT}[\])]?)?"
_COUNT = rf"(t|step|time ?(step|idx|index)|period|sample|cycle)s? ?{_UNIT}?|.*([\[(]{_UNIT}[\])]| (s|ms|sec))"
_DATED = r"date|day|month|datum|fecha|日期"
_TIMED = _DATED + r"|time|stamp|epoch|period|week|zeit|时间|^(ds|ts|dt)$"


def _words(name: str) -> str:
    return folded(re.sub(r"[_#.-]", " ", name))


def is_time(name: str) -> bool:
    """Return whether a name means the time and nothing else."""
    return bool(re.fullmatch(_TIME, _words(name)))


def is_dated(name: str) -> bool:
    """Return whether a name has a word for a date, a day or a month in it."""
    return bool(re.search(_DATED, _words(name)))


def is_timed(name: str) -> bool:
    """Return whether a name has a word for a time in it, as both "order date" and "monthly sales" do."""
    return bool(re.search(_TIMED, _words(name)))


def ends_in_time_word(name: str) -> bool:
    """Return whether a name ends as "order date" and "timestamp" do."""
    return bool(re.search("(date|time|stamp|datum)$", _words(name)))


def is_count(name: str) -> bool:
    """Return whether a name suits a step's number or an elapsed time. T may also be a temperature."""
    return bool(re.fullmatch(_COUNT, _words(name)) or part_named(name) or part_named(name.removesuffix("s")))


def is_identifier(name: str) -> bool:
    """Return whether a name suits an id, a code or a rank, and has no word for a time in it."""
    words = _words(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))
    return bool(re.search(r"\b(id|no|nr|n°|number|code|rank)(?!\w)", words)) and not is_timed(name)


def part_named(name: str) -> Part | None:
    """Return the part of a time that a name stands for, if it stands for one."""
    words = re.sub(r" ?\(.*\)$", "", _words(name))
    return next((part for part, names in _PART_NAMES.items() if re.fullmatch(names, words)), None)


def parts_named(names: list[str]) -> Parts:
    """Return the first column whose name stands for each part of a time."""
    parts: Parts = {}
    for name in names:
        if part := part_named(name):  # In YY MM DD hh mm, the second "mm" is the minute.
            parts.setdefault("minute" if part == "month" and {"month", "hour"} <= set(parts) else part, name)
    return parts


def format_named(name: str) -> TimeFormat | None:
    """Return the format that a name such as YearWeek or yyyymm gives to a number such as 202405, if any."""
    if re.search(f"({_PART_NAMES['week']}|yw)", _words(name)):
        return "iso-weeks"
    return "digits" if re.search(rf"month|ym|date|({_PART_NAMES['month']})\b", _words(name)) else None
