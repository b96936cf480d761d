"""Small generated tables with the awkward parts of real ones."""

from typing import Any

import numpy as np
import pandas as pd


def series(
    length: int = 200, freq: str = "D", start: str = "2022-01-03", seed: int = 0, **range_options: Any
) -> pd.DataFrame:
    """Return one series with a period of 7 steps."""
    rng = np.random.default_rng(seed)
    y = 50 + 10 * np.sin(np.arange(length) * 2 * np.pi / 7) + rng.normal(size=length)
    return pd.DataFrame({"ds": pd.date_range(start, periods=length, freq=freq, **range_options), "y": y})


def shops(days: int = 140, seed: int = 0) -> pd.DataFrame:
    """Return four daily series of unequal length and size, with gaps, blanks and every kind of covariate."""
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


SHOP_ROLES: dict[str, Any] = {
    "known": ["promo", "price", "event"],
    "past": ["visitors", "sky"],
    "static": ["area", "kind"],
}


def hold_back(table: pd.DataFrame, steps: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the history, and the future table of its last `steps` times."""
    ahead = table.ds > table.ds.drop_duplicates().sort_values().iloc[-steps - 1]
    return table[~ahead], table.loc[ahead, ["unique_id", "ds", *SHOP_ROLES["known"]]]


def turbine(days: int = 24, seed: int = 0, start: str = "2024-03-01", **range_options: Any) -> pd.DataFrame:
    """Return hourly power that follows the wind, which cannot be told from its own past."""
    times = pd.date_range(start, periods=24 * days, freq="h", **range_options)
    wind = np.random.default_rng(seed).uniform(2, 12, len(times))
    return pd.DataFrame({"ds": times, "y": 100 * wind, "wind": wind})


def weather_runs(table: pd.DataFrame, hours: int = 66) -> pd.DataFrame:
    """Return an exact forecast of the wind, issued at 06:00 each day."""
    issues = table.ds[(table.ds.dt.hour == 6) & (table.ds.dt.minute == 0)]
    runs = [table[table.ds.between(at, at + pd.Timedelta(hours=hours))].assign(issued=at) for at in issues]
    return pd.concat(runs, ignore_index=True)[["issued", "ds", "wind"]].rename(columns={"wind": "nwp"})
