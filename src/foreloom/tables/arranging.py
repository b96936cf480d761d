"""Sorting a table and placing it on a calendar."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Floats, Ints
from foreloom.core.errors import DataError
from foreloom.tables.calendar import Calendar
from foreloom.tables.cells import Cells, Merge
from foreloom.tables.closures import with_holidays
from foreloom.tables.duplicates import settle_repeats, sort_rows, spread_repeats
from foreloom.tables.history import refuse_strays
from foreloom.tables.keys import Keys
from foreloom.tables.reading import Reading
from foreloom.tables.resampling import bin_rows, coverage, with_closures
from foreloom.tables.rows import Rows
from foreloom.tables.series import index_series
from foreloom.tables.source import OpenQuestion, Source, is_row_label
from foreloom.tables.stamps import DESCRIPTIONS
from foreloom.tables.steps import infer_calendar, parse_step, suggest_step
from foreloom.tables.times import Times, as_in_training, read_times, written_time
from foreloom.tables.timing import Parts
from foreloom.tables.units import DAY
from foreloom.tables.values import LARGEST, blanks, plain
from foreloom.tables.zones import localise, to_wall


def arrange(
    source: Source, keys: Keys, reading: Reading, *, calendar: Calendar | None = None, with_target: bool = True
) -> Rows:
    """Sort a table and place it on `calendar`, or on the one that the reading or its own times give."""
    keys = keys if (parts := keys.parts_in(source)) == keys.parts else keys.replace(parts=parts)
    source = _without_empty_rows(source, keys)
    series, index = index_series(source, keys.ids)
    times = _times(source, keys, reading, series, calendar)
    notes = [f"times read as {DESCRIPTIONS[times.format]}"] if times.format in DESCRIPTIONS else []
    order = sort_rows(series, times.instants)
    positions = np.arange(len(series)) if isinstance(order, slice) else order
    series, times = series[order], times._replace(instants=times.instants[order])
    repeats = settle_repeats(source, keys, reading, index, positions, series, times)
    cells = Cells(source, reading, positions, series, with_target, index=index)
    if repeats is not None:
        cells = replace(cells, merges=(repeats.merge,))
        positions, series = repeats.merge.survivors, series[repeats.kept]
        times = times._replace(instants=times.instants[repeats.kept])
        notes += repeats.notes
    partial = [np.empty(0, dtype=np.int64)] * len(keys.targets)
    given = calendar
    if reading.aggregate:
        bins = bin_rows(times, series, str(reading.freq), calendar)
        notes.append(f"{len(positions):,} rows resampled to {len(bins.starts):,} by their {reading.aggregate}")
        for i, name in enumerate(keys.targets * with_target):
            observed = ~np.isnan(cells.numbers(name, is_target=True)[positions])
            late, unfinished, holed = coverage(bins, times, series, observed, reading.gaps == "zero")
            partial[i] = np.flatnonzero(unfinished | (late & (reading.aggregate == "sum")))
            notes += [f"{len(partial[i]):,} part-covered first or last bin(s) left out"] * bool(len(partial[i]))
            notes += [f"{holed.sum():,} sums lack some rows"] * bool(holed.any() and reading.aggregate == "sum")
        cells = replace(cells, merges=(*cells.merges, Merge(positions, bins.starts, reading.aggregate)))
        positions, series, times = (
            cells.merges[-1].survivors,
            series[bins.starts],
            times._replace(instants=bins.instants),
        )
        calendar = calendar or with_closures(bins, times.zone)
    calendar = calendar or infer_calendar(times, series, reading.freq)
    if given is None and reading.open and not reading.closed:  # Absent rows are closed ones, and are forecast too.
        calendar = calendar.replace(slots=parse_step(reading.freq).slots if reading.freq else ())
    elif given is None and (reading.closed or not reading.freq or reading.aggregate):
        calendar = with_holidays(calendar, times.instants, reading.closed)
    ticks, phases = calendar.locate(times.instants, series)
    if len(strays := calendar.strays(times.instants, series, ticks, phases)):
        raise _off_step(source, keys.parts, calendar, positions[strays], None if given else suggest_step(times, series))
    time_type = _time_type(source, keys.parts, times, calendar)
    if given is None:
        reading = reading.replace(date_order=times.order, time_format=times.format)
    del times
    chosen = positions if cells.merges else order
    targets = [_target(cells, name)[chosen] if with_target else np.full(len(ticks), np.nan) for name in keys.targets]
    if (count := len(targets)) > 1:
        series = (np.arange(count)[:, None] * len(index) + series).ravel()
        index = index.for_each("target" if "target" not in keys.names else "target_column", keys.targets)
        phases, positions, ticks = (np.tile(each, count) for each in (phases, positions, ticks))
    target = (
        np.concatenate(targets) if count > 1 else np.require(targets[0], requirements="W")
    )  # Never the user's memory.
    rows = Rows(
        cells, keys, reading, calendar, time_type, index, phases, positions, series, ticks, target,
        tuple(dict.fromkeys(notes)),
    )  # fmt: skip
    return _without_bins(rows, np.concatenate([each + i * len(ticks) // count for i, each in enumerate(partial)]))


def _without_bins(rows: Rows, bins: Ints) -> Rows:
    if not len(bins):
        return rows
    refuse_strays(rows, *rows.extent(rows.observed))  # A mistyped time must not pass for the unfinished last bin.
    target = rows.target.copy()
    target[bins] = np.nan
    return replace(rows, target=target)


def _without_empty_rows(source: Source, keys: Keys) -> Source:
    """Drop rows with no time or id and nothing else. Where time is the row number, such a row is a missing step."""
    if not (needed := [*keys.parts.values(), *keys.ids][:1]) or not (empty := blanks(source.column(needed[0]))).any():
        return source
    rows = np.flatnonzero(empty)
    for name in (name for name in source.names if not is_row_label(name)):
        rows = rows[blanks(source.column(name).take(rows))]
    if len(rows) == len(empty):
        raise DataError(f"There are no rows in {source.title}; check the file or the filter that made it.")
    return source.take(np.delete(np.arange(len(empty)), rows)) if len(rows) else source


def _times(source: Source, keys: Keys, reading: Reading, series: Ints, calendar: Calendar | None) -> Times:
    times = read_times(source, keys.parts, reading.date_order, reading.time_format)
    if not keys.parts and keys.ids:  # Each series counts its own rows.
        order = np.argsort(series, kind="stable")
        times.instants[order] = np.arange(len(order)) - np.searchsorted(series[order], series[order])
    if reading.duplicates == "spread":
        times = spread_repeats(times, series, None if reading.aggregate else calendar or reading.freq)
    zone = reading.timezone or (calendar.zone if calendar else None)
    if zone and times.kind != "number":
        if not times.zone and not str(times.format).startswith("epoch"):
            instants = localise(times.instants, series, zone)
            skipped = to_wall(instants, zone) != times.instants
            if not reading.duplicates and np.isin(instants[skipped], instants[~skipped]).any():
                row = skipped.argmax()
                raise DataError(
                    f"The clocks of {zone} skip {written_time(source, keys.parts, row)!r}, which is in "
                    f"{source.place(row)} of {source.title}; if its clock never changes, give an offset such as "
                    "--timezone +01:00."
                )
            times = times._replace(instants=instants)
        times = times._replace(zone=zone)
    elif reading.timezone:
        raise DataError(f"--timezone needs dates, but the times in {source.title} are plain numbers; leave it out.")
    return as_in_training(times, calendar, source) if calendar else times


def _off_step(source: Source, parts: Parts, calendar: Calendar, rows: Ints, step: str | None) -> DataError:
    more = f", as are {len(rows) - 1:,} more" * (len(rows) > 1)
    options = f"--freq {step or 'STEP'} --aggregate mean (or sum)"
    return OpenQuestion(
        f"The time {written_time(source, parts, rows[0])!r} in {source.place(rows[0])} of {source.title} is off the "
        f"step of {calendar.describe()}{more}; correct it, or {'resample' if step else 'fit again'} with {options}.",
        freq=step,
        aggregate="mean",
    )


def _target(cells: Cells, name: str) -> Floats:
    values, source = cells.numbers(name, is_target=True), cells.source
    if len(huge := np.flatnonzero((values > LARGEST) | (values < -LARGEST))):
        raise DataError(
            f"The target {name!r} is {values[huge[0]]} in {source.place(huge[0])} of {source.title}; "
            f"correct it, or read it as a blank with --missing={values[huge[0]]}."
        )
    return values


def _time_type(source: Source, parts: Parts, times: Times, calendar: Calendar) -> pa.DataType:
    if calendar.unit == "number":
        return pa.float64() if calendar.decimals else pa.int64()
    given = plain(source.column(next(iter(parts.values()))).slice(0, 1)).type
    if pa.types.is_timestamp(given):
        return pa.timestamp(given.unit, calendar.zone)
    dates = times.kind == "date" and calendar.duration >= DAY and not calendar.zone
    return pa.date32() if dates else pa.timestamp("us", calendar.zone)
