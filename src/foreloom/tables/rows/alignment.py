"""Sorting a table and placing it on a calendar."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.core.errors import DataError
from foreloom.core.notice import Caution, Notice
from foreloom.tables.calendar.anchors import Anchor, split_anchor
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.closures import with_holidays
from foreloom.tables.calendar.inference import infer_calendar, parse_step, suggest_step
from foreloom.tables.calendar.instants import DAY, HOUR, Times
from foreloom.tables.calendar.zones import localise, to_wall
from foreloom.tables.parse.columns import LARGEST, blanks, plain
from foreloom.tables.parse.times.instants import as_in_training, read_times_as, written_time
from foreloom.tables.parse.times.time_columns import Parts
from foreloom.tables.rows.cells import Cells, Merge
from foreloom.tables.rows.coverage import Coverage, log_coverage, sensor_coverage
from foreloom.tables.rows.duplicates import SortedRows, sort_rows, spread_repeats
from foreloom.tables.rows.log_columns import log_question
from foreloom.tables.rows.logs import Entries, are_cents, gaps_within, has_quiet_steps, lists_events, omits_zeros
from foreloom.tables.rows.resampling import Bins, Grid, bin_rows, own_grid, with_closures
from foreloom.tables.rows.rows import Rows
from foreloom.tables.rows.series import SeriesIndex, index_series
from foreloom.tables.rows.strays import StrayCheck, as_text
from foreloom.tables.schema.keys import Keys
from foreloom.tables.schema.read_options import Reading
from foreloom.tables.source import OpenQuestion, Source, is_row_label

_LONE_ROWS = 0.05
"""Where more than this share of the sums hold a single row, chance alone would leave some steps with none."""
_COVERAGE = {
    "edge-bins": "{count:,} part-covered first or last bin(s) left out, such as {example}",
    "short-bins": (
        "{count:,} sum(s) that lack rows left out, such as {example} (`gaps=zero` reads absent rows as zeros)"
    ),
    "holed-bins": "{count:,} sums lack some rows, and may be too low, such as {example}",
}


@dataclass(frozen=True, eq=False)
class _Draft:
    """A draft is a table on its way to a calendar. Its rows are sorted by series and time, and none is repeated."""

    cells: Cells
    keys: Keys
    reading: Reading
    index: SeriesIndex
    calendar: Calendar | None
    """The calendar that a saved model or resampling has settled, if either has."""
    is_first: bool
    """Whether this is a model's first table, and so settles the reading for later ones."""
    positions: Ints
    series: Ints
    times: Times
    targets: list[Floats]
    """The `(rows,)` values of each target. There are none where the table is not read for its targets."""
    notes: tuple[str, ...]
    events: Ints | None = None
    """(rows,) How many of a log's lines were added up to make each row, if rows are added up."""

    @property
    def entries(self) -> Entries:
        return Entries(self.series, self.times.instants, self.targets[0])

    @property
    def step(self) -> tuple[str | None, Anchor | None]:
        """The plain step that the user stated, and its anchor."""
        return split_anchor(self.reading.freq) if self.reading.freq else (None, None)

    @property
    def is_sales_log(self) -> bool:
        """Whether the rows are events. If nobody has asked to add them up, their values must be units or cents."""
        return self.reading.is_log or (lists_events(self.entries) and are_cents(self.entries.sample().values))

    def omits_zeros(self, grid: Grid) -> bool:
        return omits_zeros(self.entries._replace(instants=grid.ticks), grid.calendar)

    def noting(self, *notes: str) -> "_Draft":
        return replace(self, notes=(*self.notes, *notes))

    def log_question(self, problem: str, verb: str) -> OpenQuestion:
        """Return the question of whether the rows are sales to add up, or readings to resample."""
        otherwise = Notice(
            "readings", "if they are readings, {verb} {advice}", verb=verb, advice=_resampling_advice(self)
        )
        return log_question(problem, otherwise, self.cells.source, self.keys, self.reading, self.times, self.positions)


