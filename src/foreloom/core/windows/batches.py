"""Scaled model inputs, gathered by index for the origins asked for."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Generic, NamedTuple

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints, carry, ratio
from foreloom.core.cleaning import Recall, interpolated
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Role
from foreloom.core.windows.framing import CYCLES, ROLES, Framing
from foreloom.core.windows.scaling import Array, Scale, window_scale
from foreloom.core.windows.seasons import at_same_phase, phase_mean

Issued = dict[int, Floats]
"""This maps each column that is issued afresh to its (B, H) values as each origin knew them."""

LIMIT = 12.0
"""Scaled inputs are held within this, so that one wild reading cannot throw a model far."""
_CHUNK_CELLS = 1_000_000


class Batch(NamedTuple, Generic[Array]):
    """A batch holds B windows of L past and H future steps. Numbers are float32 and codes int64."""

    past: Array
    """The (B, L, ·) numbers that are known only up to the origin, with the target first."""
    known: Array
    """The (B, L + H, ·) numbers that are known ahead."""
    static: Array
    """The (B, ·) numbers that are the same at every step of a window."""
    past_codes: Array
    known_codes: Array
    static_codes: Array
    present: Array
    """This (B, L) mask is false on the padding before a short series."""


class _Source:
    """A source holds one role's columns as matrices, so that a batch is one gather from each."""

    def __init__(self, panel: Panel, framing: Framing, role: Role) -> None:
        statistics, count = framing.statistics, len(panel.target)
        self._statistics, self._categorical = statistics, framing.columns(role, categorical=True)
        self._absolute, self._relative = framing.absolute(role), framing.relative(role)

        def numbers(chosen: list[int], kind: type, limit: float) -> Recall:
            live: np.ndarray = np.empty((count, len(chosen)), dtype=kind)
            revisions = []
            for j, i in enumerate(chosen):
                live[:, j] = statistics.standardise(i, carry(panel.columns[i], panel.first)).clip(-limit, limit)
                if framing.interpolates(i) and (line := interpolated(panel.columns[i], panel.first)):
                    revisions.append(
                        (j, line._replace(values=statistics.standardise(i, line.values).clip(-limit, limit)))
                    )
            return Recall(live, revisions)

        self.absolute = numbers(self._absolute, np.float32, LIMIT)
        self.relative = numbers(self._relative, np.float64, np.inf)
        self.codes = np.empty((count, len(self._categorical)), dtype=np.int32)
        for j, i in enumerate(self._categorical):
            self.codes[:, j] = panel.columns[i]
        self.floor = statistics.variance_floor(self._relative)

    def labels(self, rows: Ints, issued: Issued) -> Ints:
        """Return the (B, steps, ·) codes at `rows`."""
        codes = self.codes.take(rows, axis=0).astype(np.int64)
        for j, i in enumerate(self._categorical):
            if i in issued:
                codes[:, -issued[i].shape[1] :, j] = np.nan_to_num(issued[i])
        return codes

    def _reissue(self, values: np.ndarray, chosen: list[int], issued: Issued, limit: float) -> np.ndarray:
        """Put what each origin knew in place of the steps after it. A step with no issue repeats the one before."""
        for j, i in enumerate(chosen):
            if i in issued:
                horizon = issued[i].shape[1]
                path = values[:, -horizon - 1 :, j]
                path[:, 1:] = self._statistics.standardise(i, issued[i]).clip(-limit, limit)
                latest = np.maximum.accumulate(np.where(np.isnan(issued[i]), 0, np.arange(1, horizon + 1)), axis=1)
                path[:, 1:] = np.take_along_axis(path, latest, axis=1)
        return values

    def reals(self, rows: Ints, present: Bools, issued: Issued) -> list[np.ndarray]:
        """Return the (B, steps, ·) numbers at `rows`, whose first steps are the look-back that `present` describes."""
        parts = [self._reissue(self.absolute.take(rows), self._absolute, issued, LIMIT)]
        if len(self.floor):
            lookback = present.shape[1]
            weights = (present / present.sum(axis=1, keepdims=True))[:, None]  # (B, 1, L)
            values = self._reissue(self.relative.take(rows), self._relative, issued, np.inf)
            values -= weights @ values[:, :lookback]
            values *= (weights @ np.square(values[:, :lookback]) + self.floor) ** -0.5
            parts.append(values)
        return parts


