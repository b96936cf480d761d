"""Networks that summarise the look-back in one vector and forecast every step from it."""

from torch import Tensor, nn

from foreloom.core.windows.batches import Batch
from foreloom.models.neural.blocks.encoders import Pooling, RecurrentEncoder, TransformerEncoder
from foreloom.models.neural.blocks.heads import StepHead
from foreloom.models.neural.blocks.inputs import Lookback


class Summary(nn.Module):
    """Takes (B, T, ·) rows and (B, T) which of them hold data, and returns (B, features)."""

    features: int


class AttentionSummary(Summary):
    """A Transformer encoder, pooled over time."""

    def __init__(self, encoder: TransformerEncoder, pooling: Pooling) -> None:
        super().__init__()
        self.encoder, self.pooling = encoder, pooling
        self.features = pooling.features

    def forward(self, rows: Tensor, present: Tensor) -> Tensor:
        return self.pooling(self.encoder(rows, present), present)


class RecurrentSummary(Summary):
    """A recurrent encoder. Padding reaches it as rows of zeros, whose "observed" input says so."""

    def __init__(self, encoder: RecurrentEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.features = encoder.features

    def forward(self, rows: Tensor, present: Tensor) -> Tensor:
        return self.encoder(rows)


class SummaryNetwork(nn.Module):
    """Look-back rows, then one summary of them, then a forecast for each step."""

    def __init__(self, lookback: Lookback, summary: Summary, head: StepHead) -> None:
        super().__init__()
        self.lookback, self.summary, self.head = lookback, summary, head

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        return self.head(self.summary(*self.lookback(batch)), batch)
