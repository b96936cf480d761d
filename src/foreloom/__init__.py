"""Time-series forecasts with honest intervals, and the evidence that they beat the simple alternatives."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foreloom import decompose, models, search
    from foreloom.api.audit import audit
    from foreloom.api.backtest import Backtest, backtest
    from foreloom.api.compare import compare
    from foreloom.api.components import components
    from foreloom.api.explain import Explanation
    from foreloom.api.export import Export
    from foreloom.api.fit import Interrupted, fit, forecast
    from foreloom.api.inspect import inspect
    from foreloom.api.model import Model, load
    from foreloom.api.tune import tune
    from foreloom.core.errors import DataError, FileError, ForeloomError, ForeloomWarning, SettingError
    from foreloom.models.registry import register

__version__ = "0.1.0"
__all__ = [
    "Backtest", "DataError", "Explanation", "Export", "FileError", "ForeloomError", "ForeloomWarning", "Interrupted",
    "Model", "SettingError",
    "audit", "backtest", "compare", "components", "decompose", "fit", "forecast", "inspect", "load", "models",
    "register", "search", "tune",
]  # fmt: skip

_PACKAGES = ("decompose", "models", "search")
_HOMES = {
    "api.audit": ("audit",),
    "api.components": ("components",),
    "api.backtest": ("Backtest", "backtest"),
    "api.explain": ("Explanation",),
    "api.export": ("Export",),
    "api.fit": ("Interrupted", "fit", "forecast"),
    "api.inspect": ("inspect",),
    "api.compare": ("compare",),
    "api.model": ("Model", "load"),
    "api.tune": ("tune",),
    "core.errors": ("DataError", "FileError", "ForeloomError", "ForeloomWarning", "SettingError"),
    "models.registry": ("register",),
}


def __getattr__(name: str) -> Any:
    """Import each name when it is first used, so that importing foreloom costs nothing."""
    if name in _PACKAGES:
        return import_module(f"foreloom.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"foreloom.{module}"), name)
    raise AttributeError(f"module 'foreloom' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
