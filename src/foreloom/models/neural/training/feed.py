"""Batches of windows as tensors, with the targets that score them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foreloom.core.arrays import Bools, Floats, ratio
from foreloom.core.panel import Origins
from foreloom.core.windows.batches import Batch, Windows
from foreloom.core.windows.scaling import Scale
from foreloom.models.demand import base_rates

_UNKNOWN_RATE = 0.1
"""The rate at which training hides a static category, so that the code for an unseen one is learned too."""
_BLOCK_CELLS, _MOST_TOGETHER = 300_000, 8


class Example(NamedTuple):
    """A batch to learn from. Errors are `targets - gains * output`, in units that are fixed for each series."""

    batch: Batch[Tensor]
    targets: Tensor
    """The (B, H) targets less each window's level, with 0 where they are not scored."""
    gains: Tensor
    """The (B,) factors from each window's scale to its series' units."""
    scored: Tensor
    """The (B, H) mask, which is 1 where the target was observed and 0 elsewhere."""


def to_device(batch: Batch[np.ndarray], device: torch.device) -> Batch[Tensor]:
    return Batch(*(torch.from_numpy(array).to(device) for array in batch))


@dataclass(frozen=True, eq=False)
class Feed:
    """The windows that one part of a panel offers."""

    windows: Windows
    origins: Origins
    units: Floats
    """The (series,) units that errors are divided by."""
    device: torch.device
    random_lengths: bool = False

    def stream(self, size: int, rng: np.random.Generator) -> Iterator[Example]:
        """Yield random training batches without end. Small ones are gathered and moved to the device together."""
        framing = self.windows.framing
        alone = self.random_lengths or self.windows.panel.components  # A component costs as much in any company.
        together = 1 if alone else min(max(_BLOCK_CELLS // (size * framing.cells), 1), _MOST_TOGETHER)
        while True:
            batch, *scoring = self._draw(size * together, rng)
            for parts in zip(*(each.split(size) for each in (*batch, *scoring)), strict=True):
                yield Example(Batch._make(parts[: len(batch)]), *parts[len(batch) :])

    def _draw(self, size: int, rng: np.random.Generator) -> Example:
        origins = self.origins[rng.integers(len(self.origins), size=size)]
        lookback, horizon = self.windows.framing.lookback, self.windows.framing.task.horizon
        if self.random_lengths and rng.random() < 0.5:  # Half the batches stay whole, or late steps would starve.
            lookback, horizon = (int(rng.integers(-(-most // 4), most + 1)) for most in (lookback, horizon))
        return self._example(origins, lookback, horizon, rng)

    def everything(self, size: int) -> list[Example]:
        """Return every origin once, in batches of at most `size`, for validation."""
        framing = self.windows.framing
        chunks = self.windows.chunks(self.origins, size)
        return [self._example(chunk, framing.lookback, framing.task.horizon, None) for chunk in chunks]

    def _example(self, origins: Origins, lookback: int, horizon: int, rng: np.random.Generator | None) -> Example:
        batch, scale = self.windows.gather(origins, lookback, horizon)
        if rng is not None:
            batch.static_codes[rng.random(batch.static_codes.shape) < _UNKNOWN_RATE] = 0
        targets, gains, usable = self._scoring(origins, self.windows.panel.actuals(origins, horizon), scale)
        scored = ~np.isnan(targets) & usable[:, None]
        arrays = (np.where(scored, targets, 0.0), gains, scored)
        tensors = (torch.from_numpy(array.astype(np.float32)).to(self.device) for array in arrays)
        return Example(to_device(batch, self.device), *tensors)

    def _scoring(self, origins: Origins, actual: Floats, scale: Scale) -> tuple[Floats, Floats, Bools]:
        """Return the (B, H) targets, the (B,) gains, and which windows are fit to learn from."""
        units = self.units[origins.series]
        return ratio(actual - scale.level[:, None], units[:, None]), scale.scale / units, scale.measured


class CountFeed(Feed):
    """The windows for a count loss. The targets are the values themselves, and the gains are the base rates."""

    def _scoring(self, origins: Origins, actual: Floats, scale: Scale) -> tuple[Floats, Floats, Bools]:
        units = self.units[origins.series]
        rates = base_rates(self.windows.panel, origins, self.windows.framing.task, scale)
        return actual.clip(0) / units[:, None], rates / units, rates > 0
