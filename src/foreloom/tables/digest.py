"""A few lines on how a table was understood."""

from foreloom.core.errors import listing
from foreloom.core.notice import Caution, Notice, cautions_in, joined
from foreloom.tables.rows import Rows
from foreloom.tables.schema import Schema
from foreloom.tables.source import Source, is_row_label
from foreloom.tables.values import decimal_mark


def digest(rows: Rows, schema: Schema, *, roles: bool = True) -> list[str]:
    """Return a line on the series, one on the columns' `roles`, and any on how the tables were read."""
    first, last = rows.extent(rows.observed)
    values = int(rows.observed.sum())
    span = f"from {rows.when(first.argmin(), first.min())} to {rows.when(last.argmax(), last.max())}"
    facts = [f"{values:,} values of {listing(rows.keys.targets)} in {len(first):,} series {span}"]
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
    return [line for line in (*lines, *known_notes(rows)) if line]


def side_notes(source: Source, notes: list[str]) -> list[str]:
    """Return a line with the cautions about a table other than the data, if there are any."""
    if not (cautions := cautions_in([*source.notes, *notes])):
        return []
    named = [Caution(each.code, "{told} (in {title})", told=each, title=source.title) for each in cautions]
    return [Notice("reading", "Reading: {notes}.", notes=joined(named))]


def known_notes(rows: Rows) -> list[str]:
    return [] if rows.known is None else side_notes(rows.known.source, [])


def reading_notes(rows: Rows) -> list[str]:
    """What was out of the ordinary in the file, and in the columns that have been read so far."""
    notes, parts = list(rows.source.notes), rows.keys.parts
    if len(parts) > 1:
        notes.append(f"time from {listing(parts.values(), 6)}")
    if rows.reading.date_order in ("dmy", "mdy"):
        notes.append(f"dates {'day' if rows.reading.date_order == 'dmy' else 'month'} first")
    if (rows.source.format.decimal or decimal_mark(rows.source)) == ",":
        notes.append("decimal commas")
    return notes + blanked(rows)


def blanked(rows: Rows) -> list[str]:
    """The cells that were read as blank though they were not, and though no saved code said so."""
    notes, source, saved = [], rows.source, rows.reading.codes
    for code in sorted({code for uses in rows.cells.coded.values() for code in uses}):
        counts = {name: uses[code].cells for name, uses in rows.cells.coded.items() if code in uses}
        if counts := {name: count for name, count in counts.items() if code not in saved.get(name, ())}:
            undo = "" if rows.reading.missing else " (a fit with --missing none keeps it)"
            notes.append(f"{code:g} read as missing in {sum(counts.values()):,} cell(s) of {listing(counts)}{undo}")
    for name, strays in rows.cells.strays.items():
        example = f"{source.cell(name, strays[0])!r} in {source.place(strays[0])}"
        notes.append(f"{len(strays):,} cell(s) of {name!r} read as blank, as they are not numbers ({example})")
    return notes
