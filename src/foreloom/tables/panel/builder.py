"""Building the panel that models read from a table's rows and its schema."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Ints, latest, offsets_of, ranges
from foreloom.core.errors import DataError, listing
from foreloom.core.errors import warn as give_warning
from foreloom.core.issues import Issues
from foreloom.core.notice import Notice, joined
from foreloom.core.panel import Panel
from foreloom.core.task import MAX_HORIZON
from foreloom.tables.blocks import map_blocks
from foreloom.tables.calendar.features import compute_features
from foreloom.tables.limits import MAX_GRID, longest_grid
from foreloom.tables.parse.columns import LARGEST, labels
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Covariate, Schema


def encode(
    rows: Rows,
    schema: Schema,
    ends: Ints,
    future: Rows | None = None,
    *,
    starts: Ints | None = None,
    warn: bool = False,
) -> Panel:
    """Return a panel that holds each series from its tick in `starts` to its tick in `ends`.

    By default a series starts at its first observed target. `future` supplies the known columns of later steps.
    With `warn`, the series and categories that the schema has not met are reported.
    """
    starts = rows.extent(rows.observed)[0] if starts is None else starts
    _refuse_sparse(rows, starts, ends)
    lengths = ends - starts + 1
    offsets = offsets_of(lengths)
    tables = [_place(part, starts, ends, offsets) for part in (rows, future) if part]
    target = rows.target
    if not isinstance(tables[0].places, slice):
        target = np.full(offsets[-1], np.nan)
        target[tables[0].places] = rows.target[tables[0].chosen]

    unseen: list[str] = []
    numbered = {label: identity for identity, label in enumerate(schema.series, 1)}
    identities = np.array([numbered.get(label, 0) for label in rows.index.labels])
    if len(new := np.flatnonzero(identities == 0)):
        unseen.append(f"{len(new):,} series, such as {rows.index.name(new[0])}")

    issues = _known_table_issues(rows, schema, starts, ends)
    columns = list(_covariate_columns(tables, schema, issues, starts, offsets, unseen))
    for i, codes in schema.id_codes().items():
        columns.append(np.array([codes.get(label[i], 0) for label in rows.index.labels], np.int32).repeat(lengths))
    columns += _calendar_columns(schema, starts, offsets, rows.phases)
    if warn and unseen:
        template = "Not seen in training, and so forecast as an unknown one: {unseen}."
        give_warning(Notice("unseen-labels", template, unseen=joined(dict.fromkeys(unseen))))
    return Panel(offsets, starts, identities, target, tuple(columns), issues=issues if schema.reading.issued else {})


class _Placement(NamedTuple):
    """Which of a table's rows are in a panel, and where. Slices stand for rows that fill the panel in order."""

    rows: Rows
    chosen: Ints | slice
    places: Ints | slice


def _place(rows: Rows, starts: Ints, ends: Ints, offsets: Ints) -> _Placement:
    """Return where the rows lie in a panel whose series run between these ticks."""
    is_full = np.array_equal(np.searchsorted(rows.series, np.arange(len(offsets))), offsets)
    if is_full and (rows.ticks[offsets[:-1]] == starts).all() and (rows.ticks[offsets[1:] - 1] == ends).all():
        return _Placement(rows, slice(None), slice(None))
    chosen = np.flatnonzero((rows.ticks >= starts[rows.series]) & (rows.ticks <= ends[rows.series]))
    return _Placement(rows, chosen, (offsets[:-1] - starts)[rows.series[chosen]] + rows.ticks[chosen])


def _covariate_columns(
    tables: list[_Placement], schema: Schema, issues: dict[int, Issues], starts: Ints, offsets: Ints, unseen: list[str]
) -> Iterator[np.ndarray]:
    """Yield each covariate's column of the panel. `tables` holds the data, and then the future table if any."""
    lengths = np.diff(offsets)
    is_open = np.zeros(offsets[-1])
    for rows, chosen, places in tables if schema.open is not None else ():
        is_open[places] = rows.is_open[chosen]
    for i, covariate in enumerate(schema.covariates):
        is_number = covariate.categories is None
        if i in issues:
            ticks = ranges(starts, lengths)
            values = issues[i].at(np.arange(len(starts)).repeat(lengths), ticks, ticks)
            yield values if is_number else np.nan_to_num(values).astype(np.int32)
        elif i == schema.open:
            yield is_open
        else:
            column = np.full(offsets[-1], np.nan) if is_number else np.zeros(offsets[-1], dtype=np.int32)
            for rows, chosen, places in tables if covariate.role == "known" else tables[:1]:
                column[places] = cell_values(rows, covariate, rows.positions[chosen], unseen)
            if covariate.role != "static" and schema.open is not None:
                column[is_open == 0] = np.nan if is_number else 0  # A closed row says no more than an absent one.
            elif covariate.role == "static" and not is_number:
                labelled = latest(column > 0, offsets[:-1].repeat(lengths))
                column = np.where(labelled >= 0, column[labelled], 0).astype(np.int32)
            yield column


