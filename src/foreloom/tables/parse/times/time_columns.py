"""Which columns make up the time, and what part of it each holds."""

from datetime import date

import numpy as np
import pyarrow as pa

from foreloom.core.errors import SettingError, listing
from foreloom.core.notice import Caution, Notice
from foreloom.tables.calendar.instants import DAY
from foreloom.tables.parse.columns import distinct, is_text, parse_numbers, plain
from foreloom.tables.parse.numbers import matches, trimmed
from foreloom.tables.parse.times.centuries import Years
from foreloom.tables.parse.times.column_names import (
    ends_in_time_word,
    is_count,
    is_dated,
    is_identifier,
    is_time,
    is_timed,
    part_named,
    parts_named,
)
from foreloom.tables.parse.times.date_fields import CLOCK_PARTS, DATE_LAYOUTS, Part, Parts
from foreloom.tables.parse.times.evidence import Evidence
from foreloom.tables.parse.times.numeric_columns import find_count, holds_numeric_dates
from foreloom.tables.parse.times.numeric_dates import FIRST_YEAR, decode, find_formats
from foreloom.tables.parse.times.split_columns import ask_about_months, find_clock, find_split_date
from foreloom.tables.parse.times.text_dates import parse_dates, times_of_day
from foreloom.tables.source import Source

_SAMPLE = 200
_DATE_SHAPE = r"^.{0,20}(?:(?:^|\PN)(?:19|20)\d\d(?:\PN|$)|\pN[-/.]\pN\pN?[-/.]\pN).{0,20}$"
"""A short text that holds a year, or three numbers that are joined as those of a date are."""


