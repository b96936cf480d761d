"""Operations along the last axis of tensors whose length is known only when the graph runs. NaN is a blank."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


def constant(values: object) -> Tensor:
    """Return a tensor that the graph holds. A bare Python float would be stored in single precision."""
    return torch.from_numpy(np.array(values))


def blank(values: Tensor, keep: Tensor) -> Tensor:
    """Return the values with a blank wherever `keep` is false."""
    return torch.where(keep, values, constant(math.nan))


def zeroed(values: Tensor) -> Tensor:
    """Return the values with zero for each blank."""
    return torch.where(values.isnan(), constant(0.0), values)


def ratio(top: Tensor, bottom: Tensor, undefined: float = math.nan) -> Tensor:
    """Return `top / bottom`, with `undefined` where the denominator is not positive."""
    return torch.where(bottom > 0, top / bottom, constant(undefined))


def places(values: Tensor) -> Tensor:
    """Return the number of each row, from 0, in the shape of the values."""
    return torch.ones_like(values, dtype=torch.int64).cumsum(-1) - 1


def neighbours(chosen: Tensor) -> tuple[Tensor, Tensor]:
    """Return, for each row, the latest chosen row up to it and the first after it, or -1 where there is none."""
    count = chosen.long().cumsum(-1)
    rows = torch.where(chosen, places(count), -1)
    ranked = F.pad(torch.full_like(count, -1), (0, 2), value=-1).scatter(-1, count * chosen.long(), rows)
    return ranked.gather(-1, count), ranked.gather(-1, count + 1)


def at(values: Tensor, rows: Tensor) -> Tensor:
    """Return the values at these rows, with a blank for a negative row."""
    return blank(values.gather(-1, rows.clamp(min=0)), rows >= 0)


def shifted(values: Tensor, steps: int) -> Tensor:
    """Return each row's value so many steps earlier, or later if they are negative."""
    if steps < 0:
        return F.pad(values, (0, -steps), value=math.nan)[..., -steps:]
    return F.pad(values, (steps, 0), value=math.nan)[..., :-steps] if steps else values


def newest(values: Tensor, count: int, padding: float = math.nan) -> Tensor:
    """Return exactly the last `count` rows, padded in front if there are fewer."""
    return F.pad(values[..., -count:], (count, 0), value=padding)[..., -count:]


def carried(values: Tensor) -> Tensor:
    """Return the values with the last one before each gap carried through it."""
    return at(values, neighbours(~values.isnan())[0])


def bridged(values: Tensor) -> Tensor:
    """Return the values with a line across each gap that has closed, and the last value through one that has not."""
    before, after = neighbours(~values.isnan())
    start, end = at(values, before), at(values, after)
    share = (places(values) - before).double() / (after - before).double()
    return torch.where(after >= 0, start + (end - start) * share, start)


def moments(values: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and variance of the values seen, with the axis kept."""
    count = seen.double().sum(-1, keepdim=True).clamp(min=1.0)
    mean = zeroed(blank(values, seen)).sum(-1, keepdim=True) / count
    apart = zeroed(blank(values - mean, seen))
    return mean, (apart * apart).sum(-1, keepdim=True) / count
