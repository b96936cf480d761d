"""Guessing which columns of a sales log hold the quantity and the ids, so that the right options can be advised."""

import re
from itertools import permutations

import numpy as np

from foreloom.core.arrays import Floats, Ints
from foreloom.core.notice import Notice, joined
from foreloom.tables.calendar.instants import DAY, WEEK, Times
from foreloom.tables.parse.columns import distinct, kind_of, labels, parse_numbers
from foreloom.tables.rows.logs import are_counts, are_whole, is_uneven
from foreloom.tables.rows.series import subgroups
from foreloom.tables.schema.keys import Keys
from foreloom.tables.schema.read_options import Reading
from foreloom.tables.source import OpenQuestion, Source, folded, is_row_label

_MOST_ROWS, _MOST_COLUMNS, _MOST_IDS = 100_000, 30, 2
_ROWS_A_SERIES = 10
_QUANTITY = re.compile(r"qty|quant|cantidad|\bunits\b|menge|anzahl|aantal|antal|数量|销量|количество|수량")
_CONVINCING = 2


def log_question(
    problem: str, otherwise: str, source: Source, keys: Keys, reading: Reading, times: Times, rows: Ints
) -> OpenQuestion:
    """Ask for the options that add a log up, step by step. `rows` are the source's rows that `times` belong to."""
    sample = _sample(len(rows))
    ids = () if keys.ids else _likeliest_ids(source.take(rows[sample]), keys, times.instants[sample])
    answer: dict[str, object] = {"duplicates": "sum"}
    if not reading.aggregate and times.kind != "number" and (times.zone or (times.instants % DAY).any()):
        answer = {"freq": reading.freq or ("1d" if np.ptp(times.instants) > WEEK else "1h"), "aggregate": "sum"}
    if not reading.open:
        answer["gaps"] = "zero"
    if ids:
        answer = {"id": ids} | answer
    return OpenQuestion(
        "sales-log",
        "{problem}; if each row is a sale or another event, use {options}, which adds the rows up{zeros}; {otherwise}.",
        answer=answer,
        problem=problem,
        options=joined(
            (Notice("option", "`{name}={value}`", name=name, value=each) for name, each in answer.items()), " "
        ),
        zeros="" if reading.open else " and reads a step without one as zero",
        otherwise=otherwise,
    )


def likeliest_quantity(source: Source, keys: Keys, instants: Ints) -> str | None:
    """Return the column of units sold, if the rows are uneven in time as a log's are and one looks like it."""
    order = np.argsort(instants, kind="stable")
    if not is_uneven(np.zeros_like(order), instants[order]):
        return None
    order = order[_sample(len(order))]
    source = source.take(order)
    codes = _codes(source, (*keys.parts.values(),))
    numbers = [name for name in codes if name not in keys.ids and kind_of(source.column(name)) == "number"]
    # A column of numbers that determines another is a code or a price, and one that a label determines is a price.
    pairs = (pair for pair in permutations(codes, 2) if _determines(codes[pair[0]], codes[pair[1]]))
    tied = {cause if cause in numbers else effect for cause, effect in pairs}
    scores = {}
    for name in numbers:
        named = _QUANTITY.search(folded(name).replace("_", " "))
        score = _quantity_score(parse_numbers(source.column(name))[0])
        scores[name] = score - (2 if name in tied else 0) + (1.5 if named else 0)
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and (scores[best] >= _CONVINCING or scores.get(keys.targets[0], 0) < 0) else None


