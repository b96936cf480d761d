"""Rows that share a series and a time."""

from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError
from foreloom.tables.blocks import blocks
from foreloom.tables.calendar import Calendar
from foreloom.tables.cells import Merge
from foreloom.tables.keys import Keys
from foreloom.tables.reading import Aggregate, Reading
from foreloom.tables.series import SeriesIndex
from foreloom.tables.source import OpenQuestion, Source, is_row_label
from foreloom.tables.steps import stated_step
from foreloom.tables.times import Times, written_time
from foreloom.tables.units import DAY
from foreloom.tables.values import distinct, kind_of, labels, parse_numbers, plain
from foreloom.tables.zones import repeated_somewhere, runs_backwards

_ROWS_A_DAY = (24, 48, 96, 144, 288, 1440)


class Repeats(NamedTuple):
    merge: Merge
    kept: Ints
    """One of the sorted rows for each series and time."""
    notes: list[str]


def settle_repeats(
    source: Source, keys: Keys, reading: Reading, index: SeriesIndex, order: Ints, series: Ints, times: Times
) -> Repeats | None:
    """Drop exact repeats, and merge those of a clock change. Others are merged as the user said, or refused.

    `order` lists the source's rows by series and time, and `series` and `times` are in that order.
    """
    instants = times.instants
    again = np.r_[False, (series[1:] == series[:-1]) & (instants[1:] == instants[:-1])]
    if not len(repeats := np.flatnonzero(again)):
        return None
    kept = np.flatnonzero(~again)
    if reading.duplicates in ("mean", "sum", "last"):
        note = f"{len(repeats):,} rows with a repeated time merged by their {reading.duplicates}"
        return Repeats(Merge(order, kept, reading.duplicates), kept, [note])
    pairs = np.stack([order[repeats - 1], order[repeats]])
    others = [name for name in source.names if name not in (*keys.parts.values(), *keys.ids) and not is_row_label(name)]
    shifted = np.zeros(len(repeats), dtype=np.bool_)
    widespread = len(repeats) > len(order) / 4
    if times.kind == "datetime" and not times.zone and not widespread:
        shifted = repeated_somewhere(instants[repeats]) & ~again[repeats - 1]
    for part in blocks(len(repeats)):
        differs = {name: _differs(source, name, pairs[:, part]) & ~shifted[part] for name in others}
        if telling := [name for name in others if differs[name].any()]:
            clash = part.start + min(int(differs[name].argmax()) for name in telling)
            first, second = sorted(pairs[:, clash].tolist())
            candidates = [name for name in telling if widespread and name not in keys.targets]
            fix, answer = _fix(source, keys, times, candidates, order, np.cumsum(~again))
            raise OpenQuestion(
                f"In {source.title}, {source.place(first)} and {source.place(second)} give "
                f"{index.name(series[repeats[clash]])} different values for the same time, "
                f"{written_time(source, keys.parts, first)!r}; {fix}.",
                **answer,
            )
    how: Aggregate = "sum" if reading.aggregate == "sum" else "mean"
    members = np.delete(np.arange(len(order)), repeats[~shifted])
    notes = [f"{(~shifted).sum():,} duplicate rows dropped"] * (not shifted.all())
    notes += [f"{shifted.sum():,} times repeated by a clock change merged by their {how}"] * bool(shifted.any())
    return Repeats(Merge(order[members], np.flatnonzero(~again[members]), how), kept, notes)


def _fix(
    source: Source, keys: Keys, times: Times, telling: list[str], order: Ints, groups: Ints
) -> tuple[str, dict[str, object]]:
    """The advice, and the same as options."""
    if likely := _likely_ids(source, telling, order, groups):
        options = " ".join(f"--id {name!r}" for name in (*keys.ids, *likely))
        advice = f"if that tells series apart, use {options}, or else merge them with --duplicates mean, sum or last"
        return advice, {"id": (*keys.ids, *likely)}
    usual = int(np.median(np.bincount(groups)[1:]))
    if usual in _ROWS_A_DAY and times.kind != "number" and not (times.instants % DAY).any():
        advice = f"if the {usual} rows of each date are its times of day in order, use --duplicates spread"
        return advice, {"duplicates": "spread"}
    return "remove the repeats, or merge them with --duplicates mean, sum or last", {"duplicates": "mean"}


def _likely_ids(source: Source, candidates: list[str], order: Ints, groups: Ints) -> list[str]:
    """The fewest columns of few values that tell all but a hundredth of the rows of each time apart."""
    order, groups = order[:200_000], groups[:200_000]
    codes = {name: distinct(source.column(name))[0] for name in candidates}
    largest = np.bincount(groups).max()
    sizes = {name: int(each.max()) + 1 for name, each in codes.items()}
    # Measurements tell rows apart too, so a column of numbers may have few more values than one time has rows.
    most = {name: np.inf if kind_of(source.column(name)) == "text" else 2 * largest for name in codes}
    names = [
        name for name in sorted(codes, key=sizes.__getitem__) if sizes[name] <= min(most[name], len(codes[name]) / 3)
    ]
    chosen: list[str] = []
    while names and len(chosen) < 3:
        split = {name: np.unique(groups * sizes[name] + codes[name][order], return_inverse=True)[1] for name in names}
        chosen.append(best := max(names, key=lambda name: int(split[name].max())))
        if (groups := split[best]).max() + 1 >= 0.99 * len(order):
            return chosen
        names.remove(best)
    return []


def spread_repeats(times: Times, series: Ints, step: Calendar | str | None) -> Times:
    """The rows that share a time become successive steps, in the table's order. By default they share out a period."""
    rows = np.arange(len(series))[:: -1 if runs_backwards(times.instants, series) else 1]
    rows = rows[sort_rows(series[rows], times.instants[rows])]
    instants = times.instants[rows]
    starts = np.flatnonzero(np.r_[True, (np.diff(instants) != 0) | (np.diff(series[rows]) != 0)])
    sizes, gaps = np.diff(starts, append=len(rows)), np.diff(np.unique(instants))
    if sizes.max() == 1:
        return times
    period = int(gaps.min()) if len(gaps) else DAY
    step = stated_step(step, times) if isinstance(step, str) else step
    size = period // int(np.quantile(sizes, 0.5, method="higher")) if step is None else step.step
    if not size or (step is None and period % size) or (step and step.unit == "month") or sizes.max() * size > period:
        raise DataError(
            f"Up to {sizes.max():,} rows share a time, and they do not fit evenly before the next one; "
            "give their step with --freq, or merge them with --duplicates mean."
        )
    spread = np.empty_like(instants)
    spread[rows] = instants + (np.arange(len(rows)) - starts.repeat(sizes)) * size
    return times._replace(instants=spread, kind="number" if times.kind == "number" else "datetime")


def sort_rows(series: Ints, instants: Ints) -> Ints | slice:
    """Most tables come by series or by time, and need no sorting or only one stable pass."""
    later = instants[1:] >= instants[:-1]
    if ((series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & later)).all():
        return slice(None)
    narrow = series.astype(np.min_scalar_type(series.max()))
    return np.argsort(narrow, kind="stable") if later.all() else np.lexsort((instants, narrow))


def _differs(source: Source, name: str, pairs: Ints) -> np.ndarray:
    cells = plain(source.column(name)).take(pairs.ravel())
    values, others = parse_numbers(cells)
    if len(others):
        values = labels(cells)[0].astype(np.float64)
    first, second = values.reshape(2, -1)
    return (first != second) & ~(np.isnan(first) & np.isnan(second))
