"""The settings that every network shares, and the presets that fill them in."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field

from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.core.windows.framing import Framing
from foreloom.models.neural.training.settings import TrainingSettings
from foreloom.models.windowed import WindowedSpec

if TYPE_CHECKING:
    from torch import nn

    from foreloom.models.neural.blocks.shape import Shape

PLAIN = {
    "scaling": "series",
    "seasonal_inputs": False,
    "average_weights": False,
    "refresh": 0.0,
}
"""The settings that switch off what foreloom adds to the sources' methods."""


class NetworkSettings(WindowedSpec, TrainingSettings):
    """A network and how to train it. A subclass adds its own settings and `build`."""

    paper: ClassVar[dict[str, Any]] = {}
    """The source's settings, which `preset="paper"` applies wherever the user has not set one."""
    bfloat16_width: ClassVar[float] = 48
    """The width from which bfloat16 saves more time than converting to it costs."""

    preset: Literal["default", "paper"] = "default"
    width: int = Field(48, ge=1, le=4096)
    heads: int = Field(4, ge=1, le=256)
    layers: int = Field(1, ge=1, le=48)
    dropout: float = Field(0.1, ge=0, lt=1)

    @abstractmethod
    def build(self, shape: "Shape") -> "nn.Module":
        """Build a new network that maps a `Batch` to (B, H, levels)."""

    def footprint(self, framing: Framing) -> int:
        """Return roughly how many numbers one window takes up on its way through the network."""
        return framing.cells + 8 * (framing.lookback + framing.task.horizon) * self.width * self.layers

    def choose_lookback(self, training: Panel, task: Task) -> int:
        return self.with_preset(task).lookback or super().choose_lookback(training, task)

    def with_preset(self, task: Task) -> Self:
        """Return this spec with the preset's values written in. The user's own settings and options win."""
        if self.preset == "default":
            return self
        given = self.model_fields_set | ({"lookback"} if task.lookback else set())
        return self.replace(**{name: value for name, value in (PLAIN | self.paper).items() if name not in given})
