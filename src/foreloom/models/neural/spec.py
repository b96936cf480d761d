"""The base classes of the networks' specs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field

from foreloom.core.arrays import State
from foreloom.core.errors import SettingError
from foreloom.core.model import Context, Cost, Fitted
from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.models.neural.settings import NetworkSettings

if TYPE_CHECKING:
    from foreloom.models.neural.blocks.heads import StepHead
    from foreloom.models.neural.blocks.shape import Shape

TRAINING_RANGES: dict[str, Any] = {
    "learning_rate": (1e-4, 2e-2, "log"),
    "batch_size": (16, 256, "log"),
    "weight_decay": (1e-3, 1.0, "log"),
}
NETWORK_RANGES = TRAINING_RANGES | {"width": (16, 128, "log"), "layers": (1, 3), "dropout": (0.0, 0.4)}
ATTENTION_RANGES = NETWORK_RANGES | {"heads": [1, 2, 4, 8]}
_FEWEST_VALUES = 1000


class NeuralSpec(NetworkSettings):
    """A network that foreloom's one training loop fits. A subclass adds a `name`, its own settings and `build`."""

    ranges: ClassVar[Mapping[str, Any]] = NETWORK_RANGES
    work_done: ClassVar[Mapping[str, str | None]] = {"steps_taken": "max_steps", "refresh_steps_taken": None}

    @property
    def can_give_mean(self) -> bool:
        return self.with_defaults().loss != "mae"

    def cost(self, task: Task) -> Cost:
        return Cost(share=1.7, least=3.0, refresh=0.22, needs_signal=True)

    def unsuited(self, training: Panel) -> str | None:
        return "too little data" if training.observed.sum() < _FEWEST_VALUES else None

    def with_defaults(self) -> Self:
        return NetworkSettings.with_preset(self, Task(horizon=1))

    def shortened(self, windows: int, rounds: int, task: Task) -> Self:
        spec = self.with_preset(task)
        steps = max(min(windows // spec.batch_size, spec.max_steps or windows), rounds + 1)
        return self.replace(max_steps=steps, rounds=rounds)

    def export_refusal(self) -> None:
        """Return no refusal, since a network can be traced."""

    def fit(self, panel: Panel, task: Task, context: Context) -> Fitted:
        from foreloom.models.neural.fitted import fit_network

        return fit_network(self.with_preset(task), panel, task, context)

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        from foreloom.models.neural.fitted import restore_network

        return restore_network(self, state, task, device)


class StepHeadSpec(NeuralSpec):
    """A network whose known and static inputs and quantiles are handled by the shared head."""

    head_width: int = Field(96, ge=1, le=4096)
    head_layers: int = Field(2, ge=0, le=8)
    residual: bool = True

    def head(self, shape: "Shape", features: int, *, stepwise: bool = False) -> "StepHead":
        from foreloom.models.neural.blocks.heads import StepHead

        return StepHead(shape, features, self.head_width, self.head_layers, self.dropout, self.residual, stepwise)


class AttentionSpec(NeuralSpec):
    """A network whose width is shared among attention heads. Other networks ignore `heads`."""

    ranges: ClassVar[Mapping[str, Any]] = ATTENTION_RANGES

    def nearest_valid(self) -> Self:
        """Return the spec with its width rounded up to a multiple of the heads."""
        spec = self.with_defaults()
        return self.replace(width=-(-spec.width // spec.heads) * spec.heads) if spec.width % spec.heads else self

    def with_preset(self, task: Task) -> Self:
        spec = super().with_preset(task)
        if spec.width % spec.heads:
            raise SettingError(
                "width-for-heads",
                "{model} cannot share a width of {width} among {heads} heads; "
                "use width={better} or a number of heads that divides it.",
                model=self.name,
                width=spec.width,
                heads=spec.heads,
                better=spec.nearest_valid().width,
            )
        return spec
