"""The Temporal Fusion Transformer (Lim et al., 2021). Sequences inside it are time-major: (T, B, D)."""

import math
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor, nn

from foreloom.core.windows.batches import Batch
from foreloom.models.neural.blocks.dropout import Dropout
from foreloom.models.neural.blocks.gating import Gate, GatedResidual, GatedResiduals
from foreloom.models.neural.blocks.heads import OrderedQuantiles
from foreloom.models.neural.blocks.operations import Linear, dot_rows, hiding, in_float32, recur
from foreloom.models.neural.blocks.selection import StaticSelection, TemporalSelection, Variables
from foreloom.models.neural.blocks.shape import Shape


class Weights(NamedTuple):
    """The selection and attention weights. Each sums to 1 over its last axis, unless that is empty."""

    static: Tensor
    """The (B, static inputs) selection weights."""
    past: Tensor
    """The (B, L, past and known inputs) selection weights, for the numbers of both roles and then their categories."""
    future: Tensor
    """The (B, H, known inputs) selection weights."""
    attention: Tensor
    """The (B, H, L + H) attention that each forecast step pays to each position."""


class InterpretableAttention(nn.Module):
    """Attention whose heads share one value, so that their weights can be averaged and read.

    Only the horizon is ever projected: the keys' map is applied to the queries, and the values' to the weighted sum.
    The output projection is left to the gate that follows.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = Linear(width, width, bias=False)
        self.key = Linear(width, width, bias=False)
        self.value = Linear(width, width // heads, bias=False)

    def forward(self, x: Tensor, ahead: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (H, B, D / heads) result and the (B, H, L + H) weights, from all steps and the last H of them."""
        size, lookback = present.shape
        horizon, (inner, width) = len(x) - lookback, self.value.weight.shape
        rows = x.transpose(0, 1).contiguous()  # (B, L + H, D)
        query = self.query(ahead).view(-1, self.heads, inner).transpose(0, 1)
        keys = self.key.weight.view(self.heads, inner, width) / math.sqrt(inner)
        probes = torch.bmm(query, keys).view(-1, size, width).transpose(0, 1).contiguous()  # (B, heads × H, D)
        visible = torch.ones(horizon, len(x), dtype=torch.bool, device=x.device).tril(lookback)
        unseen = hiding(nn.functional.pad(present, (0, horizon), value=True), rows)[:, None] + hiding(visible, rows)
        scores = dot_rows(probes, rows).view(size, self.heads, horizon, -1) + unseen[:, None]
        weights = reduce(torch.add, scores.softmax(dim=-1).unbind(1)) / self.heads
        return self.value(torch.bmm(weights, rows)).transpose(0, 1), weights


class TemporalFusionTransformer(nn.Module):
    """The TFT, for any look-back and horizon. A learned vector stands in for a role that has no inputs."""

    def __init__(self, shape: Shape, width: int, heads: int, layers: int, dropout: float) -> None:
        super().__init__()
        past, known, static = shape.past, shape.known, shape.static
        self.past, self.known, self.static = (
            Variables(past, width),
            Variables(known, width),
            Variables(static, width, 0.05),
        )
        self.absent = nn.Parameter(torch.zeros(2, width))
        self.select_static = StaticSelection(static, width, dropout) if static.names else None
        self.contexts = GatedResiduals(4, width, dropout)
        self.select_past = TemporalSelection(len(past.reals + known.reals), past.levels + known.levels, width, dropout)
        self.select_future = TemporalSelection(len(known.reals), known.levels, width, dropout) if known.names else None
        self.encoder, self.decoder = nn.LSTM(width, width, layers), nn.LSTM(width, width, layers)
        self.after_lstm = Gate(width, width, dropout)
        self.enrich = GatedResidual(width, dropout, context=True)
        self.attention = InterpretableAttention(width, heads)
        self.head_dropout = Dropout(dropout)
        self.attention_output = nn.Linear(width // heads, width, bias=False)
        self.after_attention = Gate(width, width, dropout)
        self.positionwise = GatedResidual(width, dropout)
        self.before_output = Gate(width, width, 0.0)
        self.output = nn.Linear(width, len(shape.levels))
        self.order = OrderedQuantiles(shape.levels)

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        return self.forecast_with_weights(batch)[0]

    def forecast_with_weights(self, batch: Batch[Tensor]) -> tuple[Tensor, Weights]:
        size, lookback = batch.present.shape
        with in_float32(batch.static):
            if self.select_static is None:
                static, static_weights = self.absent[0].expand(size, -1), batch.static
            else:
                static, static_weights = self.select_static(self.static(), batch.static, batch.static_codes)
            selection, enrichment, hidden, cell = self.contexts(static.expand(4, -1, -1))

        known, known_codes = batch.known.transpose(0, 1), batch.known_codes.transpose(0, 1)
        reals = torch.cat([batch.past.transpose(0, 1), known[:lookback]], dim=-1).contiguous()
        codes = torch.cat([batch.past_codes.transpose(0, 1), known_codes[:lookback]], dim=-1)
        past, past_weights = self.select_past(self.past().join(self.known()), reals, codes, selection)
        if self.select_future is None:
            future, future_weights = self.absent[1].expand(len(known) - lookback, size, -1), known[lookback:]
        else:
            reals, codes = known[lookback:].contiguous(), known_codes[lookback:]
            future, future_weights = self.select_future(self.known(), reals, codes, selection)

        layers = self.encoder.num_layers
        encoded, state = recur(self.encoder, past, (hidden.repeat(layers, 1, 1), cell.repeat(layers, 1, 1)))
        decoded, _ = recur(self.decoder, future, state)
        local = self.after_lstm(torch.cat(encoded + decoded), torch.cat([past, future]))
        enriched = self.enrich(local, enrichment)

        ahead = enriched[lookback:]
        attended, attention = self.attention(enriched, ahead, batch.present)
        x = self.after_attention(self.attention_output(self.head_dropout(attended)), ahead)
        x = self.before_output(self.positionwise(x), local[lookback:])
        weights = Weights(static_weights, past_weights.transpose(0, 1), future_weights.transpose(0, 1), attention)
        return self.order(self.output(x).transpose(0, 1)), weights