def arrange(
    source: Source, keys: Keys, reading: Reading, *, calendar: Calendar | None = None, with_target: bool = True
) -> Rows:
    """Sort a table and place it on `calendar`, or on the one that the reading or its own times give."""
    draft = _sorted(source, keys, reading, calendar, with_target)
    _refuse_strays(draft)
    draft = _resampled(draft)
    grid = _on_calendar(draft)
    draft = _with_anchor_checked(draft, grid.calendar)
    draft = _with_absences_settled(draft, grid)
    return _as_rows(draft, grid)


def _sorted(source: Source, keys: Keys, reading: Reading, calendar: Calendar | None, with_target: bool) -> _Draft:
    """Return the rows in order, with one for each series and time."""
    if (parts := keys.parts_in(source)) != keys.parts:
        keys = keys.replace(parts=parts)
    source = _without_empty_rows(source, keys)
    series, index = index_series(source, keys.ids)
    times = _times(source, keys, reading, series, calendar)
    notes: list[str] = list(times.notes)
    order = sort_rows(series, times.instants)
    positions = np.arange(len(series)) if isinstance(order, slice) else order
    series, times = series[order], times._replace(instants=times.instants[order])
    lines = SortedRows(source, keys, reading, index, positions, series, times)
    repeats = lines.settle_repeats(with_target)
    events = None
    if with_target and "sum" in (reading.aggregate, reading.duplicates):
        events = np.ones(len(series), dtype=np.int64)
        added = repeats is not None and repeats.added
        if lists_events(lines.entries if repeats is None or added else lines.entries.take(repeats.kept)):
            reading = reading.replace(is_log=True, duplicates=reading.duplicates or ("sum" if added else None))
    # A log has no code for a missing reading, and -200 in it is a return.
    cells = Cells(source, reading, positions, series, with_target and not reading.is_log, index=index)
    if repeats is not None:
        cells = replace(cells, merges=(repeats.merge,))
        order = positions = repeats.merge.survivors
        series, times = series[repeats.kept], times._replace(instants=times.instants[repeats.kept])
        notes += repeats.notes
        events = None if events is None else np.diff(repeats.merge.starts, append=len(repeats.merge.members))
    targets = [_target(cells, name)[order] for name in keys.targets] if with_target else []
    return _Draft(
        cells, keys, reading, index, calendar, calendar is None, positions, series, times, targets, tuple(notes), events
    )


def _refuse_strays(draft: _Draft) -> None:
    """Refuse times that seem to be mistyped. Rows with no target may lie far ahead, as a plan's do."""
    if not draft.targets or not draft.keys.parts:
        return
    blank = reduce(np.logical_and, map(np.isnan, draft.targets))
    seen = ~blank if blank.any() else slice(None)
    times = draft.times._replace(instants=draft.times.instants[seen])
    StrayCheck(draft.cells.source, times, draft.series[seen], draft.positions[seen]).refuse_strays(
        draft.reading.resumed
    )


