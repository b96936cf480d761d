"""Which columns hold the parts of a split time, going by their values."""

from collections.abc import Iterator
from datetime import date
from itertools import product

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Ints
from foreloom.tables.calendar.instants import DAY, months_of
from foreloom.tables.parse.columns import is_text, plain
from foreloom.tables.parse.numbers import matches, trimmed
from foreloom.tables.parse.times.centuries import has_two_digits, with_centuries
from foreloom.tables.parse.times.column_names import is_identifier, part_named
from foreloom.tables.parse.times.date_fields import Part, Parts, date_from, field_values
from foreloom.tables.parse.times.evidence import Evidence
from foreloom.tables.parse.times.numeric_dates import FIRST_YEAR, LAST_YEAR, filled_share, usual_step
from foreloom.tables.source import OpenQuestion

_LAYOUTS: tuple[tuple[Part, ...], ...] = (("month",), ("quarter",), ("week",), ("month", "day"), ("yearday",))
"""The sets of parts that may follow a year. Of two that fit equally well, the earlier is taken."""
_RANGES: dict[Part, tuple[int, int]] = {
    "month": (1, 12), "quarter": (1, 4), "week": (0, 54), "day": (1, 31), "yearday": (1, 366),
}  # fmt: skip
_LABELS: dict[Part, str] = {
    "month": r"^(m?\d\d?月?|\pL{3,}\.?)$",
    "quarter": r"^[qtk] ?\d$",
    "week": r"^[kc]?w ?\d\d?$",
}
_MOST_COLUMNS = 3
"""The number of columns that are tried for each part, the nearest to the year first."""


def find_split_date(evidence: Evidence, named: Parts, *, chosen: bool = False) -> Parts:
    """Return a year and the columns that divide it, or a year alone, or nothing.

    The parts that are `named` stand, unless other columns give more times. Numbers in the right range are not enough:
    together they must give dates that run on across the end of a year or a month, unless the user has `chosen` them.
    """
    best, most = named, 0
    for year in [named["year"]] if named else _year_columns(evidence):
        options = list(_options(evidence, year, named))
        if not named and not evidence.are_years(year):  # Any small number could be a two-digit year.
            options = [parts for parts in options if "month" in parts and _side_by_side(evidence, parts)]
        if not named and not best and _are_times(evidence, year):
            best = {"year": year}
        if not options or not (chosen or evidence.repeats(named.values() or [year])):
            continue
        most = max(most, evidence.count(named.values() or [year]))
        for parts in options:
            if _runs_on(evidence, parts, chosen):
                count = evidence.count(parts.values())
                # A day that is always the first adds no times, but it belongs with the month beside it.
                is_fixed = "day" in parts and len(evidence.levels(parts["day"])) == 1 and _side_by_side(evidence, parts)
                if count > most or (count == most and is_fixed and "month" in best):
                    best, most = parts, count
    return best


def ask_about_months(evidence: Evidence) -> None:
    """Ask about a column beside the years that may hold some months of each, as the record of a season does.

    It could also number the series, which is assumed where it counts from 1 without a gap.
    """
    for year in filter(evidence.are_years, _year_columns(evidence)):
        for parts in _options(evidence, year, {}):
            if set(parts) != {"year", "month"} or not _side_by_side(evidence, parts) or not evidence.repeats([year]):
                continue
            months = evidence.levels(parts["month"])
            is_grid = evidence.count(parts.values()) > 0.7 * len(months) * evidence.count([year])
            if 1 < len(months) < months.max(initial=0) and is_grid and not evidence.repeats(parts.values()):
                raise OpenQuestion(
                    "months-or-ids",
                    "In {title}, {month!r} may hold some months of each year in {year!r}; if it does, name both "
                    "columns with `time`, or if it tells series apart, give `id={month}`.",
                    answer={"time": (year, parts["month"])},
                    title=evidence.source.title,
                    **parts,
                )


def _year_columns(evidence: Evidence) -> list[str]:
    """Return the columns in the range of four-digit years, or else the leading ones in that of two-digit years."""
    full = [name for name in evidence.outer if evidence.within(name, FIRST_YEAR, LAST_YEAR, whole=True)]
    short = [name for name in evidence.names[:4] if evidence.within(name, 0, 99, whole=True)]
    return full[:_MOST_COLUMNS] or short


def _are_times(evidence: Evidence, name: str) -> bool:
    """Return whether a column of years is a time by itself, and not a product's number or the year of its making."""
    if not evidence.are_years(name) or is_identifier(name):
        return False
    years = evidence.levels(name)
    steps = np.diff(years)
    if len(years) < 4 or years[0] < FIRST_YEAR or years[0] > date.today().year or (years % 1).any():
        return False
    return steps.min() in (1, 2, 5, 10) and np.mean(steps == steps.min()) > 0.8 and evidence.tells_rows_apart([name])


