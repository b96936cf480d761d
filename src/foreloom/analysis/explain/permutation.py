"""Permutation importance: how much worse a model's forecasts get when an input is taken from another time."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foreloom.analysis.explain.excerpts import excerpt
from foreloom.core.arrays import Floats, Ints, latest, ratio
from foreloom.core.model import Progress
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task
from foreloom.evaluation.significance import ALPHA, overlap, resampled_totals
from foreloom.pipeline.forecaster import Forecaster
from foreloom.stats.intervals import effective_windows
from foreloom.stats.losses import aim, cell_losses, scored

HISTORY = "(target history)"
ROUNDS = 3
_TARGET = -1
_FEWEST, _FAIR, _MOST = 8, 64, 512
"""The numbers of windows in a round. Below the middle one, inputs are grouped rather than given fewer windows."""
_FEWEST_TESTS = 16
_FEWEST_SEPARATE = 4
"""An interval needs this many independent windows."""
_NEGLIGIBLE, _SMALL = 0.01, 0.05
"""An important input raises the loss by the first at least; an unimportant one surely by less than the second."""
_LATEST_STEPS, _HISTORY_ROWS, _MOST_CELLS, _FEWEST_SERIES = 4096, 2048, 2_000_000, 8
_CYCLES = {
    "(minute sin)": "(minute)", "(minute cos)": "(minute)",
    "(time of day sin)": "(time of day)", "(time of day cos)": "(time of day)", "(hour)": "(time of day)",
    "(time of year sin)": "(time of year)", "(time of year cos)": "(time of year)", "(month)": "(time of year)",
}  # fmt: skip
"""Calendar features that say the same thing, and would cover for one another if shuffled apart."""


class Input(NamedTuple):
    name: str
    role: str
    columns: tuple[int, ...]
    """The input's positions in the task's columns."""


class Effect(NamedTuple):
    """The effect on the loss of shuffling some inputs together."""

    inputs: Sequence[Input]
    rise: float
    """The rise in the loss, as a share of the loss without shuffling."""
    low: float
    high: float
    """The ends of the rise's interval, which are NaN where the windows are too few to tell."""

    @property
    def verdict(self) -> str:
        if self.rise >= _NEGLIGIBLE and self.low > 0:
            return "important" if len(self.inputs) == 1 else "in an important group"
        return "unimportant" if self.high < _SMALL or self.rise == 0 else "unclear"


class Importance(NamedTuple):
    effects: list[Effect]
    """The effect of each input or group of inputs, the largest first."""
    origins: Origins
    """The origins that were forecast."""
    pace: float
    """The seconds that the forecast from one origin took."""


def inputs_of(task: Task, panel: Panel) -> list[Input]:
    """Return the inputs that can be shuffled.

    A static column needs another series to take its value from, and the flag of open rows is a rule rather than an
    input.
    """
    found = {} if task.regression else {(HISTORY, "target"): [_TARGET]}
    for i, column in enumerate(task.columns):
        if i == task.open:
            continue
        if column.source == "calendar":
            found.setdefault((_CYCLES.get(column.name, column.name), "calendar"), []).append(i)
        elif column.role != "static" or np.count_nonzero(panel.lengths) > 1:
            found[column.name, "id" if column.source == "id" else column.role] = [i]
    return [Input(name, role, tuple(columns)) for (name, role), columns in found.items()]


