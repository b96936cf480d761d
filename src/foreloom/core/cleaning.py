"""Repairs to a model's inputs. Each value is worked out from earlier rows, or says when it became known."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foreloom.core.arrays import Floats, Ints, latest, offsets_of, ranges, ratio
from foreloom.core.panel import Panel, Revision
from foreloom.core.task import Task

BRIEF = 3
"""A run of zeros counts as a fault if it is no longer than this."""
NEIGHBOURS = 2
"""The mean of this many values on each side of a drop to zero repairs it."""
MARGIN = BRIEF + 2 * NEIGHBOURS + 1
"""Repairing zeros and differencing read at most this many rows before those that a model does."""
SIGMAS, FEWEST, ROUNDING = 3.0, 12, 1e-12
"""Outliers are clipped at so many deviations, given so many values and a variance over this share of the mean²."""
LARGEST_LOG = 230.0
"""This is about the logarithm of the largest value that a table may hold."""


def clip_span(task: Task) -> int:
    """Return how many earlier steps an outlier is judged against, or 0 where none is clipped."""
    return min(max(100, 4 * task.season), 2016) if "clip" in task.clean else 0


def is_flag(values: Any) -> Any:
    """Return where an array or a tensor is 0 or 1. A rare flag is far from its mean by nature, and is not clipped."""
    return (values == 0) | (values == 1)


def interpolated(values: Floats, first: Ints) -> Revision | None:
    """Return a line across each gap, known from the row that closes it; or None if no gap is closed."""
    seen = ~np.isnan(values)
    if seen.all():
        return None
    blank, known = np.flatnonzero(~seen), np.flatnonzero(seen)
    following = np.searchsorted(known, blank)
    inner = (following > 0) & (following < len(known))
    blank, before, after = blank[inner], known[following[inner] - 1], known[following[inner]]
    closed = first[before] == first[after]
    if not closed.any():
        return None
    blank, before, after = blank[closed], before[closed], after[closed]
    revision = Revision(values.copy(), np.zeros(len(values), dtype=np.int32))
    revision.values[blank] = values[before] + (values[after] - values[before]) * ((blank - before) / (after - before))
    revision.delays[blank] = after - blank
    return revision


class Recall:
    """This gives a (rows, columns) matrix as each origin knew it: with the revisions made by then, and no others."""

    def __init__(self, live: np.ndarray, revisions: Sequence[tuple[int, Revision]]) -> None:
        """`live` holds no later knowledge. Each revision comes with the position of its column."""
        self.live = self.final = live
        self.delays = None
        if revisions:
            self.final, self.delays = live.copy(), np.zeros(live.shape, dtype=np.int32)
            for column, (values, delays) in revisions:
                revised = delays > 0
                self.final[revised, column], self.delays[revised, column] = values[revised], delays[revised]
            rows = np.arange(len(live))
            self.pending = np.maximum.accumulate(rows + self.delays.max(axis=1)) > rows

    def take(self, rows: Ints) -> np.ndarray:
        """Return the (N, steps, columns) values at `rows`, as they were known at the last of each window's rows."""
        values = self.final.take(rows, axis=0)
        if self.delays is not None and len(early := np.flatnonzero(self.pending[rows[:, -1]])):
            rows = rows[early]
            made = self.delays[rows] <= (rows[:, -1:] - rows)[..., None]
            values[early] = np.where(made, values[early], self.live[rows])
        return values


def _zero_runs(panel: Panel) -> tuple[Ints, Ints]:
    """Return the first row and the length of each run of zeros that follows another value."""
    zero = panel.target == 0
    continues = np.r_[False, zero[1:] & zero[:-1]] & (panel.first != np.arange(len(zero)))
    starts, ends = np.flatnonzero(zero & ~continues), np.flatnonzero(zero & ~np.r_[continues[1:], False])
    drops = (starts > panel.first[starts]) & (np.nan_to_num(panel.target[starts - 1]) != 0)
    return starts[drops], (ends - starts + 1)[drops]


def brief_zeros(panel: Panel) -> int:
    """Return how many drops to zero are brief enough to count as faults."""
    return int((_zero_runs(panel)[1] <= BRIEF).sum())


def repair_zeros(panel: Panel) -> Panel:
    """Return the panel with each drop to zero replaced by the mean of the values before it, and later of both sides.

    One that goes on for more than `BRIEF` steps was real, and from then on its zeros are seen again.
    """
    starts, lengths = _zero_runs(panel)
    steps = np.arange(1, NEIGHBOURS + 1)
    sides = [panel.around(panel.origins(starts), -steps), panel.around(panel.origins(starts + lengths - 1), steps)]
    values = np.nan_to_num(np.hstack([np.where(inside, panel.target[rows], 0.0) for rows, inside in sides]))
    early, late = (each.sum(axis=1) / np.count_nonzero(each, axis=1) for each in (values[:, :NEIGHBOURS], values))
    brief, counts = lengths <= BRIEF, np.minimum(lengths, BRIEF)
    rows, settled = ranges(starts, counts), starts + np.where(brief, lengths - 1 + NEIGHBOURS, BRIEF)
    target = panel.target.copy()
    revised, delays = np.full(len(target), np.nan), np.zeros(len(target), np.int32)
    target[rows], revised[rows] = early.repeat(counts), np.where(brief, late, 0.0).repeat(counts)
    delays[rows] = settled.repeat(counts) - rows
    return replace(panel, target=target, revision=Revision(revised, delays))


def clip_outliers(values: Floats, panel: Panel, span: int) -> Floats:
    """Return each value held within 3σ of the mean of the `span` steps before it, once these show a spread."""
    seen = ~np.isnan(values)
    firsts = np.full(panel.count, np.nan)
    firsts[panel.series[seen][::-1]] = values[seen][::-1]
    anchor = firsts[panel.series]
    shifted = np.nan_to_num(values - anchor)
    count, total, squares = (_trailing_sums(each, panel, span) for each in (seen * 1.0, shifted, shifted**2))
    mean = ratio(total, count, 0.0)
    variance = ratio(squares, count, 0.0) - mean**2
    width = np.where((count >= FEWEST) & (variance > ROUNDING * mean**2), SIGMAS * np.sqrt(np.abs(variance)), np.inf)
    return np.clip(values, np.nan_to_num(anchor + mean) - width, np.nan_to_num(anchor + mean) + width)


def _trailing_sums(values: Floats, panel: Panel, span: int) -> Floats:
    """Return the sum of the `span` rows before each. Nothing is subtracted, so a wild value leaves no error behind."""
    blocks = offsets_of(panel.lengths // span + 2)
    places = ranges((blocks[:-1] + 1) * span, panel.lengths)
    padded = np.zeros((blocks[-1], span))
    padded.flat[places + 1] = values
    ahead = np.zeros_like(padded)
    ahead[:, :-1] = padded[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return padded.cumsum(axis=1).ravel()[places] + ahead.ravel()[places - span]


def differences(panel: Panel) -> Floats:
    """Return each value's change per step since the one before it. A series' first is zero."""
    rows = np.arange(len(panel.target))
    previous = np.where(rows > panel.first, np.roll(latest(panel.observed, panel.first), 1), rows)
    return (panel.target - panel.target[previous]) / np.maximum(rows - previous, 1)
