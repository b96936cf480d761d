"""What every library is asked to do, and the tables it does it on."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

BATCH, INFERENCE_BATCH, DROPOUT = 64, 128, 0.1
QUANTILES = [0.1, 0.5, 0.9]
HEAD_WIDTH, EXPANSION = 96, 2
LIGHTNING = {
    "accelerator": "cpu",
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


@dataclass(frozen=True)
class Work:
    model: str
    width: int
    lookback: int
    horizon: int
    steps: int
    heads: int = 4
    layers: int = 1
    inputs: int = 1
    """Those that vary in time, the target included."""
    bfloat16: bool | None = None
    """None is the library's default."""
    preset: str = "default"

    def lightning(self, package, tick):
        """A peer's trainer settings, with `tick` called after each step."""

        class Stopwatch(package.Callback):
            def on_train_batch_end(self, *_):
                tick()

        precision = "bf16-mixed" if self.bfloat16 else "32-true"
        return LIGHTNING | {"max_steps": self.steps, "precision": precision, "callbacks": [Stopwatch()]}


@dataclass(frozen=True)
class Data:
    """A long table with the columns unique_id, ds and y, and the roles of its others."""

    table: pd.DataFrame
    freq: str
    past: list[str]
    known: list[str]
    static: list[str]


def generated(inputs, series=10, length=4000):
    """Hourly series. With more than one input, half of the others are known, and each series has a static number."""
    rng, rows = np.random.default_rng(0), series * length
    step = np.tile(np.arange(length), series)
    past = [f"past{i}" for i in range((inputs - 1) // 2)]
    known = [f"known{i}" for i in range(inputs - 1 - len(past))]
    table = pd.DataFrame({name: rng.normal(size=rows).astype("float32") for name in past + known})
    table["unique_id"] = np.repeat([f"s{i}" for i in range(series)], length)
    table["ds"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(step, "h")
    table["y"] = (np.sin(step * np.pi / 12) + table[known[:1]].sum(axis=1) + rng.normal(size=rows)).astype("float32")
    if known:
        table["size"] = np.repeat(rng.normal(size=series), length).astype("float32")
    return Data(table, "h", past, known, ["size"] * bool(known))


def rossmann():
    """All 1,115 stores, with the days that the file leaves out put back as closed."""
    known = ["Open", "Promo", "SchoolHoliday"]
    types = {"Store": "int32"} | dict.fromkeys(["Sales", *known], "float32")
    path = Path(os.environ["FORELOOM_DATA"]) / "rossmann_train.csv.gz"
    table = pd.read_csv(path, usecols=["Date", *types], dtype=types, parse_dates=["Date"]).set_index(["Store", "Date"])
    every = pd.MultiIndex.from_product(table.index.levels, names=["unique_id", "ds"])
    return Data(table.reindex(every, fill_value=0).reset_index().rename(columns={"Sales": "y"}), "D", [], known, [])
