"""Autoformer (Wu et al., 2021), whose skeleton FEDformer shares."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foreloom.core.windows.batches import Batch
from foreloom.models.neural.blocks.dropout import Dropout
from foreloom.models.neural.blocks.heads import StepHead
from foreloom.models.neural.blocks.inputs import Lookback
from foreloom.models.neural.blocks.operations import Linear
from foreloom.models.neural.blocks.shape import Shape
from foreloom.models.neural.blocks.trend import TrendSplit

_TIE_BREAK = 2e-5


class AutoCorrelation(nn.Module):
    """Sums the values, rolled by the lags at which queries and keys agree most and weighted by that agreement.

    Each window picks its own lags, in training too, so that no forecast depends on the rest of its batch.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.output = (Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        steps = x.shape[1]
        # The transform pads or cuts keys and values to the queries' length.
        parts = (self.query(x), self.key(memory), self.value(memory))
        query, key, value = (torch.fft.rfft(part.float(), steps, dim=1) for part in parts)
        agreement = torch.fft.irfft((query * key.conj()).mean(dim=-1), steps)  # (B, lags)
        # A short history ties many lags. The shortest win, or rounding would choose, and differently on each device.
        slope = _TIE_BREAK * agreement.detach().abs().amax(dim=1, keepdim=True)
        ranks = agreement - slope * torch.arange(steps, device=x.device)
        lags = ranks.topk(min(steps, max(1, int(3 * math.log(steps))))).indices
        best = agreement.gather(1, lags)
        weights = torch.zeros_like(agreement).scatter(1, lags, best.softmax(dim=-1))
        # A weighted sum of rolled copies is a circular correlation with the weights.
        return self.output(torch.fft.irfft(value * torch.fft.rfft(weights).conj()[..., None], steps, dim=1))


class CircularConvolution(nn.Module):
    """A convolution of kernel 3 without bias, which wraps round the ends of a (B, T, ·) sequence."""

    def __init__(self, features: int, outputs: int) -> None:
        super().__init__()
        self.linear = Linear(3 * features, outputs, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(torch.cat([x.roll(1, 1), x, x.roll(-1, 1)], dim=-1))


class _Layer(nn.Module):
    """A layer that mixes its own steps, then the encoder's memory if it has a block for that, then feeds forward."""

    def __init__(
        self, mixers: list[nn.Module], width: int, expansion: int, dropout: float, widths: tuple[int, ...]
    ) -> None:
        super().__init__()
        self.mixers = nn.ModuleList(mixers)
        self.widen, self.narrow = Linear(width, expansion * width, False), Linear(expansion * width, width, False)
        self.splits = nn.ModuleList(TrendSplit(widths) for _ in range(len(mixers) + 1))
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, memory: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the seasonal part, and the sum of the trends that were taken out."""
        trends = []
        for i, split in enumerate(self.splits):
            if i < len(self.mixers):
                change = self.mixers[i](x, memory if i else x)
            else:
                change = self.narrow(self.dropout(F.gelu(self.widen(x))))
            x, trend = split(x + self.dropout(change))
            trends.append(trend)
        return x, sum(trends[1:], trends[0])


def _centred(x: Tensor) -> Tensor:
    return x - x.mean(dim=1, keepdim=True)


class TrendSeasonTransformer(nn.Module):
    """An encoder and a decoder that refines a running trend and a seasonal part.

    Its blocks mix all steps, so inputs known for the horizon join in the head, where a step sees only its own.
    """

    def __init__(
        self,
        shape: Shape,
        mixer: Callable[[int, int | None], nn.Module],
        head: StepHead,
        *,
        width: int,
        layers: int,
        decoder_layers: int,
        expansion: int,
        dropout: float,
        trend_widths: tuple[int, ...],
    ) -> None:
        super().__init__()
        self.horizon, self.overlap = shape.horizon, max(1, shape.lookback // 2)
        self.lookback, self.split, self.head = Lookback(shape, 1), TrendSplit(trend_widths), head
        decoded, common = self.overlap + shape.horizon, (width, expansion, dropout, trend_widths)
        self.embed_encoder, self.embed_decoder = (CircularConvolution(self.lookback.features, width) for _ in range(2))
        self.encoder = nn.ModuleList(_Layer([mixer(shape.lookback, None)], *common) for _ in range(layers))
        self.decoder = nn.ModuleList(
            _Layer([mixer(decoded, None), mixer(decoded, shape.lookback)], *common) for _ in range(decoder_layers)
        )
        self.trends = nn.ModuleList(CircularConvolution(width, 1) for _ in range(decoder_layers))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = Dropout(dropout)

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        rows, _ = self.lookback(batch)
        memory = self.dropout(self.embed_encoder(rows))
        for layer in self.encoder:
            memory, _ = layer(memory)
        memory = _centred(self.encoder_norm(memory))

        target = rows[..., :1]
        start = torch.cat([self.split(target)[0], rows[..., 1:]], dim=-1)[:, -self.overlap :]
        x = self.dropout(self.embed_decoder(F.pad(start, (0, 0, 0, self.horizon))))
        trend = target.mean(dim=1, keepdim=True)  # Only the horizon's part of the running trend is ever read.
        for layer, project in zip(self.decoder, self.trends, strict=True):
            x, taken = layer(x, memory)
            trend = trend + project(taken)[:, self.overlap :]
        seasonal = _centred(self.decoder_norm(x))[:, self.overlap :]
        return trend + self.head(torch.cat([seasonal, trend], dim=-1), batch)
