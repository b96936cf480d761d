"""What each column is to a model, judged from the rows up to a cutoff and no others."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Ints
from foreloom.core.errors import DataError, SettingError
from foreloom.core.notice import Caution, Notice
from foreloom.core.task import Role
from foreloom.tables.calendar.features import choose_features
from foreloom.tables.panel.leaks import LeakCheck
from foreloom.tables.parse.columns import decimal_mark, is_text, kind_of, labels, natural_order
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.read_options import Reading
from foreloom.tables.schema.schema import Covariate, Schema
from foreloom.tables.source import folded, is_row_label

_MOST_VARYING_CATEGORIES, _MOST_STATIC_CATEGORIES = 500, 100_000
"""Rarer labels beyond these counts share the code for unknown."""


@dataclass(frozen=True)
class Roles:
    """These are the roles that the user gave. None leaves a role to be inferred, and an empty tuple means no column."""

    known: tuple[str, ...] = ()
    past: tuple[str, ...] | None = None
    static: tuple[str, ...] | None = None
    categorical: tuple[str, ...] = ()
    holidays: str | None = None
    same_row: bool = False
    """Whether the target is estimated from its own row, so that every column is known."""

    def stated(self) -> list[tuple[str, Role]]:
        """Return each column that the user named, with its role."""
        groups: dict[Role, tuple[str, ...] | None] = {"known": self.known, "past": self.past, "static": self.static}
        return [(name, role) for role, names in groups.items() for name in names or ()]


class _Assignment(NamedTuple):
    """An assignment is a column's covariate, or None if it is not used, with the reason."""

    covariate: Covariate | None
    why: str


def infer_schema(rows: Rows, roles: Roles, cutoff: int | None = None) -> Schema:
    """Return how the table is understood, judged from the rows up to `cutoff`, or from all."""
    first, last = rows.extent(rows.observed if cutoff is None else rows.observed & (rows.ticks <= cutoff))
    begun = first <= last
    covariates = [
        assignment.covariate for assignment in _assign_roles(rows, roles, last).values() if assignment.covariate
    ]
    names = [covariate.name for covariate in covariates]
    _refuse_whole_components(names)
    if cutoff is not None:
        _caution_of_later_leaks(rows, _past_numbers(covariates))
    if roles.same_row:
        covariates = [each.replace(role="known") if each.role == "past" else each for each in covariates]
    covariates += _known_table_covariates(rows, roles, int(last.max()))
    if roles.same_row and not covariates:
        raise DataError(
            "no-inputs",
            "`horizon=0` estimates the target from other columns, and {title} has none in use; "
            "name some with `past`, or use `horizon=1`.",
            title=rows.source.title,
        )
    return Schema(
        keys=rows.keys,
        calendar=rows.calendar,
        reading=_settled(rows, names, begun),
        covariates=sorted(covariates, key=lambda covariate: folded(covariate.name)),
        features=choose_features(rows.calendar, int(last.max() - first.min()) + 1, roles.holidays),
        holidays=roles.holidays,
        series=[rows.index.labels[i] for i in np.flatnonzero(begun)],
    )


def _known_table_covariates(rows: Rows, roles: Roles, last: int) -> list[Covariate]:
    """Return the known table's columns, with the categories that it shows up to the tick `last`."""
    if (known := rows.known) is None:
        return []
    categorical, until, found = set(map(known.source.find, roles.categorical)), rows.instants(np.array([last]))[0], []
    for name in map(known.source.require, known.names):
        is_text = name in categorical or kind_of(known.source.column(name)) == "text"
        categories = known.categories(name, until)[:_MOST_VARYING_CATEGORIES] if is_text else None
        found.append(Covariate(name=name, role="known", categories=categories, outside=True))
    return found


def explain_columns(rows: Rows, roles: Roles, named: tuple[str, ...]) -> list[tuple[str, str, str]]:
    """Return each column, its role and the reason. `named` are the targets, times and ids that the user gave."""
    keys, given = rows.keys, set(map(rows.source.find, named))
    chosen = (
        Notice("matched", "matches `target`") if "*" in "".join(named) else "called y, or the only column of numbers"
    )
    found = {
        **dict.fromkeys(keys.targets, ("target", chosen)),
        **dict.fromkeys(keys.ids, ("id", "tells series apart")),
        **{name: ("time", f"holds the {part.replace('clock', 'time of day')}") for part, name in keys.parts.items()},
    }
    lines = {name: (role, "named" if name in given else why) for name, (role, why) in found.items()}
    for name, (covariate, why) in _assign_roles(rows, roles, rows.extent(rows.observed)[1]).items():
        lines[name] = covariate.role if covariate else "unused", why
    return [(name, *lines[name]) for name in rows.source.names]


def _assign_roles(rows: Rows, roles: Roles, last: Ints) -> dict[str, _Assignment]:
    """Return the role of every column that may be an input, judged by each series' rows up to its tick in `last`."""
    source = rows.source
    stated: dict[str, Role] = {}
    outside = set(map(folded, rows.known.names if rows.known else ()))
    flag = rows.reading.open and source.require(rows.reading.open)
    for name, role in roles.stated():
        if folded(name) in outside:
            continue
        if stated.setdefault(source.require(name), role) != role:
            raise SettingError(
                "two-roles",
                "The column {column!r} is given as both {first} and {second}; choose one.",
                column=name,
                first=stated[source.require(name)],
                second=role,
            )
    categorical = {source.require(name) for name in roles.categorical if folded(name) not in outside}
    keys = set(rows.keys.names)
    names = [name for name in source.names if name not in (rows.keys.ids if name in stated else keys)]
    seen = rows.ticks <= last[rows.series] if names else rows.observed
    check = LeakCheck(rows, seen)
    assignments = {name: _covariate(check, name, stated.get(name), name in categorical, roles) for name in names}
    inputs = _past_numbers(assignment.covariate for assignment in assignments.values() if assignment.covariate)
    for name, reason in check.find(list(inputs)).items():
        if name in stated:
            template = "{column!r} is used as it was named, but it {reason}, so the model will do worse than it scores"
            rows.cells.doubts[name] = Caution("later-values-used", template, column=name, reason=reason)
        else:
            template = "{column!r} is left out, as it {reason} (`{role}={column}` uses it)"
            role = inputs[name]
            rows.cells.doubts[name] = Caution("later-values-left-out", template, column=name, reason=reason, role=role)
            assignments[name] = _Assignment(None, reason)
    return assignments | (
        {flag: _Assignment(Covariate(name=flag, role="known"), "says which rows are open")} if flag else {}
    )


