"""FEDformer's Fourier blocks (Zhou et al., 2022)."""

import torch
from torch import Tensor, nn

from foreloom.models.neural.blocks.operations import Linear


def _random_bins(length: int, most: int) -> Tensor:
    return torch.randperm(max(1, length // 2))[:most].sort().values


class FourierBlock(nn.Module):
    """Keeps a few frequencies, and multiplies each by a complex matrix of its own for each head.

    With a memory, the kept frequencies first attend to the memory's. The bins are saved with the weights.
    """

    bins: Tensor
    memory_bins: Tensor

    def __init__(self, width: int, heads: int, frequencies: int, length: int, memory: int | None) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.query, self.output = Linear(width, width), Linear(width, width)
        self.register_buffer("bins", _random_bins(length, frequencies))
        self.key_value = None
        if memory is not None:
            self.key_value = Linear(width, 2 * width)
            self.register_buffer("memory_bins", _random_bins(memory, frequencies))
        size = width // heads
        self.real, self.imaginary = (
            nn.Parameter(torch.rand(len(self.bins), heads, size, size) / width**2) for _ in "ri"
        )

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        steps = x.shape[1]
        kept = self._spectrum(self.query(x), self.bins)  # (B, bins, heads, D / heads)
        if self.key_value is not None:
            key, value = (self._spectrum(part, self.memory_bins) for part in self.key_value(memory).chunk(2, dim=-1))
            scores = torch.einsum("bqhe,bkhe->bhqk", kept, key)
            # The complex tanh has poles, so each part gets the real one.
            scores = torch.complex(scores.real.tanh(), scores.imag.tanh())
            kept = torch.einsum("bhqk,bkhe->bqhe", scores, value) / self.width**2
        mixed = torch.einsum("bqhe,qheo->bqho", kept, torch.complex(self.real, self.imaginary)).flatten(2)
        spectrum = mixed.new_zeros(x.shape[0], steps // 2 + 1, self.width).index_copy(1, self.bins, mixed)
        return self.output(torch.fft.irfft(spectrum, steps, dim=1))

    def _spectrum(self, x: Tensor, bins: Tensor) -> Tensor:
        return torch.fft.rfft(x.float(), dim=1).index_select(1, bins).unflatten(-1, (self.heads, -1))
