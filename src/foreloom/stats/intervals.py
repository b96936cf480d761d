"""Intervals from a model's errors on rows that it was not trained on."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from foreloom.core.arrays import Bools, Floats, State, ratio
from foreloom.core.model import Judged, Prediction
from foreloom.core.panel import Origins, Panel
from foreloom.core.quantiles import centre_of, sides, tails
from foreloom.core.task import Task
from foreloom.core.windows.scaling import volatility
from foreloom.stats.metrics import pinball

_ENOUGH = 60
"""A step with fewer errors than this borrows its neighbours'."""
_FEWEST = 5
_MOST_ORIGINS, _MOST_ERRORS = 1536, 400_000
_FACTOR_LIMITS = (0.3, 20.0)
_PRIOR_WINDOWS, _PRIOR_FOR_STEPS = 10, 20
"""A model's own quantiles count for as much as this many separate validation windows; so do all steps for one."""
_PRIOR_FOR_BIAS = 60
"""With this many separate windows, half of a mean forecast's bias on them is expected to last."""
_STEP_GROUPS = 8
_CAUTION = 0.2
_CERTAIN = 0.2
"""A zero was all but certain if its top quantile was under this share of the window's mean one."""
_FEWEST_ZEROS, _ZERO_SHARE = 30, 0.05


def movement_span(task: Task) -> int:
    """How many steps count as lately."""
    return min(max(2 * task.season, 2 * task.horizon, 48), 336)


def _scales(panel: Panel, origins: Origins, task: Task) -> tuple[Floats, Bools]:
    """(N, 1) How much each series has moved lately, which its errors are measured in; and whether that is known."""
    span = movement_span(task)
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
    centre = centre_of(point, quantiles, levels)
    return centre, np.maximum((quantiles - centre) * sides(levels), 0.0)


def conformity(prediction: Prediction, actual: Floats, levels: tuple[float, ...]) -> Floats:
    """(N, H, Q) How many of its own reaches each quantile would have had to lie out to meet the observed value.

    NaN where that says nothing about widths: a lower quantile held up by zero, or a zero that was all but certain.
    """
    assert prediction.quantiles is not None
    centre, reach = reaches(prediction.point, prediction.quantiles, levels)
    scores = ratio((actual[..., None] - centre) * sides(levels), reach)
    signed = np.asarray((actual < 0).any(axis=1, keepdims=True))
    top = prediction.quantiles[..., -1]
    certain = (actual == 0) & (top < _CERTAIN * top.mean(axis=1, keepdims=True))
    held = (prediction.quantiles <= 0) & (sides(levels) < 0)
    return np.where(~signed[..., None] & (certain[..., None] | held), np.nan, scores)


def stretched(prediction: Prediction, growth: Floats, levels: tuple[float, ...]) -> Prediction:
    """With each quantile moved outwards by a share of its reach."""
    assert prediction.quantiles is not None
    moves = reaches(prediction.point, prediction.quantiles, levels)[1] * sides(levels) * growth
    return Prediction(prediction.point, np.sort(prediction.quantiles + moves, axis=-1))


def _factors(scores: Floats, levels: tuple[float, ...], windows: float) -> Floats:
    """(H, Q) What each quantile's reach must be multiplied by to have covered its level of the held-out values.

    The two ends of an interval share their scores, as a lean to one side rarely outlasts the held-out period.
    Neighbouring steps share too, and with few windows each leans on all steps, and those on the model's own width.
    """
    beyond, steps = tails(levels), scores.shape[1]
    logs = np.zeros((steps, len(levels)))

    def needed(pool: Floats, tail: float, otherwise: float) -> float:
        if len(pool := pool[~np.isnan(pool)]) < _FEWEST:
            return otherwise
        return float(np.log(np.clip(np.quantile(pool, 1 - tail, method="weibull"), *_FACTOR_LIMITS)))

    for tail in np.unique(beyond[beyond < 0.5]):
        ends = scores[..., beyond == tail]
        overall = needed(ends, tail, 0.0)
        for group in np.array_split(np.arange(steps), min(steps, _STEP_GROUPS)):
            own = overall + (needed(ends[:, group], tail, overall) - overall) * windows / (windows + _PRIOR_FOR_STEPS)
            logs[np.ix_(group, beyond == tail)] = own * windows / (windows + _PRIOR_WINDOWS)
    return np.exp(logs)


def _with_either_bias(errors: Floats, windows: float) -> Floats:
    """(2N, H) The errors, and the same with their bias turned round as far as few windows leave its sign in doubt."""
    if np.count_nonzero(~np.isnan(errors)) < _FEWEST:
        return errors
    doubtful = error_quantiles(errors, (0.5,))[:, 0] * _PRIOR_FOR_BIAS / (windows + _PRIOR_FOR_BIAS)
    return np.concatenate([errors, errors - 2 * doubtful])


