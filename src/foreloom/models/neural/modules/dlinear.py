"""DLinear (Zeng et al., 2023)."""

import torch
from torch import Tensor, nn

from foreloom.core.windows.batches import Batch
from foreloom.models.neural.blocks.heads import StepHead
from foreloom.models.neural.blocks.trend import TrendSplit


class DLinearNetwork(nn.Module):
    """A linear head over the seasonal part and the trend side by side is the paper's two maps, summed."""

    def __init__(self, trend_widths: tuple[int, ...], head: StepHead) -> None:
        super().__init__()
        self.split, self.head = TrendSplit(trend_widths), head

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        return self.head(torch.cat(self.split(batch.past[..., :1]), dim=1).squeeze(-1), batch)
