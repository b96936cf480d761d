"""The features of the trees: one row for each step of a window, in units of that window's level and spread."""

import numpy as np

from foreloom.core.arrays import Ints
from foreloom.core.windows.batches import Batch
from foreloom.core.windows.framing import Framing

_LAGS, _CYCLES, _LATELY = 4, 7, 6
MOST_LEVELS = 512
"""A column of the table with more codes than this is left to the per-window scaling."""
MOST_ID_LEVELS = 128
"""The most codes that an id may have. It also holds for every category of a model whose file states no limit."""


class TreeDesign:
    """Rows of lags, rolling statistics, same-phase values and covariates. A step reads no later step's inputs."""

    def __init__(self, framing: Framing, most_levels: int) -> None:
        self.lookback = framing.lookback
        season = framing.task.season
        self.period = season if 1 < season <= self.lookback else 0
        self.cycle = self.period or min(24, self.lookback)
        self.spans = sorted({min(span, self.lookback) for span in (3, 2 * _LATELY, self.cycle, 3 * self.cycle)})
        self.channels = [framing.channels(role) for role in ("past", "known", "static")]
        calendar = {column.name for column in framing.task.columns if column.source == "calendar"}
        self.seasonal = framing.seasonal_channels
        known = self.channels[1]
        self.measured = [j for j, name in enumerate(known.reals) if j >= self.seasonal and name not in calendar]
        limits = {column.name: most_levels for column in framing.task.columns if column.source == "table"}
        self.kept = [
            [j for j, name in enumerate(each.categories) if each.levels[j] <= limits.get(name, MOST_ID_LEVELS)]
            for each in self.channels
        ]
        names = [each.categories[j] for each, kept in zip(self.channels, self.kept, strict=True) for j in kept]
        self.categorical = [j for j, name in enumerate(names) if name not in calendar]
        """The positions of the categorical features. The calendar's codes have an order, and are read as numbers."""

    def anchors(self, batch: Batch[np.ndarray], steps: Ints) -> np.ndarray:
        """Return (N, S, ·) simple forecasts of the (N, S) `steps`, counted from 0, and their recent errors."""
        y, lookback = batch.past[..., 0], self.lookback
        misses = y[..., None] - batch.known[:, :lookback, : self.seasonal]
        shared = [
            y[:, -1:],
            *(y[:, -span:].mean(axis=1, keepdims=True) for span in self.spans),
            misses[:, -1],
            misses[:, -self.cycle :].mean(axis=1),
        ]
        return _joined(shared, [_at(batch.known[..., : self.seasonal], lookback + steps)], steps)

    def rows(self, batch: Batch[np.ndarray], steps: Ints, base: np.ndarray) -> np.ndarray:
        """Return the (N, S, features) rows.

        Levels are relative to `base`, the (N, S) forecast that the trees correct.
        """
        y, lookback, ahead = batch.past[..., 0], self.lookback, self.lookback + steps
        recent, changes = y[:, -self.cycle :], np.abs(np.diff(y, axis=1, prepend=y[:, :1]))
        lowest = np.where(batch.present, y, np.inf).min(axis=1)
        resting = y == lowest[:, None]
        others, known = batch.past[..., 2:], batch.known[..., self.measured]
        misses = y[..., None] - batch.known[:, :lookback, : self.seasonal]
        spreads = [
            *(changes[:, -span:].mean(axis=1) for span in (1, *self.spans)),
            *(y[:, -1] - y[:, -min(lag + 1, lookback)] for lag in range(1, _LAGS)),
            *(y[:, -1] - y[:, -span:].mean(axis=1) for span in self.spans),
            recent.std(axis=1),
            resting.mean(axis=1),
            resting[:, ::-1].argmin(axis=1),
            batch.past[:, -self.cycle :, 1].mean(axis=1),
        ]
        shared = [
            np.column_stack(spreads),
            batch.static,
            misses[:, -1],
            misses[:, -_LATELY:].mean(axis=1),
            misses[:, -self.cycle :].mean(axis=1),
            np.abs(misses[:, -self.cycle :]).mean(axis=1),
            others[:, -1],
            others[:, -1] - others[:, -_LATELY:].mean(axis=1),
        ]
        levels = [y[:, -1], lowest, y.max(axis=1), recent.min(axis=1), recent.max(axis=1), recent.mean(axis=1)]
        values = [_at(batch.known[..., : self.seasonal], ahead)]
        now, before = _at(known, ahead), _at(known, ahead - 1)
        each = [
            steps[..., None],
            base[..., None],
            _at(batch.known[..., self.seasonal :], ahead),
            now - before,
            now - known[:, None, lookback - 1],
            now - known[:, lookback - self.cycle : lookback].mean(axis=1, keepdims=True),
            _at(_trailing_mean(known, _LATELY), ahead),
        ]
        if self.period:
            cycles = min(_CYCLES, lookback // self.period)
            phases = [lookback - self.period * (k + 1) + steps % self.period for k in range(cycles)]
            same = np.stack([np.take_along_axis(y, phase, axis=1) for phase in phases], axis=-1)
            values += [same[..., :3], np.median(same, axis=-1, keepdims=True), same.max(axis=-1, keepdims=True)]
            each += [same.std(axis=-1, keepdims=True), now - _at(known, phases[0])]
            each.append(now - np.mean([_at(known, phase) for phase in phases], axis=0))
        against = _joined([np.column_stack(levels)], values, steps) - base[..., None]
        past, known_codes, static = self.kept
        codes = [
            _joined([batch.past_codes[:, -1, past]], [_at(batch.known_codes[..., known_codes], ahead)], steps),
            _joined([batch.static_codes[:, static]], [], steps),
        ]
        return np.concatenate([*codes, against, _joined(shared, each, steps)], axis=-1, dtype=np.float32)


def _at(values: np.ndarray, positions: Ints) -> np.ndarray:
    """Return the (N, S, C) entries of (N, T, C) values at (N, S) positions."""
    return values[np.arange(len(values))[:, None], positions]


def _trailing_mean(values: np.ndarray, span: int) -> np.ndarray:
    sums = np.cumsum(values, axis=1)
    sums[:, span:] -= sums[:, :-span].copy()
    return sums / span


def _joined(shared: list[np.ndarray], each: list[np.ndarray], steps: Ints) -> np.ndarray:
    """Return (N, S, ·) rows that hold the (N, ·) features of a window, then the (N, S, ·) features of its steps."""
    window = np.concatenate(shared, axis=1, dtype=np.float32)
    spread = np.broadcast_to(window[:, None], (*steps.shape, window.shape[1]))
    return np.concatenate([spread, *each], axis=-1, dtype=np.float32)
