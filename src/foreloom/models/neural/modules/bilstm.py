"""An LSTM that reads the look-back in both directions."""

import torch
from torch import Tensor, nn

from foreloom.models.neural.blocks.dropout import Dropout
from foreloom.models.neural.blocks.operations import run_recurrent
from foreloom.models.neural.modules.summary import Summary


class BidirectionalSummary(Summary):
    """Each direction's last state, side by side. Both read only the look-back, so neither sees the future."""

    def __init__(self, features: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.LSTM(2 * width if i else features, width, bidirectional=True) for i in range(layers)
        )
        self.dropout = Dropout(dropout)
        self.features = 2 * width

    def forward(self, rows: Tensor, present: Tensor) -> Tensor:
        x = rows.transpose(0, 1)  # (T, B, ·)
        for i, layer in enumerate(self.layers):
            x, (states, _) = run_recurrent(layer, self.dropout(x) if i else x)
        return torch.cat([states[0], states[1]], dim=-1)
