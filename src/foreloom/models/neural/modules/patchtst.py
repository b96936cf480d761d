"""PatchTST (Nie et al., 2023). The per-window scaling that every network gets is its RevIN."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from foreloom.models.neural.blocks.encoders import TransformerEncoder
from foreloom.models.neural.modules.summary import Summary


class PatchSummary(Summary):
    """Every patch's encoding, flattened. A patch holds the target's values, and the other inputs at its last step."""

    def __init__(self, features: int, length: int, patch: int, stride: int, **encoder: Any) -> None:
        super().__init__()
        self.patch = min(patch, length)
        self.stride = min(stride, self.patch)
        self.skipped = (length - self.patch) % self.stride  # The oldest steps go, so that a patch ends at the origin.
        patches = (length - self.patch) // self.stride + 2
        inputs = self.patch + features - 1
        self.encoder = TransformerEncoder(inputs, patches, positions="learned", activation=F.gelu, **encoder)
        self.features = patches * encoder["width"]

    def forward(self, rows: Tensor, present: Tensor) -> Tensor:
        rows, present = (self._extended(each[:, self.skipped :]) for each in (rows, present))
        ends = slice(self.patch - 1, None, self.stride)
        patches = torch.cat([rows[..., 0].unfold(1, self.patch, self.stride), rows[:, ends, 1:]], dim=-1)
        return self.encoder(patches, present[:, ends]).flatten(1)

    def _extended(self, x: Tensor) -> Tensor:
        return torch.cat([x, x[:, -1:].expand(-1, self.stride, *x.shape[2:])], dim=1)
