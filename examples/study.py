"""What the case studies share: their command line, results that outlast a run, and their tables and figures."""

import argparse
import hashlib
import os
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import foreloom as fl

Runs = Mapping[str, Sequence[pd.DataFrame]]
"""Each model's forecasts, one frame for each seed. A frame's `attrs` hold its scores and the seconds that it took."""
Loss = Callable[[pd.DataFrame], pd.Series]

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
BASELINES = {"Ridge": "ridge", "Seasonal naive": "seasonal-naive", "Naive": "naive"}


@dataclass(frozen=True)
class Study:
    data: Path
    out: Path
    size: str
    seeds: range

    @classmethod
    def from_command_line(cls, description: str) -> "Study":
        parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
        parser.add_argument("--out", type=Path, required=True, help="the folder for results; a rerun resumes from it")
        parser.add_argument("--seeds", type=int, default=3, help="how many times each network is fitted (3)")
        sizes = parser.add_mutually_exclusive_group()
        for size, meaning in {"full": "the source's sizes", "tiny": "a check that it runs; not a result"}.items():
            sizes.add_argument(f"--{size}", dest="size", action="store_const", const=size, help=meaning)
        given = parser.parse_args()
        if given.seeds < 1:
            parser.error("--seeds must be 1 or more")
        if not Path(os.environ.get("FORELOOM_DATA", os.devnull)).is_dir():
            parser.error("set FORELOOM_DATA to the folder that holds the data")
        (given.out / "runs").mkdir(parents=True, exist_ok=True)
        return cls(Path(os.environ["FORELOOM_DATA"]), given.out, given.size or "short", range(given.seeds))

    def sized(self, *, tiny: Any, short: Any, full: Any) -> Any:
        return {"tiny": tiny, "short": short, "full": full}[self.size]

    def path(self, name: str, settings: Any, suffix: str) -> Path:
        """A file that belongs to these settings alone, so that changed ones never meet an old result."""
        digest = hashlib.sha256(repr((self.size, settings)).encode()).hexdigest()[:8]
        return self.out / "runs" / f"{re.sub(r'[^a-z0-9]+', '-', name.lower())}-{digest}{suffix}"

    def saved(self, name: str, settings: Any, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """The frame that `compute` returns, now or in an earlier run."""
        if not (file := self.path(name, settings, ".parquet")).exists():
            started, frame = time.process_time(), compute()
            frame.attrs["seconds"] = time.process_time() - started
            frame.to_parquet(unfinished := file.with_suffix(".unfinished"))
            unfinished.replace(file)
            print(f"{name}: {frame.attrs['seconds']:.0f} s", file=sys.stderr, flush=True)
        return pd.read_parquet(file)

    def backtest(self, label: str, model: Any, seed: int, data: pd.DataFrame, task: dict[str, Any]) -> pd.DataFrame:
        def compute() -> pd.DataFrame:
            result = fl.backtest(data, models={label: model}, seed=seed, **task)
            return forecasts_of(result, label)

        return self.saved(f"{label}, seed {seed}", (described(model), seed, task), compute)

    def backtests(self, networks: Mapping[str, Any], data: pd.DataFrame, task: dict[str, Any]) -> Runs:
        """Seed 0 of every network comes before any seed 1."""
        rounds = [[self.backtest(*each, seed, data, task) for each in networks.items()] for seed in self.seeds]
        return dict(zip(networks, zip(*rounds, strict=True), strict=True))

    def baselines(self, data: pd.DataFrame, task: dict[str, Any]) -> Runs:
        return {label: [self.backtest(label, model, 0, data, task)] for label, model in BASELINES.items()}

    def publish(self, tables: Mapping[str, pd.DataFrame], figures: Mapping[str, Figure]) -> None:
        text = "\n".join(f"## {title}\n\n{markdown(table)}" for title, table in tables.items())
        (self.out / "tables.md").write_text(text, encoding="utf-8")
        print(text)
        for name, figure in figures.items():
            figure.savefig(self.out / f"{name}.png", dpi=110)


def described(model: Any) -> Any:
    return model if isinstance(model, str) else (model.label, sorted(model.settings().items()))


def forecasts_of(result: Any, label: str) -> pd.DataFrame:
    """One model's part of a backtest or an audit."""
    frame = result.forecasts.query("model == @label").drop(columns="model").dropna(subset="actual")
    frame = frame.reset_index(drop=True)
    frame.attrs.update(result.scores.set_index("model").loc[label].astype(float).to_dict())
    return frame


def squared_error(forecasts: pd.DataFrame) -> pd.Series:
    return (forecasts.actual - forecasts.forecast) ** 2


def spread(values: Sequence[float], digits: int) -> str:
    """The mean over seeds, and their sample standard deviation if there are several."""
    mean = f"{np.mean(values):,.{digits}f}"
    return f"{mean} ± {np.std(values, ddof=1):,.{digits}f}" if len(values) > 1 else mean


def scores(runs: Runs, **columns: tuple[str, int]) -> pd.DataFrame:
    """One row for each model. A column is given as the name of a score and the digits to show."""
    rows = {
        label: {title: spread([run.attrs[name] for run in seeds], digits) for title, (name, digits) in columns.items()}
        for label, seeds in runs.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Model")


def comparisons(runs: Runs, pairs: Sequence[tuple[str, str]], loss: Loss, overlap: int) -> pd.DataFrame:
    """The share of the second model's loss that the first saves, tested on each cutoff's mean loss over the seeds."""
    losses = {
        label: np.mean([loss(run).groupby(run.cutoff).mean() for run in seeds], axis=0) for label, seeds in runs.items()
    }
    found = fl.compare(losses, pairs=pairs, overlap=overlap).set_index(["model", "against"])
    shown = {
        "Gain": found.gain.map("{:+.1%}".format),
        "95% interval": found.gain_low.map("{:+.1%}".format) + " to " + found.gain_high.map("{:+.1%}".format),
        "p": found.p_value.map(lambda p: "<0.001" if p < 0.001 else f"{p:.3f}"),
    }
    return pd.DataFrame(shown).rename_axis(["Model", "Against"])


def markdown(table: pd.DataFrame) -> str:
    rule, table = "|---" * table.index.nlevels + "|--:" * len(table.columns) + "|", table.reset_index()
    header, *rows = (f"| {' | '.join(map(str, row))} |" for row in [table.columns, *table.to_numpy()])
    return "\n".join([header, rule, *rows, ""])


def panels(columns: int, height: float = 3.0, rows: int = 1, **layout: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(9, height), layout="constrained")
    every = figure.subplots(rows, columns, squeeze=False, **layout).ravel()
    for axes in every:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_prop_cycle(color=COLOURS)
    return figure, every