def _quantity_score(values: Floats) -> float:
    """Return how much a column, in order of time, looks like quantities.

    Quantities are whole, often 1 and never 0, and grow rarer as they grow larger.
    """
    seen = values[np.isfinite(values)]
    if not len(seen) or len(seen) < 0.9 * len(values):
        return -np.inf
    counts, changes = np.unique(seen[seen > 0], return_counts=True)[1], np.diff(seen)
    tapering = len(counts) and counts[: (len(counts) + 1) // 2].mean() >= 1.5 * counts[len(counts) // 2 :].mean()
    signs = [
        (are_whole(seen), 2.0),
        (are_counts(seen), 1.0),
        (tapering or (seen == 1).all(), 1.0),
        (0 < np.mean(seen < 0) < 0.15, 0.5),  # These are returns.
        (np.mean(seen == 0) > 0.01, -3.0),
        (np.mean(changes > 0) > 10 * np.mean(changes < 0), -3.0),  # A receipt's number rises with the time.
        (not changes.any(), -0.25),
    ]
    return sum(weight for shown, weight in signs if shown)


def _likeliest_ids(source: Source, keys: Keys, instants: Ints) -> tuple[str, ...]:
    """Return the columns whose labels recur through the log, as items and shops do and receipts do not."""
    codes = _codes(source, keys.names)
    text = {name for name in codes if kind_of(source.column(name)) == "text"}
    determined = {
        name: [each for each in codes if each != name and _determines(codes[name], codes[each])] for name in codes
    }
    days = np.unique(instants // DAY, return_inverse=True)[1]
    quantities = distinct(source.column(keys.targets[0]))[0]
    candidates = [
        name
        for name, each in codes.items()
        if np.bincount(each).max() < 0.8 * len(each)
        and _recurs(each, instants)
        and not _determines(days, each)
        and not _determines(each, quantities)  # A line's total does.
        and (name in text or _are_codes(parse_numbers(source.column(name))[0], bool(determined[name])))
        and "" not in labels(source.column(name))[1]
    ]
    # An item's code determines its price, and a customer's does not. Of two names for one thing, the first is the code.
    candidates.sort(
        key=lambda name: (name not in text or not determined[name], -len(determined[name]), name not in text)
    )
    chosen: list[str] = []
    series = np.zeros(len(instants), dtype=np.int64)
    for name in candidates:
        split = subgroups(series, codes[name])
        adds = (
            not any(name in determined[each] or each in determined[name] for each in chosen)
            and split.max() > series.max()
        )
        if adds and len(chosen) < _MOST_IDS and (split.max() + 1) * (_ROWS_A_SERIES if chosen else 3) <= len(split):
            chosen, series = [*chosen, name], split
    return tuple(chosen)


def _are_codes(values: Floats, determine_others: bool) -> bool:
    """Return whether numbers name things: they are whole, and run on without a break or determine another column."""
    if not are_whole(values) or values.min() < 0:
        return False
    different = len(np.unique(values))
    return determine_others or bool(different > 2 and different > 0.8 * np.ptp(values))


def _sample(count: int) -> slice:
    return slice(None, None, -(-count // _MOST_ROWS))


def _codes(source: Source, taken: tuple[str, ...]) -> dict[str, Ints]:
    """Return, for each column that is not taken, the number of each row's value among the different ones."""
    names = [name for name in source.names if name not in taken and not is_row_label(name)][:_MOST_COLUMNS]
    return {name: np.unique(distinct(source.column(name))[0], return_inverse=True)[1] for name in names}


def _determines(cause: Ints, effect: Ints) -> bool:
    """Return whether rows that agree in one column agree in another, far more often than chance would have it."""
    shuffled = np.random.default_rng(0).permutation(len(cause))  # Neighbouring rows agree because the file is sorted.
    order = shuffled[np.argsort(cause[shuffled], kind="stable")]
    pairs = np.diff(cause[order]) == 0
    chance = np.sum((np.bincount(effect) / len(effect)) ** 2)
    if pairs.sum() < len(pairs) / 2 or chance > 0.9:
        return False
    return bool(np.mean(np.diff(effect[order])[pairs] == 0) > chance + 0.6 * (1 - chance))


def _recurs(codes: Ints, instants: Ints) -> bool:
    """Return whether most rows have a label whose uses span a twentieth of the log's time or more."""
    first, last = np.full(codes.max() + 1, instants.max()), np.full(codes.max() + 1, instants.min())
    np.minimum.at(first, codes, instants)
    np.maximum.at(last, codes, instants)
    return bool(np.median((last - first)[codes]) >= np.ptp(instants) / 20)
