"""The exportable form of windows and their scaling, for series whose last row is the origin.

B is the batch, T the rows of history, L the look-back and H the horizon.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foreloom.core.task import Role
from foreloom.core.windows import scaling
from foreloom.core.windows.arrays_graph import bridged, carried, constant, moments, newest, ratio, shifted, zeroed
from foreloom.core.windows.batches import LIMIT, Batch
from foreloom.core.windows.framing import CYCLES, Framing
from foreloom.core.windows.scaling import Scale
from foreloom.core.windows.seasons import same_phase_steps


class PanelTensors(NamedTuple):
    """The exportable form of a panel holds B series of one length, padded in front. NaN is a blank."""

    target: Tensor
    """The (B, T) target."""
    columns: Mapping[int, Tensor]
    """The task's columns by position. Past ones are (B, T), known ones (B, T + H) and static ones (B, 1)."""
    begun: Tensor
    """Whether each of the (B, T + H) rows is past the padding, as those of the horizon always are."""
    identities: Tensor
    """The (B, 1) number of each series among those met in training, or 0 for a new one."""
    revised: Tensor | None = None
    """The (B, T) revisions of the target that cleaning has made by the origin, blank elsewhere."""
    movement: Tensor | None = None
    """The (B, 1) unit of each series' errors, where the target is hidden."""


def _unscale(outputs: Tensor, scale: Scale[Tensor], panel: PanelTensors) -> Tensor:
    return scale.level[..., None] + scale.scale[..., None] * outputs.double()


class ModelGraph(NamedTuple):
    """`Fitted.graph` returns this exportable form of a model that reads windows."""

    framing: Framing
    network: nn.Module
    """A module on the CPU that maps a `Batch` to (B, H, outputs) in scaled units. Exporting freezes its weights."""
    read: Callable[[Tensor], tuple[Tensor, Tensor | None]] = lambda outputs: (outputs[..., 0], None)
    """The function that takes the outputs, in the target's units, to the point forecast and any quantiles."""
    unscale: Callable[[Tensor, Scale[Tensor], PanelTensors], Tensor] = _unscale
    """The function that takes the network's outputs to the target's units."""

    def predict(self, panel: PanelTensors) -> tuple[Tensor, Tensor | None]:
        """Return the (B, H) point forecast, and the (B, H, Q) quantiles if the model has its own."""
        batch, scale = gather(self.framing, panel)
        return self.read(self.unscale(self.network(batch), scale, panel))


def _recent(values: Tensor, span: int) -> Tensor:
    steps = scaling.recent_steps(span)
    return newest(values, int(steps[-1]) + 1).index_select(-1, constant(steps[-1] - steps))


def _count(seen: Tensor) -> Tensor:
    return seen.long().sum(-1, keepdim=True)


def volatility(panel: PanelTensors, span: int) -> Tensor:
    """Return the (B, 1) mean absolute one-step change lately, as `scaling.volatility` does."""
    if panel.movement is not None:
        return panel.movement
    filled = carried(panel.target)
    changes = _recent((panel.target - shifted(filled, 1)).abs(), span)
    seen = ~changes.isnan()
    background = moments(changes, seen)[0]
    recent = torch.where(_count(seen[:, :span]) > 0, moments(changes[:, :span], seen[:, :span])[0], background)
    guess = scaling.LONE_SPREAD * filled[:, -1:].abs()
    return torch.where(_count(seen) > 0, scaling.blend_movement(recent, background), guess)


def _window_scale(target: Tensor, lookback: int) -> Scale[Tensor]:
    last = carried(target)[:, -1:]
    values = _recent(target, lookback) - last
    seen = ~values.isnan()
    mean, variance = moments(values[:, :lookback], seen[:, :lookback])
    background_mean, background_variance = moments(values, seen)
    scarce, measured = scaling.is_scarce(_count(seen[:, :lookback]), lookback), _count(seen) > 1
    share = torch.where(scarce, constant(1.0), constant(scaling.BACKGROUND_SHARE))
    scale = torch.where(measured, (variance + share * background_variance).sqrt(), scaling.LONE_SPREAD * last.abs())
    return Scale(last + mean, scale, last + background_mean, background_variance.sqrt(), measured)


def _same_phase(target: Tensor, period: int, cycles: int, framing: Framing) -> Tensor:
    """Return the (B, L + H) values that `at_same_phase` takes from `phase_mean`."""
    earlier = torch.stack([shifted(target, period * cycle) for cycle in range(cycles)])
    means = ratio(zeroed(earlier).sum(0), (~earlier.isnan()).double().sum(0))
    means = F.pad(means, (period, 0), value=math.nan)
    phases = means[:, means.shape[1] % period :].reshape(means.shape[0], -1, period).transpose(1, 2)
    means = carried(phases).transpose(1, 2).flatten(1)
    steps, count = np.arange(1 - framing.lookback, framing.task.horizon + 1), framing.lookback + period
    return newest(means, count).index_select(1, constant(count - 1 + same_phase_steps(steps, period)))


