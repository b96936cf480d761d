"""A few lines on how a table was understood."""

from dataclasses import replace

from foreloom.core.errors import listing
from foreloom.core.notice import Caution, Notice, joined
from foreloom.tables.parse.columns import decimal_mark
from foreloom.tables.rows.cells import Cells
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema
from foreloom.tables.source import cautions_about, is_row_label


def digest(rows: Rows, schema: Schema, *, roles: bool = True) -> list[str]:
    """Return a line on the series, one on the columns' `roles`, and any on how the tables were read."""
    first, last = rows.extent(rows.observed)
    values = int(rows.observed.sum())
    facts = [f"{values:,} values of {listing(rows.keys.targets)} in {len(first):,} series {rows.span()}"]
    facts.append(f"step {rows.calendar.describe()}" if rows.keys.time else "no time column, so time is the row number")
    if missing := int((last - first + 1).sum()) - values:
        facts.append(f"{missing:,} {'closed or missing' if rows.reading.open else 'missing'} steps masked")
    if rows.keys.time and (early := int((last < last.max()).sum())):
        facts.append(f"{early:,} series end earlier than the rest")
    facts += rows.notes
    used = {*rows.keys.names, *(covariate.name for covariate in schema.covariates)}
    columns = {
        "Known": schema.named("known"),
        "Past-only": schema.named("past"),
        "Static": schema.named("static"),
        "Not used": [name for name in rows.source.names if name not in used and not is_row_label(name)],
    }
    inputs = " ".join(f"{role}: {listing(names, 4)}." for role, names in columns.items() if names and roles)
    lines = [Notice("series", "{facts}.", facts=joined(facts)), inputs]
    if reading := reading_notes(rows):
        lines.append(Notice("reading", "Reading: {notes}.", notes=joined(reading)))
    return [line for line in lines if line]


def reading_notes(rows: Rows) -> list[str]:
    """Return what was out of the ordinary in the file, and in the columns that have been read so far."""
    notes, parts = list(rows.source.notes), rows.keys.parts
    if len(parts) > 1:
        notes.append(f"time from {listing(parts.values(), 6)}")
    if rows.reading.date_order in ("dmy", "mdy"):
        notes.append(f"dates {'day' if rows.reading.date_order == 'dmy' else 'month'} first")
    if (rows.source.format.decimal or decimal_mark(rows.source)) == ",":
        notes.append("decimal commas")
    return notes + cell_notes(rows)


def cell_notes(rows: Rows) -> list[str]:
    """Return what was done to the cells that have been read so far, in the data and in the known table."""
    if rows.known is None:
        return list(rows.cells.notes())
    return [*rows.cells.notes(), *cautions_of_cells(rows.known.cells)]


def cautions_of_cells(cells: Cells) -> list[Caution]:
    """Return the cautions about the cells of a table other than the data, each with that table's title."""
    return cautions_about(replace(cells.source, notes=tuple(cells.notes())))
