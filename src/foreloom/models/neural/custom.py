"""The spec of a user's own network."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from foreloom.core.errors import SettingError
from foreloom.models.neural.spec import StepHeadSpec
from foreloom.models.registry import register

if TYPE_CHECKING:
    from torch import nn

    from foreloom.models.neural.blocks.shape import Shape


@register
class Custom(StepHeadSpec):
    """Any `nn.Module`, trained, searched and tested as the built-in networks are.

    `factory(sizes)` returns a new module. `sizes` has `lookback`, `features`, `horizon` and `outputs`, and the settings
    `width`, `layers`, `heads` and `dropout`. The module is given (B, lookback, features) scaled rows, the target first.
    It returns either (B, horizon, outputs), which is the forecast, or any (B, D) summary, from which the shared head
    forecasts with the known and static inputs. With `reads="batch"` it is given the whole `Batch` instead.
    """

    name: ClassVar[str] = "custom"
    code_settings: ClassVar[tuple[str, ...]] = ("factory",)
    bfloat16_width: ClassVar[float] = 128

    factory: Callable[..., Any] | None = Field(None, exclude=True, repr=False)
    """The function that builds the module. It is never saved."""
    reads: Literal["rows", "batch"] = "rows"

    def __init__(self, factory: Callable[..., Any] | None = None, **settings: Any) -> None:
        super().__init__(**settings | {"factory": factory})

    def require_factory(self) -> Callable[..., Any]:
        if self.factory is None:
            raise SettingError(
                "no-factory",
                "A custom model needs the function that builds its network, which no file or command can hold; "
                "in Python, pass it as fl.models.Custom(factory) or fl.load(path, factory=factory).",
            )
        return self.factory

    def build(self, shape: "Shape") -> "nn.Module":
        from foreloom.models.neural.modules.custom import CustomNetwork

        return CustomNetwork(self, shape, self.require_factory(), self.reads == "batch", self.head)