def _options(evidence: Evidence, year: str, named: Parts) -> Iterator[Parts]:
    """Yield each way in which the columns near a year could divide it."""
    at = evidence.names.index(year)
    nearest = sorted(range(len(evidence.names)), key=lambda i: abs(i - at - 0.4))[1:20]
    names = [
        evidence.names[i] for i in nearest if not is_identifier(evidence.names[i]) or part_named(evidence.names[i])
    ]
    columns = {
        part: [named[part]] if part in named else [name for name in names if _may_hold(evidence, name, part)]
        for part in _RANGES
    }
    for layout in (each for each in _LAYOUTS if "month" in each or "month" not in named):
        for choice in product(*(columns[part][:_MOST_COLUMNS] for part in layout)):
            parts: Parts = {"year": year, **dict(zip(layout, choice, strict=True))}
            if len(set(choice)) == len(layout) and parts != named:
                yield parts


def _may_hold(evidence: Evidence, name: str, part: Part) -> bool:
    """Return whether a column's first cells suit a part of a date."""
    if len(evidence.head(name)):
        return evidence.within(name, *_RANGES[part], whole=True) and part_named(name) in (part, "day", None)
    head = plain(evidence.source.column(name).slice(0, 50))
    return part in _LABELS and is_text(head.type) and bool(matches(trimmed(head), _LABELS[part]).all())


def _side_by_side(evidence: Evidence, parts: Parts) -> bool:
    places = [evidence.names.index(name) for name in parts.values()]
    return max(places) - min(places) < len(places)


def _runs_on(evidence: Evidence, parts: Parts, chosen: bool) -> bool:
    """Return whether some columns give real dates that keep their step where a year or a month ends."""
    positions, rows = evidence.combinations(parts.values())
    fields = {
        part: field_values(pa.chunked_array([evidence.encoded(name)[1]]), part)[positions[name]]
        for part, name in parts.items()
    }
    is_short = has_two_digits(fields["year"])
    fields["year"] = with_centuries(fields["year"], None)
    wall, valid = date_from(fields)
    times, first_rows = np.unique(wall[valid], return_index=True)
    if rows[valid].sum() < 0.995 * rows.sum() or len(times) < 4:
        return False
    is_season = "day" in parts and np.mean(np.diff(times) == DAY) > 0.97  # Some whole months of each year.
    if filled_share(times) < 0.6 and not is_season:
        return False
    years = fields["year"][valid][first_rows]
    if len(times) < 1.5 * len(np.unique(years)) or not (
        chosen or _divides_year(evidence, parts, rows[valid][first_rows])
    ):
        return False
    steps, step = usual_step(times)
    turns = steps[np.diff(months_of(times) if "day" in parts else years) > 0]
    if is_short.any() and not (chosen or part_named(parts["year"])):
        is_long = len(np.unique(years)) > 1 and len(times) > 24 and filled_share(times) > 0.95
        return is_long and _keeps_step(turns, step)
    if not len(turns):
        is_recent = 1950 <= years[0] <= date.today().year + 1
        return chosen or (is_recent and _side_by_side(evidence, parts))
    return _keeps_step(turns, step)


def _keeps_step(turns: Ints, step: int) -> bool:
    """Return whether the step across the ends of years or months is the usual one, give or take some days off."""
    usual = np.quantile(turns, 0.5, method="lower")
    return bool(usual == step or (step == DAY and usual <= 4 * DAY))


def _divides_year(evidence: Evidence, parts: Parts, rows: Ints) -> bool:
    """Return whether some parts behave as those of a date, given how many rows each of their times has.

    A series' id changes far less often than the year does, and a measurement gives each time a random number of rows.
    """
    year, *finer = parts.values()
    changes = max(map(evidence.changes, finer))
    if 2 * changes < evidence.changes(year):
        return False
    if "day" in parts and _side_by_side(evidence, parts):
        return True
    is_sorted = changes <= 1.1 * evidence.count(parts.values())
    return is_sorted or np.mean(np.diff(rows) == 0) > 0.75


def find_clock(evidence: Evidence, day: Parts, named: Parts, candidates: list[str]) -> Parts:
    """Return the columns that divide a day: those `named`, and those whose values go evenly round a clock."""
    found = dict(named)
    periods: dict[Part, int] = {"hour": 24, "minute": 60, "second": 60}
    for part, period in periods.items():
        if part in found:
            continue
        taken = [*day.values(), *found.values()]
        rounds = (name for name in candidates if name not in taken and _goes_round(evidence, name, period))
        name = next((name for name in rounds if _divides(evidence, taken, name)), None)
        if name is None:
            break
        found[part] = name
    return found


def _goes_round(evidence: Evidence, name: str, period: int) -> bool:
    """Return whether a column's values divide a period evenly, from 0, or from one step up to the period's end."""
    if is_identifier(name) or (period == 60 and not evidence.within(name, 0, 60)):
        return False
    values = evidence.sampled_levels(name)
    if period == 24 and len(values) and values[-1] > 100:  # 1330 for 13:30.
        values, period = values // 100 * 60 + values % 100, 24 * 60
    step = period / max(len(values), 1)
    starts_well = len(values) > 1 and (values[0] == 0 or (values[0] <= step and len(values) >= 4 and period != 60))
    return starts_well and bool((np.diff(values) == step).all())


def _divides(evidence: Evidence, coarser: list[str], name: str) -> bool:
    """Return whether a column takes most of its values within each of the times that the `coarser` columns give."""
    if 2 * evidence.changes(name) < max(map(evidence.changes, coarser)):
        return False
    return evidence.count([*coarser, name]) > 0.6 * len(evidence.levels(name)) * evidence.count(coarser)
