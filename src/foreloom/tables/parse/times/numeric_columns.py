"""Whether one column of numbers is the time: as dates, or as elapsed time or a step's number."""

from datetime import date

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.core.notice import Caution, Notice
from foreloom.tables.calendar.instants import DAY, month_start, months_of, years_of
from foreloom.tables.parse.columns import LARGEST
from foreloom.tables.parse.times.column_names import (
    ends_in_time_word,
    is_count,
    is_dated,
    is_identifier,
    is_time,
    is_timed,
)
from foreloom.tables.parse.times.evidence import Evidence
from foreloom.tables.parse.times.numeric_dates import decode, filled_share, find_formats, is_regular
from foreloom.tables.parse.times.week_numbers import NUMBERINGS
from foreloom.tables.source import OpenQuestion, is_row_label

_FEWEST = 5
"""With fewer values than this, an even step is as likely to be chance."""


def holds_numeric_dates(evidence: Evidence, name: str, candidates: list[str]) -> bool:
    """Return whether a column's numbers stand for dates."""
    head = evidence.head(name)
    if not len(head) or not (name in evidence.outer or is_timed(name) or is_time(name)):
        return False
    if (screened := find_formats(head, is_dated(name), screening=True)) == ["number"]:
        return False
    if screened[0] == "digits" and (is_time(name) or ends_in_time_word(name)):
        return True
    values = evidence.levels(name)
    if (format := find_formats(values, is_dated(name))[0]) == "number":
        return False
    if is_time(name) or (ends_in_time_word(name) and format != "excel"):
        return True
    wall, valid = decode(values, format)
    times = np.unique(wall[valid])
    if valid.mean() <= 0.9 or len(times) < 4:
        return False
    is_placed = is_timed(name) or (name == _first_numeric_column(evidence, candidates) and not is_identifier(name))
    if format == "excel" or format.startswith("epoch"):  # Any number in a wide range is such a time.
        tolerance = 0.11 if is_timed(name) or (is_placed and format != "excel") else 0.0
        counts_up = not evidence.ids and np.median(np.diff(values)) <= 1
        may_be_id = not is_placed and (counts_up or is_identifier(name))
        return not may_be_id and is_regular(times, tolerance) and _orders_rows(evidence, name)
    if evidence.are_years(name):
        is_long = is_placed or len(times) > 12
        return is_long and is_regular(times) and evidence.tells_rows_apart([name])
    # Other numbers do not jump from 31 to 101, or from 12 or 52 to the next hundred's 1.
    has_days = format not in NUMBERINGS and (times != month_start(months_of(times))).any()
    turns = np.diff(months_of(times) if has_days else years_of(times + 3 * DAY)).any()
    is_run = is_regular(times) or filled_share(times) > 0.6
    if turns and (is_run or (has_days and len(times) >= 20)):
        return True
    return is_run and (is_placed or not is_identifier(name)) and _orders_rows(evidence, name)


def _orders_rows(evidence: Evidence, name: str) -> bool:
    """Return whether a column tells the rows apart, or is sorted as a log's times are. A measurement does neither."""
    if is_count(name) or evidence.tells_rows_apart([name]):
        return True
    return max(evidence.share_moving(name, +1), evidence.share_moving(name, -1)) > 0.95


def _first_numeric_column(evidence: Evidence, names: list[str]) -> str | None:
    """Return the first column of numbers that is not the table's own row label, and is not one value throughout."""
    for name in names:
        head = evidence.head(name)
        is_label = is_row_label(name) and evidence.within(name, 0, evidence.source.table.num_rows)
        if len(head) and not is_label and not counts_rows(head) and evidence.varies(name):
            return name
    return None


