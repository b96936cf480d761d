"""The exportable form of ridge's features, with the weights that they are multiplied by."""

import torch
from torch import Tensor, nn

from foreloom.core.arrays import Floats
from foreloom.core.windows.arrays_graph import constant
from foreloom.core.windows.batches import Batch
from foreloom.models.linear.features import Design, flagged_codes
from foreloom.models.linear.label_effects import Effects


def _one_hot(codes: Tensor, levels: tuple[int, ...]) -> list[Tensor]:
    return [(codes[..., j : j + 1] == constant(flagged)).double() for j, flagged in flagged_codes(levels).items()]


class DesignGraph(nn.Module):
    """Map a batch to the (B, H, 1) forecast in scaled units, as `Design.apply` does."""

    def __init__(self, design: Design, weights: Floats, effects: Effects) -> None:
        super().__init__()
        self.design, self.weights, self.effects = design, weights, effects

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        design, lookback = self.design, self.design.lookback
        past, known, recent = batch.past.double(), batch.known.double(), constant(design.recent.T)
        shared = [
            torch.ones_like(past[:, -1, :1]),
            past[..., 0] @ constant(design.blocks),
            *([(recent @ known[:, :lookback]).flatten(1)] if design.known.reals else []),
            (recent @ past[..., 1:]).flatten(1),
            batch.static.double(),
            *_one_hot(batch.past_codes[:, -1], design.past.levels),
            *_one_hot(batch.static_codes, design.static.levels),
        ]
        change = torch.cat(shared, dim=-1) @ constant(self.weights[:, : design.shared].T)
        if design.size > design.shared:
            each = [known[:, lookback:], *_one_hot(batch.known_codes[:, lookback:], design.known.levels)]
            change = change + (torch.cat(each, dim=-1) * constant(self.weights[:, design.shared :])).sum(-1)
        for j, table in self.effects.items():
            change = change + constant(table)[batch.known_codes[:, lookback:, j]]
        return (past[:, -1, :1] + change)[..., None]