def _refuse_sparse(rows: Rows, starts: Ints, ends: Ints) -> None:
    """Refuse a panel that is far longer than its rows. Rows with no target can stretch it, as the history's can."""
    steps = int((ends - starts + 1).sum(dtype=np.float64))
    if steps > (limit := min(MAX_GRID, 2 * longest_grid(len(rows.ticks)) + MAX_HORIZON * len(starts))):
        series = int(np.argmax(ends - starts))
        raise DataError(
            "sparse-grid",
            "The {rows:,} rows of {title} are spread over {steps:,} steps of {step}, and the limit is {limit:,}; "
            "check the times of {series}, which run from {first} to {last}.",
            rows=len(rows.ticks),
            title=rows.source.title,
            steps=steps,
            step=rows.calendar.describe(),
            limit=limit,
            series=rows.index.name(series),
            first=rows.when(series, starts[series]),
            last=rows.when(series, ends[series]),
        )


def _known_table_issues(rows: Rows, schema: Schema, starts: Ints, ends: Ints) -> dict[int, Issues]:
    """Return the known table's columns, by their positions among the covariates."""
    if not (wanted := {i: each for i, each in enumerate(schema.covariates) if each.outside}):
        return {}
    if rows.known is None:
        names = listing(each.name for each in wanted.values())
        raise DataError(
            "no-known-table", "The model reads {names} from a second table; give it with `known_file`.", names=names
        )
    placed = rows.known.on_grid(rows.calendar, int(rows.phases[0]), rows.index, int(starts.min()), int(ends.max()))
    return {i: placed.issues(each.name, each.categories) for i, each in wanted.items()}


def _calendar_columns(schema: Schema, starts: Ints, offsets: Ints, phases: Ints) -> list[np.ndarray]:
    """Return the panel's column for each of the schema's calendar features."""
    kinds = [np.int32 if column.levels else np.float64 for column in schema.columns() if column.source == "calendar"]
    columns: list[np.ndarray] = [np.empty(offsets[-1], kind) for kind in kinds]

    def fill(part: slice) -> None:
        counts = np.diff(offsets.clip(part.start, part.stop))
        ticks = np.arange(part.start, part.stop) + (starts - offsets[:-1]).repeat(counts)
        features = compute_features(schema.features, schema.calendar, ticks, phases.repeat(counts), schema.holidays)
        for column, values in zip(columns, features, strict=True):
            column[part] = values

    map_blocks(fill, offsets[-1] if columns else 0)
    return columns


def cell_values(rows: Rows, covariate: Covariate, positions: Ints, unseen: list[str]) -> np.ndarray:
    """Return a covariate at some of the source's rows: numbers with NaN for blanks, or codes with 0 for unknown."""
    source = rows.source
    if source.find(covariate.name) is None:
        raise DataError(
            "missing-input",
            "The model reads the {role} column {column!r}, which {title} lacks; add it, or fit again without it.",
            role=covariate.role,
            column=covariate.name,
            title=source.title,
        )
    if covariate.categories is None:
        values = rows.cells.numbers(covariate.name)[positions]
        return np.where(np.abs(values) <= LARGEST, values, np.nan)
    cells, distinct = labels(source.column(covariate.name))
    known = {label: code for code, label in enumerate(covariate.categories, 1)}
    codes = np.array([known.get(label, 0) for label in distinct], dtype=np.int32)
    used = np.bincount(cells[positions], minlength=len(distinct)) > 0
    new = sorted(distinct[i] for i in np.flatnonzero(used & (codes == 0)) if distinct[i])
    if new and covariate.complete:
        unseen.append(f"{listing(new)} in {covariate.name!r}")
    return codes[cells[positions]]
