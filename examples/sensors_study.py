"""A house's sensors: the Transformer-LSTM, its parts and variants, and GOOSE. See docs/studies/sensors.md.

FORELOOM_DATA=folder python examples/sensors_study.py --out results/sensors
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from study import COLOURS, Runs, Study, comparisons, described, panels, scores, squared_error

import foreloom as fl

TASK = {"target": "Appliances", "horizon": 1, "lookback": 48, "split": "7:2:1", "quantiles": [0.5]}
HYBRID, TUNED = "Transformer-LSTM", "Transformer-LSTM, GOOSE"
VARIANTS = {
    "Weighted fusion": {"fusion": "weighted"},
    "Gated fusion": {"fusion": "gated"},
    "Serial branches": {"branches": "serial"},
    "Learned positions": {"positions": "learned"},
}
SEARCHES = {
    "One stage": {"stages": 1},
    "Population 8": {"population": 8},
    "Population 16": {"population": 16},
    "Random search": {"sampler": "random"},
}
"""Each against the article's search: its form of GOOSE, with two stages and a population of 12."""


class Search(NamedTuple):
    model: Any
    space: dict[str, Any]
    options: dict[str, Any]


def hand_set(study: Study) -> dict[str, Any]:
    """The article's configuration, of which the short form keeps the rate, the layers and the dropout."""
    shared = {"preset": "paper", "learning_rate": 1e-3, "dropout": 0.2, "batch_size": 64} | study.sized(
        tiny={"patch": 12, "max_steps": 2}, short={"patch": 4, "max_steps": 600, "rounds": 8}, full={}
    )
    encoder = {"width": study.sized(tiny=8, short=32, full=128), "heads": 4, "layers": 3}
    memory = study.sized(tiny=8, short=32, full=64)
    return {
        "LSTM": fl.models.LSTM(**shared, width=memory),
        "Transformer": fl.models.Transformer(**shared, **encoder),
        HYBRID: fl.models.TransformerLSTM(**shared, **encoder, lstm_width=memory),
    }


def searches(study: Study) -> dict[str, Search]:
    lstm, transformer, hybrid = hand_set(study).values()
    full = study.size == "full"
    training = {"learning_rate": (1e-5, 5e-3, "log"), "dropout": (0.1, 0.5)}
    training |= {"batch_size": (16, 128 if full else 64, "log")}
    encoder = {"layers": (1, 6), "heads": (4, 16)} if full else {"layers": (1, 3), "heads": [4, 8]}
    width = (32, 256, "log") if full else (16, 64, "log")
    article = {"sampler": "goose-article", "trials": study.sized(tiny=2, short=48, full=372)}
    everything = training | encoder | {"lstm_width": width}
    return {
        "LSTM, GOOSE": Search(lstm, training | {"width": width}, article),
        "Transformer, GOOSE": Search(transformer, training | encoder, article),
        TUNED: Search(hybrid, everything, article),
    } | {label: Search(hybrid, everything, article | change) for label, change in SEARCHES.items()}


def tuned(study: Study, label: str, search: Search, seed: int, data: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A search's trials, and the test forecasts of its best settings when trained like the hand-set ones."""
    name, settings = f"{label}, search {seed}", (described(search.model), search.space, search.options, seed, TASK)
    brief = search.model.replace(**study.sized(tiny={"rounds": 1}, short={"max_steps": 200}, full={}))

    def compute() -> pd.DataFrame:
        journal = study.path(name, settings, ".study")
        result = fl.tune(data, model=brief, space=search.space, seed=seed, study=journal, **search.options, **TASK)
        trials, found = result.trials[["trial", "outcome", "best", "seconds"]].copy(), result.config["set"]
        # The width is rounded up to suit the heads, so it can change even where it is not searched.
        trials.attrs.update(loss=result.loss, best={key: found[key] for key in [*search.space, "width"]})
        return trials

    trials = study.saved(name, settings, compute)
    return trials, study.backtest(label, search.model.replace(**trials.attrs["best"]), seed, data, TASK)


def search_table(trials: dict[str, list[pd.DataFrame]]) -> pd.DataFrame:
    chosen = {
        label: [f"{each.attrs['best']['learning_rate']:.1e}" for each in seeds] for label, seeds in trials.items()
    }
    table = scores(trials, **{"Validation loss": ("loss", 3), "Seconds": ("seconds", 0)})
    return table.assign(**{"Rates chosen": [", ".join(rates) for rates in chosen.values()]}).rename_axis("Search")


def picture(runs: Runs, trials: dict[str, list[pd.DataFrame]]) -> Figure:
    figure, (trace, curves) = panels(2, height=3.4, width_ratios=[3, 2])
    last = runs[TUNED][0].tail(144)
    hours = np.arange(len(last)) / 6
    trace.plot(hours, last.actual, color="black", linewidth=0.8, label="Observed")
    trace.plot(hours, last.forecast, color=COLOURS[0], label=TUNED)
    trace.set(title="Ten minutes ahead, seed 0", xlabel="The last hours of the test part", ylabel="Energy, Wh")
    for label in (TUNED, *SEARCHES):
        best = np.mean([each.best for each in trials[label]], axis=0)
        name = "Two stages, population 12" if label == TUNED else label
        curves.step(np.arange(len(best)) + 1, best, where="post", label=name, zorder=3 if label == TUNED else 2)
    curves.set(title="The hybrid's searches, mean of seeds", xlabel="Trial", ylabel="Best validation loss")
    for axes in (trace, curves):
        axes.legend(frameon=False, fontsize=9)
    return figure


def main(study: Study) -> None:
    rows = study.sized(tiny=500, short=None, full=None)
    data = pd.read_csv(study.data / "appliances_energy.csv.gz", parse_dates=["date"], skipinitialspace=True, nrows=rows)
    plain, planned = hand_set(study), searches(study)
    variants = {label: plain[HYBRID].replace(**change) for label, change in VARIANTS.items()}
    runs = {**study.backtests(plain | variants, data, TASK), **study.baselines(data, TASK)}
    seeds = study.seeds if study.size == "full" else study.seeds[:2]  # A search costs as much as ten fits.
    found = [{label: tuned(study, label, each, seed, data) for label, each in planned.items()} for seed in seeds]
    trials = {label: [each[label][0] for each in found] for label in planned}
    runs |= {label: [each[label][1] for each in found] for label in planned}

    order = [*(name for label in plain for name in (label, f"{label}, GOOSE")), *VARIANTS, *SEARCHES, "Ridge", "Naive"]
    columns = {"RMSE": ("rmse", 1), "MAE": ("mae", 1), "R²": ("r2", 3)}
    pairs = [(HYBRID, "LSTM"), (HYBRID, "Transformer"), *((f"{label}, GOOSE", label) for label in plain)]
    pairs += [(label, HYBRID) for label in VARIANTS] + [(label, TUNED) for label in SEARCHES]
    pairs += [(TUNED, "Ridge"), (TUNED, "Naive")]
    tables = {
        "Test errors": scores({label: runs[label] for label in order}, **columns),
        "Searches": search_table(trials),
        "Squared error": comparisons(runs, pairs, squared_error, 1),
    }
    study.publish(tables, {"sensors": picture(runs, trials)})


if __name__ == "__main__":
    main(Study.from_command_line(__doc__))
