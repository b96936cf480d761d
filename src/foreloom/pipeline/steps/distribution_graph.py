"""The exportable form of the step that takes quantiles from a distribution of intermittent demand."""

from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor

from foreloom.core.task import Task
from foreloom.core.windows.arrays_graph import constant, newest, ratio, shifted, zeroed
from foreloom.pipeline.steps.step_graph import ForecastTensors, StepGraph
from foreloom.stats.distributions.demand import DEMAND_SPAN, LEAST_SHARE, MOST_PAUSED, PRIOR_SALES, DemandModel
from foreloom.stats.distributions.distribution import WIDEST_SCORE
from foreloom.stats.distributions.intermittent import LEAST_DISPERSION, MANY_UNITS, MOST_DISPERSION, MOST_UNITS

_LEAST_LEVEL = NormalDist().cdf(-WIDEST_SCORE)
_SCORE_DEGREE = 14


def demand_graph(model: DemandModel, task: Task) -> StepGraph:
    """Return the form of `DistributeDemand`."""
    levels = (0.5, *task.quantiles)

    def apply(forecasts: ForecastTensors) -> ForecastTensors:
        mean, rate, dispersion, unit, whole, idle, zeros = _demand(forecasts.panel.target, task.season)
        now = _paused_now(model, rate, dispersion, unit, idle)
        paused = _paused(model, now, idle, np.arange(1.0, task.horizon + 1))
        least = (constant(LEAST_SHARE) * mean).maximum(constant(model.comeback) * now * (1 - paused) * rate)
        expected = forecasts.point.maximum(least)
        skipped = constant(model.skipping) * zeros
        dispersion = _at_least(dispersion - skipped / (1 - skipped) * rate, 0.0)
        paused = skipped + (1 - skipped) * paused
        rate = expected / (1 - paused)
        dispersion = (
            constant(model.noise) * dispersion + constant(model.relative) * rate + constant(model.lasting) * mean
        )
        values = _quantiles(levels, paused, rate, dispersion, unit, whole)
        point = expected if task.point == "mean" else values[..., 0]
        return forecasts._replace(point=point, quantiles=values[..., 1:])

    return StepGraph(apply, lambda later: max(later, DEMAND_SPAN))


def _total(values: Tensor) -> Tensor:
    return zeroed(values.double()).sum(-1, keepdim=True)


def _at_least(values: Tensor, least: float) -> Tensor:
    return values.maximum(constant(least))


def _demand(target: Tensor, season: int) -> tuple[Tensor, ...]:
    """Return the (B, 1) fields of `Demand`, in their order."""
    values = newest(target, DEMAND_SPAN)
    values = torch.where(values < 0, constant(0.0), values)
    seen, total, so_far = ~values.isnan(), _total(values), (values > 0).double().cumsum(-1)
    sales, whole = so_far[:, -1:], _total((values - values.round()).abs()) == 0
    size, idle = ratio(total, sales, 1.0), _total(seen & (so_far == sales)) - (sales > 0).double()
    span = _total(seen & (so_far > 0)) - idle + ratio(_total(seen), sales * sales, 0.0)
    earlier = shifted(values, 1), shifted(values, min(season, DEMAND_SPAN))
    near, far = (ratio(_total((values - each) * (values - each)), _total(values + each)) for each in earlier)
    lower = torch.where(near.isnan() | (far < near), far, near)
    single = torch.where(whole, constant(1.0), size)
    dispersion = single + ratio(sales, sales + constant(PRIOR_SALES) * whole.double(), 0.0) * zeroed(lower - single)
    unit = torch.where(whole, constant(1.0), dispersion.minimum(ratio(size * size, dispersion, 0.0)))
    mean, rate, zeros = ratio(total, _total(seen), 0.0), ratio(total, span, 0.0), 1 - ratio(sales, span, 1.0)
    return mean, rate, dispersion, unit, whole, idle, zeros


