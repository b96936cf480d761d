"""The instants that the time columns stand for."""

from contextlib import suppress
from typing import NamedTuple, Protocol, cast

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.core.errors import DataError, listing
from foreloom.core.notice import Notice, joined
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.instants import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    DateOrder,
    TimeFormat,
    Times,
    month_start,
    years_of,
)
from foreloom.tables.calendar.zones import from_wall, to_wall, zone_with_offsets
from foreloom.tables.parse.columns import blanks, distinct, is_text, numbers, parse_numbers, plain
from foreloom.tables.parse.numbers import trimmed
from foreloom.tables.parse.times.centuries import POSIX_YEARS, Years, has_two_digits, with_centuries
from foreloom.tables.parse.times.column_names import format_named, is_dated, part_named
from foreloom.tables.parse.times.date_fields import CLOCK_PARTS, Parts, date_from, field_values
from foreloom.tables.parse.times.numeric_dates import DESCRIPTIONS, decode, find_formats, year_and_week
from foreloom.tables.parse.times.text_dates import (
    ParsedDates,
    parse_dates,
    regularity,
    times_of_day,
    written_weeks,
)
from foreloom.tables.parse.times.time_columns import looks_like_clocks, looks_like_times
from foreloom.tables.parse.times.week_numbers import NUMBERINGS, choose_numbering, likeliest_numberings, week_start
from foreloom.tables.source import OpenQuestion, Source


class _TimeChoices(NamedTuple):
    """What the user or an earlier file has settled. None leaves a choice to the values."""

    order: DateOrder | None
    format: TimeFormat | None
    years: Years | None


class TimeSettings(Protocol):
    """The part of the reading options that says how times are written. None leaves a choice to the values."""

    @property
    def date_order(self) -> DateOrder | None: ...

    @property
    def time_format(self) -> TimeFormat | None: ...

    @property
    def years(self) -> Years | None: ...


def written_time(source: Source, parts: Parts, row: int | np.integer) -> str:
    """Return a row's time as the user wrote it."""
    return " ".join(source.cell(name, row) for name in parts.values())


def read_times_as(source: Source, parts: Parts, reading: TimeSettings, *, saved: bool) -> Times:
    """Read times with a reading's choices. A `saved` one that records no years has ISO weeks and a fixed century."""
    years = reading.years or (POSIX_YEARS if saved else None)
    return read_times(source, parts, reading.date_order, reading.time_format, years)


def read_times_beside(source: Source, parts: Parts, reading: TimeSettings, *, numbered: bool) -> Times:
    """Read the times of a table that is joined to the data. It has the data's weeks, and may have its own format."""
    with suppress(DataError):
        times = read_times(source, parts, None, "number" if numbered else None, reading.years or POSIX_YEARS)
        if times.format not in NUMBERINGS or reading.time_format not in NUMBERINGS:
            return times
    return read_times_as(source, parts, reading, saved=True)


def read_times(
    source: Source,
    parts: Parts,
    order: DateOrder | None = None,
    format: TimeFormat | None = None,
    years: Years | None = None,
) -> Times:
    """Return each row's time, which is its number where there are no `parts`.

    Two-digit years are placed near `years`.
    """
    if not parts:
        return Times(np.arange(source.table.num_rows), "number")
    for name in parts.values():
        if (blank := blanks(source.column(name))).any():
            raise DataError(
                "blank-time",
                "The time {column!r} is blank in {place} of {title}; fill it in or remove the row.",
                column=name,
                place=source.place(blank.argmax()),
                title=source.title,
            )
    choices = _TimeChoices(order, format, years)
    times = _from_one_column(source, parts, choices) if "time" in parts else _from_fields(source, parts, choices)
    if times.kind != "number" and len(times.instants):
        first, last = years_of(np.array([times.instants.min(), times.instants.max()])).tolist()
        times = times._replace(years=(first, last))
    if not {"clock", "hour"} & set(parts):
        return times
    if times.kind == "number":  # A time of day needs a date beside it.
        _require(np.array([False]), source, parts["time"])
    wall = to_wall(times.instants, times.zone)
    return times._replace(instants=wall + _time_of_day(source, parts), kind="datetime", zone=None)


