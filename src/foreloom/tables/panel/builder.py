"""Rows and a schema to a panel."""

import warnings

import numpy as np

from foreloom.core.arrays import Ints, latest, offsets_of, ranges
from foreloom.core.errors import DataError, ForeloomWarning, listing
from foreloom.core.issues import Issues
from foreloom.core.panel import Panel
from foreloom.core.task import MAX_HORIZON
from foreloom.tables.blocks import map_blocks
from foreloom.tables.calendar.features import compute_features
from foreloom.tables.limits import MAX_GRID, longest_grid
from foreloom.tables.parse.columns import LARGEST, labels
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Covariate, Schema


def encode(rows: Rows, schema: Schema, ends: Ints, future: Rows | None = None, *, warn: bool = False) -> Panel:
    """Each series from its first observed target to its tick in `ends`. `future` supplies known columns.

    With `warn`, series and categories that the schema has not met are reported.
    """
    starts = rows.extent(rows.observed)[0]
    lengths = ends - starts + 1
    _refuse_sparse(rows, starts, ends)
    offsets = offsets_of(lengths)
    unseen: list[str] = []

    def placed(part: Rows) -> tuple[Ints | slice, Ints | slice]:
        """Which of the rows are in the panel, and where."""
        if part is rows and _fills(rows, offsets, ends):
            return slice(None), slice(None)
        inside = np.flatnonzero(part.ticks <= ends[part.series])
        return inside, (offsets[:-1] - starts)[part.series[inside]] + part.ticks[inside]

    inside, places = placed(rows)
    target = rows.target
    if not isinstance(places, slice):
        target = np.full(offsets[-1], np.nan)
        target[places] = rows.target[inside]
    tables = [(rows, inside, places), *([(future, *placed(future))] if future else [])]
    columns, outside = [], _outside(rows, schema, starts, ends)
    if schema.open is not None:
        is_open = np.zeros(len(target))
        for part, chosen, at in tables:
            is_open[at] = part.is_open[chosen]
    for i, covariate in enumerate(schema.covariates):
        if i in outside:
            ticks = ranges(starts, lengths)
            values = outside[i].at(np.arange(len(starts)).repeat(lengths), ticks, ticks)
            columns.append(values if covariate.categories is None else np.nan_to_num(values).astype(np.int32))
            continue
        if i == schema.open:
            columns.append(is_open)
            continue
        column = np.full(len(target), np.nan) if covariate.categories is None else np.zeros(len(target), dtype=np.int32)
        for part, chosen, at in tables if covariate.role == "known" else tables[:1]:
            column[at] = cell_values(part, covariate, part.positions[chosen], unseen)
        if schema.open is not None and covariate.role != "static":  # A closed row says no more than an absent one.
            column[is_open == 0] = np.nan if covariate.categories is None else 0
        if covariate.role == "static" and covariate.categories is not None:
            column = np.where(
                (source := latest(column > 0, offsets[:-1].repeat(lengths))) >= 0, column[source], 0
            ).astype(np.int32)
        columns.append(column)
    for i, codes in schema.id_codes().items():
        columns.append(
            np.array([codes.get(label[i], 0) for label in rows.index.labels], dtype=np.int32).repeat(lengths)
        )
    columns += _calendar_columns(schema, starts, offsets, rows.phases)

    numbered = {label: identity for identity, label in enumerate(schema.series, 1)}
    identities = np.array([numbered.get(label, 0) for label in rows.index.labels])
    if len(new := np.flatnonzero(identities == 0)):
        unseen.insert(0, f"{len(new):,} series, such as {rows.index.name(new[0])}")
    if warn and unseen:
        message = f"Not seen in training, and so forecast as an unknown one: {'; '.join(dict.fromkeys(unseen))}."
        warnings.warn(message, ForeloomWarning, stacklevel=2)
    return Panel(offsets, starts, identities, target, tuple(columns), issues=outside if schema.reading.issued else {})


def _refuse_sparse(rows: Rows, starts: Ints, ends: Ints) -> None:
    """The history has been checked, but rows with no target can stretch the grid too."""
    steps = int((ends - starts + 1).sum(dtype=np.float64))
    if steps > (limit := min(MAX_GRID, 2 * longest_grid(len(rows.ticks)) + MAX_HORIZON * len(starts))):
        series = int(np.argmax(ends - starts))
        raise DataError(
            f"The {len(rows.ticks):,} rows of {rows.source.title} are spread over {steps:,} steps of "
            f"{rows.calendar.describe()}, and the limit is {limit:,}; check the times of {rows.index.name(series)}, "
            f"which run from {rows.when(series, starts[series])} to {rows.when(series, ends[series])}."
        )


def _outside(rows: Rows, schema: Schema, starts: Ints, ends: Ints) -> dict[int, Issues]:
    """The known table's columns, by their positions among the covariates."""
    if not (wanted := {i: each for i, each in enumerate(schema.covariates) if each.outside}):
        return {}
    if rows.known is None:
        names = listing(each.name for each in wanted.values())
        raise DataError(f"The model reads {names} from a second table; give it with --known-file.")
    placed = rows.known.on_grid(rows.calendar, int(rows.phases[0]), rows.index, int(starts.min()), int(ends.max()))
    return {i: placed.issues(each.name, each.categories) for i, each in wanted.items()}


def _fills(rows: Rows, offsets: Ints, ends: Ints) -> bool:
    """Whether each series has as many rows as steps, and ends where it should."""
    bounds = np.searchsorted(rows.series, np.arange(len(offsets)))
    return np.array_equal(bounds, offsets) and np.array_equal(rows.ticks[offsets[1:] - 1], ends)


def _calendar_columns(schema: Schema, starts: Ints, offsets: Ints, phases: Ints) -> list[np.ndarray]:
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
    """A covariate at some of the source's rows: numbers with NaN for blanks, or codes with 0 for unknown."""
    source = rows.source
    if source.find(covariate.name) is None:
        raise DataError(
            f"The model reads the {covariate.role} column {covariate.name!r}, which {source.title} lacks; "
            "add it, or fit again without it."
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
