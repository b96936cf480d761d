"""A user's module, between the shared inputs and the shared outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from foreloom.core.errors import SettingError
from foreloom.core.windows.batches import Batch
from foreloom.models.neural.blocks.dropout import Dropout
from foreloom.models.neural.blocks.heads import OrderedQuantiles
from foreloom.models.neural.blocks.inputs import Lookback
from foreloom.models.neural.blocks.shape import Shape
from foreloom.models.neural.settings import NetworkSettings
from foreloom.runtime.devices import seeded

_PROBE = 2


@dataclass(frozen=True)
class Sizes:
    """The sizes that a factory is given to build its module with."""

    lookback: int
    features: int
    """The number of inputs in each row of the look-back."""
    horizon: int
    outputs: int
    """The number of outputs at each step: one for each quantile, or one in all under a point loss."""
    width: int
    layers: int
    heads: int
    dropout: float
    shape: Shape
    """The quantiles, and the inputs of each role in a `Batch`."""


def _blank_batch(shape: Shape) -> Batch[Tensor]:
    steps = ((shape.lookback,), (shape.lookback + shape.horizon,), ())
    roles = list(zip(steps, (shape.past, shape.known, shape.static), strict=True))
    reals = [torch.zeros(_PROBE, *length, len(role.reals)) for length, role in roles]
    codes = [torch.zeros(_PROBE, *length, len(role.levels), dtype=torch.int64) for length, role in roles]
    return Batch._make([*reals, *codes, torch.ones(_PROBE, shape.lookback, dtype=torch.bool)])


class CustomNetwork(nn.Module):
    """A user's module as a network. One trial batch shows which kind of output it gives, and sizes any lazy layers."""

    def __init__(
        self,
        spec: NetworkSettings,
        shape: Shape,
        factory: Callable[[Sizes], Any],
        whole: bool,
        head: Callable[..., nn.Module],
    ) -> None:
        """Build the module, which reads the whole batch if `whole`. `head` builds the shared head for a summary."""
        super().__init__()
        self.rows, self.whole = Lookback(shape, 1), whole
        self.stream = Dropout(0.0)  # Training seeds it, and it seeds the module's own random layers.
        outputs, settings = len(shape.levels), (spec.width, spec.layers, spec.heads, spec.dropout)
        self.module = factory(Sizes(shape.lookback, self.rows.features, shape.horizon, outputs, *settings, shape))
        if not isinstance(self.module, nn.Module):
            raise SettingError(
                "not-a-module",
                "The factory returned a {kind}; make it return a new nn.Module.",
                kind=type(self.module).__name__,
            )
        with torch.no_grad():
            output = self.eval()._output(_blank_batch(shape))
        size = tuple(output.shape) if isinstance(output, Tensor) else ()
        if size != (_PROBE, shape.horizon, outputs) and (len(size) != 2 or size[0] != _PROBE):
            raise SettingError(
                "wrong-output-shape",
                "For a batch of {batch}, the custom module returned {found}; make it "
                "return a forecast of {wanted}{hint}, or a summary of ({batch}, any size).",
                batch=_PROBE,
                found=size or f"a {type(output).__name__}",
                wanted=(_PROBE, shape.horizon, outputs),
                hint=" (one output takes loss='mse' or 'mae')" if size == (_PROBE, shape.horizon, 1) else "",
            )
        self.head = head(shape, size[1]) if len(size) == 2 else None
        self.order = OrderedQuantiles(shape.levels)

    def _output(self, batch: Batch[Tensor]) -> Tensor:
        return self.module(batch if self.whole else self.rows(batch)[0])

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        if self.training:
            with seeded(self.stream.bits.random_raw() >> 1, batch.past.device):
                output = self._output(batch)
        else:
            output = self._output(batch)
        return self.order(output) if self.head is None else self.head(output.contiguous(), batch)