def as_in_training(times: Times, calendar: Calendar, source: Source) -> Times:
    """Return times in the zone and the units of a saved calendar."""
    if (times.kind == "number") != (calendar.unit == "number"):
        wanted = "plain numbers" if calendar.unit == "number" else "dates"
        raise DataError(
            "unlike-times",
            "The model's times are {wanted}, but those in {title} are not; write them alike.",
            wanted=wanted,
            title=source.title,
        )
    if times.zone and not calendar.zone:
        raise DataError(
            "unexpected-zone",
            "The model's times have no time zone, but those in {title} do; write them alike.",
            title=source.title,
        )
    if times.decimals > calendar.decimals:
        raise DataError(
            "finer-times",
            "The times in {title} have more decimals than the model's; round them, or fit again.",
            title=source.title,
        )
    if times.decimals < calendar.decimals:
        return times._replace(
            instants=times.instants * 10 ** (calendar.decimals - times.decimals), decimals=calendar.decimals
        )
    return times if times.zone else times._replace(instants=from_wall(times.instants, calendar.zone))


def _require(valid: Bools, source: Source, name: str) -> None:
    """Refuse the first row of a time column that is not valid."""
    if not valid.all():
        raise DataError(
            "not-a-time",
            "{cell!r} in {place} of {title} is not a time like the others in {column!r}; write it as "
            "2024-01-31 13:00, or "
            "name the right column with `time`.",
            column=name,
            **source.locate(name, valid.argmin()),
        )


