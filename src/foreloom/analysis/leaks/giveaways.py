"""Known columns that say more about the target than anything known in advance could."""

from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Floats, ratio
from foreloom.core.notice import Notice
from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.core.windows.scaling import Statistics, error_units

_MOST_ROWS = 20_000
_EXACT = 1e-4
"""The share of variance left over by a formula that counts as exact, allowing for rounded values."""
_SURPRISE = 0.8
_COPY = 0.95


class Giveaway(NamedTuple):
    """A column that gives the target away, and the evidence that it does."""

    column: str
    reason: Notice

    @property
    def kind(self) -> str:
        """The reason's code, such as "formula", "shifted-copy" or "explains-change"."""
        return self.reason.code


def find_giveaways(panel: Panel, task: Task) -> list[Giveaway]:
    """Test each known column of measured numbers. Flags, such as a promotion, may rightly explain a great deal."""
    measured = np.flatnonzero(Statistics.of(panel, task).continuous).tolist()
    evidence = _Evidence(panel, task)
    parts = evidence.exact_parts([i for i in measured if task.columns[i].role != "static"])
    found = []
    for i in (i for i in measured if task.columns[i].role == "known"):
        name, values = task.columns[i].name, panel.columns[i]
        if i in parts:
            terms = " and ".join(["it", *(repr(task.columns[j].name) for j in parts if j != i)])
            reason = Notice("formula", "the target is an exact linear formula of {terms}", terms=terms)
        elif (shift := evidence.copied_shift(values)) is not None:
            reason = Notice("shifted-copy", "it is a copy of the target, moved by {steps} step(s)", steps=abs(shift))
        elif (share := evidence.surprise_share(values)) > _SURPRISE:
            template = "it explains {share:.0%} of the target's change that the past cannot"
            reason = Notice("explains-change", template, share=share)
        else:
            continue
        found.append(Giveaway(name, reason))
    return found


class _Evidence:
    """Regressions of the target on known columns, over a sample of the observed rows."""

    def __init__(self, panel: Panel, task: Task) -> None:
        self.panel, self.horizon = panel, task.horizon
        self.origins = panel.origins(np.flatnonzero(panel.observed)).sample(_MOST_ROWS)
        self.weights = 1 / error_units(panel)[self.origins.series, None]
        seasons = [season for season in task.seasons if season < np.median(panel.lengths) / 3]
        self.lags = np.unique([1, 2, 3, *seasons, *(season + 1 for season in seasons)])

    def _at(self, values: Floats, steps: list[int] | np.ndarray) -> Floats:
        rows, inside = self.panel.around(self.origins, np.asarray(steps))
        return np.where(inside, values[rows], np.nan)

    def _left_over(self, target: Floats, inputs: Floats, omitted: list[list[int]]) -> Floats:
        """Return the squared error of a linear fit without each set of inputs, or NaN with too few complete rows."""
        table = np.column_stack([target, inputs])
        complete = np.isfinite(table).all(axis=1)
        if complete.sum() < 5 * table.shape[1]:
            return np.full(len(omitted), np.nan)
        table = table[complete] - table[complete].mean(axis=0)
        table = np.column_stack([table, np.ones(len(table))]) * self.weights[complete]
        # The triangle of a QR factorisation gives the same fits from only as many rows as columns.
        reduced = np.asarray(np.linalg.qr(ratio(table, np.linalg.norm(table, axis=0), 0.0), mode="r"))
        fits = [np.delete(reduced[:, 1:], columns, axis=1) for columns in omitted]
        return np.array([((reduced[:, 0] - fit @ np.linalg.lstsq(fit, reduced[:, 0])[0]) ** 2).sum() for fit in fits])

    def exact_parts(self, columns: list[int]) -> list[int]:
        """Return the columns in a formula that gives the target from the same row, if there is such a formula."""
        if not columns:
            return []
        target = self._at(self.panel.target, [0])
        inputs = np.column_stack([self._at(self.panel.columns[i], [0]) for i in columns])
        if not self._left_over(target, inputs, [[]])[0] < _EXACT:
            return []
        whole, *without = self._left_over(target, inputs, [[], *([j] for j in range(len(columns)))])
        return [i for i, left in zip(columns, without, strict=True) if left > 100 * max(whole, 1e-12)]

    def copied_shift(self, values: Floats) -> int | None:
        """Return a shift at which the column moves as the target does, and so shows a value from after the origin."""

        def changes(series: Floats, shift: int) -> Floats:
            return np.diff(self._at(series, [shift - 1, shift]), axis=1)

        target = changes(self.panel.target, 0)
        shifts = [shift for shift in range(-min(self.horizon, 48), min(self.horizon, 400)) if shift]
        scores = np.nan_to_num([1 - self._left_over(target, changes(values, shift), [[]])[0] for shift in shifts])
        best = shifts[int(np.argmax(scores))]
        # A smooth cycle also moves with the target, but its own past predicts it, so it brings no news.
        return best if scores.max() > _COPY and self.surprise_share(values, best) > _SURPRISE else None

    def surprise_share(self, values: Floats, shift: int = 0) -> float:
        """Return the share of what both columns' past leaves unexplained that the column's present value explains.

        It is also taken on ranks, which sees through a logarithm or any other rising function of the target.
        """
        shares = [0.0]
        for target, column in ((self.panel.target, values), (_ranks(self.panel.target), _ranks(values))):
            inputs = np.column_stack([self._at(column, shift - np.r_[0, self.lags]), self._at(target, -self.lags)])
            informed, blind = self._left_over(self._at(target, [0]), inputs, [[], [0]])
            shares.append(1 - informed / blind if blind > 1e-12 else 0.0)
        return float(max(shares))


def _ranks(values: Floats) -> Floats:
    return np.where(np.isnan(values), np.nan, np.searchsorted(np.sort(values), values))
