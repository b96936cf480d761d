"""Time-series forecasts with honest intervals, and the evidence that they beat the simple alternatives."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foreloom import decompose, models, search
    from foreloom.api.auditing import audit
    from foreloom.api.backtesting import Backtest, backtest
    from foreloom.api.decomposing import components
    from foreloom.api.explanation import Explanation
    from foreloom.api.exporting import Export
    from foreloom.api.fitting import fit, forecast
    from foreloom.api.inspecting import inspect
    from foreloom.api.interruption import Interrupted
    from foreloom.api.loss_comparing import compare
    from foreloom.api.model import Model, load
    from foreloom.api.tuning import tune
    from foreloom.core.errors import DataError, FileError, ForeloomError, ForeloomWarning, SettingError

__version__ = "0.1.0"
__all__ = [
    "Backtest", "DataError", "Explanation", "Export", "FileError", "ForeloomError", "ForeloomWarning", "Interrupted",
    "Model", "SettingError",
    "audit", "backtest", "compare", "components", "decompose", "fit", "forecast", "inspect", "load", "models",
    "search", "tune",
]  # fmt: skip

_PACKAGES = ("decompose", "models", "search")
_HOMES = {
    "api.auditing": ("audit",),
    "api.decomposing": ("components",),
    "api.backtesting": ("Backtest", "backtest"),
    "api.explanation": ("Explanation",),
    "api.exporting": ("Export",),
    "api.fitting": ("fit", "forecast"),
    "api.inspecting": ("inspect",),
    "api.interruption": ("Interrupted",),
    "api.loss_comparing": ("compare",),
    "api.model": ("Model", "load"),
    "api.tuning": ("tune",),
    "core.errors": ("DataError", "FileError", "ForeloomError", "ForeloomWarning", "SettingError"),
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
