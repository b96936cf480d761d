"""Generated tables, panels and quick settings that the tests share."""

import numpy as np

from foreloom.core.arrays import offsets_of
from foreloom.core.panel import Panel
from foreloom.models.registry import KINDS, find
from foreloom.testing.tables import SHOP_ROLES, hold_back, series, shops, turbine, weather_runs  # noqa: F401

MODELS = {name: kind for name, kind in KINDS.items() if not kind.code_settings}
"""The built-in models that a name selects by itself."""
QUANTILES = ["0.1", "0.5", "0.9"]


def quick(name, **settings):
    """Settings under which any model fits in a moment."""
    if name == "auto":
        members = {"members": "seasonal-naive,ridge,theta,lightgbm,tft"}
        return members | quick("tft") | quick("lightgbm") | settings
    offered = {setting for settings in find(name).scopes().values() for setting in settings}
    small = {"max_steps": 12, "width": 8, "heads": 2, "batch_size": 16, "head_width": 32, "trials": 2, "window": 32}
    small |= {"max_trees": 12, "judged": 8} | ({"window": 64} if "lightgbm" in name else {})
    return {key: value for key, value in small.items() if key in offered} | settings


def panel_of(*targets, starts=None, columns=()):
    lengths = np.array([len(target) for target in targets])
    starts = np.zeros(len(targets), dtype=np.int64) if starts is None else np.array(starts)
    flat = np.concatenate(targets).astype(np.float64)
    return Panel(offsets_of(lengths), starts, np.arange(1, len(targets) + 1), flat, tuple(columns))
