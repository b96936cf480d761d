"""The output layers, which turn features into forecasts."""

from collections.abc import Iterable
from statistics import NormalDist
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foreloom.core.windows.batches import Batch
from foreloom.models.neural.blocks.dropout import Dropout
from foreloom.models.neural.blocks.inputs import Embedding
from foreloom.models.neural.blocks.operations import add_to, in_float32, linear
from foreloom.models.neural.blocks.shape import Shape


class OrderedQuantiles(nn.Module):
    """Read raw outputs as a median and positive gaps on either side, so that quantiles cannot cross."""

    start: Tensor
    ladder: Tensor
    is_median: Tensor

    def __init__(self, levels: tuple[float, ...]) -> None:
        super().__init__()
        middle, index = levels.index(0.5), torch.arange(len(levels))
        normal = 0.7 * torch.tensor([NormalDist().inv_cdf(level) for level in levels])
        gaps = (normal - normal[index - (index - middle).sign()]).abs().clamp_min(1e-3)
        source, output = index[:, None], index[None, :]
        above, below = (middle < source) & (source <= output), (output <= source) & (source < middle)
        # Raw zeros give a Gaussian's quantiles, which is close to where training ends.
        self.register_buffer("start", gaps.expm1().log(), persistent=False)
        self.register_buffer("ladder", (above | (source == middle)).float() - below.float(), persistent=False)
        self.register_buffer("is_median", index == middle, persistent=False)

    def forward(self, raw: Tensor) -> Tensor:
        raw = raw.float()  # (B, H, Q)
        if len(self.start) == 1:
            return raw
        with in_float32(raw):
            return torch.where(self.is_median, raw, F.softplus(raw + self.start)) @ self.ladder


class StepHead(nn.Module):
    """Turn one summary of the look-back into a forecast for each step, given that step's known inputs.

    With `layers` 0 the map is linear. With `residual`, a linear map of the last input row is added.
    With `stepwise`, there is a summary for each step already: (B, H, features).
    """

    def __init__(
        self,
        shape: Shape,
        features: int,
        width: int,
        layers: int,
        dropout: float,
        residual: bool,
        stepwise: bool = False,
    ) -> None:
        super().__init__()
        self.outputs = len(shape.levels)
        inner = width if layers else self.outputs
        self.summary = nn.Linear(features, inner if layers or stepwise else shape.horizon * inner)
        self.known = Embedding(inner, shape.known)
        self.static = Embedding(inner, shape.static)
        self.steps = nn.Parameter(0.1 * torch.randn(shape.horizon, inner))
        self.step_gains = nn.Parameter(torch.ones(shape.horizon, inner))
        sizes = [*[width] * (layers - 1), self.outputs] if layers else []
        # Saved models hold the layers under these numbers.
        self.layers = nn.ModuleDict({str(3 * i + 2): nn.Linear(width, size) for i, size in enumerate(sizes)})
        self.dropout = Dropout(dropout)
        self.residual = None
        if residual:
            self.residual = nn.Linear(len(shape.past.reals) + len(shape.known.reals), shape.horizon)
            nn.init.zeros_(self.residual.weight)
            nn.init.zeros_(self.residual.bias)
        self.order = OrderedQuantiles(shape.levels)

    def forward(self, summary: Tensor, batch: Batch[Tensor]) -> Tensor:
        lookback = batch.past.shape[1]
        hidden = self.summary(summary).view(summary.shape[0], -1, self.steps.shape[1])
        known = self.known(batch.known[:, lookback:], batch.known_codes[:, lookback:])
        static = self.static(batch.static, batch.static_codes)[..., None, :]
        hidden = hidden * self.step_gains.to(hidden.dtype)
        hidden = add_to(hidden, self.steps.to(known.dtype) + known, static)  # (B, H, ·)
        for i, layer in enumerate(cast(Iterable[nn.Linear], self.layers.values()), 1):
            hidden, weight = hidden.relu(), layer.weight
            if i == len(self.layers):
                hidden, weight = self.dropout.mask(hidden), self.dropout.amplify(weight)
            hidden = linear(hidden, weight, layer.bias)
        forecast = self.order(hidden)
        if self.residual is None:
            return forecast
        last_row = torch.cat([batch.past[:, -1], batch.known[:, lookback - 1]], dim=-1)
        with in_float32(last_row):  # It carries the level, which needs all its digits.
            return forecast + self.residual(last_row)[..., None]