@dataclass(frozen=True, eq=False)
class _Excerpt:
    """The part of a panel that some origins need, so that a forecast costs the same however large the table is."""

    whole: Panel
    rows: Ints
    """The place in `whole` of each of the excerpt's rows."""
    panel: Panel
    origins: Origins
    """The origins within the excerpt, in a random order."""
    open: int | None

    @classmethod
    def of(cls, whole: Panel, origins: Origins, task: Task, lookback: int, rng: np.random.Generator) -> "_Excerpt":
        ticks = whole.ticks_at(origins)
        origins = origins[ticks > ticks.max() - max(_LATEST_STEPS, 20 * task.horizon)]
        series, firsts = np.unique(origins.series, return_index=True)
        history = _HISTORY_ROWS + lookback + 4 * max(task.seasons, default=0)
        begins = latest(whole.observed, whole.first)[np.maximum(origins.rows[firsts] - history, whole.offsets[series])]
        lengths, order = whole.offsets[series + 1] - begins, rng.permutation(len(series))
        fitting = int(np.searchsorted(lengths[order].cumsum(), _MOST_CELLS // (1 + len(task.columns))))
        kept = np.sort(order[: max(fitting, _FEWEST_SERIES)])
        panel, rows = excerpt(whole, begins[kept], lengths[kept])
        places = np.searchsorted(rows, origins.rows[np.isin(origins.series, series[kept])])
        return cls(whole, rows, panel, panel.origins(rng.permutation(places)), task.open)

    def donors(self, turn: int, season: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Return two rows to take each row's value from: one at another time in its series, and one in another series.

        A series is rotated whole, which keeps each input as smooth as it was. The turns move it by evenly spread
        parts of a season, so that a seasonal input is neither always put back in phase nor always inverted.
        """
        whole, series = self.whole, self.whole.series[self.rows]
        shifts = (whole.lengths * rng.uniform(0.2, 0.8, whole.count)).astype(np.int64)
        aligned = shifts - shifts % season + round((turn + 0.5) / ROUNDS * season)
        shifts = np.maximum(np.where((whole.lengths >= 5 * season) & (season > 2), aligned, shifts), 1)
        first = whole.offsets[series]
        ring, other = rng.permutation(np.flatnonzero(whole.lengths)), np.arange(whole.count)
        other[ring] = np.roll(ring, 1)
        rotated = first + (self.rows - first + shifts[series]) % whole.lengths[series]
        return rotated.astype(np.int64), whole.offsets[other[series] + 1] - 1

    def shuffled(self, inputs: Sequence[Input], donors: tuple[Ints, Ints]) -> Panel:
        """Return the excerpt with these inputs taken from the donor rows.

        An issued column loses its issues, and so is read from the other time in full.
        """
        target, columns, issues = self.panel.target, list(self.panel.columns), dict(self.panel.issues)
        for each in inputs:
            rows = donors[each.role in ("static", "id")]
            if self.open is not None and each.role in ("known", "past"):  # Closed rows are blank, and stay so.
                rows = np.where(columns[self.open] == 0, self.rows, self._last_open[rows])
            for i in each.columns:
                if i == _TARGET:
                    target = np.where(self.panel.observed, self.whole.filled[rows], np.nan)
                else:
                    columns[i] = self.whole.columns[i][rows]
                    issues.pop(i, None)
        return replace(self.panel, target=target, columns=tuple(columns), issues=issues)

    @cached_property
    def _last_open(self) -> Ints:
        assert self.open is not None
        return np.maximum(latest(self.whole.columns[self.open] != 0, self.whole.first), self.whole.first)


class Shuffler:
    """Forecasts held-out windows with and without some inputs shuffled."""

    def __init__(self, model: Forecaster, task: Task, panel: Panel, origins: Origins, lookback: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.model, self.task, self.inputs = model, task, inputs_of(task, panel)
        self.excerpt = _Excerpt.of(panel, origins, task, lookback, rng)
        self.donors = [self.excerpt.donors(turn, task.season, rng) for turn in range(ROUNDS)]

    def run(self, windows: int | None, deadline: float, progress: Callable[[Progress], None]) -> Importance:
        """Test each input alone if there is time. If not, test groups, and keep halving the one that matters most."""
        size = self._affordable(deadline) if windows is None else -(-windows // ROUNDS)
        pool = self.excerpt.origins
        size = min(size, len(pool))
        rounds = [pool[np.arange(turn * size, (turn + 1) * size) % len(pool)] for turn in range(ROUNDS)]
        rounds = [each[np.argsort(each.rows)] for each in rounds]
        started = time.monotonic()
        base = np.concatenate([self._losses(self.excerpt.panel, each) for each in rounds])
        seconds = time.monotonic() - started + 1e-9
        tests = int((deadline - time.monotonic()) / seconds)
        used = self.excerpt.panel.origins(np.concatenate([each.rows for each in rounds]))
        effects: list[Effect] = []

        def test(inputs: Sequence[Input]) -> None:
            progress(Progress("shuffling inputs", min(len(effects) / max(min(tests, len(self.inputs)), 1), 1.0)))
            panels = (self.excerpt.shuffled(inputs, donors) for donors in self.donors)
            losses = np.concatenate([self._losses(*pair) for pair in zip(panels, rounds, strict=True)])
            effects.append(self._effect(inputs, base, losses, used))

        alone = [[each] for each in self.inputs if each.role == "target"]
        others = self.inputs[len(alone) :]
        groups = len(others) if len(others) < tests else min(len(others), max(tests // 3, 4))
        for group in [*alone, *_parts(others, groups)]:
            test(group)
        while time.monotonic() < deadline and (divisible := [each for each in effects if len(each.inputs) > 1]):
            effects.remove(largest := max(divisible, key=lambda each: each.rise))
            for group in _parts(largest.inputs, 2):
                test(group)
        rows = np.unique(self.excerpt.rows[used.rows])
        effects.sort(key=lambda each: -each.rise)
        return Importance(effects, self.excerpt.whole.origins(rows), seconds / len(base))

    def _affordable(self, deadline: float) -> int:
        """Return the number of windows in a round, doubled for as long as the tests would still end in time."""
        pool, size = self.excerpt.origins, _FEWEST
        self._losses(self.excerpt.panel, pool[:1])  # The first forecast pays for loading and compiling.
        while size < min(_MOST, len(pool)):
            started = time.monotonic()
            self._losses(self.excerpt.panel, pool[:size])
            tests = 1 + (len(self.inputs) if size >= _FAIR else min(len(self.inputs), _FEWEST_TESTS))
            if 2.5 * ROUNDS * tests * (time.monotonic() - started) > deadline - time.monotonic():
                break
            size *= 2
        return size

    def _losses(self, panel: Panel, origins: Origins) -> Floats:
        """Return the (N,) loss of each window against the true values."""
        actual, units = scored(self.excerpt.panel, origins, self.task)
        prediction = self.model.predict(panel, origins)
        return np.nansum(cell_losses(aim(self.task), prediction, actual, units, self.task.quantiles), axis=1)

    def _effect(self, inputs: Sequence[Input], base: Floats, losses: Floats, origins: Origins) -> Effect:
        """Return the rise in the loss with its interval.

        The interval comes from resampling blocks of time, or whole series where there are more of those.
        """
        panel, horizon = self.excerpt.panel, self.task.horizon
        floor = max(base.sum(), 1e-9 * losses.sum())  # A faultless model still gets a finite figure.
        rise = float(ratio(losses.sum() - base.sum(), floor, 0.0))
        if effective_windows(panel, origins, horizon) < _FEWEST_SEPARATE:
            return Effect(inputs, rise, np.nan, np.nan)
        ticks, blocks = np.unique(panel.ticks_at(origins), return_inverse=True)
        lags = min(overlap(ticks, horizon), -(-len(ticks) * horizon // int(np.ptp(ticks) + 1)))
        if len(np.unique(origins.series)) > len(ticks) / lags:
            blocks, lags = np.unique(origins.series, return_inverse=True)[1], 1
        plain, changed = resampled_totals(np.array([np.bincount(blocks, each) for each in (base, losses)]), lags)
        rises = ratio(changed - plain, np.maximum(plain, 1e-9 * changed), 0.0)
        return Effect(inputs, rise, *np.quantile(rises, [ALPHA / 2, 1 - ALPHA / 2]).tolist())


def _parts(inputs: Sequence[Input], count: int) -> list[Sequence[Input]]:
    return [inputs[len(inputs) * i // count : len(inputs) * (i + 1) // count] for i in range(count)]
