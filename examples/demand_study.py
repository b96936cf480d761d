"""Demand: the Temporal Fusion Transformer on electricity clients and on stores. See docs/studies/demand.md.

FORELOOM_DATA=folder python examples/demand_study.py --out results/demand
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from study import BASELINES, Study, comparisons, described, panels, scores

import foreloom as fl


class Problem(NamedTuple):
    data: pd.DataFrame
    options: dict[str, Any]
    """Those that a fit and a backtest share."""
    split: tuple[int, int, int]
    """In steps."""
    step: int
    unit: str
    full_size: dict[str, Any]


def electricity(study: Study) -> Problem:
    """The TFT paper's periods: training to 7 August 2014, validation to the 31st, and a week of testing."""
    split = tuple(24 * days for days in study.sized(tiny=(8, 2, 6), short=(219, 24, 7), full=(219, 24, 7)))
    file = study.data / "uci_electricity_2014_10clients.csv.gz"
    rows = pd.read_csv(file, names=["time", "kw", "client"], parse_dates=["time"]).sort_values("time")
    options = {"time": "time", "id": "client", "target": "kw", "horizon": 24, "lookback": 168}
    return Problem(rows.groupby("client").head(sum(split)), options, split, 1, "hours", {})


def rossmann(study: Study) -> Problem:
    """With the window and the size that the TFT paper gives its own retail data."""
    stores = study.sized(tiny=3, short=1115, full=1115)
    rows = pd.read_csv(study.data / "rossmann_train.csv.gz", parse_dates=["Date"], dtype={"StateHoliday": str})
    options = {"time": "Date", "id": "Store", "target": "Sales", "horizon": 30, "lookback": 90, "open": "Open"}
    options |= {"known": ["Promo", "SchoolHoliday", "StateHoliday"], "past": ["Customers"]}
    options |= {"static_file": str(study.data / "rossmann_store.csv")}
    size = {"width": 240, "batch_size": 128, "clip": 100.0}
    return Problem(rows[rows.Store <= stores], options, (672, 90, 180), 10, "days", size)


def network(study: Study, problem: Problem) -> Any:
    tiny = {"width": 8, "max_steps": 2}
    short = {"width": 32, "heads": 2, "learning_rate": 5e-3, "schedule": "cosine", "max_steps": 1200, "rounds": 5}
    return fl.models.TFT(preset="paper", **study.sized(tiny=tiny, short=short, full=problem.full_size))


def quantile_loss(forecasts: pd.DataFrame) -> pd.Series:
    """At P50 and P90 together."""
    misses = {level: forecasts.actual - forecasts[str(level)] for level in (0.5, 0.9)}
    return sum(np.maximum(level * miss, (level - 1) * miss) for level, miss in misses.items())


def readings(study: Study, name: str, problem: Problem, model: Any) -> dict[str, pd.DataFrame]:
    """What a TFT that has not seen the test part uses when it forecasts it."""
    data, options = problem.data, problem.options
    windows = study.sized(tiny=6, short=384, full=1536)

    @cache
    def explained() -> Any:
        times = data[options["time"]]
        last_seen = times.drop_duplicates().sort_values().iloc[-problem.split[-1] - 1]
        fitted = fl.fit(data[times <= last_seen], model=model, **options)
        return fitted.explain(data, rows="new", windows=windows, budget=86_400)

    settings = (described(model), options, problem.split, windows)
    return {
        part: study.saved(f"{name} {part}", settings, lambda part=part: getattr(explained(), part))
        for part in ("importance", "selection", "lags")
    }


def picture(read: dict[str, pd.DataFrame], unit: str) -> Figure:
    figure, (shuffled, selected, attended) = panels(3, height=3.2)
    top = read["importance"].head(8)[::-1]
    shuffled.barh(top.input, 100 * top.importance)
    shuffled.hlines(top.input, 100 * top.low, 100 * top.high, color="black", linewidth=1)
    shuffled.set(title="Importance", xlabel="Rise in loss if shuffled, %")
    top = read["selection"].query("kind == 'future'").head(8)[::-1]
    selected.barh(top.input, top.p50)
    selected.hlines(top.input, top.p10, top.p90, color="black", linewidth=1)
    selected.set(title="Selection", xlabel="Weight of a future input")
    lags, cycle = read["lags"], {"hours": 24, "days": 14}[unit]
    attended.fill_between(lags.lag, lags.p10, lags.p90, alpha=0.2, linewidth=0)
    attended.plot(lags.lag, lags["mean"])
    attended.set(title="Attention", xlabel=f"Lag, {unit}", xticks=range(0, len(lags) + 1, cycle))
    for axes in (shuffled, selected, attended):
        axes.tick_params(labelsize=8)
    return figure


def main(study: Study) -> None:
    tables, figures = {}, {}
    for name, problem in {"electricity": electricity(study), "rossmann": rossmann(study)}.items():
        task, tft = problem.options | {"split": problem.split, "step": problem.step}, network(study, problem)
        runs = {**study.backtests({"TFT": tft}, problem.data, task), **study.baselines(problem.data, task)}
        pairs = [("TFT", other) for other in BASELINES]
        read = readings(study, name, problem, tft)
        tables |= {
            f"Test q-risk, {name}": scores(runs, P50=("qrisk_0.5", 4), P90=("qrisk_0.9", 4), Coverage=("coverage", 2)),
            f"Quantile loss, {name}": comparisons(runs, pairs, quantile_loss, task["horizon"] // problem.step),
        }
        figures[f"demand-{name}"] = picture(read, problem.unit)
    study.publish(tables, figures)


if __name__ == "__main__":
    main(Study.from_command_line(__doc__))