def _from_one_column(source: Source, parts: Parts, choices: _TimeChoices) -> Times:
    """Read the column that holds a whole date, a whole time or a number."""
    column = plain(source.column(name := parts["time"]))
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        zone = getattr(column.type, "tz", None)
        instants = column.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()).to_numpy()
        return Times(instants, "date" if pa.types.is_date(column.type) else "datetime", zone, choices.order)
    if is_text(column.type) and (times := _from_text(source, parts, column, choices)):
        return times
    if looks_like_clocks(column):  # With no date, time is in seconds, and runs on past midnight.
        clock = _clocks(source, name)
        days = np.cumsum(np.diff(clock, prepend=clock[0]) < -DAY // 2) if clock.max() <= DAY else 0
        return _from_elapsed((clock + days * DAY) / SECOND, source, name)
    values: Floats | Ints
    if pa.types.is_signed_integer(column.type):
        values = column.cast(pa.int64()).to_numpy()
    else:
        _require(~np.isnan(parse_numbers(column)[0]), source, name)
        values = numbers(source, name)
    if (format := choices.format or _find_format(values, source, name)) == "number":
        if part_named(name) == "year" and (times := _from_short_years(source, name, values, choices.years)):
            return times
        if values.dtype == np.int64 and -(2**53) < values.min() <= values.max() < 2**53:
            return Times(cast(Ints, values), "number", format=format)
        return _from_elapsed(values.astype(np.float64), source, name)
    values = values.astype(np.float64)
    if format in NUMBERINGS:
        return _from_weeks(source, parts, *year_and_week(values), choices)
    wall, valid = decode(values, format, choices.years)
    _require(valid, source, name)
    notes: tuple[Notice, ...] = (_format_note(format),)
    if format == "yymmdd":
        notes += _century_notes(source, name, (values // 10_000).astype(np.int64), wall)
    return Times(wall, "datetime" if (wall % DAY).any() else "date", format=format, notes=notes)


def _from_short_years(source: Source, name: str, values: Floats | Ints, near: Years | None) -> Times | None:
    """Return a column of two-digit years in full. Years from 1 to 30 may be elapsed ones, so they must pass 99 to 0."""
    if values.min() < 0 or values.max() > 99 or (values % 1).any():
        return None
    years = with_centuries(values.astype(np.int64), near)
    is_unbroken = np.ptp(years) < np.ptp(values) and np.ptp(years) < 1.2 * len(np.unique(years))
    if near == POSIX_YEARS or (near is None and not is_unbroken):
        return None
    notes = _century_notes(source, name, years % 100, month_start((years - 1970) * 12))
    return Times(years, "number", format="number", years=(int(years.min()), int(years.max())), notes=notes)


def _format_note(format: str) -> Notice:
    return Notice("time-format", "times read as {description}", description=DESCRIPTIONS[format])


def _find_format(values: Floats | Ints, source: Source, name: str) -> TimeFormat:
    """Return what a column's numbers stand for, or ask where they may be months or weeks."""
    formats = find_formats(values, is_dated(name))
    formats = [format for format in formats if format == format_named(name)] or formats
    if len(formats) == 1:
        return formats[0]
    raise OpenQuestion(
        "months-or-weeks",
        "The times in {column!r}, such as {cell!r}, may be months or weeks; say which with `time_format=digits` "
        "(months) or `time_format=iso-weeks`.",
        answer={"time_format": formats[0]},
        column=name,
        cell=source.cell(name, 0),
    )


def _from_weeks(source: Source, parts: Parts, year: Floats, week: Floats, choices: _TimeChoices) -> Times:
    if choices.format in NUMBERINGS or choices.years == POSIX_YEARS:
        numbering = str(choices.format) if choices.format in NUMBERINGS else "iso-weeks"
        note = _format_note(numbering)
    else:
        numbering, note = choose_numbering(year, week, " ".join(parts.values()))
    wall, valid = week_start(year, week, numbering)
    if valid.all():
        return Times(wall, "date", order=choices.order, format=cast(TimeFormat, numbering), notes=(note,))
    row, better = valid.argmin(), likeliest_numberings(year, week)[0]
    if not week_start(year, week, better)[1].all():
        raise _no_such_time(source, parts, row)
    raise DataError(
        "no-such-week",
        "There is no week {time!r}, which is in {place} of {title}, among {description}; correct it, or fit with "
        "`time_format={better}`.",
        time=written_time(source, parts, row),
        place=source.place(row),
        title=source.title,
        description=DESCRIPTIONS[numbering],
        better=better,
    )


def _century_notes(source: Source, name: str, short_years: Ints, wall: Ints) -> tuple[Notice, ...]:
    """Say where two-digit years were placed. Refuse those that span so long that they may stand for two centuries."""
    if not len(short_years):
        return ()
    first, last, *ends = years_of(np.array([wall.min(), wall.max(), wall[0], wall[-1]])).tolist()
    if len(np.unique(short_years)) == 100 and last - first == 99 and sorted(ends) != [first, last]:
        raise DataError(
            "unknown-century",
            "The two-digit years in {column!r} of {title} take all hundred values, so their centuries cannot be told; "
            "write the years with four digits.",
            column=name,
            title=source.title,
        )
    span = f"{first} to {last}" if first < last else first
    return (Notice("two-digit-years", "two-digit years read as {span}", span=span),)


def _from_elapsed(values: Floats, source: Source, name: str) -> Times:
    """Return plain numbers as whole multiples of the fewest decimals that hold them."""
    _require(np.abs(values) < 2**53, source, name)
    for decimals in range(10):
        scaled = values * 10**decimals
        if (fits := np.abs(scaled - np.round(scaled)) < 1e-6 + 1e-15 * np.abs(scaled)).all():
            break
    _require(fits & (np.abs(scaled) < 2**53), source, name)
    return Times(np.round(scaled).astype(np.int64), "number", format="number", decimals=decimals)


def _clocks(source: Source, name: str) -> Ints:
    """Return a column's times of day, in microseconds from midnight."""
    column = plain(source.column(name))
    if pa.types.is_time(column.type) or pa.types.is_duration(column.type):
        unit = pa.time64("us") if pa.types.is_time(column.type) else pa.duration("us")
        return column.cast(unit, safe=False).cast(pa.int64()).to_numpy()
    rows, text = distinct(column.cast(pa.string()))
    clock, valid = times_of_day(trimmed(text))
    _require(valid[rows], source, name)
    return clock[rows]


def _time_of_day(source: Source, parts: Parts) -> Ints:
    """Return the microseconds from midnight that a clock, or the columns of hours, minutes and seconds, give."""
    if "clock" in parts:
        return _clocks(source, parts["clock"])
    hour, minute, second = (numbers(source, parts[part]) if part in parts else np.zeros(1) for part in CLOCK_PARTS)
    if np.median(hour) >= 100:  # 1330 for 13:30.
        hour, minute = np.divmod(hour, 100)
    elif hour.max() < 1 and "minute" not in parts:  # A spreadsheet's fraction of a day.
        hour = np.round(hour * 24 * 60) / 60
    clock = np.round((hour * HOUR + minute * MINUTE) / SECOND + second, 6) * SECOND
    if len(odd := np.flatnonzero(~((clock >= 0) & (hour <= 24) & (minute <= 60)))):
        raise _no_such_time(source, parts, odd[0])
    return np.round(clock).astype(np.int64)


def _no_such_time(source: Source, parts: Parts, row: int | np.integer) -> DataError:
    return DataError(
        "no-such-time",
        "There is no time {time!r}, which {place} of {title} gives as {columns}; correct it, or name the right "
        "columns with `time`.",
        time=written_time(source, parts, row),
        place=source.place(row),
        title=source.title,
        columns=listing(parts.values(), len(parts)),
    )


def _from_fields(source: Source, parts: Parts, choices: _TimeChoices) -> Times:
    """Read a date that is split into a year and the parts that follow it."""
    fields = {
        part: field_values(source.column(name), part) if part in ("month", "quarter", "week") else numbers(source, name)
        for part, name in parts.items()
        if part not in ("clock", *CLOCK_PARTS)
    }
    short_years = fields["year"][has_two_digits(fields["year"])].astype(np.int64)
    fields["year"] = with_centuries(fields["year"], choices.years)
    if "week" in fields:
        times = _from_weeks(source, parts, fields["year"], fields["week"], choices)
    else:
        wall, valid = date_from(fields)
        if not valid.all():
            raise _no_such_time(source, parts, valid.argmin())
        times = Times(wall, "date", order=choices.order)
    return times._replace(notes=times.notes + _century_notes(source, parts["year"], short_years, times.instants))


def _from_text(source: Source, parts: Parts, column: pa.ChunkedArray, choices: _TimeChoices) -> Times | None:
    """Read a column of dates or weeks that are written as text, or return None if it holds neither."""
    name, order, sub_daily = parts["time"], choices.order, len(parts) > 1
    has_weeks = choices.format in NUMBERINGS
    has_dates = looks_like_times(column, choices.years)
    if not (has_weeks or has_dates):
        return None
    rows, text = distinct(column)
    cells = trimmed(text)
    if weeks := written_weeks(cells, stated=has_weeks):
        year = with_centuries(weeks[0], choices.years)
        return _from_weeks(source, parts, year[rows], weeks[1][rows], choices)
    if not has_dates:
        return None
    options = parse_dates(cells, order, choices.years)
    _require(max(options, key=lambda option: option.valid.sum()).valid[rows], source, name)
    written = _most_regular([option for option in options if option.valid.all()], name, text, sub_daily)
    order = written.order if len(options) > 1 and not _give_same_times(options) else order
    wall = written.wall[rows]
    notes = _century_notes(source, name, written.short_years, wall)
    if written.offsets is None:
        return Times(wall, "datetime" if written.has_clock else "date", None, order, notes=notes)
    zoned = np.isfinite(written.offsets)
    _require(zoned[rows] == (zoned.mean() > 0.5), source, name)
    offsets = written.offsets.astype(np.int64)
    instants = written.wall - offsets
    return Times(instants[rows], "datetime", zone_with_offsets(instants, offsets), order, notes=notes)


def _give_same_times(options: list[ParsedDates]) -> bool:
    return all(np.array_equal(option.wall, options[0].wall) for option in options)


def _most_regular(options: list[ParsedDates], name: str, text: pa.Array, sub_daily: bool) -> ParsedDates:
    """Return the order of day and month whose dates break their step clearly least often, or ask for it."""
    if _give_same_times(options):
        return options[0]
    breaks = [1 - regularity(option.wall, sub_daily) for option in options]
    best = [option for option, share in zip(options, breaks, strict=True) if share < 1.5 * min(breaks) + 1e-9]
    if not _give_same_times(best):
        example = text[int(np.argmax(best[0].wall != best[-1].wall))].as_py()
        raise DataError(
            "date-order",
            "Dates in {column!r}, such as {cell!r}, can be read in more than one order; say which with {orders}.",
            column=name,
            cell=example,
            orders=joined((Notice("option", "`date_order={order}`", order=each.order) for each in best), " or "),
        )
    return best[0]
