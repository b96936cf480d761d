"""The input layers, which turn a batch's numbers and codes into vectors."""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foreloom.core.windows.batches import Batch
from foreloom.core.windows.framing import Channels
from foreloom.models.neural.blocks.shape import Shape


def code_offsets(levels: tuple[int, ...]) -> Tensor:
    """Return the row at which each category's codes start when their tables are stacked."""
    return torch.tensor([0, *itertools.accumulate(levels)][:-1], dtype=torch.int64)


def sum_rows(table: Tensor, rows: Tensor) -> Tensor:
    """Return the (..., D) sum of the rows of `table` that the last axis of `rows` names."""
    if len(table) <= 128:  # A product with a matrix of counts has much the faster gradient.
        return torch.zeros(*rows.shape[:-1], len(table), device=table.device).scatter_(-1, rows, 1.0) @ table
    return F.embedding(rows, table).sum(dim=-2)


class Embedding(nn.Module):
    """A linear map of the numbers plus a learned vector for each category."""

    offsets: Tensor

    def __init__(self, width: int, *roles: Channels) -> None:
        super().__init__()
        reals = sum(len(role.reals) for role in roles)
        levels = tuple(count for role in roles for count in role.levels)
        self.weight = nn.Parameter(torch.empty(width, reals).uniform_(-1, 1) / math.sqrt(max(reals, 1)))
        self.bias = nn.Parameter(torch.zeros(width))
        self.table = nn.Parameter(0.05 * torch.randn(sum(levels), width))
        self.register_buffer("offsets", code_offsets(levels), persistent=False)

    def forward(self, reals: Tensor, codes: Tensor) -> Tensor:
        """Return the (..., D) vectors, or a (D,) vector for a role with no inputs."""
        vectors = F.linear(reals, self.weight, self.bias) if self.weight.numel() else self.bias
        return vectors + sum_rows(self.table, codes + self.offsets) if len(self.offsets) else vectors


class Lookback(nn.Module):
    """The look-back as a sequence of rows, with each category as a short learned vector.

    With `patch` above 1, that many neighbouring rows are joined into one, which shortens the sequence.
    """

    _CATEGORY_WIDTH = 8
    offsets: Tensor

    def __init__(self, shape: Shape, patch: int) -> None:
        super().__init__()
        levels = shape.past.levels + shape.known.levels
        self.table = nn.Parameter(0.1 * torch.randn(sum(levels), self._CATEGORY_WIDTH))
        self.register_buffer("offsets", code_offsets(levels), persistent=False)
        self.patch, self.shift = patch, int(shape.same_row)
        self.length = -(-shape.lookback // patch)
        category_width = self._CATEGORY_WIDTH if levels else 0
        self.features = patch * (len(shape.past.reals) + len(shape.known.reals) + category_width)

    def forward(self, batch: Batch[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the (B, length, features) rows, and (B, length) which of them hold any data."""
        lookback = batch.past.shape[1]
        known = slice(self.shift, lookback + self.shift)
        parts = [batch.past, batch.known[:, known]]
        if len(self.offsets):
            codes = torch.cat([batch.past_codes, batch.known_codes[:, known]], dim=-1)
            parts.append(sum_rows(self.table, codes + self.offsets))
        rows, padding = torch.cat(parts, dim=-1), self.length * self.patch - lookback
        if padding:
            rows = F.pad(rows, (0, 0, padding, 0))
        # Padding comes first, so a patch holds data if its last row does.
        return rows.reshape(rows.shape[0], self.length, -1), batch.present[:, self.patch - 1 - padding :: self.patch]
