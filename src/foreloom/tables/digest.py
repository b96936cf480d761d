"""A few lines on how a table was understood."""

from foreloom.core.errors import listing
from foreloom.tables.keys import is_row_label
from foreloom.tables.rows import Rows
from foreloom.tables.schema import Schema


def digest(rows: Rows, schema: Schema) -> list[str]:
    first, last = rows.extent(rows.observed)
    values = int(rows.observed.sum())
    span = f"from {rows.when(first.argmin(), first.min())} to {rows.when(last.argmax(), last.max())}"
    facts = [f"{values:,} values of {listing(rows.keys.targets)} in {len(first):,} series {span}"]
    facts.append(f"step {rows.calendar.describe()}" if rows.keys.time else "no time column, so time is the row number")
    if missing := int((last - first + 1).sum()) - values:
        facts.append(f"{missing:,} missing steps masked")
    if rows.duplicates:
        facts.append(f"{rows.duplicates:,} duplicate rows dropped")
    used = {*rows.keys.names, *(covariate.name for covariate in schema.covariates)}
    roles = {
        "Known": schema.named("known"),
        "Past-only": schema.named("past"),
        "Static": schema.named("static"),
        "Not used": [name for name in rows.source.names if name not in used and not is_row_label(name)],
    }
    inputs = " ".join(f"{role}: {listing(names, 4)}." for role, names in roles.items() if names)
    return ["; ".join(facts) + ".", *([inputs] if inputs else [])]
