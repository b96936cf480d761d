"""Which columns make up the time, and what part of it each holds."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa

from foreloom.core.errors import SettingError, listing
from foreloom.tables.dates import readings, times_of_day
from foreloom.tables.numerals import trimmed
from foreloom.tables.source import Source, folded
from foreloom.tables.stamps import decode, find_format
from foreloom.tables.units import DAY
from foreloom.tables.values import distinct, is_text, parse_numbers, plain

Part = Literal["time", "clock", "year", "quarter", "month", "week", "yearday", "day", "hour", "minute", "second"]
Parts = dict[Part, str]
"""Column names. "time" is a date, a whole time or a number, and "clock" a time of day."""

_SAMPLE = 200
_PART_NAMES: dict[Part, str] = {
    "year": "year|yr|yy|yyyy|年份?|jahr|ano|año|anno|année|annee",
    "quarter": "quarter|qtr|季度|quartal",
    "month": "month|mo|mon|mnth|mm|月份?|monat|mes|mês|mese|mois",
    "week": "(iso )?week( of year| no| number)?|wk|kw|周|woche",
    "yearday": "doy|day ?of ?year|yday|julian( day)?",
    "day": "day( ?of ?month)?|dy|dd|日|tag|dia|día|giorno|jour",
    "hour": "hour( ?(ending|beginning|of ?day))?|hr|he|hh|hhmm|hrmn|time|小时|时|时刻|时间|stunde|hora|ora|heure",
    "minute": "minute|min|mi|mn|分钟?|minuto",
    "second": "second|sec|ss|秒",
}
_TIME = r"(ds|time|date|timestamp|date ?time|时间|日期|zeit|datum|elapsed( time)?)"
_COUNT = r"(t|step|time ?(step|idx|index)|period|day|week|month|hour|minute|second|sample|cycle)s?"
_UNIT = r" ?([\[(]?(s|ms|sec|seconds|min|minutes|h|hours|d|days|utc)[\])]?)?"
_DATED = r"date|day|month|datum|fecha|日期"
_TIMED = _DATED + r"|time|stamp|epoch|period|week|zeit|时间|^(ds|ts|dt)$"


def _words(name: str) -> str:
    return folded(re.sub(r"[_#.-]", " ", name))


def is_dated(name: str) -> bool:
    return bool(re.search(_DATED, _words(name)))


def _sample(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells from the start, less the blanks."""
    column = plain(column.slice(0, _SAMPLE))
    return (trimmed(column) if is_text(column.type) else column).drop_null()


def looks_like_times(column: pa.ChunkedArray) -> bool:
    column = _sample(column)
    if not is_text(column.type):
        return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
    text = column.combine_chunks()
    return len(parse_numbers(column)[1]) > 0 and any(each.valid.mean() > 0.5 for each in readings(text))


def looks_like_clocks(column: pa.ChunkedArray) -> bool:
    column = _sample(column)
    if not is_text(column.type):
        return pa.types.is_time(column.type) or pa.types.is_duration(column.type)
    return len(parse_numbers(column)[1]) > 0 and times_of_day(column.combine_chunks())[1].mean() > 0.5


def _part_named(name: str) -> Part | None:
    words = re.sub(r" ?\(.*\)$", "", _words(name))
    return next((part for part, names in _PART_NAMES.items() if re.fullmatch(names, words)), None)


def _by_name(names: list[str]) -> Parts:
    parts: Parts = {}
    for name in names:
        if part := _part_named(name):  # In YY MM DD hh mm, the second "mm" is the minute.
            parts.setdefault("minute" if part == "month" and {"month", "hour"} <= set(parts) else part, name)
    return parts


def assign_parts(source: Source, names: tuple[str, ...]) -> Parts:
    """The parts that the user's columns hold, by their contents, else their names, else their order."""
    if len(names) == 1:
        return {"time": names[0]}
    clocks = [name for name in names if looks_like_clocks(source.column(name))]
    parts: Parts = {"clock": clocks[0]} if clocks else {}
    rest = [name for name in names if name not in parts.values()]
    if dates := [name for name in rest if looks_like_times(source.column(name)) or _holds_stamps(source, name)]:
        parts["time"] = rest.pop(rest.index(dates[0]))
    order: tuple[Part, ...] = ("year", "month", "day", "hour", "minute", "second")
    named = _by_name(rest)
    parts |= named if len(named) == len(rest) else dict(zip(order[3 * bool(dates) :], rest, strict=False))
    if len(parts) < len(names) or not {"time", "year"} & set(parts):
        raise SettingError(
            f"The columns {listing(names, 6)} do not make up a time; give --time a date and then an hour, "
            "or the year, month, day and hour in that order."
        )
    return parts


