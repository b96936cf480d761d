"""Splitting a sequence into its trend and the rest."""

import torch
from torch import Tensor, nn


def moving_average(x: Tensor, width: int) -> Tensor:
    """Return the centred mean of `width` steps of (B, T, ·), with the ends repeated.

    An even width leans to the past.
    """
    before, after = x[:, :1].expand(-1, width // 2 + 1, -1), x[:, -1:].expand(-1, (width - 1) // 2, -1)
    totals = torch.cat([before, x, after], dim=1).float().cumsum(dim=1)
    return (totals[:, width:] - totals[:, :-width]) / width


class TrendSplit(nn.Module):
    """Splits a sequence into its seasonal part and its trend. Several widths are mixed by value-dependent weights."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.widths = widths
        self.mix = nn.Linear(1, len(widths)) if len(widths) > 1 else None

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        averages = [moving_average(x, width) for width in self.widths]
        trend = averages[0]
        if self.mix is not None:
            trend = (torch.stack(averages, dim=-1) * self.mix(x[..., None]).softmax(dim=-1)).sum(dim=-1)
        return x - trend, trend
