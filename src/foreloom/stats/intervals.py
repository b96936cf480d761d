"""Intervals from a model's errors on rows that it was not trained on."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from foreloom.core.arrays import Bools, Floats, State, ratio
from foreloom.core.model import Prediction, ValidationForecasts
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
    """Return over how many steps before an origin a series' recent movement is measured."""
    return min(max(2 * task.season, 2 * task.horizon, 48), 336)


def _scales(panel: Panel, origins: Origins, task: Task) -> tuple[Floats, Bools]:
    """Return each series' (N, 1) recent movement, which its errors are measured in, and whether that is known."""
    span = movement_span(task)
    scales, measured = zip(*(volatility(panel, chunk, span) for chunk in origins.chunks(4096)), strict=True)
    return np.concatenate(scales)[:, None], np.concatenate(measured)[:, None]


def error_quantiles(errors: Floats, levels: tuple[float, ...]) -> Floats:
    """Return the (H, Q) quantiles for each step of the (N, H) errors, which hold NaN where nothing was observed."""
    steps = errors.shape[1]
    seen = np.concatenate([[0], np.cumsum((~np.isnan(errors)).sum(axis=0))])
    if seen[-1] < _FEWEST:  # With nothing to go on, assume a Gaussian random walk.
        return np.outer(np.sqrt(np.arange(1, steps + 1) * np.pi / 2), [NormalDist().inv_cdf(q) for q in levels])
    observed = int(np.searchsorted(seen, seen[-1]))
    offsets = np.empty((steps, len(levels)))
    for step in range(observed):
        radius = 0
        while seen[min(step + radius + 1, observed)] - seen[max(step - radius, 0)] < min(_ENOUGH, seen[-1]):
            radius += 1
        pool = errors[:, max(step - radius, 0) : step + radius + 1]
        # Rank q·(n + 1) is the one that a new error falls under with probability q.
        offsets[step] = np.quantile(pool[~np.isnan(pool)], levels, method="weibull")
    # Past the last step that was ever observed, errors grow as a random walk's do.
    offsets[observed:] = offsets[observed - 1] * np.sqrt(np.arange(observed + 1, steps + 1) / observed)[:, None]
    return offsets


