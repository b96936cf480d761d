"""Dropout that draws from a stream of its own."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

_SHIFTS = 2**16


class Dropout(nn.Module):
    """Dropout whose masks are random stretches of one long mask, which is drawn again after each `seed_dropout`.

    So a step draws one number, and PyTorch's global generator is left alone. The rate is rounded to 256ths.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.threshold = min(round(rate * 256), 255)
        self.restart(np.random.SFC64(0))

    def restart(self, bits: np.random.BitGenerator) -> None:
        self.bits = bits
        self._pool: Tensor | None = None

    @property
    def gain(self) -> float:
        """The factor on the values that are kept. A linear layer that follows can fold it into its weights."""
        return 256 / (256 - self.threshold) if self.training else 1.0

    def mask(self, x: Tensor) -> Tensor:
        """Zero some of `x`, without applying the gain."""
        if not self.training or not self.threshold:
            return x
        count = x.numel()
        if self._pool is None or len(self._pool) < count + _SHIFTS:
            draws = self.bits.random_raw((count + _SHIFTS) // 8 + 1).view(np.uint8)
            self._pool = torch.from_numpy(draws >= self.threshold).to(x.device, x.dtype)
        start = self.bits.random_raw() % _SHIFTS
        return x * self._pool[start : start + count].view(x.shape).to(x.dtype)

    def train(self, mode: bool = True) -> Self:
        self._pool = None
        return super().train(mode)

    def amplify(self, x: Tensor) -> Tensor:
        return x if self.gain == 1 else x * self.gain

    def forward(self, x: Tensor) -> Tensor:
        return self.amplify(self.mask(x))


def seed_dropout(network: nn.Module, seed: int) -> None:
    """Make all of a network's dropout layers draw from one new stream."""
    bits = np.random.SFC64(seed)
    for module in network.modules():
        if isinstance(module, Dropout):
            module.restart(bits)