def _forecast_inputs(framing: Framing, panel: PanelTensors) -> tuple[Scale[Tensor], list[Tensor], list[Tensor]]:
    """Return the scale, and the past and the known inputs that `ForecastWindows` takes from the target."""
    target, statistics, lookback = panel.target, framing.statistics, framing.lookback
    scale = _window_scale(target, lookback)
    if framing.scaling == "series":
        rows = statistics.rows_of(panel.identities)
        level, spread = constant(statistics.series_mean)[rows], constant(statistics.series_spread)[rows]
        scale = scale._replace(
            level=torch.where(spread > 0, level, scale.level), scale=torch.where(spread > 0, spread, scale.scale)
        )
    seen = bridged(target) if framing.task.interpolate else carried(target)
    if panel.revised is not None:
        seen = torch.where(panel.revised.isnan(), seen, panel.revised)
    seasonal = [_same_phase(target, period, cycles, framing) for period in framing.periods for cycles in CYCLES]
    gain = ratio(constant(1.0), scale.scale, 0.0)
    past, *known = (zeroed(values - scale.level) * gain for values in (newest(seen, lookback), *seasonal))
    return scale, [past, (~newest(target, lookback).isnan()).double()], known


def _regression_inputs(framing: Framing, panel: PanelTensors) -> tuple[Scale[Tensor], list[Tensor], list[Tensor]]:
    """Return the scale, and the past and the known inputs that `RegressionWindows` gives in the target's place."""
    rows = framing.statistics.rows_of(panel.identities)
    level, spread = (constant(each)[rows] for each in framing.statistics.fixed_moments())
    zeros = level * constant(np.zeros(framing.lookback))
    return Scale(level, spread, level, spread, rows >= 0), [zeros, zeros], []


def _numbers(framing: Framing, role: Role, columns: Mapping[int, Tensor], steps: int, present: Tensor) -> list[Tensor]:
    """Return a role's (B, ·, steps) numbers: those scaled by the training rows, then those scaled by their window."""
    statistics = framing.statistics

    def standardised(chosen: list[int]) -> Tensor:
        values = torch.stack([columns[i] for i in chosen], dim=1)
        filled, lines = carried(values), np.array([framing.interpolates(i) for i in chosen])
        if lines.any():
            filled = torch.where(constant(lines[:, None]), bridged(values), filled)
        mean, spread = (constant(each[chosen, None]) for each in (statistics.mean, statistics.spread))
        return zeroed(ratio(newest(filled, steps) - mean, spread, 0.0))

    parts = [standardised(chosen)] if (chosen := framing.absolute(role)) else []
    if chosen := framing.relative(role):
        values = standardised(chosen)
        mean, variance = moments(values[..., : framing.lookback], present[:, None])
        parts.append((values - mean) / (variance + constant(statistics.variance_floor(chosen)[:, None])).sqrt())
    return parts


def gather(framing: Framing, panel: PanelTensors) -> tuple[Batch[Tensor], Scale[Tensor]]:
    """Return what `Windows.gather` does at each series' last row of history, with a scale whose parts are (B, 1)."""
    lookback, span = framing.lookback, framing.lookback + framing.task.horizon
    inside = newest(panel.begun.long(), span, 0)[:, None]
    present = inside[:, 0, :lookback] > 0
    scale, past, known = (_regression_inputs if framing.task.regression else _forecast_inputs)(framing, panel)
    roles: list[tuple[Role, int, Tensor, list[Tensor]]] = [
        ("past", lookback, inside[..., :lookback], past),
        ("known", span, inside, known),
        ("static", 1, inside[..., -1:], framing.context(scale, ratio)),
    ]
    reals, codes = [], []
    for role, steps, kept, leading in roles:
        numbers = [*(each[:, None] for each in leading), *_numbers(framing, role, panel.columns, steps, present)]
        labels = [newest(panel.columns[i], steps, 0)[:, None] for i in framing.columns(role, categorical=True)]
        joined = torch.cat(numbers, dim=1).clamp(-LIMIT, LIMIT) * kept if numbers else kept[:, :0]
        reals.append(joined.float().transpose(1, 2))
        codes.append((torch.cat(labels, dim=1) * kept if labels else kept[:, :0]).transpose(1, 2))
    return Batch(reals[0], reals[1], reals[2][:, 0], codes[0], codes[1], codes[2][:, 0], present), scale
