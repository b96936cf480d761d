"""The Monash forecasting archive's .tsf format: a line for each series, with its attributes and then its values."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Ints, ranges
from foreloom.core.errors import DataError
from foreloom.core.notice import Notice
from foreloom.tables.calendar.instants import DAY, HOUR, MINUTE, SECOND, WEEK, month_start, months_of
from foreloom.tables.limits import check_shape
from foreloom.tables.source import Format, Source

_START = re.compile(
    rb"(?:\s*#[^\r\n]*[\r\n])*+\s*@(?:relation|attribute|frequency|horizon|missing|equallength)\s", re.I
)
_MONTHS = {"year": 12, "annual": 12, "quarter": 3, "month": 1}
_DURATIONS = {"week": WEEK, "day": DAY, "dai": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND}
_FREQUENCY = re.compile(
    rf"(?:(half(?![_ -]?(?:month|quarter))|[1-9]\d{{0,3}})[_ -]?)?({'|'.join(_MONTHS | _DURATIONS)})(?:ly|s)?"
)


def is_tsf(data: bytes) -> bool:
    """Return whether some text starts with the tags of a .tsf file."""
    return bool(_START.match(data))


def read_tsf(data: bytes, title: str, format: Format) -> Source:
    """Return a row for each value: the series' attributes, the time as `ds`, and last the value as `y`."""
    kinds, frequency, series = _sections(data, title)
    numbers = np.array(list(series))
    fields = [line.split(":") for line in series.values()]
    for number, cells in zip(numbers, fields, strict=True):
        if len(cells) != len(kinds) + 1:
            raise DataError(
                "attribute-count",
                "Line {line:,} of {title} has {count} attribute(s) before its values, and the file declares "
                "{declared}; end each with a colon.",
                line=number,
                title=title,
                count=len(cells) - 1,
                declared=len(kinds),
            )
    lengths = np.array([cells[-1].count(",") + 1 for cells in fields])
    check_shape(int(lengths.sum()), len(kinds) + 2, title)
    which, steps = np.arange(len(fields)).repeat(lengths), ranges(np.zeros_like(lengths), lengths)
    attributes = {name: [cells[i].strip() for cells in fields] for i, name in enumerate(kinds)}
    start = next((name for name, kind in kinds.items() if kind == "date"), None)
    times, notes = pa.array(steps), []
    if start and frequency:
        starts = np.array([_start(*each, title) for each in zip(attributes.pop(start), numbers, strict=True)])
        times = _times(starts[which], steps, frequency, title)
    else:
        lacking = "frequency" if start else "start times"
        notes.append(Notice("no-times", "no {lacking}, so each series counts its steps from 0", lacking=lacking))
    ids = _ids({name: cells for name, cells in attributes.items() if kinds[name] == "string"}, len(fields))
    if not ids:
        ids, attributes = ("unique_id",), attributes | {"unique_id": [f"T{i + 1}" for i in range(len(fields))]}
    texts = {name: pa.array(cells, pa.string()) for name, cells in attributes.items()}
    typed = (
        _as_numbers(text) if kinds.get(name) == "numeric" else text.dictionary_encode() for name, text in texts.items()
    )
    columns = [column.take(which) for column in typed]
    values = pc.split_pattern(pa.array([cells[-1] for cells in fields], pa.large_string()), ",").flatten()
    table = pa.table([*columns, times, _as_numbers(values)], [*attributes, "ds", "y"])
    return Source(table, "pandas", title, numbers[which], "text", format, notes=tuple(notes), ids=ids)


def _sections(data: bytes, title: str) -> tuple[dict[str, str], str | None, dict[int, str]]:
    """Return each attribute's type, the frequency, and the line of each series by its number."""
    kinds, frequency, series, begun = {}, None, {}, False
    for number, line in enumerate((each.decode().strip() for each in data.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        if begun:
            series[number] = line
            continue
        tag, *words = line.split()
        begun = tag.lower() == "@data"
        if tag.lower() == "@attribute" and len(words) == 2:
            kinds[words[0]] = words[1].lower()
        elif tag.lower() == "@frequency":
            frequency = " ".join(words).lower()
        elif not tag.startswith("@") or tag.lower() == "@attribute":
            raise DataError(
                "invalid-tsf",
                "Line {line:,} of {title} is not as a .tsf file has it before @data; correct it.",
                line=number,
                title=title,
            )
    if not series:
        raise DataError(
            "no-rows", "There are no rows in {title}; check that its series follow a line that says @data.", title=title
        )
    return kinds, frequency, series


def _ids(labels: dict[str, list[str]], count: int) -> tuple[str, ...]:
    """Return the fewest leading attributes that tell the series apart, or none if all of them do not."""
    for end in range(1, len(labels) + 1):
        if len(set(zip(*list(labels.values())[:end], strict=True))) == count:
            return tuple(labels)[:end]
    return ()


def _as_numbers(text: pa.Array) -> pa.Array:
    """Return numbers, or else text, which lets the cell that is no number be named with its line."""
    text = pc.utf8_trim_whitespace(text)
    with suppress(pa.ArrowInvalid):
        return pc.if_else(pc.equal(text, "?"), None, text).cast(pa.float64())
    return text


def _start(text: str, line: int, title: str) -> int:
    try:
        start = datetime.strptime(text if " " in text else f"{text} 00-00-00", "%Y-%m-%d %H-%M-%S")
    except ValueError:
        raise DataError(
            "not-a-time",
            "The start {cell!r} in line {line:,} of {title} is not a time; write it as 2024-01-31 00-00-00.",
            cell=text[:40],
            line=line,
            title=title,
        ) from None
    return int(np.datetime64(start, "us").astype(np.int64))


def _times(starts: Ints, steps: Ints, frequency: str, title: str) -> pa.Array:
    """Return the time that lies each number of steps after each start. A month's last day leads to last days."""
    if not (match := _FREQUENCY.fullmatch(frequency)):
        raise DataError(
            "unknown-frequency",
            "The @frequency {frequency!r} of {title} is not known; write one such as monthly, hourly or 10_minutes, "
            "or remove it to count steps.",
            frequency=frequency[:40],
            title=title,
        )
    count, unit = match.groups()
    size = (_MONTHS | _DURATIONS)[unit]
    size = size // 2 if count == "half" else size * int(count or 1)
    if unit in _DURATIONS:
        wall = starts + steps * size
    else:
        first = months_of(starts)
        months = first + steps * size
        last_day = month_start(months + 1) - DAY + starts % DAY
        wall = np.minimum(month_start(months) + starts - month_start(first), last_day)
        wall = np.where(months_of(starts + DAY) > first, last_day, wall)
    return pa.array(wall, pa.timestamp("us")) if (wall % DAY).any() else pa.array((wall // DAY).astype("datetime64[D]"))
