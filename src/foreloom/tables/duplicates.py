"""Rows that share a series and a time."""

import numpy as np

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError
from foreloom.tables.keys import Keys, is_row_label
from foreloom.tables.series import SeriesIndex
from foreloom.tables.source import Source
from foreloom.tables.values import labels, parse_numbers, plain


def drop_duplicates(source: Source, keys: Keys, index: SeriesIndex, series: Ints, instants: Ints) -> Ints:
    """The source's rows in order of series and time, with exact repeats dropped and any other repeat refused."""
    order = _sort(series, instants)
    repeats = np.flatnonzero((np.diff(series[order]) == 0) & (np.diff(instants[order]) == 0))
    if not len(repeats):
        return order
    pairs = np.stack([order[repeats], order[repeats + 1]])
    others = [name for name in source.names if name not in (keys.time, *keys.ids) and not is_row_label(name)]
    differs = {name: _differs(source, name, pairs[:, :100_000]) for name in others}
    if not any(each.any() for each in differs.values()):
        differs = {name: _differs(source, name, pairs) for name in others}
    clashes = np.flatnonzero(np.any(list(differs.values()), axis=0))
    if not len(clashes):
        return np.delete(order, repeats + 1)
    first, second = sorted(pairs[:, clashes[0]].tolist())
    widespread = len(repeats) > len(order) / 4
    candidates = [name for name in others if widespread and name not in keys.targets and differs[name][clashes].all()]
    likely = _likely_id(source, candidates)
    fix = f"if {likely!r} tells series apart, add --id {likely!r}" if likely else "remove or combine the repeats"
    raise DataError(
        f"In {source.title}, {source.place(first)} and {source.place(second)} give {index.name(series[first])} "
        f"different values for the same time, {str(source.column(str(keys.time))[first].as_py())!r}; {fix}."
    )


def _sort(series: Ints, instants: Ints) -> Ints:
    """Most tables come by series or by time, and need no sorting or only one stable pass."""
    later = instants[1:] >= instants[:-1]
    if ((series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & later)).all():
        return np.arange(len(series))
    narrow = series.astype(np.min_scalar_type(series.max()))
    return np.argsort(narrow, kind="stable") if later.all() else np.lexsort((instants, narrow))


def _differs(source: Source, name: str, pairs: Ints) -> np.ndarray:
    cells = plain(source.column(name)).take(pairs.ravel())
    values, others = parse_numbers(cells)
    if len(others):
        values = labels(cells)[0].astype(np.float64)
    first, second = values.reshape(2, -1)
    return (first != second) & ~(np.isnan(first) & np.isnan(second))


def _likely_id(source: Source, candidates: list[str]) -> str | None:
    """The candidate with the fewest values, if they are few enough to name series."""
    counts = {name: len(source.column(name).unique()) for name in candidates}
    return min(
        (name for name in counts if counts[name] <= source.table.num_rows / 3), key=counts.__getitem__, default=None
    )
