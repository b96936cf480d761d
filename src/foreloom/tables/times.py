"""The time columns as instants."""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.core.errors import DataError
from foreloom.tables.calendar import Calendar
from foreloom.tables.dates import DateOrder, Written, date_of, readings, regularity, times_of_day, week_start
from foreloom.tables.numerals import trimmed
from foreloom.tables.reading import TimeFormat
from foreloom.tables.source import Source
from foreloom.tables.stamps import decode, find_format
from foreloom.tables.timing import Part, Parts, is_dated, looks_like_clocks, looks_like_times
from foreloom.tables.units import DAY, HOUR, MINUTE, SECOND, months_of
from foreloom.tables.values import blanks, distinct, numbers, parse_numbers, plain
from foreloom.tables.zones import from_wall, to_wall, zone_with_offsets


class Times(NamedTuple):
    instants: Ints
    """Microseconds since 1970, in UTC where there is a zone; or the column's own numbers, times 10 ** decimals."""
    kind: Literal["number", "date", "datetime"]
    zone: str | None = None
    order: DateOrder | None = None
    """Of day and month, where the text left that open."""
    format: TimeFormat | None = None
    """What the column's numbers stood for."""
    decimals: int = 0


def written_time(source: Source, parts: Parts, row: int | np.integer) -> str:
    """A row's time as the user wrote it."""
    return " ".join(source.cell(name, row) for name in parts.values())


def read_times(source: Source, parts: Parts, order: DateOrder | None = None, format: TimeFormat | None = None) -> Times:
    """With no column, time is the row number."""
    if not parts:
        return Times(np.arange(source.table.num_rows), "number")
    for name in parts.values():
        if (blank := blanks(source.column(name))).any():
            raise DataError(
                f"The time {name!r} is blank in {source.place(blank.argmax())} of {source.title}; "
                "fill it in or remove the row."
            )
    times = _whole(source, parts, order, format) if "time" in parts else _from_fields(source, parts, order)
    if not {"clock", "hour"} & set(parts):
        return times
    if times.kind == "number":
        raise _unreadable(source, parts["time"], 0)
    wall = to_wall(times.instants, times.zone)
    return times._replace(instants=wall + _time_of_day(source, parts), kind="datetime", zone=None)


def as_in_training(times: Times, calendar: Calendar, source: Source) -> Times:
    """Times in the zone and the units of a saved calendar."""
    if (times.kind == "number") != (calendar.unit == "number"):
        wanted = "plain numbers" if calendar.unit == "number" else "dates"
        raise DataError(f"The model's times are {wanted}, but those in {source.title} are not; write them alike.")
    if times.zone and not calendar.zone:
        raise DataError(f"The model's times have no time zone, but those in {source.title} do; write them alike.")
    if times.decimals > calendar.decimals:
        raise DataError(f"The times in {source.title} have more decimals than the model's; round them, or fit again.")
    if times.decimals < calendar.decimals:
        return times._replace(
            instants=times.instants * 10 ** (calendar.decimals - times.decimals), decimals=calendar.decimals
        )
    return times if times.zone else times._replace(instants=from_wall(times.instants, calendar.zone))


def _unreadable(source: Source, name: str, row: int | np.integer) -> DataError:
    return DataError(
        f"{source.cell(name, row)!r} in {source.place(row)} of {source.title} is not a time "
        f"like the others in {name!r}; write it as 2024-01-31 13:00, or name the right column with --time."
    )


def _require(valid: Bools, source: Source, name: str) -> None:
    if not valid.all():
        raise _unreadable(source, name, valid.argmin())


