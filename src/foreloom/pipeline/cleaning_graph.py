"""`Cleaner`, for series whose last row is the origin."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from foreloom.core import cleaning
from foreloom.core.windows.arrays_graph import at, blank, constant, neighbours, places, ratio, shifted, zeroed
from foreloom.pipeline import cleaning as cleaned
from foreloom.pipeline.cleaning import Cleaner


def _repair_zeros(target: Tensor) -> tuple[Tensor, Tensor]:
    """The repaired target, and the revisions of it that have been made by the origin, blank elsewhere."""
    padded = F.pad(target, (0, cleaning.BRIEF + cleaning.NEIGHBOURS), value=math.nan)
    before, after = neighbours(~(padded == 0))
    sides = [
        [zeroed(at(shifted(padded, way * step), edge)) for step in range(cleaning.NEIGHBOURS)]
        for edge, way in ((before, 1), (after, -1))
    ]
    early, late = (
        each.sum(0) / (each != 0).double().sum(0) for each in (torch.stack(sides[0]), torch.stack(sides[0] + sides[1]))
    )
    repaired = (padded == 0) & (sides[0][0] != 0) & (places(padded) - before <= cleaning.BRIEF)
    brief = after - before - 1 <= cleaning.BRIEF
    settled = torch.where(brief, after - 1 + cleaning.NEIGHBOURS, before + 1 + cleaning.BRIEF)
    revised = blank(torch.where(brief, late, constant(0.0)), repaired & (settled < target.shape[-1]))
    length = target.shape[-1]
    return torch.where(repaired, early, padded)[..., :length], revised[..., :length]


def _clip(values: Tensor, span: int) -> Tensor:
    seen = ~values.isnan()
    anchor = zeroed(blank(values, seen & (seen.long().cumsum(-1) == 1))).sum(-1, keepdim=True)
    moved = zeroed(values - anchor)
    # Sums over spans that double in length. Nothing is subtracted, so a wild value leaves no error behind it.
    block, done = torch.stack([seen.double(), moved, moved * moved]), 0
    totals = torch.zeros_like(block)
    for bit in range(span.bit_length()):
        if span >> bit & 1:
            totals, done = totals + zeroed(shifted(block, done + 1)), done + 2**bit
        block = block + zeroed(shifted(block, 2**bit))
    count, mean = totals[0], ratio(totals[1], totals[0], 0.0)
    variance = ratio(totals[2], count, 0.0) - mean * mean
    spread = (count >= cleaning.FEWEST) & (variance > constant(1e-12) * mean * mean)
    reach = cleaning.SIGMAS * variance.abs().sqrt()
    return torch.where(spread & seen, values.maximum(anchor + mean - reach).minimum(anchor + mean + reach), values)


def levels(cleaner: Cleaner, target: Tensor) -> tuple[Tensor, Tensor | None]:
    """The target after every step but differencing, and its revisions."""
    steps, revised = cleaner.task.clean, None
    if "zeros" in steps:
        target, revised = _repair_zeros(target)
    if "clip" in steps:
        target = _clip(target, cleaner.clip_span)
    if "log" in steps:
        added, least = constant(cleaner.logarithm[0]), constant(cleaner.logarithm[1])
        target = torch.where(target + added <= 0, least, target + added).log()
        revised = None if revised is None else torch.where(revised + added <= 0, least, revised + added).log()
    return target, revised


def past_numbers(cleaner: Cleaner, values: Tensor) -> Tensor:
    if "clip" not in cleaner.task.clean:
        return values
    return torch.where((values == 0) | (values == 1), values, _clip(values, cleaner.clip_span))


def differences(target: Tensor) -> Tensor:
    previous = F.pad(neighbours(~target.isnan())[0], (1, 0), value=-1)[..., :-1]
    change = (target - at(target, previous)) / (places(target) - previous).double()
    return torch.where(previous >= 0, change, target * 0)


def undo_log(cleaner: Cleaner, values: Tensor) -> Tensor:
    if "log" not in cleaner.task.clean:
        return values
    return values.clamp(max=cleaned.LARGEST_LOG).exp() - constant(cleaner.logarithm[0])