def _resampled(draft: _Draft) -> _Draft:
    """Return one row for each bin, if the user asked for that. A bin with too few of its rows gets a blank target."""
    (freq, anchor), how = draft.step, draft.reading.aggregate
    if not freq or not how:
        return draft
    reading = draft.reading.replace(anchor=anchor) if draft.is_first else draft.reading
    times, series = draft.times, draft.series
    bins = bin_rows(times, series, freq, reading.anchor, draft.calendar)
    absent_is_zero = reading.is_log or reading.gaps == "zero"
    grid = own_grid(times, series, reading.closed) if draft.targets and not absent_is_zero else None
    if grid and how == "sum" and draft.omits_zeros(grid):
        reading, absent_is_zero = reading.replace(is_log=True), True
    template = "{rows:,} rows resampled to {bins:,} by their {how}"
    notes: list[str] = [Notice("resampled", template, rows=len(series), bins=len(bins.starts), how=how)]
    merge, targets = Merge(draft.positions, bins.starts, how), []
    for values in draft.targets:
        if absent_is_zero:
            found = log_coverage(bins, times, ~np.isnan(values), reading.closed)
        else:
            found = sensor_coverage(
                bins, times, series, ~np.isnan(values), grid, sums=how == "sum" and not reading.open
            )
        target = merge.combine(values, how)
        edges = found.unfinished | found.begun_late if how == "sum" else found.unfinished
        notes += _coverage_notes(found, edges, ~np.isnan(target), bins, times)
        targets.append(np.where(edges | found.short, np.nan, target))
    return replace(
        draft.noting(*notes),
        cells=replace(draft.cells, merges=(*draft.cells.merges, merge)),
        reading=reading,
        calendar=draft.calendar or with_closures(bins, times.zone),
        positions=merge.survivors,
        series=series[bins.starts],
        times=times._replace(instants=bins.labels),
        targets=targets,
        events=None if draft.events is None else np.add.reduceat(draft.events, bins.starts),
    )


def _coverage_notes(found: Coverage, edges: Bools, valued: Bools, bins: Bins, times: Times) -> Iterator[Notice]:
    """Yield a caution for each kind of bin that lacks rows.

    `edges` marks the first and last bins that are left out, and `valued` the bins with no blank in their sum.
    """
    inner = valued & ~edges
    for code, marked in zip(
        _COVERAGE, (edges, found.short & inner, found.incomplete & ~found.short & inner), strict=True
    ):
        if marked.any():
            example = as_text(times, int(bins.labels[marked].max()))
            yield Caution(code, _COVERAGE[code], count=int(marked.sum()), example=example)


def _on_calendar(draft: _Draft) -> Grid:
    """Return the table's calendar and the rows' places on it, or refuse a time that is off its step."""
    reading, instants, freq = draft.reading, draft.times.instants, draft.step[0]
    calendar = draft.calendar or infer_calendar(draft.times, draft.series, freq)
    if draft.is_first and reading.open and not reading.closed:  # Absent rows are closed ones, and are forecast too.
        calendar = calendar if freq and parse_step(freq).slots else calendar.always_open()
    elif draft.is_first and (reading.closed or not freq or reading.aggregate):
        calendar = with_holidays(calendar, instants, reading.closed)
    ticks, phases = calendar.locate(instants, draft.series)
    if len(strays := calendar.strays(instants, draft.series, ticks, phases)):
        raise _off_step(draft, calendar, strays)
    return Grid(calendar, ticks, phases)