def _whole(source: Source, parts: Parts, order: DateOrder | None, format: TimeFormat | None) -> Times:
    column = plain(source.column(name := parts["time"]))
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        zone = getattr(column.type, "tz", None)
        instants = column.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()).to_numpy()
        return Times(instants, "date" if pa.types.is_date(column.type) else "datetime", zone, order)
    if looks_like_times(column):
        return _from_text(source, name, column, order, sub_daily=len(parts) > 1)
    if looks_like_clocks(column):  # With no date, time is in seconds, and runs on past midnight.
        clock = _clocks(source, name)
        days = np.cumsum(np.diff(clock, prepend=clock[0]) < -DAY // 2) if clock.max() <= DAY else 0
        return _from_numbers((clock + days * DAY) / SECOND, source, name, "number")
    if pa.types.is_signed_integer(column.type):
        whole = column.cast(pa.int64()).to_numpy()
        if (format := format or find_format(whole, is_dated(name))) == "number" and -(
            2**53
        ) < whole.min() <= whole.max() < 2**53:
            return Times(whole, "number", format=format)
    _require(~np.isnan(parse_numbers(column)[0]), source, name)
    values = numbers(source, name)
    return _from_numbers(values, source, name, format or find_format(values, is_dated(name)))


def _from_numbers(values: Floats, source: Source, name: str, format: TimeFormat) -> Times:
    if format != "number":
        wall, valid = decode(values, format)
        _require(valid, source, name)
        return Times(wall, "datetime" if (wall % DAY).any() else "date", format=format)
    _require(np.abs(values) < 2**53, source, name)
    for decimals in range(10):
        scaled = values * 10**decimals
        if (fits := np.abs(scaled - np.round(scaled)) < 1e-6 + 1e-15 * np.abs(scaled)).all():
            break
    _require(fits & (np.abs(scaled) < 2**53), source, name)
    return Times(np.round(scaled).astype(np.int64), "number", format=format, decimals=decimals)


def _clocks(source: Source, name: str) -> Ints:
    column = plain(source.column(name))
    if pa.types.is_time(column.type) or pa.types.is_duration(column.type):
        unit = pa.time64("us") if pa.types.is_time(column.type) else pa.duration("us")
        return column.cast(unit, safe=False).cast(pa.int64()).to_numpy()
    rows, text = distinct(column.cast(pa.string()))
    clock, valid = times_of_day(trimmed(text))
    _require(valid[rows], source, name)
    return clock[rows]


def _time_of_day(source: Source, parts: Parts) -> Ints:
    if "clock" in parts:
        return _clocks(source, parts["clock"])
    hour, minute, second = (numbers(source, parts[part]) if part in parts else np.zeros(1) for part in _CLOCK_PARTS)
    if np.median(hour) >= 100:  # 1330 for 13:30.
        hour, minute = np.divmod(hour, 100)
    elif hour.max() < 1 and "minute" not in parts:  # A spreadsheet's fraction of a day.
        hour = np.round(hour * 24 * 60) / 60
    clock = np.round((hour * HOUR + minute * MINUTE) / SECOND + second, 6) * SECOND
    if len(odd := np.flatnonzero(~((clock >= 0) & (hour <= 24) & (minute <= 60)))):
        raise _no_such_time(source, parts, odd[0])
    return np.round(clock).astype(np.int64)


_CLOCK_PARTS: tuple[Part, ...] = ("hour", "minute", "second")


def _no_such_time(source: Source, parts: Parts, row: int | np.integer) -> DataError:
    return DataError(
        f"There is no time {written_time(source, parts, row)!r}, which {source.place(row)} of {source.title} gives as "
        f"{', '.join(map(repr, parts.values()))}; correct it, or name the right columns with --time."
    )


def _from_fields(source: Source, parts: Parts, order: DateOrder | None) -> Times:
    year = numbers(source, parts["year"])
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    month, day = np.ones_like(year), numbers(source, parts["day"]) if "day" in parts else np.ones_like(year)
    if "month" in parts:
        month = _months(source, parts["month"])
    elif "quarter" in parts:
        month = 3 * _labelled_numbers(source, parts["quarter"]) - 2
    wall, valid = date_of(year, month, day)
    if "week" in parts:
        wall, valid = week_start(year, _labelled_numbers(source, parts["week"]))
    if "yearday" in parts:
        days = numbers(source, parts["yearday"])
        valid &= (days >= 1) & (days <= 366)
        wall = wall + (np.where(valid, days, 1).astype(np.int64) - 1) * DAY
    if not valid.all():
        raise _no_such_time(source, parts, valid.argmin())
    return Times(wall, "date", order=order)


def _labelled_numbers(source: Source, name: str) -> Floats:
    """Such as 3, Q3 or W03."""
    digits = pc.replace_substring_regex(plain(source.column(name)).cast(pa.string()), r"^\D*", "")
    return parse_numbers(digits)[0]


def _months(source: Source, name: str) -> Floats:
    rows, values = distinct(source.column(name))
    text = pc.replace_substring_regex(trimmed(values.cast(pa.string())), r"^m?(\d+)(?:\.0|月)?$", r"\1")
    written = readings(pc.replace_substring_regex(text, "^(.+)$", r"\1 2000"), "dmy")[0]
    return np.where(written.valid, months_of(written.wall) % 12 + 1, np.nan)[rows]


def _from_text(source: Source, name: str, column: pa.ChunkedArray, order: DateOrder | None, sub_daily: bool) -> Times:
    rows, text = distinct(column)
    options = readings(trimmed(text), order)
    if not (whole := [option for option in options if option.valid.all()]):
        raise _unreadable(source, name, np.argmin(max(options, key=lambda option: option.valid.sum()).valid[rows]))
    written = _most_regular(whole, name, text, sub_daily)
    order = written.order if len(options) > 1 and not _alike(options) else order
    if not (zoned := np.isfinite(written.offsets)).any():
        return Times(written.wall[rows], "datetime" if written.has_clock else "date", None, order)
    _require(zoned[rows] == (zoned.mean() > 0.5), source, name)
    offsets = written.offsets.astype(np.int64)
    instants = written.wall - offsets
    return Times(instants[rows], "datetime", zone_with_offsets(instants, offsets), order)


def _alike(options: list[Written]) -> bool:
    return all(np.array_equal(option.wall, options[0].wall) for option in options)


def _most_regular(options: list[Written], name: str, text: pa.Array, sub_daily: bool) -> Written:
    """An order is ruled out only by one whose dates break their step clearly less often."""
    if _alike(options):
        return options[0]
    breaks = [1 - regularity(option.wall, sub_daily) for option in options]
    best = [option for option, share in zip(options, breaks, strict=True) if share < 1.5 * min(breaks) + 1e-9]
    if not _alike(best):
        example = text[int(np.argmax(best[0].wall != best[-1].wall))].as_py()
        raise DataError(
            f"Dates in {name!r}, such as {example!r}, can be read in more than one order; "
            f"say which with {' or '.join(f'--date-order {option.order}' for option in best)}."
        )
    return best[0]
