"""The CNN-Transformer: convolutions shorten the look-back, and attention reads what is left."""

from torch import Tensor, nn
from torch.nn import functional as F

from foreloom.models.neural.modules.summary import AttentionSummary, Summary


class Convolutions(nn.Module):
    """Two blocks of two kernel-3 convolutions with ReLU, each block max-pooled by 2. Channels double in the second."""

    POOLING = 4

    def __init__(self, features: int, channels: int) -> None:
        super().__init__()
        half = max(channels // 2, 1)
        sizes = [(features, half), (half, half), (half, channels), (channels, channels)]
        self.layers = nn.ModuleList(nn.Conv2d(before, after, (1, 3), padding=(0, 1)) for before, after in sizes)

    def forward(self, rows: Tensor) -> Tensor:
        # Padding goes in front, so that pooling keeps the newest rows.
        rows = F.pad(rows, (0, 0, -rows.shape[1] % self.POOLING, 0))
        x = rows[:, None].permute(0, 3, 1, 2)  # (B, C, 1, T) with channels last in memory, the fast layout
        for i, layer in enumerate(self.layers):
            x = layer(x)
            x = (F.max_pool2d(x, (1, 2)) if i % 2 else x).relu()
        return x.squeeze(2).transpose(1, 2)  # (B, T / 4, channels)


class ConvolutionalSummary(Summary):
    """Convolutions, then a pooled Transformer encoder."""

    def __init__(self, convolutions: Convolutions, attention: AttentionSummary) -> None:
        super().__init__()
        self.convolutions, self.attention = convolutions, attention
        self.features = attention.features

    def forward(self, rows: Tensor, present: Tensor) -> Tensor:
        stride = Convolutions.POOLING
        return self.attention(self.convolutions(rows), present[:, (rows.shape[1] - 1) % stride :: stride])