def _sample(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column's first cells, less the blanks."""
    column = plain(column.slice(0, _SAMPLE))
    return (trimmed(column) if is_text(column.type) else column).drop_null()


def looks_like_times(column: pa.ChunkedArray, near: Years | None = None) -> bool:
    """Return whether a column has a type of dates, or starts mostly with text that reads as dates."""
    if len(column) > _SAMPLE and is_text(column.type) and len(column.slice(0, _SAMPLE).unique()) < _SAMPLE:
        column = pa.chunked_array([column.slice(0, 500 * _SAMPLE).unique()])  # A panel may start with one time.
    column = _sample(column)
    if not is_text(column.type):
        return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
    text = column.combine_chunks()
    return len(parse_numbers(column)[1]) > 0 and any(each.valid.mean() > 0.5 for each in parse_dates(text, near=near))


def looks_like_clocks(column: pa.ChunkedArray) -> bool:
    """Return whether a column has a type of times of day, or starts mostly with text that reads as such."""
    column = _sample(column)
    if not is_text(column.type):
        return pa.types.is_time(column.type) or pa.types.is_duration(column.type)
    return len(parse_numbers(column)[1]) > 0 and times_of_day(column.combine_chunks())[1].mean() > 0.5


def assign_parts(source: Source, names: tuple[str, ...], ids: tuple[str, ...]) -> Parts:
    """Return the part that each of the user's time columns holds, by its contents, its name, or else its order."""
    if len(names) == 1:
        return {"time": names[0]}
    clocks = [name for name in names if looks_like_clocks(source.column(name))]
    parts: Parts = {"clock": clocks[0]} if clocks else {}
    rest = [name for name in names if name not in parts.values()]
    evidence = Evidence(source, rest, ids)
    numeric = [name for name in rest if find_formats(evidence.head(name), is_dated(name)) != ["number"]]
    if dates := [name for name in rest if name in numeric or looks_like_times(source.column(name))]:
        parts["time"] = rest.pop(rest.index(dates[0]))
    named = parts_named(rest)
    if len(named) < len(rest):
        named = {} if dates else find_split_date(evidence, {}, chosen=True)
        order: tuple[Part, ...] = CLOCK_PARTS if dates or named else ("year", "month", "day", *CLOCK_PARTS)
        others = [name for name in rest if name not in named.values()]
        if others and named and not {"day", "yearday"} & set(named):
            named, order, others = {}, ("year", "month", "day", *CLOCK_PARTS), rest
        named |= dict(zip(order, others, strict=False))
    parts |= named
    if len(parts) < len(names) or not {"time", "year"} & set(parts):
        raise SettingError(
            "not-time-parts",
            "The columns {columns} do not make up a time; give `time` a date and then an hour, or the year, month, "
            "day and hour in that order.",
            columns=listing(names, 6),
        )
    return parts


def find_parts(source: Source, free: list[str], ids: tuple[str, ...], inputs: tuple[str, ...]) -> Parts:
    """Return the columns that clearly make up the time, if any do."""
    return find_time(source, free, ids, inputs, ask=False)[0]


def find_time(
    source: Source, free: list[str], ids: tuple[str, ...], inputs: tuple[str, ...], *, ask: bool = True
) -> tuple[Parts, tuple[Notice, ...]]:
    """Find the time among the `free` columns. An input, such as a known hour, may be a part of it but not all.

    With `ask`, stop with a question where a column may be a time that would turn the rows round.
    """
    clocks = [name for name in free if source.find("ds") != name and looks_like_clocks(source.column(name))]
    evidence = Evidence(source, [name for name in free if name not in clocks], ids)
    whole = [name for name in evidence.names if name not in inputs]
    parts = _find_date(evidence, whole)
    if ask and (not parts or ("time" in parts and evidence.are_years(parts["time"]))):
        ask_about_months(evidence)
    if not parts:
        if timed := [name for name in whole if is_time(name)] or [name for name in clocks if is_timed(name)]:
            return {"time": timed[0]}, ()
        name, doubts = find_count(evidence, whole, ask=ask)
        if name is None and clocks and clocks[0] == free[0] and not evidence.repeats(clocks[:1]):
            name = clocks[0]
        parts = {"time": name} if name else {}
        return parts, doubts or (_note_on_values(source, parts) if parts else _unread_times(evidence, whole))
    if {"time", "day", "yearday"} & set(parts):
        parts |= _find_time_of_day(evidence, parts, clocks)
    return parts, _note_on_values(source, parts)


def _unread_times(evidence: Evidence, names: list[str]) -> tuple[Notice, ...]:
    """Return a caution if a column looks like a time in a form that cannot be read, or like the year of a split one."""
    for name in (name for name in evidence.outer if name in names and not is_identifier(name)):
        head = _sample(evidence.source.column(name))
        if evidence.within(name, FIRST_YEAR, date.today().year + 1, whole=True):
            moves = max(evidence.share_moving(name, +1), evidence.share_moving(name, -1))
            may_be_time = moves == 1 and evidence.repeats([name]) and (np.diff(evidence.levels(name)) == 1).all()
        else:
            is_dated_text = is_text(head.type) and len(head) > 3 and matches(head, _DATE_SHAPE).mean() > 0.9
            may_be_time = is_dated_text and not len(evidence.head(name)) and evidence.tells_rows_apart([name])
        if may_be_time:
            template = (
                "the rows were numbered as they stand, though {column!r} may hold the time or a part of it (if so, "
                "write each time as 2024-01-31 13:00, and if not, give `time=none`)"
            )
            return (Caution("time-in-doubt", template, column=name),)
    return ()


def _note_on_values(source: Source, parts: Parts) -> tuple[Notice, ...]:
    """Return a note on the columns of numbers whose names do not say that they are the time."""
    unnamed = {
        part: name
        for part, name in parts.items()
        if not (part_named(name) or is_timed(name) or is_time(name) or part == "clock")
        and not looks_like_times(source.column(name))
        and not (is_count(name) and name.isalpha())
    }
    if not unnamed:
        return ()
    columns = ", ".join(
        f"{name!r} as the {part.replace('yearday', 'day of the year')}" for part, name in unnamed.items()
    )
    template = "took {columns}, going by the values (`time` names another time, and `time=none` numbers the rows)"
    return (Notice("time-by-values", template, columns=columns),)


def _find_date(evidence: Evidence, whole: list[str]) -> Parts:
    """Return the columns that make up a date, if any do. Only those in `whole` may hold all of it."""
    source = evidence.source
    if (name := source.find("ds")) in whole:
        return {"time": str(name)}
    if written := [name for name in whole if looks_like_times(source.column(name))]:
        return {"time": _finest(source, written)}
    numeric_dates = [name for name in whole if holds_numeric_dates(evidence, name, whole)]
    if called := [name for name in numeric_dates if is_time(name) or ends_in_time_word(name)]:
        numeric_dates = [name for name in called if not evidence.are_years(name)] or numeric_dates
    parts = _date_by_names(evidence)
    if not numeric_dates and len(parts) > 1:
        return parts if {"day", "yearday"} & set(parts) else find_split_date(evidence, parts)
    parts = find_split_date(evidence, parts)
    if numeric_dates:
        name = _finest(source, numeric_dates)
        # Beside its year and month, a decimal year is only a rounded copy of them.
        is_copy = (
            evidence.are_years(name) and len(parts) > 1 and evidence.count(parts.values()) >= evidence.count([name])
        )
        if not is_copy:
            return {"time": name}
    return {"time": parts["year"]} if len(parts) == 1 else parts


def _finest(source: Source, names: list[str]) -> str:
    """Return the column with the most different values, since a time is finer than the date beside it."""
    return max(names, key=lambda name: len(names) > 1 and len(distinct(source.column(name))[1]))


def _date_by_names(evidence: Evidence) -> Parts:
    """Return the year and the parts after it, going by the columns' names."""
    named = parts_named(evidence.names)
    layout = next((each for each in DATE_LAYOUTS if set(each) <= set(named)), ())
    if "year" not in named:
        return {}
    if evidence.within(named["year"], 1000, 2200) or (layout and evidence.within(named["year"], 0, 2200)):
        return {part: named[part] for part in ("year", *layout)}
    return {}


def _find_time_of_day(evidence: Evidence, parts: Parts, clocks: list[str]) -> Parts:
    """Return the columns that give the time of day, where the date's own columns do not."""
    others = [name for name in evidence.names if name not in parts.values()]
    named = parts_named(others if "time" in parts else evidence.names)
    finer: Parts = {"clock": min(clocks, key=lambda name: not is_timed(name))} if clocks else {}
    if not finer and "hour" in named and named["hour"] in others and evidence.within(named["hour"], 0, 2400):
        finer = {part: named[part] for part in CLOCK_PARTS if named.get(part) in others}
    may_be_hours = [name for name in evidence.outer if name in others and evidence.within(name, 0, 2400, whole=True)]
    if not (finer or may_be_hours) or not _has_whole_days(evidence.source, parts):
        return {}
    found = finer if clocks else find_clock(evidence, parts, finer, may_be_hours)
    # A daily table may list the hour of its peak, so the time of day counts only where dates repeat.
    return found if found and evidence.repeats(parts.values()) else {}


def _has_whole_days(source: Source, parts: Parts) -> bool:
    """Return whether the first times in some columns are all midnights."""
    if "time" not in parts or pa.types.is_date(source.column(parts["time"]).type):
        return True
    column = _sample(source.column(parts["time"]))
    if is_text(column.type) and looks_like_times(column):
        return not (parse_dates(column.combine_chunks())[0].wall % DAY).any()
    if pa.types.is_timestamp(column.type):
        return not any(each.hour or each.minute or each.second for each in column.to_pylist())
    values = parse_numbers(column)[0]
    format = find_formats(values, dated=True)[0]
    return format != "number" and not (decode(values, format)[0] % DAY).any()
