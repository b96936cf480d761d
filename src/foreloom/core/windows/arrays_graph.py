"""Operations along the last axis of tensors whose length is known only when the graph runs. NaN is a blank."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


def constant(values: object) -> Tensor:
    """A tensor that the graph holds. A bare Python float would be stored in single precision."""
    return torch.from_numpy(np.array(values))


def blank(values: Tensor, keep: Tensor) -> Tensor:
    return torch.where(keep, values, constant(math.nan))


def zeroed(values: Tensor) -> Tensor:
    return torch.where(values.isnan(), constant(0.0), values)


def ratio(top: Tensor, bottom: Tensor, undefined: float = math.nan) -> Tensor:
    return torch.where(bottom > 0, top / bottom, constant(undefined))


def places(values: Tensor) -> Tensor:
    return torch.ones_like(values, dtype=torch.int64).cumsum(-1) - 1


def neighbours(chosen: Tensor) -> tuple[Tensor, Tensor]:
    """For each row, the latest chosen row up to it and the first after it; -1 for none."""
    count = chosen.long().cumsum(-1)
    rows = torch.where(chosen, places(count), -1)
    ranked = F.pad(torch.full_like(count, -1), (0, 2), value=-1).scatter(-1, count * chosen.long(), rows)
    return ranked.gather(-1, count), ranked.gather(-1, count + 1)


def at(values: Tensor, rows: Tensor) -> Tensor:
    """Blank at a negative row."""
    return blank(values.gather(-1, rows.clamp(min=0)), rows >= 0)


def shifted(values: Tensor, steps: int) -> Tensor:
    """Each row's value so many steps earlier, or later if they are negative."""
    if steps < 0:
        return F.pad(values, (0, -steps), value=math.nan)[..., -steps:]
    return F.pad(values, (steps, 0), value=math.nan)[..., :-steps] if steps else values


def newest(values: Tensor, count: int, padding: float = math.nan) -> Tensor:
    """Exactly `count` rows, padded in front."""
    return F.pad(values[..., -count:], (count, 0), value=padding)[..., -count:]


def carried(values: Tensor) -> Tensor:
    return at(values, neighbours(~values.isnan())[0])


def bridged(values: Tensor) -> Tensor:
    """A line across each gap that has closed, and the last value through one that has not."""
    before, after = neighbours(~values.isnan())
    start, end = at(values, before), at(values, after)
    share = (places(values) - before).double() / (after - before).double()
    return torch.where(after >= 0, start + (end - start) * share, start)


def moments(values: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance of the values seen, with the axis kept."""
    count = seen.double().sum(-1, keepdim=True).clamp(min=1.0)
    mean = zeroed(blank(values, seen)).sum(-1, keepdim=True) / count
    apart = zeroed(blank(values - mean, seen))
    return mean, (apart * apart).sum(-1, keepdim=True) / count