def reaches(point: Floats, quantiles: Floats, levels: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Return the (N, H, 1) centre of some quantiles, and their (N, H, Q) half-widths, each on its own side of it."""
    centre = centre_of(point, quantiles, levels)
    return centre, np.maximum((quantiles - centre) * sides(levels), 0.0)


def conformity(prediction: Prediction, actual: Floats, levels: tuple[float, ...]) -> Floats:
    """Return the (N, H, Q) conformity scores: the half-widths that each quantile needed to meet the observed value.

    A score is NaN where it says nothing about widths: for a lower quantile held up by zero, or an all but certain zero.
    """
    assert prediction.quantiles is not None
    centre, widths = reaches(prediction.point, prediction.quantiles, levels)
    scores = ratio((actual[..., None] - centre) * sides(levels), widths)
    signed = np.asarray((actual < 0).any(axis=1, keepdims=True))
    top = prediction.quantiles[..., -1]
    certain = (actual == 0) & (top < _CERTAIN * top.mean(axis=1, keepdims=True))
    held = (prediction.quantiles <= 0) & (sides(levels) < 0)
    return np.where(~signed[..., None] & (certain[..., None] | held), np.nan, scores)


def stretched(prediction: Prediction, growth: Floats, levels: tuple[float, ...]) -> Prediction:
    """Return the prediction with each quantile moved outwards by the share `growth` of its half-width."""
    assert prediction.quantiles is not None
    moves = reaches(prediction.point, prediction.quantiles, levels)[1] * sides(levels) * growth
    return Prediction(prediction.point, np.sort(prediction.quantiles + moves, axis=-1))


def _factors(scores: Floats, levels: tuple[float, ...], windows: float) -> Floats:
    """Return the (H, Q) factors by which each quantile's half-width would have covered its level of held-out values.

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
    """Return (2N, H) errors: those given, then the same with their bias reversed as far as its sign is in doubt."""
    if np.count_nonzero(~np.isnan(errors)) < _FEWEST:
        return errors
    doubtful = error_quantiles(errors, (0.5,))[:, 0] * _PRIOR_FOR_BIAS / (windows + _PRIOR_FOR_BIAS)
    return np.concatenate([errors, errors - 2 * doubtful])


def _caution(panel: Panel, origins: Origins, horizon: int) -> float:
    """Return the factor by which to widen intervals that were measured on few periods, as errors differ among them."""
    return 1 + _CAUTION / np.sqrt(len(np.unique(panel.ticks_at(origins) // horizon)))


def _zero_thresholds(values: Floats, actual: Floats, levels: Floats) -> Floats:
    """Return the (Q,) values, up to 1, below which the (cells, Q) quantiles would have done better as exactly zero."""
    order = np.argsort(values, axis=0)
    values, actual = np.take_along_axis(values, order, axis=0).clip(0), actual[order]
    gains = np.where(values <= 1, np.cumsum(pinball(actual - values, levels) - pinball(actual, levels), axis=0), 0.0)
    best = np.take_along_axis(values, gains.argmax(axis=0)[None], axis=0)[0]
    following = np.where(values > best, values, np.inf).min(axis=0)
    thresholds = np.where((gains.max(axis=0) > 0) | (values[-1] == 0), np.minimum((best + following) / 2, 1.0), 0.0)
    return np.maximum.accumulate(thresholds[::-1])[::-1]  # This keeps the quantiles from crossing.


def validation_origins(panel: Panel, origins: Origins, task: Task) -> Origins:
    """Return the sample of held-out origins to score models on, or if there are none, one that shows their output."""
    origins = origins.sample(min(_MOST_ORIGINS, max(256, _MOST_ERRORS // task.horizon)))
    return origins if len(origins) else panel.last_observed()[:1]


def effective_windows(panel: Panel, origins: Origins, horizon: int) -> float:
    """Return roughly how many independent trials some origins amount to. Series at one time share much luck."""
    stretches = panel.ticks_at(origins) // horizon
    pairs = np.unique(stretches * panel.count + origins.series)
    return float(np.sqrt(np.unique(pairs // panel.count, return_counts=True)[1]).sum())


@dataclass(frozen=True, eq=False)
class Intervals:
    """Intervals take a model's output to quantiles that held on the validation rows."""

    offsets: Floats
    """For a point model, these (H, Q) values place each quantile, in units of the series' recent movement.

    For a model with its own quantiles, they say how much further out each lies, as a share of its half-width.
    """
    evidence: int
    """The number of held-out origins that there were to learn from."""
    zeros: Floats
    """The (1 + Q,) values below which the point forecast and each quantile become zero, in units of recent movement.

    All are 0 unless the held-out values were often zero.
    """

    @classmethod
    def of(cls, judged: ValidationForecasts, centre: str, panel: Panel, task: Task) -> "Intervals":
        """Return the intervals that held-out forecasts call for. The point forecast estimates the `centre`."""
        (origins, prediction), levels = judged, task.quantiles
        actual, caution = panel.actuals(origins, task.horizon), _caution(panel, origins, task.horizon)
        (scales, measured), windows = _scales(panel, origins, task), effective_windows(panel, origins, task.horizon)
        plain = cls(np.zeros(len(levels)), len(origins), np.zeros(1 + len(levels)))
        if prediction.quantiles is not None:
            issued = plain._with_zeros(prediction, actual, scales, centre, task)._issue(prediction, scales, levels)
            offsets = caution * _factors(conformity(issued, actual, levels), levels, windows) - 1
        else:
            errors = ratio(actual - prediction.point, scales * measured)
            errors = _with_either_bias(errors, windows) if centre == "mean" else errors
            middle = error_quantiles(errors, (0.5,))
            offsets = middle + caution * (error_quantiles(errors, levels) - middle)
            if centre == "median":  # The point forecast is the median, so no quantile may pass it.
                offsets = np.where(offsets * sides(levels) > 0, offsets, 0.0)
        return replace(plain, offsets=offsets)._with_zeros(prediction, actual, scales, centre, task)

    def _with_zeros(self, prediction: Prediction, actual: Floats, scales: Floats, centre: str, task: Task) -> Self:
        """Return these intervals with `zeros` learned, if the held-out values were often zero and never below it.

        A mean is never made zero. A point model keeps its forecast, and so its median if that is one.
        """
        usable, levels = ~np.isnan(actual) & (scales > 0), task.quantiles
        if (actual < 0).any() or (actual[usable] == 0).sum() < max(_FEWEST_ZEROS, _ZERO_SHARE * usable.sum()):
            return self
        values = ratio(np.dstack(self._issue(prediction, scales, levels)), scales[..., None])[usable]  # type: ignore[arg-type]
        observed = ratio(actual, scales)[usable]
        zeros = np.r_[0.0, _zero_thresholds(values[:, 1:], observed, np.array(levels))]
        if prediction.quantiles is None and centre == "median":
            zeros[1:][sides(levels) >= 0] = 0.0
        elif prediction.quantiles is not None and task.point == "median":
            if 0.5 in levels:
                zeros[0] = zeros[1 + levels.index(0.5)]
            else:
                zeros[:1] = _zero_thresholds(values[:, :1], observed, np.array([0.5]))
        return replace(self, zeros=zeros)

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(state["offsets"], int(state["evidence"]), state["zeros"])

    def state(self) -> State:
        return {"offsets": self.offsets, "evidence": np.array(self.evidence), "zeros": self.zeros}

    def followed_by(self, newer: Self) -> Self:
        """Return the two pooled by evidence. The newer counts double and the total never grows, so the old fades."""
        share = 2 * newer.evidence / max(2 * newer.evidence + self.evidence, 1)
        offsets = self.offsets + share * (newer.offsets - self.offsets)
        return type(self)(offsets, max(self.evidence, newer.evidence), self.zeros + share * (newer.zeros - self.zeros))

    def apply(self, prediction: Prediction, panel: Panel, origins: Origins, task: Task) -> Prediction:
        """Return the calibrated forecasts, from what a model gave at these origins."""
        if prediction.quantiles is not None and not self.zeros.any():
            return stretched(prediction, self.offsets, task.quantiles)
        return self._issue(prediction, _scales(panel, origins, task)[0], task.quantiles)

    def _issue(self, prediction: Prediction, scales: Floats, levels: tuple[float, ...]) -> Prediction:
        point, scales = prediction.point[..., None], scales[..., None]
        if prediction.quantiles is None:
            quantiles = point + scales * self.offsets
        else:
            quantiles = np.asarray(stretched(prediction, self.offsets, levels).quantiles)
        values = np.concatenate([point, quantiles], axis=-1)
        values[(values > 0) & (values <= scales * self.zeros)] = 0.0
        return Prediction(values[..., 0], values[..., 1:])
