"""The columns that hold the time, the series' ids and the target."""

from fnmatch import fnmatchcase
from itertools import islice
from typing import NamedTuple

import numpy as np

from foreloom.core.errors import DataError, SettingError, listing
from foreloom.core.settings import Settings
from foreloom.tables.parse.columns import distinct, kind_of, parse_numbers
from foreloom.tables.parse.times.column_names import is_time
from foreloom.tables.parse.times.date_fields import Parts
from foreloom.tables.parse.times.evidence import Evidence
from foreloom.tables.parse.times.numeric_columns import counts_rows
from foreloom.tables.parse.times.time_columns import assign_parts, find_time
from foreloom.tables.source import OpenQuestion, Source, folded, is_row_label


class Named(NamedTuple):
    """The columns that the user named, as the user spelled them."""

    targets: tuple[str, ...]
    time: tuple[str, ...]
    ids: tuple[str, ...]
    inputs: tuple[str, ...] = ()


class Keys(Settings):
    """The columns that hold the time, the ids and the targets, as the table spells them."""

    parts: Parts
    """The columns that make up the time. There are none where time is the row number."""
    ids: tuple[str, ...]
    targets: tuple[str, ...]

    @property
    def time(self) -> str | None:
        """The name of the time in results, or None where time is the row number."""
        if not self.parts:
            return None
        return "ds" if is_row_label(name := self.parts.get("time", "")) else name

    @property
    def names(self) -> tuple[str, ...]:
        """The names of all the key columns."""
        return (*self.ids, *self.targets, *self.parts.values())

    def parts_in(self, source: Source) -> Parts:
        """Return the time's columns in a later table, which may give the whole time in one column, as results do."""
        whole = source.find(self.time or "")
        lacking = any(source.find(name) is None for name in self.parts.values())
        return {"time": whole} if whole and lacking else self.parts


def find_ids(source: Source, ids: tuple[str, ...]) -> tuple[str, ...]:
    """Return the id columns that the user named, or else `unique_id` if the table has it."""
    return tuple(map(source.require, ids)) or tuple(filter(None, [source.find("unique_id")]))


def choose_keys(source: Source, given: Named) -> tuple[Source, Keys]:
    """Check the columns that the user named and find the others. The source gains notes on how the time was found."""
    targets, time, ids, inputs = given
    if is_numbered := time == ("none",) and source.find("none") is None:
        time = ()
    ids, time, inputs = find_ids(source, ids), tuple(map(source.require, time)), tuple(map(source.require, inputs))
    patterns = [name for name in targets if "*" in name and source.find(name) is None]
    targets = tuple(source.require(name) for name in targets if name not in patterns)
    named = [*ids, *targets, *time]
    if twice := [name for name in named if named.count(name) > 1 or (name in targets and name in inputs)]:
        raise SettingError("two-roles", "The column {column!r} is given two roles; name it once.", column=twice[0])
    free = [name for name in source.names if name not in named]
    if time or is_numbered:
        parts = assign_parts(source, time, ids) if time else {}
    else:
        spared = None if targets else _plain_target(source, free)
        parts, notes = find_time(source, [name for name in free if name != spared], ids, inputs)
        source = source.noting(*notes)
    free = [name for name in free if name not in (*inputs, *parts.values()) and not is_row_label(name)]
    for pattern in patterns:
        alike = [name for name in free if name not in targets and fnmatchcase(folded(name), folded(pattern))]
        if not (found := _number_columns(source, alike)):
            raise DataError(
                "no-match",
                "No column of numbers in {title} matches {pattern!r}; check `target`.",
                title=source.title,
                pattern=pattern,
            )
        targets += tuple(found)
    return source, Keys(parts=parts, ids=ids, targets=targets or (_find_target(source, free),))


def _plain_target(source: Source, free: list[str]) -> str | None:
    """Return the column that must be the target, and so is not the time: `y`, or the only column of numbers."""
    if (name := source.find("y")) in free:
        return name
    evidence = Evidence(source, free, ())
    numeric = list(islice(filter(evidence.may_hold_numbers, free), 2))
    return numeric[0] if len(numeric) == 1 and not is_time(numeric[0]) else None


def _number_columns(source: Source, names: list[str]) -> list[str]:
    """Return the columns of numbers, less any that are empty or count the rows, if that leaves some."""
    found = [name for name in names if kind_of(source.column(name)) == "number"]
    if len(found) < 2:
        return found
    values = ((name, parse_numbers(source.column(name))[0]) for name in found)
    return [name for name, each in values if not np.isnan(each).all() and not counts_rows(each)] or found


def _find_target(source: Source, free: list[str]) -> str:
    if (name := source.find("y")) in free:
        return str(name)
    found = _number_columns(source, free)
    if len(found) == 1:
        return found[0]
    if found:
        raise OpenQuestion(
            "several-targets",
            "Several columns hold numbers ({columns}); name the one to forecast with `target`, or all of them with "
            "`target=*`.",
            answer={"target": (max(found, key=lambda name: len(distinct(source.column(name))[1])),)},
            columns=listing(found, 6),
        )
    raise DataError(
        "no-target",
        "None of the columns {columns} holds numbers to forecast; name one with `target`.",
        columns=listing(source.names, 6),
    )