def find_parts(source: Source, free: list[str], ids: tuple[str, ...], inputs: tuple[str, ...]) -> Parts:
    """The time among the `free` columns. An input, such as a known hour, may be a part of it but not all."""
    whole = [name for name in free if name not in inputs]
    clocks = [name for name in free if source.find("ds") != name and looks_like_clocks(source.column(name))]
    named = _by_name([name for name in free if name not in clocks])
    parts: Parts
    if time := _find_whole(source, [name for name in whole if name not in clocks], ids):
        parts = {"time": time}
    elif "year" in named and _between(source, named["year"], *((0, 2200) if "day" in named else (1000, 2200))):
        dates: tuple[tuple[Part, ...], ...] = (("month", "day"), ("yearday",), ("week",), ("month",), ("quarter",), ())
        options = [each for each in dates if set(each) <= set(named)]
        parts = {part: named[part] for part in ("year", *options[0])}
        if not {"day", "yearday"} & set(parts):
            return parts if len(parts) > 1 else {"time": named["year"]}
    else:
        time = _find_count(source, whole, ids) or next(
            (name for name in clocks if re.search(_TIMED, _words(name))), None
        )
        return {"time": time} if time else {}
    named = _by_name([name for name in free if name not in (*clocks, *parts.values())]) if "time" in parts else named
    finer: Parts = {"clock": min(clocks, key=lambda name: not re.search(_TIMED, _words(name)))} if clocks else {}
    if not finer and "hour" in named and _between(source, named["hour"], 0, 2400):
        finer = {part: named[part] for part in ("hour", "minute", "second") if part in named}
    # A daily table may list the hour of its peak, so the time of day counts only where dates repeat.
    needed = finer and _whole_days(source, parts) and _repeats(source, [*ids, *parts.values()])
    return parts | finer if needed else parts


def _find_whole(source: Source, free: list[str], ids: tuple[str, ...]) -> str | None:
    if (name := source.find("ds")) in free:
        return name
    found = [name for name in free if looks_like_times(source.column(name))]
    found = found or [name for name in free if _holds_stamps(source, name, ids)]
    # Beside a date and a time of the same rows, the finer one is the time.
    return max(found, key=lambda name: len(found) > 1 and len(distinct(source.column(name))[1]), default=None)


def _holds_stamps(source: Source, name: str, ids: tuple[str, ...] | None = None) -> bool:
    """Whether numbers stand for dates. Unless the user chose the column, its name or its even steps must agree."""
    timed, exact = re.search(_TIMED, _words(name)), re.fullmatch(_TIME + _UNIT, _words(name))
    others = [each for each in source.names if each not in (ids or ())]
    if not (ids is None or timed or (name == others[0] and len(others) > 1)):
        return False
    values, words = parse_numbers(_sample(source.column(name)))
    if len(words) > len(values) / 10 or not np.isfinite(values).any():
        return False
    if (format := find_format(values[np.isfinite(values)], is_dated(name))) == "number":
        return False
    if ids is None or exact or (re.search("(date|time|stamp|datum)$", _words(name)) and format != "excel"):
        return True
    values = parse_numbers(pa.chunked_array([distinct(source.column(name))[1]]))[0]
    wall, valid = decode(values[~np.isnan(values)], format)
    steps = np.diff(np.unique(wall))
    if not valid.all() or len(steps) < 3:
        return False
    step = int(np.sort(steps)[(len(steps) - 1) // 2])
    natural = DAY % step == 0 or step / DAY in (7, 14, 28, 29, 30, 31, 90, 91, 92, 365, 366)
    return natural and (np.abs(steps - step) <= 0.11 * step).mean() > 0.7


def _find_count(source: Source, free: list[str], ids: tuple[str, ...]) -> str | None:
    """Elapsed time or a step's number. T may be a temperature, so a loose name must also order the rows."""
    if exact := [name for name in free if re.fullmatch(_TIME + _UNIT, _words(name))]:
        return exact[0]
    for name in (name for name in free if re.fullmatch(_COUNT + _UNIT, _words(name))):
        values, others = parse_numbers(source.column(name))
        steps = np.diff(np.unique(values[~np.isnan(values)]))
        even = len(steps) > 1 and np.isclose(steps, steps.min()).mean() > 0.8
        if not len(others) and even and not _repeats(source, [*ids, name]):
            return name
    return None


def _between(source: Source, name: str, low: float, high: float) -> bool:
    values, others = parse_numbers(_sample(source.column(name)))
    return not len(others) and len(values) > 0 and bool(((values >= low) & (values <= high)).all())


def _whole_days(source: Source, parts: Parts) -> bool:
    if "time" not in parts:
        return True
    column = _sample(source.column(parts["time"]))
    if is_text(column.type) and looks_like_times(column):
        return not (readings(column.combine_chunks())[0].wall % DAY).any()
    if pa.types.is_timestamp(column.type):
        return not any(each.hour or each.minute or each.second for each in column.to_pylist())
    if pa.types.is_date(column.type):
        return True
    values = parse_numbers(column)[0]
    format = find_format(values, True) if len(values) else "number"
    return format != "number" and not (decode(values, format)[0] % DAY).any()


def _repeats(source: Source, names: list[str]) -> bool:
    """Whether more than a few rows share their values in all of these columns."""
    codes = pa.table({name: distinct(source.column(name))[0] for name in names})
    return codes.group_by(codes.column_names).aggregate([]).num_rows < 0.9 * codes.num_rows
