"""The specs of the networks that papers usually compare with."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from foreloom.core.settings import CommaSeparated
from foreloom.models.neural.spec import ATTENTION_RANGES, TRAINING_RANGES, AttentionSpec, StepHeadSpec
from foreloom.models.registry import register

if TYPE_CHECKING:
    from torch import nn

    from foreloom.models.neural.blocks.shape import Shape

TrendWidths = Annotated[tuple[Annotated[int, Field(ge=1, le=10_000)], ...], CommaSeparated, Field(min_length=1)]

_USUAL: dict[str, Any] = {
    "lookback": 96, "head_layers": 0, "residual": False, "loss": "mse", "learning_rate": 1e-4, "weight_decay": 0.0,
    "batch_size": 32, "epochs": 10, "patience": 3,
}  # fmt: skip
"""The training that the long-horizon benchmarks share."""


@register
class DLinear(StepHeadSpec):
    """One linear map of the look-back's trend and another of the rest. It has no width or layers."""

    name: ClassVar[str] = "dlinear"
    ranges: ClassVar[Mapping[str, Any]] = TRAINING_RANGES | {"lookback": (8, 336, "log")}
    bfloat16_width: ClassVar[float] = math.inf
    paper: ClassVar[dict[str, Any]] = _USUAL | {"learning_rate": 5e-3, "calendar_inputs": False}

    head_layers: int = Field(0, ge=0, le=8)
    trend_widths: TrendWidths = (25,)

    def build(self, shape: "Shape") -> "nn.Module":
        from foreloom.models.neural.modules.dlinear import DLinearNetwork

        return DLinearNetwork(self.trend_widths, self.head(shape, 2 * shape.lookback))


@register
class PatchTST(StepHeadSpec, AttentionSpec):
    """A Transformer encoder over overlapping patches of the target."""

    name: ClassVar[str] = "patchtst"
    ranges: ClassVar[Mapping[str, Any]] = ATTENTION_RANGES | {"patch": (4, 32, "log")}
    paper: ClassVar[dict[str, Any]] = _USUAL | {
        "lookback": 336, "scaling": "window", "calendar_inputs": False, "width": 16, "layers": 3, "expansion": 8,
        "dropout": 0.3, "batch_size": 128, "epochs": 100, "patience": 100,
    }  # fmt: skip

    width: int = Field(32, ge=1, le=4096)
    layers: int = Field(2, ge=1, le=48)
    expansion: int = Field(2, ge=1, le=16)
    patch: int = Field(16, ge=1, le=1024)
    stride: int = Field(8, ge=1, le=1024)

    def build(self, shape: "Shape") -> "nn.Module":
        from foreloom.models.neural.blocks.inputs import Lookback
        from foreloom.models.neural.modules.patchtst import PatchSummary
        from foreloom.models.neural.modules.summary import SummaryNetwork

        rows = Lookback(shape, 1)
        settings = self.model_dump(include={"patch", "stride", "width", "heads", "layers", "expansion", "dropout"})
        summary = PatchSummary(rows.features, rows.length, **settings)
        return SummaryNetwork(rows, summary, self.head(shape, summary.features))


class TrendSeasonSpec(StepHeadSpec):
    """An encoder and a decoder that take the trend out after every block."""

    bfloat16_width: ClassVar[float] = 32
    paper: ClassVar[dict[str, Any]] = _USUAL | {"width": 512, "heads": 8, "layers": 2, "expansion": 4, "dropout": 0.05}

    width: int = Field(32, ge=1, le=4096)
    decoder_layers: int = Field(1, ge=1, le=48)
    expansion: int = Field(2, ge=1, le=16)
    trend_widths: TrendWidths = (25,)

    @abstractmethod
    def mixer(self, length: int, memory: int | None) -> "nn.Module":
        """Build the block that replaces attention over `length` steps and, in the decoder, `memory` encoded ones."""

    def build(self, shape: "Shape") -> "nn.Module":
        from foreloom.models.neural.modules.autoformer import TrendSeasonTransformer

        settings = self.model_dump(
            include={"width", "layers", "decoder_layers", "expansion", "dropout", "trend_widths"}
        )
        return TrendSeasonTransformer(shape, self.mixer, self.head(shape, self.width + 1, stepwise=True), **settings)


@register
class Autoformer(TrendSeasonSpec):
    """Mixes steps by auto-correlation. That is averaged over all channels, so `heads` makes no difference."""

    name: ClassVar[str] = "autoformer"

    def mixer(self, length: int, memory: int | None) -> "nn.Module":
        from foreloom.models.neural.modules.autoformer import AutoCorrelation

        return AutoCorrelation(self.width)


@register
class FEDformer(TrendSeasonSpec, AttentionSpec):
    """Mixes steps at a fixed random choice of frequencies."""

    name: ClassVar[str] = "fedformer"
    ranges: ClassVar[Mapping[str, Any]] = ATTENTION_RANGES | {"frequencies": (4, 64, "log")}
    paper: ClassVar[dict[str, Any]] = TrendSeasonSpec.paper | {"frequencies": 64}

    trend_widths: TrendWidths = (24,)
    frequencies: int = Field(32, ge=1, le=4096)

    def mixer(self, length: int, memory: int | None) -> "nn.Module":
        from foreloom.models.neural.modules.fedformer import FourierBlock

        return FourierBlock(self.width, self.heads, self.frequencies, length, memory)
