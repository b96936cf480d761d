"""The specs of the three source systems' networks, and of the networks made of their blocks."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from foreloom.core.model import Cost
from foreloom.core.task import Task
from foreloom.core.windows.framing import Framing
from foreloom.models.neural.spec import ATTENTION_RANGES, NETWORK_RANGES, AttentionSpec, StepHeadSpec
from foreloom.models.registry import register

if TYPE_CHECKING:
    from torch import nn

    from foreloom.models.neural.blocks.shape import Shape
    from foreloom.models.neural.modules.summary import AttentionSummary, Summary

_ARTICLE: dict[str, Any] = {
    "lookback": 48, "width": 128, "layers": 3, "dropout": 0.2, "patch": 1, "head_width": 64, "head_layers": 1,
    "calendar_inputs": False, "loss": "mse", "learning_rate": 1e-3, "weight_decay": 0.01, "epochs": 80,
    "patience": 12, "clip": 0.5,
}  # fmt: skip
"""The hand-set configuration of the Transformer-LSTM article."""
_PLAIN_ENCODER: dict[str, Any] = {"expansion": 4, "pooling": "mean"}


class SummarySpec(StepHeadSpec):
    """A network that summarises the look-back in one vector."""

    longest_sequence: ClassVar[int] = 24

    patch: int | None = Field(None, ge=1, le=1024)

    @abstractmethod
    def summary(self, features: int, length: int) -> "Summary":
        """Build the part that reads `length` rows of `features` numbers."""

    def build(self, shape: "Shape") -> "nn.Module":
        from foreloom.models.neural.blocks.inputs import Lookback
        from foreloom.models.neural.modules.summary import SummaryNetwork

        rows = Lookback(shape, self.patch or -(-shape.lookback // self.longest_sequence))
        summary = self.summary(rows.features, rows.length)
        return SummaryNetwork(rows, summary, self.head(shape, summary.features))


@register
class LSTM(SummarySpec):
    """Stacked LSTM layers."""

    name: ClassVar[str] = "lstm"
    paper: ClassVar[dict[str, Any]] = _ARTICLE | {"width": 64, "layers": 1}

    def summary(self, features: int, length: int) -> "Summary":
        from foreloom.models.neural.blocks.encoders import RecurrentEncoder
        from foreloom.models.neural.modules.summary import RecurrentSummary

        return RecurrentSummary(RecurrentEncoder(self.name, features, self.width, self.layers, self.dropout))


@register
class GRU(LSTM):
    """Stacked GRU layers."""

    name: ClassVar[str] = "gru"
    bfloat16_width: ClassVar[float] = 128


@register
class BiLSTM(LSTM):
    """Stacked LSTM layers that read the look-back in both directions, each `width` wide."""

    name: ClassVar[str] = "bilstm"

    def summary(self, features: int, length: int) -> "Summary":
        from foreloom.models.neural.modules.bilstm import BidirectionalSummary

        return BidirectionalSummary(features, self.width, self.layers, self.dropout)


@register
class TCN(SummarySpec):
    """Residual blocks of dilated causal convolutions: `layers` at each dilation, until they cover the look-back."""

    name: ClassVar[str] = "tcn"
    ranges: ClassVar[Mapping[str, Any]] = NETWORK_RANGES | {"layers": (1, 2), "kernel": (2, 7)}
    paper: ClassVar[dict[str, Any]] = {
        "patch": 1,
        "head_layers": 0,
        "residual": False,
        "calendar_inputs": False,
        "loss": "mse",
    }

    kernel: int = Field(3, ge=2, le=64)

    def summary(self, features: int, length: int) -> "Summary":
        from foreloom.models.neural.modules.tcn import ConvolutionStack

        return ConvolutionStack(features, length, self.width, self.kernel, self.layers, self.dropout)


@register
class Transformer(SummarySpec, AttentionSpec):
    """A Transformer encoder."""

    name: ClassVar[str] = "transformer"
    paper: ClassVar[dict[str, Any]] = _ARTICLE | _PLAIN_ENCODER

    expansion: int = Field(2, ge=1, le=16)
    positions: Literal["fixed", "learned"] = "fixed"
    pooling: Literal["mean", "mean-last"] = "mean-last"

    def summary(self, features: int, length: int) -> "Summary":
        return self._attention(features, length)

    def _attention(self, features: int, length: int) -> "AttentionSummary":
        from foreloom.models.neural.blocks.encoders import Pooling, TransformerEncoder
        from foreloom.models.neural.modules.summary import AttentionSummary

        settings = self.model_dump(include={"width", "heads", "layers", "expansion", "dropout", "positions"})
        return AttentionSummary(TransformerEncoder(features, length, **settings), Pooling(self.width, self.pooling))


@register
class TransformerLSTM(Transformer):
    """A Transformer encoder and an LSTM, fused."""

    name: ClassVar[str] = "transformer-lstm"
    ranges: ClassVar[Mapping[str, Any]] = {  # These are the article's, with the width that it leaves out.
        "learning_rate": (1e-5, 5e-3, "log"),
        "layers": (1, 6),
        "heads": (4, 16),
        "lstm_width": (32, 256, "log"),
        "dropout": (0.1, 0.5),
        "batch_size": (16, 128, "log"),
        "width": (16, 128, "log"),
    }
    paper: ClassVar[dict[str, Any]] = Transformer.paper | {"lstm_width": 64}

    lstm_width: int | None = Field(None, ge=1, le=4096)
    branches: Literal["parallel", "serial"] = "parallel"
    fusion: Literal["concat", "weighted", "gated"] = "concat"

    def summary(self, features: int, length: int) -> "Summary":
        from foreloom.models.neural.blocks.encoders import RecurrentEncoder
        from foreloom.models.neural.modules.transformer_lstm import Fusion, HybridSummary

        serial, attention = self.branches == "serial", self._attention(features, length)
        recurrent = RecurrentEncoder("lstm", self.width if serial else features, self.lstm_width or self.width, 1, 0.0)
        fusion = Fusion(self.fusion, attention.features, recurrent.features, self.width)
        return HybridSummary(attention, recurrent, fusion, serial)


@register
class CNNTransformer(Transformer):
    """Four convolutions with pooling, then a Transformer encoder."""

    name: ClassVar[str] = "cnn-transformer"
    ranges: ClassVar[Mapping[str, Any]] = ATTENTION_RANGES | {"channels": (16, 128, "log")}
    longest_sequence: ClassVar[int] = 96
    paper: ClassVar[dict[str, Any]] = _PLAIN_ENCODER | {
        "lookback": 96, "channels": 256, "width": 512, "layers": 2, "patch": 1, "head_layers": 0, "residual": False,
        "calendar_inputs": False, "loss": "mse", "learning_rate": 1e-4, "weight_decay": 0.0, "schedule": "constant",
        "epochs": 50, "patience": 50,
    }  # fmt: skip

    channels: int | None = Field(None, ge=1, le=4096)

    def summary(self, features: int, length: int) -> "Summary":
        from foreloom.models.neural.modules.cnn_transformer import ConvolutionalSummary, Convolutions

        channels, pooled = self.channels or self.width, -(-length // Convolutions.POOLING)
        return ConvolutionalSummary(Convolutions(features, channels), self._attention(channels, pooled))


@register
class TFT(AttentionSpec):
    """The Temporal Fusion Transformer. `layers` counts its LSTM layers."""

    name: ClassVar[str] = "tft"
    ranges: ClassVar[Mapping[str, Any]] = ATTENTION_RANGES | {"width": (16, 96, "log"), "layers": (1, 2)}
    has_attention: ClassVar[bool] = True
    bfloat16_width: ClassVar[float] = 64
    paper: ClassVar[dict[str, Any]] = {
        "lookback": 168, "width": 160, "heads": 4, "learning_rate": 1e-3, "weight_decay": 0.0, "schedule": "constant",
        "clip": 0.01, "epochs": 100, "patience": 5,
    }  # fmt: skip

    width: int = Field(32, ge=1, le=4096)
    heads: int = Field(2, ge=1, le=256)
    learning_rate: float = Field(5e-3, gt=0)
    random_lengths: bool = False

    def cost(self, task: Task) -> Cost:
        return super().cost(task)._replace(share=3.5, least=max(4.0, 0.4 * task.horizon))

    def footprint(self, framing: Framing) -> int:
        horizon = framing.task.horizon
        return super().footprint(framing) + 3 * self.heads * horizon * (framing.lookback + horizon)

    def build(self, shape: "Shape") -> "nn.Module":
        from foreloom.models.neural.modules.tft import TemporalFusionTransformer

        return TemporalFusionTransformer(shape, self.width, self.heads, self.layers, self.dropout)