def _past_numbers(covariates: Iterable[Covariate]) -> dict[str, Role]:
    """Return the past-only and static inputs that are numbers, none of which should hold later targets."""
    return {each.name: each.role for each in covariates if each.role != "known" and each.categories is None}


def _caution_of_later_leaks(rows: Rows, inputs: Iterable[str]) -> None:
    """Tell of inputs that only rows after the cutoff give away. Those rows may not change a forecast, so they stay."""
    if not (names := [name for name in inputs if name not in rows.cells.doubts]):
        return
    for name, reason in LeakCheck(rows, rows.ticks <= rows.ends[rows.series]).find(names).items():
        template = "{column!r} flatters the scores, as the whole table shows that it {reason}; remove it from the table"
        rows.cells.doubts[name] = Caution("later-values-unproven", template, column=name, reason=reason)


def _settled(rows: Rows, inputs: list[str], begun: Bools) -> Reading:
    """Return the reading, with what this table has shown about the questions that a shorter one may leave open."""
    source = rows.source
    examples = rows.positions[np.searchsorted(rows.series, np.flatnonzero(begun))]
    attributes = {name: labels(source.column(name).take(examples)) for name in source.joined if name in inputs}
    return rows.reading.replace(
        format=source.format.replace(decimal=source.format.decimal or decimal_mark(source), remembered=True),
        series_codes=rows.cells.codes_to_save(),
        attributes={name: [found[code] for code in codes] for name, (codes, found) in attributes.items()},
    )


def _refuse_whole_components(inputs: list[str]) -> None:
    for name in inputs:
        if name.startswith("whole_imf") or name == "whole_residue":
            raise DataError(
                "whole-series-input",
                "The input {column!r} was decomposed from the whole series, so each value holds the future; use a "
                "model that decomposes only the past, such as `model=ceemdan-ridge`, or name other inputs with `past`.",
                column=name,
            )


def _numbers_rows(values: np.ndarray, positions: Ints) -> bool:
    """Return whether a column only counts the table's rows."""
    return len(values) > 10 and values[0] - positions[0] in (0, 1) and not np.ptp(values - positions)


def _covariate(check: LeakCheck, name: str, role: Role | None, categorical: bool, roles: Roles) -> _Assignment:
    """Return the column as an input, unless it is neither named nor of use."""
    rows, seen = check.rows, check.seen
    if role is None and is_row_label(name):
        return _Assignment(None, "has no name, as a saved index has none")
    if role is None and roles.past is not None and name not in rows.source.joined:
        return _Assignment(None, "not among the inputs that were named")
    column, positions = rows.source.column(name), rows.positions[seen]
    kind = "text" if categorical else kind_of(column.take(positions) if is_text(column.type) else column)
    if kind == "other":
        if role:
            raise DataError(
                "unusable-column",
                "The column {column!r} holds {type} values; convert it to numbers or text.",
                column=name,
                type=str(column.type),
            )
        return _Assignment(None, "holds neither numbers nor text")
    values: np.ndarray
    if kind == "number":
        values, distinct = check.numbers(name)[positions], None
        filled = np.isfinite(values)
    else:
        codes, distinct = labels(column)
        values = codes[positions]
        filled = values != (distinct.index("") if "" in distinct else -1)
    series, changes = rows.series[seen][filled], np.diff(values[filled]) != 0
    varying = np.flatnonzero(changes & (np.diff(series) == 0))
    if role == "static" and len(varying):
        raise DataError(
            "static-changes",
            "The static column {column!r} changes within {series}; name it with `known` or `past` instead.",
            column=name,
            series=rows.index.name(series[varying[0]]),
        )
    why = "named"
    if role is None:
        if not len(varying):
            if not changes.any() or roles.static == ():
                return _Assignment(None, "no static inputs were wanted" if changes.any() else "blank or constant")
            role, why = "static", "constant within each series"
        elif name in rows.source.spanning:
            return _Assignment(None, "describes a whole row of times, later ones included")
        elif _numbers_rows(values, positions):
            return _Assignment(None, "counts the rows")
        elif kind == "number" or categorical:
            role, why = "past", Notice("past-only", "changes over time, and is not named with `known`")
        else:
            return _Assignment(
                None, Notice("changing-text", "text that changes over time; `known` or `past` would use it")
            )
    if distinct is None:
        return _Assignment(Covariate(name=name, role=role), why)
    counts = np.bincount(values[filled] if role == "static" else values, minlength=len(distinct))
    ranked = sorted(np.flatnonzero(counts), key=lambda code: (-counts[code], natural_order(distinct[code])))
    most = _MOST_STATIC_CATEGORIES if role == "static" else _MOST_VARYING_CATEGORIES
    categories = [distinct[code] for code in ranked[:most]]
    covariate = Covariate(name=name, role=role, categories=categories, complete=len(ranked) <= most)
    return _Assignment(covariate, Notice("categories", "{why}; {count:,} categories", why=why, count=len(ranked)))