def _with_anchor_checked(draft: _Draft, calendar: Calendar) -> _Draft:
    """Add a caution if an anchor does not describe the times. Without resampling, it cannot move them."""
    if not (anchor := draft.step[1]) or not draft.is_first or draft.reading.aggregate:
        return draft
    wall = calendar.wall(draft.times.instants[:1000])
    if (anchor.labels(*anchor.bounds(calendar, wall)) // DAY == wall // DAY).all():
        return draft
    template = "the times, such as {example}, are not those of `freq={freq}`, and are kept (`aggregate` moves them)"
    example = as_text(draft.times, int(draft.times.instants[0]))
    return draft.noting(Caution("anchor-unused", template, example=example, freq=draft.reading.freq))


def _with_absences_settled(draft: _Draft, grid: Grid) -> _Draft:
    """Read the absent steps of a log that is added up as zeros, and ask about a table that only looks like one."""
    reading, series, (calendar, ticks, _) = draft.reading, draft.series, grid
    is_settled = not draft.is_first or reading.gaps or reading.open
    if is_settled or not draft.targets or reading.aggregate not in (None, "sum"):
        return draft
    if not reading.freq and calendar.duration < HOUR and draft.is_sales_log:
        raise draft.log_question(f"The times in {draft.cells.source.title} keep no step", "use")
    sparse = not reading.aggregate and draft.omits_zeros(grid)
    if draft.events is not None and (reading.is_log or sparse):
        if sparse or has_quiet_steps(series, ticks, draft.events == 1):
            template = "the rows are a log, so a step without one counts as zero (`gaps=interpolate` leaves it missing)"
            settled = reading.replace(gaps="zero", is_log=True)
            return replace(draft, reading=settled).noting(Caution("log-zeros", template))
        if absent := _absent_steps(series, ticks):
            template = "{count:,} steps of a busy log have no row, and are missing (`gaps=zero` reads them as zeros)"
            return draft.noting(Caution("log-gaps", template, count=absent))
    elif draft.events is not None and reading.aggregate and (draft.events == 1).mean() > _LONE_ROWS:
        # Sums of a few rows each may be a log of any amounts, such as flat fares or payments with a minus sign.
        if absent := _absent_steps(series, ticks):
            template = "{count:,} steps have no row to add up, and are missing (`gaps=zero` reads them as zeros)"
            return draft.noting(Caution("empty-sums", template, count=absent))
    elif sparse:
        raise OpenQuestion(
            "absent-steps",
            "In {title}, {count:,} steps of {step} have no row, and {column!r} is never zero; if a step without a row "
            "had nothing, as in a log of sales, use `gaps=zero`, or if its value is unknown, use `gaps=interpolate`.",
            answer={"gaps": "zero"},
            title=draft.cells.source.title,
            count=_absent_steps(series, ticks),
            step=calendar.describe(),
            column=draft.keys.targets[0],
        )
    return draft


def _absent_steps(series: Ints, ticks: Ints) -> int:
    return int((gaps_within(series, ticks) - 1).sum())


def _as_rows(draft: _Draft, grid: Grid) -> Rows:
    """Return the finished rows. With several targets, each makes series of its own."""
    index, (calendar, ticks, phases) = draft.index, grid
    keys, reading, times, positions, series = draft.keys, draft.reading, draft.times, draft.positions, draft.series
    time_type = _time_type(draft.cells.source, keys.parts, times, calendar)
    if draft.is_first:
        reading = reading.replace(date_order=times.order, time_format=times.format, years=times.years)
    targets = draft.targets or [np.full(len(ticks), np.nan) for _ in keys.targets]
    if (count := len(targets)) > 1:
        series = (np.arange(count)[:, None] * len(index) + series).ravel()
        index = index.for_each("target" if "target" not in keys.names else "target_column", keys.targets)
        phases, positions, ticks = (np.tile(each, count) for each in (phases, positions, ticks))
    # The target is never the user's own memory.
    target = np.concatenate(targets) if count > 1 else np.require(targets[0], requirements="W")
    notes = tuple(dict.fromkeys(draft.notes))
    return Rows(draft.cells, keys, reading, calendar, time_type, index, phases, positions, series, ticks, target, notes)


def _without_empty_rows(source: Source, keys: Keys) -> Source:
    """Drop rows with no time or id and nothing else. Where time is the row number, such a row is a missing step."""
    if not (needed := [*keys.parts.values(), *keys.ids][:1]) or not (empty := blanks(source.column(needed[0]))).any():
        return source
    rows = np.flatnonzero(empty)
    for name in (name for name in source.names if not is_row_label(name)):
        rows = rows[blanks(source.column(name).take(rows))]
    if len(rows) == len(empty):
        raise DataError(
            "no-rows", "There are no rows in {title}; check the file or the filter that made it.", title=source.title
        )
    return source.take(np.delete(np.arange(len(empty)), rows)) if len(rows) else source


def _times(source: Source, keys: Keys, reading: Reading, series: Ints, calendar: Calendar | None) -> Times:
    """Return each row's time, in the table's zone and in the units of `calendar` if there is one."""
    times = read_times_as(source, keys.parts, reading, saved=calendar is not None)
    if not keys.parts and keys.ids:  # Each series counts its own rows.
        order = np.argsort(series, kind="stable")
        times.instants[order] = np.arange(len(order)) - np.searchsorted(series[order], series[order])
    if reading.duplicates == "spread":
        step = calendar or (split_anchor(reading.freq)[0] if reading.freq else None)
        times = spread_repeats(times, series, None if reading.aggregate else step)
    zone = reading.timezone or (calendar.zone if calendar else None)
    if zone and times.kind != "number":
        if not times.zone and not str(times.format).startswith("epoch"):
            instants = localise(times.instants, series, zone)
            skipped = to_wall(instants, zone) != times.instants
            if not reading.duplicates and np.isin(instants[skipped], instants[~skipped]).any():
                row = skipped.argmax()
                raise DataError(
                    "skipped-time",
                    "The clocks of {zone} skip {time!r}, which is in {place} of {title}; if its clock never changes, "
                    "give an offset such as `timezone=+01:00`.",
                    zone=zone,
                    time=written_time(source, keys.parts, row),
                    place=source.place(row),
                    title=source.title,
                )
            times = times._replace(instants=instants)
        times = times._replace(zone=zone)
    elif reading.timezone:
        raise DataError(
            "needs-dates",
            "`timezone` needs dates, but the times in {title} are plain numbers; leave it out.",
            title=source.title,
        )
    return as_in_training(times, calendar, source) if calendar else times


def _resampling_advice(draft: _Draft) -> Notice:
    return Notice("resample", "`freq={step}` `aggregate=mean` (or sum)", step=suggest_step(draft.times, draft.series))


def _off_step(draft: _Draft, calendar: Calendar, strays: Ints) -> DataError:
    """Return the error for rows whose times are off the calendar's step."""
    source, row = draft.cells.source, draft.positions[strays[0]]
    more = f", as are {len(strays) - 1:,} more" if len(strays) > 1 else ""
    problem = (
        f"The time {written_time(source, draft.keys.parts, row)!r} in {source.place(row)} of {source.title} is off the "
        f"step of {calendar.describe()}{more}"
    )
    if not draft.is_first:
        fix = "on these rows." if calendar.slots else "with `freq=STEP` `aggregate=mean` (or sum)."
        return DataError("off-step", "{problem}; correct it, or fit again " + fix, problem=problem)
    if draft.targets and not draft.reading.aggregate and draft.is_sales_log:
        return draft.log_question(problem, "resample with")
    return OpenQuestion(
        "off-step",
        "{problem}; correct it, or resample with {advice}.",
        answer={"freq": suggest_step(draft.times, draft.series), "aggregate": "mean"},
        problem=problem,
        advice=_resampling_advice(draft),
    )


def _target(cells: Cells, name: str) -> Floats:
    """Return a target's value in each of the source's rows, or refuse one that is too large to compute with."""
    values, source = cells.numbers(name, is_target=True), cells.source
    if len(huge := np.flatnonzero((values > LARGEST) | (values < -LARGEST))):
        raise DataError(
            "huge-value",
            "The target {column!r} is {value} in {place} of {title}; "
            "correct it, or read it as a blank with `missing={value}`.",
            column=name,
            value=float(values[huge[0]]),
            place=source.place(huge[0]),
            title=source.title,
        )
    return values


def _time_type(source: Source, parts: Parts, times: Times, calendar: Calendar) -> pa.DataType:
    """Return the type in which results give their times, which is the table's own where it has one."""
    if calendar.unit == "number":
        return pa.float64() if calendar.decimals else pa.int64()
    given = plain(source.column(next(iter(parts.values()))).slice(0, 1)).type
    if pa.types.is_timestamp(given):
        return pa.timestamp(given.unit, calendar.zone)
    dates = times.kind == "date" and calendar.duration >= DAY and not calendar.zone
    return pa.date32() if dates else pa.timestamp("us", calendar.zone)