def counts_rows(values: Floats) -> bool:
    """Return whether some values are the rows' own numbers, from 0 or from 1."""
    return len(values) > 3 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def find_count(evidence: Evidence, candidates: list[str], *, ask: bool) -> tuple[str | None, tuple[Notice, ...]]:
    """Return the column of elapsed time or of steps' numbers, if one clearly is that, and a caution on any doubt.

    Such a column has an even step and tells each series' rows apart. So may an id, a price or a stock, and it takes a
    name, a unit, or a start at zero as well. A doubtful column matters only if it would put the rows in another order.
    """
    names = [name for name in candidates if not is_row_label(name)]
    for name in filter(is_count, names):
        if _even_step(evidence, name) and not evidence.repeats([name]):
            return name, ()
    steps = {name: step for name in names if name in evidence.outer and (step := _even_step(evidence, name))}
    even = [
        name
        for name in steps
        if len(evidence.levels(name)) >= _FEWEST and evidence.tells_rows_apart([name], by_numbers=False)
    ]
    rising = [name for name in even if evidence.share_moving(name, +1) > 0.9]
    leading, rows = _first_numeric_column(evidence, candidates), evidence.source.table.num_rows
    for name in even:
        levels, step = evidence.levels(name), steps[name]
        if is_identifier(name) or not -step / 2 < levels[0] < 1.5 * step:
            continue
        numbers_rows = step == 1 and len(levels) == rows
        is_reordered = name == leading and not rising and (not numbers_rows or evidence.share_moving(name, -1) > 0.9)
        if is_reordered or (name in rising and not numbers_rows):
            return name, ()
    doubtful = [name for name in even if name not in rising]
    if leading and leading not in even and _may_be_uneven_times(evidence, leading):
        doubtful.append(leading)
    if doubtful:
        return None, (_question_or_caution(evidence, doubtful, ask),)
    if leading in rising and not is_identifier(str(leading)):
        template = "{name!r} rises evenly, and was not taken for the time (`time={name}` says that it is)"
        return None, (Notice("time-passed-over", template, name=leading),)
    return None, ()


def _may_be_uneven_times(evidence: Evidence, name: str) -> bool:
    """Return whether a column never rises, or is a sorted count from 1970 that reaches the last twenty years."""
    head = evidence.head(name)
    moves = np.diff(head[: 2 * _FEWEST])
    if len(head) < 2 * _FEWEST or is_identifier(name):
        return False
    if (moves < 0).all() or ((moves <= 0).all() and evidence.are_years(name)):
        return evidence.share_moving(name, -1) == 1
    format = find_formats(head, dated=False)[0]
    if not format.startswith("epoch") or (moves < 0).any():
        return False
    year = years_of(decode(head[:1], format)[0])[0]
    return bool(0 <= date.today().year - year < 20) and evidence.share_moving(name, +1) == 1


def _question_or_caution(evidence: Evidence, names: list[str], ask: bool) -> Caution:
    """Ask about a column that falls about evenly, since the table may be upside down. Caution about any other."""
    for name in names:
        steps = np.diff(evidence.levels(name))
        is_even = np.mean(np.abs(steps / np.median(steps) - 1) < 0.1) > 0.8
        if ask and (is_even or is_count(name)) and evidence.share_moving(name, -1) > 0.9:
            raise OpenQuestion(
                "falling-column",
                "The column {column!r} of {title} falls steadily, as a time does where the newest row is first; if it "
                "is the time, give `time={column}`, and if the oldest row is first, `time=none`.",
                answer={"time": (name,)},
                column=name,
                title=evidence.source.title,
            )
    template = (
        "the rows were numbered as they stand, though {name!r} may be the time "
        "(`time={name}` if it is, and `time=none` if not)"
    )
    return Caution("time-in-doubt", template, name=names[0])


def _even_step(evidence: Evidence, name: str) -> float | None:
    """Return the step of a column's different values, if nearly all of them are that far apart."""
    if not len(evidence.head(name)) or not _may_be_even(evidence.sampled_levels(name), evidence.source.table.num_rows):
        return None
    steps = np.diff(evidence.levels(name))
    step = float(np.median(steps))
    return step if np.isclose(steps, step, rtol=1e-4).mean() > 0.8 and steps.min() > 0.999 * step else None


def _may_be_even(values: Floats, rows: int) -> bool:
    """Return whether some distinct, sorted values could lie on an even grid of no more points than there are rows."""
    if len(values) < 3 or values[0] < -LARGEST or values[-1] > LARGEST:
        return False
    return bool(np.diff(values).min() * 2 * rows >= values[-1] - values[0])
