"""Generated tables, panels and quick settings that the tests share."""

import numpy as np
import pandas as pd

from foreloom.core.arrays import offsets_of
from foreloom.core.panel import Panel
from foreloom.models.registry import KINDS, find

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


def series(length=200, freq="D", start="2022-01-03", seed=0, **range_options):
    """One series with a period of 7 steps."""
    rng = np.random.default_rng(seed)
    y = 50 + 10 * np.sin(np.arange(length) * 2 * np.pi / 7) + rng.normal(size=length)
    return pd.DataFrame({"ds": pd.date_range(start, periods=length, freq=freq, **range_options), "y": y})


def shops(days=140, seed=0):
    """Four daily series of unequal length and size, with gaps, blanks and every kind of covariate."""
    rng, parts = np.random.default_rng(seed), []
    for i, (shop, late) in enumerate([("007", 0), ("NA", 20), ("b", 0), ("c", 45)]):
        part = series(days, seed=seed + i).iloc[late:].reset_index(drop=True)
        part["promo"] = rng.integers(0, 2, len(part)).astype(float)
        part["price"] = rng.normal(5, 1, len(part))
        part["event"] = rng.choice(["none", "fair", "match"], len(part))
        part["visitors"] = rng.normal(100, 10, len(part))
        part["sky"] = rng.choice(["sun", "rain"], len(part))
        part["y"] = (part.y + 20 * part.promo + 10 * (part.event == "fair")) * 10**i
        part.loc[[11, 12, 40], "y"] = np.nan
        part.loc[[5, 30], "visitors"] = np.nan
        parts.append(part.drop(index=[17, 18, 50]).assign(unique_id=shop, area=10.0 + i, kind="xy"[i % 2]))
    return pd.concat(parts, ignore_index=True)


SHOP_ROLES = {"known": ["promo", "price", "event"], "past": ["visitors", "sky"], "static": ["area", "kind"]}


def hold_back(table, steps):
    """The history, and the future table of its last `steps` times."""
    ahead = table.ds > table.ds.drop_duplicates().sort_values().iloc[-steps - 1]
    return table[~ahead], table.loc[ahead, ["unique_id", "ds", *SHOP_ROLES["known"]]]


def panel_of(*targets, starts=None, columns=()):
    lengths = np.array([len(target) for target in targets])
    starts = np.zeros(len(targets), dtype=np.int64) if starts is None else np.array(starts)
    flat = np.concatenate(targets).astype(np.float64)
    return Panel(offsets_of(lengths), starts, np.arange(1, len(targets) + 1), flat, tuple(columns))


def turbine(days=24, seed=0, start="2024-03-01", **range_options):
    """Power that follows the wind, which cannot be told from its own past."""
    times = pd.date_range(start, periods=24 * days, freq="h", **range_options)
    wind = np.random.default_rng(seed).uniform(2, 12, len(times))
    return pd.DataFrame({"ds": times, "y": 100 * wind, "wind": wind})


def weather_runs(table, hours=66):
    """An exact forecast of the wind, issued at 06:00 each day."""
    issues = table.ds[(table.ds.dt.hour == 6) & (table.ds.dt.minute == 0)]
    runs = [table[table.ds.between(at, at + pd.Timedelta(hours=hours))].assign(issued=at) for at in issues]
    return pd.concat(runs, ignore_index=True)[["issued", "ds", "wind"]].rename(columns={"wind": "nwp"})