def _paused_now(model: DemandModel, rate: Tensor, dispersion: Tensor, unit: Tensor, idle: Tensor) -> Tensor:
    """Return the (B, 1) chance that demand had paused by the origin, as `DemandModel.outlook` finds it."""
    excess = _at_least(ratio(dispersion, unit, 1.0) - 1, 1e-3)
    evidence = _at_least(ratio(rate, unit, 0.0) * (1 + excess).log() / excess - constant(model.resuming), 1e-6)
    odds = constant(model.pausing) * ((evidence * idle).minimum(constant(50.0)).exp() - 1) / (1 - (-evidence).exp())
    return odds / (1 + odds)


def _paused(model: DemandModel, now: Tensor, idle: Tensor, steps: np.ndarray) -> Tensor:
    """Return the (B, H) chance of a pause at each step."""
    resuming = constant(model.resuming) / (1 + constant(model.ageing * model.resuming) * idle)
    lingering = (now * (-resuming * constant(steps)).exp()).minimum(constant(MOST_PAUSED))
    later = constant(model.switches(steps)[0])
    return later + (1 - later) * lingering


def _quantiles(
    levels: tuple[float, ...], paused: Tensor, rate: Tensor, dispersion: Tensor, smallest: Tensor, whole: Tensor
) -> Tensor:
    """Return the (B, H, levels) quantiles, as `Intermittent.quantiles` does."""
    unit = smallest.maximum(dispersion / constant(MOST_DISPERSION))
    mean, dispersion = ratio(rate, unit, 0.0), _at_least(ratio(dispersion, unit, 1.0), LEAST_DISPERSION)
    chances = _chances(mean.minimum(constant(MANY_UNITS)), dispersion)
    below = chances.cumsum(-1)[..., :-1]
    exact, ninth, columns = whole & (unit == 1), ratio(dispersion, 9 * mean, 0.0), []
    for wanted in np.clip(levels, _LEAST_LEVEL, 1 - _LEAST_LEVEL):
        selling = (constant(wanted) - paused) / (1 - paused)
        level = _at_least(selling, _LEAST_LEVEL).minimum(constant(1 - _LEAST_LEVEL))
        beyond = level[..., None] - below
        shares = _at_least(beyond / (chances[..., 1:] + constant(1e-300)), 0.0).minimum(constant(1.0))
        passed = (beyond > 0).double()
        few = torch.where(exact, passed.sum(-1), 0.5 * passed[..., 0] + shares.sum(-1))
        root = _at_least(1 - ninth + _normal_score(level) * ninth.sqrt(), 0.0)
        values = torch.where(mean >= MANY_UNITS, mean * root * root * root, few) * unit * (selling > 0).double()
        columns.append(torch.where(whole, values.round(), values))
    return torch.stack(columns, dim=-1)


def _chances(mean: Tensor, dispersion: Tensor) -> Tensor:
    """Return the (B, H, MOST_UNITS) negative binomial chances of each count from zero."""
    size, fade = (mean / (dispersion - 1))[..., None], (1 - 1 / dispersion)[..., None]
    counts = constant(np.arange(1.0, MOST_UNITS))
    steps = _at_least(fade * (size + (counts - 1)) / counts, 1e-300).log()
    return torch.cat([-size * dispersion.log()[..., None], steps], dim=-1).cumsum(-1).exp()


def _normal_score(level: Tensor) -> Tensor:
    """Return the standard normal quantile, which ONNX lacks, to within 1e-8 up to the widest score.

    It is a smooth function of the root of the log of the smaller tail, so a polynomial through a few values serves.
    """
    ends = np.sqrt(-np.log([0.5, _LEAST_LEVEL]))
    curve = np.polynomial.Chebyshev.interpolate(
        lambda roots: np.array([-NormalDist().inv_cdf(tail) for tail in np.exp(-(roots**2))]), _SCORE_DEGREE, ends
    )
    offset, gain = curve.mapparms()
    place = constant(offset) + constant(gain) * (-level.minimum(1 - level).log()).sqrt()
    score = constant(0.0)
    for coefficient in np.polynomial.chebyshev.cheb2poly(curve.coef)[::-1]:
        score = score * place + constant(coefficient)
    return torch.where(level < 0.5, -score, score)
