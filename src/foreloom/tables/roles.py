"""What each column is to a model, judged from the rows up to a cutoff and no others."""

from dataclasses import dataclass

import numpy as np

from foreloom.core.arrays import Bools, Ints
from foreloom.core.errors import DataError, SettingError
from foreloom.core.task import Role
from foreloom.tables.features import choose_features
from foreloom.tables.missing import CODES
from foreloom.tables.reading import Reading
from foreloom.tables.rows import Rows
from foreloom.tables.schema import Covariate, Schema
from foreloom.tables.source import folded, is_row_label
from foreloom.tables.values import decimal_mark, is_text, kind_of, labels, natural_order

_MOST_VARYING_CATEGORIES, _MOST_STATIC_CATEGORIES = 500, 100_000
"""Rarer labels beyond these counts share the code for unknown."""


@dataclass(frozen=True)
class Roles:
    """What the user said. None leaves a role to be inferred, and an empty tuple means no such column."""

    known: tuple[str, ...] = ()
    past: tuple[str, ...] | None = None
    static: tuple[str, ...] | None = None
    categorical: tuple[str, ...] = ()
    holidays: str | None = None

    def stated(self) -> list[tuple[str, Role]]:
        groups: dict[Role, tuple[str, ...] | None] = {"known": self.known, "past": self.past, "static": self.static}
        return [(name, role) for role, names in groups.items() for name in names or ()]


def infer_schema(rows: Rows, roles: Roles, cutoff: int | None = None) -> Schema:
    source = rows.source
    first, last = rows.extent(rows.observed if cutoff is None else rows.observed & (rows.ticks <= cutoff))
    seen, begun = rows.ticks <= last[rows.series], first <= last
    stated: dict[str, Role] = {}
    for name, role in roles.stated():
        if stated.setdefault(source.require(name), role) != role:
            raise SettingError(
                f"The column {name!r} is given as both {stated[source.require(name)]} and {role}; choose one."
            )
    categorical = set(map(source.require, roles.categorical))
    covariates = [
        _covariate(rows, seen, name, stated.get(name), name in categorical, roles)
        for name in source.names
        if (name in stated and name not in rows.keys.ids)
        or (name not in rows.keys.names and not is_row_label(name) and (roles.past is None or name in source.joined))
    ]
    _refuse_whole_components([covariate.name for covariate in covariates if covariate])
    return Schema(
        keys=rows.keys,
        calendar=rows.calendar,
        reading=_settled(rows, [each.name for each in covariates if each], begun),
        covariates=sorted(filter(None, covariates), key=lambda covariate: folded(covariate.name)),
        features=choose_features(rows.calendar, int(last.max() - first.min()) + 1, roles.holidays),
        holidays=roles.holidays,
        series=[rows.index.labels[i] for i in np.flatnonzero(begun)],
    )


def _settled(rows: Rows, inputs: list[str], begun: Bools) -> Reading:
    """The reading, with what this table has shown about the questions that a shorter one may leave open."""
    source = rows.source
    examples = rows.positions[np.searchsorted(rows.series, np.flatnonzero(begun))]
    attributes = {name: labels(source.column(name).take(examples)) for name in source.joined if name in inputs}
    return rows.reading.replace(
        format=source.format.replace(decimal=source.format.decimal or decimal_mark(source), remembered=True),
        codes={
            name: [code for code, use in uses.items() if use.always and code in CODES]
            for name, uses in rows.cells.coded.items()
        },
        attributes={name: [found[code] for code in codes] for name, (codes, found) in attributes.items()},
    )


def _refuse_whole_components(inputs: list[str]) -> None:
    for name in inputs:
        if name.startswith("whole_imf") or name == "whole_residue":
            raise DataError(
                f"The input {name!r} was decomposed from the whole series, so each value holds the future; use a "
                "model that decomposes only the past, such as --model ceemdan-ridge, or name other inputs with --past."
            )


def _numbers_rows(values: np.ndarray, positions: Ints) -> bool:
    """Whether a column only counts the table's rows."""
    return len(values) > 10 and values[0] - positions[0] in (0, 1) and not np.ptp(values - positions)


def _covariate(
    rows: Rows, seen: Bools, name: str, role: Role | None, categorical: bool, roles: Roles
) -> Covariate | None:
    """The column as an input, or None if it is neither named nor of use."""
    column, positions = rows.source.column(name), rows.positions[seen]
    kind = "text" if categorical else kind_of(column.take(positions) if is_text(column.type) else column)
    if kind == "other":
        if role:
            raise DataError(f"The column {name!r} holds {column.type} values; convert it to numbers or text.")
        return None
    values: np.ndarray
    if kind == "number":
        values, distinct = rows.cells.numbers(name)[positions], None
        filled = np.isfinite(values)
    else:
        codes, distinct = labels(column)
        values = codes[positions]
        filled = values != (distinct.index("") if "" in distinct else -1)
    series, changes = rows.series[seen][filled], np.diff(values[filled]) != 0
    varying = np.flatnonzero(changes & (np.diff(series) == 0))
    if role == "static" and len(varying):
        raise DataError(
            f"The static column {name!r} changes within {rows.index.name(series[varying[0]])}; "
            "name it with --known or --past instead."
        )
    if role is None:
        if len(varying) and (name in rows.source.spanning or _numbers_rows(values, positions)):
            return None
        if len(varying) and (kind == "number" or categorical):
            role = "past"
        elif changes.any() and not len(varying) and roles.static != ():
            role = "static"
        else:
            return None
    if distinct is None:
        return Covariate(name=name, role=role)
    counts = np.bincount(values[filled] if role == "static" else values, minlength=len(distinct))
    ranked = sorted(np.flatnonzero(counts), key=lambda code: (-counts[code], natural_order(distinct[code])))
    most = _MOST_STATIC_CATEGORIES if role == "static" else _MOST_VARYING_CATEGORIES
    return Covariate(
        name=name, role=role, categories=[distinct[code] for code in ranked[:most]], complete=len(ranked) <= most
    )
