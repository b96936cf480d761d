"""`Windows.gather` and `volatility`, for series whose last row is the origin."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from foreloom.core.task import Role
from foreloom.core.windows import batches as windows
from foreloom.core.windows import scaling
from foreloom.core.windows.arrays_graph import bridged, carried, constant, moments, newest, ratio, shifted, zeroed
from foreloom.core.windows.batches import Batch
from foreloom.core.windows.framing import CYCLES, Framing


class Scale(NamedTuple):
    """(B, 1) each."""

    level: Tensor
    scale: Tensor
    background_level: Tensor
    background_scale: Tensor


def background_rows(span: int) -> int:
    """How far back the sample of the time before a window of `span` rows reaches."""
    return span + scaling.STRIDE * (scaling.BACKGROUND_SAMPLES - 1) + 1


def rows_read(framing: Framing) -> int:
    """How many rows of a history without gaps have a bearing on a window."""
    cycles = max(CYCLES) * max(framing.periods, default=0)
    return max(background_rows(framing.lookback), framing.lookback + cycles)


def _recent(values: Tensor, span: int) -> Tensor:
    count = background_rows(span)
    steps = np.concatenate([np.arange(span), np.arange(span, count, scaling.STRIDE)])
    return newest(values, count).index_select(-1, constant(count - 1 - steps))


def _count(seen: Tensor) -> Tensor:
    return seen.long().sum(-1, keepdim=True)


def volatility(target: Tensor, span: int) -> Tensor:
    filled = carried(target)
    changes = _recent((target - shifted(filled, 1)).abs(), span)
    seen = ~changes.isnan()
    background = moments(changes, seen)[0]
    recent = torch.where(_count(seen[:, :span]) > 0, moments(changes[:, :span], seen[:, :span])[0], background)
    return torch.where(_count(seen) > 0, 0.75 * recent + 0.25 * background, scaling.LONE_SPREAD * filled[:, -1:].abs())


def _window_scale(target: Tensor, lookback: int) -> Scale:
    last = carried(target)[:, -1:]
    values = _recent(target, lookback) - last
    seen = ~values.isnan()
    mean, variance = moments(values[:, :lookback], seen[:, :lookback])
    background_mean, background_variance = moments(values, seen)
    scarce = _count(seen[:, :lookback]) < min(3, lookback + 1)
    share = torch.where(scarce, constant(1.0), constant(scaling.BACKGROUND_SHARE))
    scale = torch.where(
        _count(seen) > 1, (variance + share * background_variance).sqrt(), scaling.LONE_SPREAD * last.abs()
    )
    return Scale(last + mean, scale, last + background_mean, background_variance.sqrt())


def scale_of(framing: Framing, target: Tensor, identities: Tensor) -> Scale:
    """`identities` is (B, 1)."""
    statistics = framing.statistics
    known = identities * (identities < len(statistics.series_mean)).long()
    if framing.task.regression:
        tables = (
            np.nan_to_num(each, nan=float(np.nanmean(each)))
            for each in (statistics.series_mean, statistics.series_spread)
        )
        level, spread = (constant(each)[known] for each in tables)
        return Scale(level, spread, level, spread)
    scale = _window_scale(target, framing.lookback)
    if framing.scaling == "window":
        return scale
    level, spread = constant(statistics.series_mean)[known], constant(statistics.series_spread)[known]
    return scale._replace(
        level=torch.where(spread > 0, level, scale.level), scale=torch.where(spread > 0, spread, scale.scale)
    )


def _same_phase(target: Tensor, period: int, cycles: int, framing: Framing) -> Tensor:
    """(B, L + H) `at_same_phase` of `phase_mean`."""
    earlier = torch.stack([shifted(target, period * cycle) for cycle in range(cycles)])
    means = ratio(zeroed(earlier).sum(0), (~earlier.isnan()).double().sum(0))
    means = F.pad(means, (period, 0), value=math.nan)
    phases = means[:, means.shape[1] % period :].reshape(means.shape[0], -1, period).transpose(1, 2)
    means = carried(phases).transpose(1, 2).flatten(1)
    steps, count = np.arange(1 - framing.lookback, framing.task.horizon + 1), framing.lookback + period
    rows = steps - period * np.maximum(1, -(-steps // period))
    return newest(means, count).index_select(1, constant(count - 1 + rows))


def _numbers(framing: Framing, role: Role, columns: Mapping[int, Tensor], present: Tensor) -> list[Tensor]:
    """(B, ·, steps) The columns of a role that are scaled by the training rows, then those scaled by their window."""
    statistics, lookback = framing.statistics, framing.lookback
    steps = {"past": lookback, "known": lookback + framing.task.horizon, "static": 1}[role]

    def standardised(chosen: list[int]) -> Tensor:
        values = torch.stack([columns[i] for i in chosen], dim=1)
        filled, lines = carried(values), statistics.continuous[chosen]
        if role == "past" and framing.task.interpolate and lines.any():
            filled = torch.where(constant(lines[:, None]), bridged(values), filled)
        mean, spread = (constant(each[chosen, None]) for each in (statistics.mean, statistics.spread))
        return zeroed(ratio(newest(filled, steps) - mean, spread, 0.0))

    parts = [standardised(chosen)] if (chosen := framing.absolute(role)) else []
    if role != "static" and (chosen := framing.relative(role)):
        values = standardised(chosen)
        mean, variance = moments(values[..., :lookback], present[:, None])
        floor = (0.5 * statistics.inner_spread[chosen] / statistics.spread[chosen]) ** 2
        parts.append((values - mean) / (variance + constant(floor[:, None])).sqrt())
    return parts


def gather(
    framing: Framing, target: Tensor, revised: Tensor | None, columns: Mapping[int, Tensor], begun: Tensor, scale: Scale
) -> Batch[Tensor]:
    """`target` and the past columns are (B, T), the known ones (B, T + H) and the static ones (B, 1)."""
    lookback, task = framing.lookback, framing.task
    present = newest(begun.long(), lookback, 0)
    inside = {"past": present, "known": F.pad(present, (0, task.horizon), value=1), "static": present[:, :1] * 0 + 1}
    gain = ratio(constant(1.0), scale.scale, 0.0)

    def scaled(values: Tensor) -> Tensor:
        return (zeroed(values - scale.level) * gain)[:, None]

    seen = bridged(target) if task.interpolate else carried(target)
    seen = seen if revised is None else torch.where(revised.isnan(), seen, revised)
    own = [scaled(newest(seen, lookback)), (~newest(target, lookback).isnan()).double()[:, None]]
    context = [
        ratio(scale.level - scale.background_level, scale.background_scale, 0.0)[:, None],
        ratio(scale.scale, scale.background_scale, 1.0)[:, None] - 1,
    ]
    leading: dict[Role, list[Tensor]] = {
        "past": [torch.zeros_like(each) for each in own] if task.regression else own,
        "known": [
            scaled(_same_phase(target, period, cycles, framing)) for period in framing.periods for cycles in CYCLES
        ],
        "static": context if framing.scaling == "window" else [],
    }
    reals, codes = {}, {}
    for role, first in leading.items():
        kept = inside[role][:, None]
        steps = {"past": lookback, "known": lookback + task.horizon, "static": 1}[role]
        numbers = [*first, *_numbers(framing, role, columns, present > 0)]
        labels = [newest(columns[i], steps, 0)[:, None] for i in framing.columns(role, categorical=True)]
        joined = torch.cat(numbers, dim=1).clamp(-windows.LIMIT, windows.LIMIT) * kept if numbers else kept[:, :0]
        reals[role] = joined.float().transpose(1, 2)
        codes[role] = (torch.cat(labels, dim=1) * kept if labels else kept[:, :0]).transpose(1, 2)
    return Batch(
        reals["past"], reals["known"], reals["static"][:, 0],
        codes["past"], codes["known"], codes["static"][:, 0], present > 0,
    )  # fmt: skip
