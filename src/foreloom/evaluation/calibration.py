"""Intervals from a model's errors on rows that it was not trained on."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from foreloom.core.arrays import Bools, Floats, State, ratio
from foreloom.core.model import Fitted, Judged, Prediction
from foreloom.core.panel import Origins, Panel
from foreloom.core.scaling import volatility
from foreloom.core.task import Task

_ENOUGH = 60
"""A step with fewer errors than this borrows its neighbours'."""
_FEWEST = 5
_MOST_ORIGINS, _MOST_ERRORS = 1536, 400_000
_STRETCH_LIMITS = (0.7, 3.0)
_PRIOR_WINDOWS = 5
"""A model's own quantiles count for as much as this many independent validation windows."""


def _scales(panel: Panel, origins: Origins, task: Task) -> tuple[Floats, Bools]:
    """(N, 1) How much each series has moved lately, which its errors are measured in; and whether that is known."""
    span = min(max(2 * task.season, 2 * task.horizon, 48), 336)
    scales, measured = zip(*(volatility(panel, chunk, span) for chunk in origins.chunks(4096)), strict=True)
    return np.concatenate(scales)[:, None], np.concatenate(measured)[:, None]


def error_quantiles(errors: Floats, levels: tuple[float, ...]) -> Floats:
    """(H, Q) Each step's quantiles of (N, H) errors, which hold NaN where nothing was observed."""
    steps = errors.shape[1]
    seen = np.concatenate([[0], np.cumsum((~np.isnan(errors)).sum(axis=0))])
    if seen[-1] < _FEWEST:  # With nothing to go on, assume a Gaussian random walk.
        return np.outer(np.sqrt(np.arange(1, steps + 1) * np.pi / 2), [NormalDist().inv_cdf(q) for q in levels])
    reach = int(np.searchsorted(seen, seen[-1]))
    offsets = np.empty((steps, len(levels)))
    for step in range(reach):
        radius = 0
        while seen[min(step + radius + 1, reach)] - seen[max(step - radius, 0)] < min(_ENOUGH, seen[-1]):
            radius += 1
        pool = errors[:, max(step - radius, 0) : step + radius + 1]
        # Rank q·(n + 1) is the one that a new error falls under with probability q.
        offsets[step] = np.quantile(pool[~np.isnan(pool)], levels, method="weibull")
    # Past the last step that was ever observed, errors grow as a random walk's do.
    offsets[reach:] = offsets[reach - 1] * np.sqrt(np.arange(reach + 1, steps + 1) / reach)[:, None]
    return offsets


def reaches(point: Floats, quantiles: Floats, levels: tuple[float, ...]) -> tuple[Floats, Floats]:
    """The (N, H, 1) centre of some quantiles, and (N, H, Q) how far each lies out on its side of it."""
    centre = (quantiles[..., levels.index(0.5)] if 0.5 in levels else point)[..., None]
    return centre, np.maximum((quantiles - centre) * np.sign(np.array(levels) - 0.5), 0.0)


def _reaches(prediction: Prediction, task: Task) -> tuple[Floats, Floats]:
    assert prediction.quantiles is not None
    return reaches(prediction.point, prediction.quantiles, task.quantiles)


def _sides(task: Task) -> Floats:
    return np.sign(np.array(task.quantiles) - 0.5)


def _stretches(prediction: Prediction, actual: Floats, task: Task) -> Floats:
    """(Q,) By what share each quantile's reach must grow to have covered its level of the held-out values."""
    centre, reaches = _reaches(prediction, task)
    errors = ratio(actual[..., None] - centre, reaches).reshape(-1, len(task.quantiles))
    stretches = np.zeros(len(task.quantiles))
    for i, (level, side) in enumerate(zip(task.quantiles, _sides(task), strict=True)):
        if len(seen := errors[~np.isnan(errors[:, i]), i]):
            windows = len(seen) / task.horizon**2  # Neighbouring origins and steps say much the same.
            wanted = np.clip(side * np.quantile(seen, level), *_STRETCH_LIMITS)
            stretches[i] = (wanted - 1) * windows / (windows + _PRIOR_WINDOWS)
    return stretches


def judged_origins(panel: Panel, origins: Origins, task: Task) -> Origins:
    """The sample of held-out origins that models are judged on. With none, the last shows what a model gives."""
    origins = origins.sample(min(_MOST_ORIGINS, max(256, _MOST_ERRORS // task.horizon)))
    return origins if len(origins) else panel.last_observed()[:1]


def separate_windows(panel: Panel, origins: Origins, horizon: int) -> float:
    """Roughly how many independent trials some origins amount to. Series at one time share much of their luck."""
    stretches = panel.ticks_at(origins) // horizon
    pairs = np.unique(stretches * panel.count + origins.series)
    return float(np.sqrt(np.unique(pairs // panel.count, return_counts=True)[1]).sum())


@dataclass(frozen=True, eq=False)
class Intervals:
    """How to get from a model's output to quantiles that held on the validation rows."""

    offsets: Floats
    """For a point model, (H, Q): where each quantile lies, in units of the series' recent movement.

    For a model with its own quantiles, (H, Q): how much further each lies, as a share of its reach from the median.
    """
    evidence: int
    """How many held-out origins there were to learn from."""

    @classmethod
    def fit(cls, model: Fitted, panel: Panel, origins: Origins, task: Task) -> Self:
        judged = model.judge(panel, judged_origins(panel, origins, task))
        return replace(cls.of(judged, model.centre, panel, task), evidence=len(origins))

    @classmethod
    def of(cls, judged: Judged, centre: str, panel: Panel, task: Task) -> Self:
        origins, prediction = judged
        evidence = len(origins)
        actual = panel.actuals(origins, task.horizon)
        if prediction.quantiles is not None:
            return cls(np.tile(_stretches(prediction, actual, task), (task.horizon, 1)), evidence)
        scales, measured = _scales(panel, origins, task)
        offsets = error_quantiles(ratio(actual - prediction.point, scales * measured), task.quantiles)
        if centre == "median":  # The point forecast is the median, so no quantile may pass it.
            offsets = np.where(offsets * _sides(task) > 0, offsets, 0.0)
        return cls(offsets, evidence)

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(state["offsets"], int(state["evidence"]))

    def state(self) -> State:
        return {"offsets": self.offsets, "evidence": np.array(self.evidence)}

    def followed_by(self, newer: Self) -> Self:
        """The two pooled by their evidence. The newer counts double, and the total never grows, so the old fades."""
        share = 2 * newer.evidence / max(2 * newer.evidence + self.evidence, 1)
        return type(self)(self.offsets + share * (newer.offsets - self.offsets), max(self.evidence, newer.evidence))

    def apply(self, prediction: Prediction, panel: Panel, origins: Origins, task: Task) -> Prediction:
        point = prediction.point
        if prediction.quantiles is None:
            return Prediction(point, point[..., None] + _scales(panel, origins, task)[0][..., None] * self.offsets)
        stretched = prediction.quantiles + _reaches(prediction, task)[1] * _sides(task) * self.offsets
        return Prediction(point, np.sort(stretched, axis=-1))
