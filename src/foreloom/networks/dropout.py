"""Dropout that draws from a stream of its own."""

import numpy as np
import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    """Masks cut from random 64-bit words, a byte each, so the rate is rounded to 256ths.

    That is several times faster on a CPU than drawing a float for each value, and leaves PyTorch's
    global generator alone. `seed_dropout` sets the stream.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.threshold = min(round(rate * 256), 255)
        self.bits = np.random.SFC64(0)

    @property
    def gain(self) -> float:
        """What kept values are multiplied by. A linear layer that follows can fold it into its weights."""
        return 256 / (256 - self.threshold) if self.training else 1.0

    def mask(self, x: Tensor) -> Tensor:
        """Zero some of `x`, without applying the gain."""
        if not self.training or not self.threshold:
            return x
        if x.device.type == "cpu":
            draws = self.bits.random_raw(-(-x.numel() // 8)).view(np.uint8)[: x.numel()]
            keep = torch.from_numpy((draws >= self.threshold).view(np.uint8)).view(x.shape)
        else:
            generator = torch.Generator(x.device).manual_seed(self.bits.random_raw() >> 1)
            keep = torch.randint(256, x.shape, generator=generator, device=x.device, dtype=torch.uint8)
            keep = keep >= self.threshold
        return x * keep.to(x.dtype)

    def amplify(self, x: Tensor) -> Tensor:
        return x if self.gain == 1 else x * self.gain

    def forward(self, x: Tensor) -> Tensor:
        return self.amplify(self.mask(x))


def seed_dropout(network: nn.Module, seed: int) -> None:
    """Make all of a network's dropout layers draw from one new stream."""
    bits = np.random.SFC64(seed)
    for module in network.modules():
        if isinstance(module, Dropout):
            module.bits = bits
