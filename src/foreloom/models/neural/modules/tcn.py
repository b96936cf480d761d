"""The temporal convolutional network of Bai, Kolter and Koltun (2018)."""

from torch import Tensor, nn
from torch.nn import functional as F

from foreloom.models.neural.blocks.dropout import Dropout
from foreloom.models.neural.modules.summary import Summary


class TemporalBlock(nn.Module):
    """Two dilated convolutions that see no later step, added to their input. It takes and returns (B, C, T)."""

    def __init__(self, channels: int, width: int, kernel: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.padding = (kernel - 1) * dilation
        self.first = nn.Conv1d(channels, width, kernel, dilation=dilation)
        self.second = nn.Conv1d(width, width, kernel, dilation=dilation)
        self.skip = nn.Identity() if channels == width else nn.Conv1d(channels, width, 1)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        change = x
        for convolution in (self.first, self.second):
            change = self.dropout(F.relu(convolution(F.pad(change, (self.padding, 0)))))
        return F.relu(self.skip(x) + change)


def covering_levels(length: int, kernel: int) -> int:
    """Return the fewest blocks, with dilations 1, 2, 4, ..., whose last output depends on all of `length` steps."""
    return max(1, (-(-(length - 1) // (2 * (kernel - 1)))).bit_length())


class ConvolutionStack(Summary):
    """The last step's output of `layers` blocks at each dilation."""

    def __init__(self, features: int, length: int, width: int, kernel: int, layers: int, dropout: float) -> None:
        super().__init__()
        dilations = [2**level for level in range(covering_levels(length, kernel)) for _ in range(layers)]
        blocks = (
            TemporalBlock(width if i else features, width, kernel, each, dropout) for i, each in enumerate(dilations)
        )
        self.blocks = nn.Sequential(*blocks)
        self.features = width

    def forward(self, rows: Tensor, present: Tensor) -> Tensor:
        return self.blocks(rows.transpose(1, 2))[..., -1]
