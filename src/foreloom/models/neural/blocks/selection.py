"""The TFT's variable selection, computed without embedding every variable at every step.

A number's embedding is a line in one scalar and a category's is a lookup. So the layers that read all
the embeddings can be folded into them, and each variable's own GRN is a curve that can be tabulated once
a batch and interpolated.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foreloom.core.windows.framing import Channels
from foreloom.models.neural.blocks.gating import Gate, GatedResiduals
from foreloom.models.neural.blocks.inputs import code_offsets, sum_rows
from foreloom.models.neural.blocks.mixing import mix_rows
from foreloom.models.neural.blocks.operations import add_to, in_float32

KNOTS = 64
_BEND = 2.0
"""Knots are evenly spaced in x / (_BEND + |x|), so they are dense near zero and cover every number."""


class Embeddings(NamedTuple):
    """Number j is embedded as `x * slopes[j] + intercepts[j]`, and a category as a row of its table."""

    slopes: Tensor
    intercepts: Tensor
    tables: list[Tensor]

    def join(self, other: "Embeddings") -> "Embeddings":
        slopes, intercepts = torch.cat([self.slopes, other.slopes]), torch.cat([self.intercepts, other.intercepts])
        return Embeddings(slopes, intercepts, self.tables + other.tables)


class Variables(nn.Module):
    """The embeddings of one role's inputs."""

    def __init__(self, channels: Channels, width: int, spread: float = 0.5) -> None:
        super().__init__()
        self.slopes = nn.Parameter(torch.empty(len(channels.reals), width).uniform_(-1, 1))
        self.intercepts = nn.Parameter(torch.empty(len(channels.reals), width).uniform_(-1, 1))
        # Categories start near one shared vector, so that one never seen is an ordinary one.
        self.tables = nn.ParameterList(
            spread * torch.randn(count, width) + torch.randn(width) / 2 for count in channels.levels
        )

    def forward(self) -> Embeddings:
        return Embeddings(self.slopes, self.intercepts, list(self.tables))


class _Selection(nn.Module):
    """Variable selection, with weights v = softmax(GRN(all embeddings, c)) and the result Σ vⱼ·GRNⱼ(embedding j)."""

    def __init__(self, count: int, width: int, dropout: float, own_dropout: float) -> None:
        super().__init__()
        self.count, self.width = count, width
        # The selecting GRN's first layer and its skip connection read the same input, so they are one map.
        self.read = nn.Parameter(torch.empty(count, width, width + count).uniform_(-1, 1) / math.sqrt(count * width))
        self.read_bias = nn.Parameter(torch.zeros(width + count))
        self.second = nn.Linear(width, width)
        self.gate = Gate(width, count, dropout)
        nn.init.constant_(self.gate.norm.weight, 0.1)  # Selection starts nearly even, so that it is earned.
        self.own = GatedResiduals(count, width, own_dropout)

    def _weights(self, hidden: Tensor, skip: Tensor) -> Tensor:
        """Return the (variables, N) weights from (N, ·) inputs.

        Over a short last axis, layer norm and softmax would not vectorise.
        """
        x, norm = self.gate.unnormalised(F.elu(hidden), skip, self.second).T.contiguous().float(), self.gate.norm
        x = x - x.mean(dim=0)
        x = x * ((x * x).mean(dim=0) + norm.eps).rsqrt()
        return (x * norm.weight[:, None] + norm.bias[:, None]).softmax(dim=0)


