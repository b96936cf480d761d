"""Blocks that reduce a sequence of rows to one summary vector."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

from foreloom.models.neural.blocks.dropout import Dropout
from foreloom.models.neural.blocks.operations import Linear, attend, recur

Activation = Callable[[Tensor], Tensor]


def sinusoids(length: int, width: int) -> Tensor:
    """Return the (length, width) sine and cosine of position / 10000^(2i / width), in channels 2i and 2i + 1."""
    channels = torch.arange(width)
    angles = torch.arange(length)[:, None] / 10_000 ** (channels // 2 * 2 / width)
    return torch.where(channels % 2 == 0, angles.sin(), angles.cos())


class EncoderLayer(nn.Module):
    """Self-attention and a feed-forward layer, each added to its input and then normalised.

    Attention weights get no dropout, which would cost as much as the attention itself.
    """

    def __init__(
        self, width: int, heads: int, expansion: int, dropout: float, activation: Activation = torch.relu
    ) -> None:
        super().__init__()
        self.heads, self.activation = heads, activation
        self.project = Linear(width, 3 * width)
        self.mix = Linear(width, width)
        self.widen = Linear(width, expansion * width)
        self.narrow = Linear(expansion * width, width)
        self.attention_norm = nn.LayerNorm(width)
        self.output_norm = nn.LayerNorm(width)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, visible: Tensor) -> Tensor:
        query, key, value = self.project(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = attend(query, key, value, visible)  # (B, heads, T, D/heads)
        x = self.attention_norm(self._add(x, self.mix(attended.transpose(1, 2).flatten(2))))
        return self.output_norm(self._add(x, self.narrow(self.activation(self.widen(x)))))

    def _add(self, x: Tensor, change: Tensor) -> Tensor:
        return torch.add(x, self.dropout.mask(change), alpha=self.dropout.gain)


class TransformerEncoder(nn.Module):
    """Project rows to the width, add positions, normalise, and apply encoder layers."""

    positions: Tensor

    def __init__(
        self,
        features: int,
        length: int,
        *,
        width: int,
        heads: int,
        layers: int,
        expansion: int,
        dropout: float,
        positions: Literal["fixed", "learned"],
        activation: Activation = torch.relu,
    ) -> None:
        super().__init__()
        self.project = Linear(features, width)
        if positions == "learned":
            self.positions = nn.Parameter(0.1 * torch.randn(length, width))
        else:
            self.register_buffer("positions", sinusoids(length, width), persistent=False)
        self.norm = nn.LayerNorm(width)
        self.layers = nn.ModuleList(EncoderLayer(width, heads, expansion, dropout, activation) for _ in range(layers))

    def forward(self, rows: Tensor, present: Tensor) -> Tensor:
        x = self.project(rows)
        x = self.norm(x + self.positions.to(x.dtype))  # (B, T, D)
        for layer in self.layers:
            x = layer(x, present)
        return x


class Pooling(nn.Module):
    """Averages the steps that hold data, and with "mean-last" puts the last step beside the mean."""

    def __init__(self, width: int, kind: Literal["mean", "mean-last"]) -> None:
        super().__init__()
        self.with_last = kind == "mean-last"
        self.features = 2 * width if self.with_last else width

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        weights = present / present.sum(dim=1, keepdim=True)
        mean = (weights[:, None].to(x.dtype) @ x).squeeze(1)
        return torch.cat([mean, x[:, -1]], dim=-1) if self.with_last else mean


class RecurrentEncoder(nn.Module):
    """Stacked LSTM or GRU layers, which return their last hidden state."""

    def __init__(self, cell: str, features: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        kind = nn.LSTM if cell == "lstm" else nn.GRU
        self.layers = nn.ModuleList(kind(width if i else features, width) for i in range(layers))
        self.dropout = Dropout(dropout)
        self.features = width

    def forward(self, rows: Tensor) -> Tensor:
        x = rows.transpose(0, 1)  # (T, B, ·)
        for i, layer in enumerate(self.layers):
            x = torch.cat(recur(layer, self.dropout(x) if i else x)[0])
        return x[-1]