class Windows(ABC):
    """The windows of a panel are never stored: each batch is cut from it when it is asked for."""

    def __init__(self, panel: Panel, framing: Framing) -> None:
        self._past, self._known, self._static = (_Source(panel, framing, role) for role in ROLES)
        # The sources hold the columns, so the caller's copy can be freed.
        self.panel, self.framing = replace(panel, columns=()), framing

    @staticmethod
    def of(panel: Panel, framing: Framing) -> "Windows":
        """Return the kind of windows that the task calls for."""
        return (RegressionWindows if framing.task.regression else ForecastWindows)(panel, framing)

    @abstractmethod
    def _scale(self, origins: Origins, lookback: int) -> Scale: ...

    @abstractmethod
    def _of_target(self, origins: Origins, steps: Ints, behind: Ints, scale: Scale) -> tuple[list[Any], list[Any]]:
        """Return the past and the known inputs that come from the target. `behind` is the look-back's rows."""

    def prepare(self, origins: Origins) -> None:
        """Let the panel's components know that all these origins will be gathered."""
        if self.panel.components:
            self.panel.components.prepare(self.panel, origins, self.framing.lookback)

    def chunks(self, origins: Origins, most: int) -> list[Origins]:
        """Prepare these origins, and return them in groups of at most `most` that take modest memory."""
        self.prepare(origins)
        return origins.chunks(max(1, min(most, self.most_at_once)))

    @property
    def most_at_once(self) -> int:
        """The number of windows that one batch can hold in modest memory."""
        return max(1, _CHUNK_CELLS // self.framing.cells)

    def gather(
        self, origins: Origins, lookback: int | None = None, horizon: int | None = None
    ) -> tuple[Batch[np.ndarray], Scale]:
        """Return the inputs at `origins`, and the scale that takes a model's output back to the target's units."""
        panel, framing = self.panel, self.framing
        lookback, horizon = lookback or framing.lookback, horizon or framing.task.horizon
        steps = np.arange(1 - lookback, horizon + 1)
        rows, inside = panel.around(origins, steps)
        behind, present = rows[:, :lookback], inside[:, :lookback]
        scale, issued = self._scale(origins, lookback), {i: panel.ahead(i, origins, horizon) for i in panel.issues}
        target, seasonal = self._of_target(origins, steps, behind, scale)
        past = _join([*target, *self._past.reals(behind, present, {})])
        known = _join([*seasonal, *self._known.reals(rows, present, issued)])
        static = _join(
            [*(each[:, None] for each in framing.context(scale, ratio)), self._static.absolute.live[origins.rows]]
        )
        past_codes, known_codes = self._past.labels(behind, {}), self._known.labels(rows, issued)
        if not present.all():
            for array in (past, known, past_codes, known_codes):
                array[:, :lookback][~present] = 0
        static_codes = self._static.codes[origins.rows].astype(np.int64)
        return Batch(past, known, static, past_codes, known_codes, static_codes, present), scale


class ForecastWindows(Windows):
    """A forecast's windows show the target's past, and are scaled by it."""

    def __init__(self, panel: Panel, framing: Framing) -> None:
        super().__init__(panel, framing)
        panel = self.panel
        line = interpolated(panel.target, panel.first) if framing.task.interpolate else None
        self._target = Recall(panel.filled[:, None], [(0, each) for each in (line, panel.revision) if each])
        self._profiles = [
            (period, phase_mean(panel, period, cycles)) for period in framing.periods for cycles in CYCLES
        ]

    def _scale(self, origins: Origins, lookback: int) -> Scale:
        scale, framing = window_scale(self.panel, origins, lookback), self.framing
        return framing.statistics.series_scale(self.panel, origins, scale) if framing.scaling == "series" else scale

    def _of_target(self, origins: Origins, steps: Ints, behind: Ints, scale: Scale) -> tuple[list[Any], list[Any]]:
        panel, level, gain = self.panel, scale.level[:, None], ratio(np.ones(1), scale.scale, 0.0)[:, None]

        def scaled(values: Floats) -> Floats:
            return (np.where(np.isnan(values), 0.0, values - level) * gain)[..., None]

        target = [scaled(self._target.take(behind)[..., 0]), panel.observed[behind][..., None]]
        if panel.components:
            parts = panel.components.gather(panel, origins, behind.shape[1]) * gain[..., None]
            parts[..., -1:] += target[0][:, -1:]  # The slowest part carries the level.
            target = [target[0] - parts[..., :1], target[1], parts[..., 1:]]
        return target, [scaled(at_same_phase(means, panel, origins, steps, period)) for period, means in self._profiles]


class RegressionWindows(Windows):
    """A regression's windows never read the target. Its two channels are zero, and its scale is that of training."""

    def _scale(self, origins: Origins, lookback: int) -> Scale:
        return self.framing.statistics.fixed_scale(self.panel, origins)

    def _of_target(self, origins: Origins, steps: Ints, behind: Ints, scale: Scale) -> tuple[list[Any], list[Any]]:
        return [np.zeros((*behind.shape, 2))], []


def _join(parts: list[np.ndarray]) -> np.ndarray:
    with np.errstate(over="ignore"):  # What overflows float32 is clipped next.
        joined = np.concatenate(parts, axis=-1, dtype=np.float32)
    return joined.clip(-LIMIT, LIMIT, out=joined)
