"""The Transformer-LSTM hybrid."""

from typing import Literal

import torch
from torch import Tensor, nn

from foreloom.models.neural.blocks.encoders import RecurrentEncoder
from foreloom.models.neural.modules.summary import AttentionSummary, Summary


class Fusion(nn.Module):
    """Join two summaries side by side, or as g·a + (1 − g)·b with one learned weight or a learned gate."""

    def __init__(self, kind: Literal["concat", "weighted", "gated"], first: int, second: int, width: int) -> None:
        super().__init__()
        self.kind = kind
        self.features = first + second if kind == "concat" else width
        if kind != "concat":
            self.first, self.second = nn.Linear(first, width), nn.Linear(second, width)
        if kind == "weighted":
            self.weight = nn.Parameter(torch.zeros(1))
        if kind == "gated":
            self.gate = nn.Linear(2 * width, width)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        if self.kind == "concat":
            return torch.cat([a, b], dim=-1)
        a, b = self.first(a), self.second(b)
        share = torch.sigmoid(self.weight if self.kind == "weighted" else self.gate(torch.cat([a, b], dim=-1)))
        return share * a + (1 - share) * b


class HybridSummary(Summary):
    """Both branches, fused. In parallel the LSTM reads the input rows; in series, the Transformer's output."""

    def __init__(self, attention: AttentionSummary, recurrent: RecurrentEncoder, fusion: Fusion, serial: bool) -> None:
        super().__init__()
        self.attention, self.recurrent, self.fusion, self.serial = attention, recurrent, fusion, serial
        self.features = fusion.features

    def forward(self, rows: Tensor, present: Tensor) -> Tensor:
        encoded = self.attention.encoder(rows, present)
        return self.fusion(self.attention.pooling(encoded, present), self.recurrent(encoded if self.serial else rows))