class StaticSelection(_Selection):
    """Selection among static inputs. There is one row a window, so nothing needs tabulating."""

    def __init__(self, channels: Channels, width: int, dropout: float) -> None:
        super().__init__(len(channels.names), width, dropout, dropout)

    def forward(self, embeddings: Embeddings, reals: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (B, D) result and the (B, variables) weights."""
        lines = torch.addcmul(embeddings.intercepts[:, None], reals.T[..., None], embeddings.slopes[:, None])
        rows = [F.embedding(codes[None, :, j], table) for j, table in enumerate(embeddings.tables)]
        vectors = torch.cat([lines, *rows])  # (variables, B, D)
        read = (vectors @ self.read).sum(dim=0) + self.read_bias
        weights = self._weights(*read.split([self.width, self.count], dim=-1))
        return (self.own(vectors) * weights[..., None]).sum(dim=0), weights.T


class TemporalSelection(_Selection):
    """Selection among inputs that vary in time. The variables' own GRNs get no dropout, being tabulated."""

    offsets: Tensor
    knots: Tensor
    owners: Tensor
    starts: Tensor

    def __init__(self, reals: int, levels: tuple[int, ...], width: int, dropout: float) -> None:
        super().__init__(reals + len(levels), width, dropout, 0.0)
        self.context = nn.Linear(width, width, bias=False)
        self._kept: Tensor | None = None
        self.rows = max((KNOTS, *levels))
        evenly = (torch.arange(self.rows) + 0.5) * (2 / self.rows) - 1
        self.register_buffer("knots", _BEND * evenly / (1 - evenly.abs()), persistent=False)
        self.register_buffer("offsets", code_offsets(levels), persistent=False)
        # A number takes shares of two neighbouring rows of its variable's table, and a category one row.
        self.register_buffer("owners", torch.cat([torch.arange(self.count), torch.arange(reals)]), persistent=False)
        self.register_buffer("starts", self.rows * self.owners[:, None].int(), persistent=False)

    def forward(self, embeddings: Embeddings, reals: Tensor, codes: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (T, B, D) result and (T, B, variables) weights, from (T, B, ·) inputs and a (B, D) context."""
        steps, size = reals.shape[:2]
        reals, codes = reals.flatten(0, 1), codes.flatten(0, 1)
        hidden, skip = self._read(embeddings, reals, codes, context)
        weights, numbers = self._weights(hidden, skip), reals.T.contiguous()
        place = ((numbers / (_BEND + numbers.abs()) + 1) * (self.rows / 2) - 0.5).clamp(0, self.rows - 1)
        below = place.floor().clamp_max(self.rows - 2)
        upper, below = place - below, below.int()
        rows = torch.cat([below, codes.T.int(), below + 1]) + self.starts
        parts = torch.cat([1 - upper, torch.ones_like(codes.T, dtype=upper.dtype), upper])
        shares = weights.index_select(0, self.owners) * parts
        mixed = mix_rows(self._tabulate(embeddings).to(hidden.dtype), rows.T.contiguous(), shares.T.contiguous())
        return mixed.view(steps, size, -1), weights.view(-1, steps, size).permute(1, 2, 0)

    def _read(self, embeddings: Embeddings, reals: Tensor, codes: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """Return the selecting GRN's (N, D) first layer and (N, variables) skip connection."""
        count, sizes = reals.shape[-1], [self.width, self.count]
        with in_float32(reals):
            lines = torch.stack([embeddings.slopes, embeddings.intercepts], dim=1) @ self.read[:count]
            slopes, intercepts = lines.unbind(1)
            bias, skip_bias = (intercepts.sum(dim=0) + self.read_bias).split(sizes)
            context = F.linear(context, self.context.weight, bias)
            tables = [table @ read for table, read in zip(embeddings.tables, self.read[count:], strict=True)]
        slopes, skip_slopes = slopes.split(sizes, dim=-1)
        hidden, skip = reals @ slopes, F.linear(reals, skip_slopes.T, skip_bias)
        if tables:
            rows = sum_rows(torch.cat(tables), codes + self.offsets).split(sizes, dim=-1)
            hidden, skip = add_to(hidden, rows[0]), add_to(skip, rows[1])
        return (hidden.view(-1, *context.shape) + context.to(hidden.dtype)).flatten(0, 1), skip

    def _tabulate(self, embeddings: Embeddings) -> Tensor:
        """Return the (variables × rows, D) table of each variable's GRN at every knot, or for every code."""
        final = torch.is_inference_mode_enabled()  # Only a fitted model runs so, and its weights no longer change.
        if final and (table := self._kept) is not None:
            return table
        lines = torch.addcmul(embeddings.intercepts[:, None], self.knots[:, None], embeddings.slopes[:, None])
        tables = [F.pad(table, (0, 0, 0, self.rows - len(table)))[None] for table in embeddings.tables]
        with in_float32(lines):
            table = self.own(torch.cat([lines, *tables])).flatten(0, 1)
        self._kept = table if final else None
        return table
