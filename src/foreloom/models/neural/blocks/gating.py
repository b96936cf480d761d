"""The TFT's gated blocks."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foreloom.models.neural.blocks.dropout import Dropout
from foreloom.models.neural.blocks.operations import Linear, add_to, in_float32, linear


class Gate(nn.Module):
    """The gated skip connection LN(skip + GLU(dropout(z)))."""

    def __init__(self, features: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.linear = nn.Linear(features, 2 * outputs)
        self.norm = nn.LayerNorm(outputs)

    def forward(self, z: Tensor, skip: Tensor, before: nn.Linear | None = None) -> Tensor:
        """Gate `z`, or with `before` gate `before(dropout(z))`, whose two linear maps in a row are applied as one."""
        return self.norm(self.unnormalised(z, skip, before))

    def unnormalised(self, z: Tensor, skip: Tensor, before: nn.Linear | None) -> Tensor:
        weight: Tensor = self.linear.weight
        bias: Tensor = self.linear.bias
        if before is not None:
            with in_float32(weight):
                weight, bias = weight @ before.weight, bias + weight @ before.bias
        # Two products, as the halves of one would be strided, and a strided sigmoid is many times slower.
        z, halves = self.dropout.mask(z), zip(self.dropout.amplify(weight).chunk(2), bias.chunk(2), strict=True)
        value, gate = (linear(z, *half) for half in halves)
        return add_to(value * gate.sigmoid(), skip)


class GatedResidual(nn.Module):
    """GRN(x, c) = Gate(W₂·ELU(W₁x + W_c·c), x), for time-major x. Dropout acts before W₂ rather than after it."""

    def __init__(self, width: int, dropout: float, *, context: bool = False) -> None:
        super().__init__()
        self.first = Linear(width, width)
        self.context = nn.Linear(width, width, bias=False) if context else None
        self.second = nn.Linear(width, width)
        self.gate = Gate(width, width, dropout)

    def forward(self, x: Tensor, context: Tensor | None = None) -> Tensor:
        hidden = self.first(x) if self.context is None else self.first(x) + self.context(context)
        return self.gate(F.elu(hidden), x, self.second)


class GatedResiduals(nn.Module):
    """Several GRNs without context, each with its own weights, applied in one batched product."""

    def __init__(self, count: int, width: int, dropout: float) -> None:
        super().__init__()

        def uniform(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(count, *shape).uniform_(-1, 1) / math.sqrt(width))

        self.first, self.first_bias = uniform(width, width), uniform(1, width)
        self.second, self.second_bias = uniform(width, width), uniform(1, width)
        self.gate, self.gate_bias = uniform(width, 2 * width), uniform(1, 2 * width)
        self.norm_weight = nn.Parameter(torch.ones(count, 1, width))
        self.norm_bias = nn.Parameter(torch.zeros(count, 1, width))
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        hidden = F.elu(torch.baddbmm(self.first_bias, x, self.first))  # (count, N, D)
        hidden = self.dropout(torch.baddbmm(self.second_bias, hidden, self.second))
        value, gate = torch.baddbmm(self.gate_bias, hidden, self.gate).chunk(2, dim=-1)
        gated = torch.addcmul(x, value, gate.contiguous().sigmoid())
        return torch.addcmul(self.norm_bias, F.layer_norm(gated, gated.shape[-1:]), self.norm_weight)