def _caution(panel: Panel, origins: Origins, horizon: int) -> float:
    """Errors differ from one period to the next, so widths that were measured on few periods need a margin."""
    return 1 + _CAUTION / np.sqrt(len(np.unique(panel.ticks_at(origins) // horizon)))


def _zero_thresholds(values: Floats, actual: Floats, levels: Floats) -> Floats:
    """(Q,) Below what each of the (cells, Q) quantiles would have done better as exactly zero; at most 1."""
    order = np.argsort(values, axis=0)
    values, actual = np.take_along_axis(values, order, axis=0).clip(0), actual[order]
    gains = np.cumsum(pinball(actual - values, levels) - pinball(actual, levels), axis=0) * (values <= 1)
    best = np.take_along_axis(values, gains.argmax(axis=0)[None], axis=0)[0]
    following = np.where(values > best, values, np.inf).min(axis=0)
    thresholds = np.where((gains.max(axis=0) > 0) | (values[-1] == 0), np.minimum((best + following) / 2, 1.0), 0.0)
    return np.maximum.accumulate(thresholds[::-1])[::-1]  # So that none cross.


def _often_zero(actual: Floats, scales: Floats) -> bool:
    usable = actual[~np.isnan(actual) & (scales > 0)]
    return not (actual < 0).any() and (usable == 0).sum() >= max(_FEWEST_ZEROS, _ZERO_SHARE * len(usable))


def _zeros(issued: Prediction, actual: Floats, scales: Floats, task: Task) -> Floats:
    """(1 + Q,) `Intervals.zeros`, from what was issued without them. A mean is never made zero."""
    usable, levels = ~np.isnan(actual) & (scales > 0), task.quantiles

    def thresholds(values: Floats, levels: tuple[float, ...]) -> Floats:
        scaled = ratio(values, scales[..., None])[usable]
        return _zero_thresholds(scaled, ratio(actual, scales)[usable], np.array(levels))

    zeros = thresholds(np.asarray(issued.quantiles), levels)
    median = zeros[[levels.index(0.5)]] if 0.5 in levels else thresholds(issued.point[..., None], (0.5,))
    return np.concatenate([median * (task.point == "median"), zeros])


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
    zeros: Floats
    """(1 + Q,) For the point forecast and each quantile: the value, in units of the series' recent movement, below
    which it becomes zero. All are 0 unless the held-out values were often zero."""

    @classmethod
    def of(cls, judged: Judged, centre: str, panel: Panel, task: Task) -> "Intervals":
        (origins, prediction), levels = judged, task.quantiles
        actual, caution = panel.actuals(origins, task.horizon), _caution(panel, origins, task.horizon)
        scales, measured = _scales(panel, origins, task)

        def finished(offsets: Floats) -> "Intervals":
            plain = cls(offsets, len(origins), np.zeros(1 + len(levels)))
            if not _often_zero(actual, scales):
                return plain
            zeros = _zeros(plain.apply(prediction, panel, origins, task), actual, scales, task)
            if prediction.quantiles is None:  # A point model keeps its forecast, and so its median if that is one.
                zeros *= np.concatenate([[False], (centre == "mean") | (sides(levels) < 0)])
            return replace(plain, zeros=zeros)

        windows = separate_windows(panel, origins, task.horizon)
        if prediction.quantiles is not None:
            issued = finished(np.zeros(len(levels))).apply(prediction, panel, origins, task)
            return finished(caution * _factors(conformity(issued, actual, levels), levels, windows) - 1)
        errors = ratio(actual - prediction.point, scales * measured)
        errors = _with_either_bias(errors, windows) if centre == "mean" else errors
        offsets, middle = error_quantiles(errors, levels), error_quantiles(errors, (0.5,))
        offsets = middle + caution * (offsets - middle)
        if centre == "median":  # The point forecast is the median, so no quantile may pass it.
            offsets = np.where(offsets * sides(levels) > 0, offsets, 0.0)
        return finished(offsets)

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(state["offsets"], int(state["evidence"]), state["zeros"])

    def state(self) -> State:
        return {"offsets": self.offsets, "evidence": np.array(self.evidence), "zeros": self.zeros}

    def followed_by(self, newer: Self) -> Self:
        """The two pooled by their evidence. The newer counts double, and the total never grows, so the old fades."""
        share = 2 * newer.evidence / max(2 * newer.evidence + self.evidence, 1)
        offsets, zeros = (
            self.offsets + share * (newer.offsets - self.offsets),
            self.zeros + share * (newer.zeros - self.zeros),
        )
        return type(self)(offsets, max(self.evidence, newer.evidence), zeros)

    def apply(self, prediction: Prediction, panel: Panel, origins: Origins, task: Task) -> Prediction:
        if prediction.quantiles is not None and not self.zeros.any():
            return stretched(prediction, self.offsets, task.quantiles)
        point, scales = prediction.point[..., None], _scales(panel, origins, task)[0][..., None]
        if prediction.quantiles is None:
            quantiles = point + scales * self.offsets
        else:
            quantiles = np.asarray(stretched(prediction, self.offsets, task.quantiles).quantiles)
        values = np.concatenate([point, quantiles], axis=-1)
        values[(values > 0) & (values <= scales * self.zeros)] = 0.0
        return Prediction(values[..., 0], values[..., 1:])
