"""Tables with times across the top, turned so that each value has a row."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from foreloom.core.notice import Notice
from foreloom.tables.calendar.instants import DAY, HOUR, MINUTE
from foreloom.tables.limits import check_shape
from foreloom.tables.parse.columns import is_text, kind_of, plain
from foreloom.tables.parse.numbers import simplified, trimmed
from foreloom.tables.parse.times.text_dates import month_numbers, parse_dates, times_of_day
from foreloom.tables.parse.times.time_columns import find_parts
from foreloom.tables.source import Source, folded

_FEWEST = 4
_CLOCK = "time of day"


def lengthen(source: Source, targets: tuple[str, ...], ids: tuple[str, ...]) -> tuple[Source, tuple[str, ...]]:
    """Return the table with a row for each value, and its ids.

    It is turned only if the target is none of its columns, and the values then take the target's name.
    """
    name = targets[0] if targets else "y"
    if source.ids:
        if source.find(name) is None and "*" not in name:
            source = replace(source, table=source.table.rename_columns([*source.names[:-1], name]))
        return source, ids or source.ids
    if len(targets) > 1 or "*" in name or source.find(name) is not None or len(source.names) <= _FEWEST:
        return source, ids
    if (clocks := _clock_columns(source)) and find_parts(source, [n for n in source.names if n not in clocks], (), ()):
        return _melt(source, clocks, _CLOCK, name, "times of day"), ids
    numbers = month_numbers(simplified(trimmed(pa.array(source.names[:40]))))
    months = [source.names[i] for i in np.flatnonzero(np.isfinite(numbers))]
    if len(months) == 12 and set(range(1, 13)) <= set(numbers) and source.find("month") is None:
        return _melt(source, dict(zip(months, months, strict=True)), "month", name, "months"), ids
    if not (dates := _date_columns(source)):
        return source, ids
    words = [each for each in source.names if each not in dates and kind_of(source.column(each)) == "text"]
    others = words or [each for each in source.names if each not in dates]
    if not ids and source.table.num_rows > 1:
        lone = [each for each in others if len(source.column(each).unique()) == source.table.num_rows]
        ids = tuple(lone[:1] or others)
    return _melt(source, dates, "ds", name, "times"), ids


def _clock_columns(source: Source) -> dict[str, str]:
    """Return each column that is named for a time of day, with that time. Numbered ones must fill a whole day."""
    names = [folded(name) for name in source.names]
    clocks, valid = times_of_day(pa.array([re.sub(r"^[a-z]_?(\d\d)([0-5]\d)$", r"\1:\2", name) for name in names]))
    found = {name: int(clock) for name, clock, chosen in zip(source.names, clocks, valid, strict=True) if chosen}
    if len(found) < _FEWEST:
        matches = [re.fullmatch(r"(?:h|he|hr|hour|p|t|period|hh)?[ _]?(\d{1,3})点?", name) for name in names]
        found = {name: int(match[1]) for name, match in zip(source.names, matches, strict=True) if match}
        low = min(found.values(), default=0)
        if (
            len(found) not in (24, 48, 96, 144, 288)
            or low > 1
            or len(set(found.values())) != max(found.values()) - low + 1
        ):
            return {}
        found = {name: number * DAY // len(found) for name, number in found.items()}
    if (clocks := np.array(list(found.values())))[-1] == 0 < clocks[0] < clocks[-2]:  # A last 00:00 ends the day.
        found[list(found)[-1]] = DAY
    return {name: f"{clock // HOUR}:{clock % HOUR // MINUTE:02}" for name, clock in found.items()}


def _date_columns(source: Source) -> dict[str, str]:
    """Return each column that is named for a date, with that date, if most columns are."""
    names = trimmed(pa.array(source.names)).fill_null("")
    valid = np.any([each.valid for each in parse_dates(names)], axis=0)
    found = {name: name for name, chosen in zip(source.names, valid, strict=True) if chosen}
    if len(found) < _FEWEST:
        numbered = r"((?:19|20)\d\d(?:\d\d){0,2})(?: ?\[yr\d+\])?|d_(\d+)"
        matches = ((name, re.fullmatch(numbered, folded(name))) for name in source.names)
        found = {name: match[1] or match[2] for name, match in matches if match}
    return found if len(found) >= max(_FEWEST, len(source.names) / 2) else {}


def _melt(source: Source, times: dict[str, str], time_name: str, value_name: str, meaning: str) -> Source:
    """Return the table with a row for each cell of the columns in `times`, which maps each to its time."""
    rows = source.table.num_rows
    check_shape(rows * len(times), 0, source.title)
    columns = [plain(source.table[name]) for name in times]
    if len({column.type for column in columns}) > 1:
        kind = pa.string() if any(is_text(column.type) for column in columns) else pa.float64()
        columns = [column.cast(kind, safe=False) for column in columns]
    values = pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)
    row, which = np.divmod(np.arange(rows * len(times)), len(times))
    rest = replace(source, table=source.table.drop_columns(list(times)).append_column(time_name, pa.nulls(rows)))
    long = rest.take(row)
    table = long.table.set_column(len(rest.names) - 1, time_name, pa.array(list(times.values())).take(which))
    spanning = tuple(name for name in source.names if name not in times)
    long = replace(long, table=table.append_column(value_name, values.take(which * rows + row)), spanning=spanning)
    return long.noting(Notice("wide", "{count:,} columns read as {meaning}", count=len(times), meaning=meaning))
