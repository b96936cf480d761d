"""Wind speed in Szeged: four Transformers, and CEEMDAN with and without its leak. See docs/studies/wind.md.

FORELOOM_DATA=folder python examples/wind_study.py --out results/wind
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from study import COLOURS, Runs, Study, comparisons, described, forecasts_of, panels, scores, squared_error

import foreloom as fl

WIND, PRESSURE = "Wind Speed (km/h)", "Pressure (millibars)"
PAST = [
    "Temperature (C)",
    "Apparent Temperature (C)",
    "Humidity",
    "Wind Bearing (degrees)",
    "Visibility (km)",
    PRESSURE,
]
HORIZONS = {"1 h": 1, "24 h": 24}
PLAIN, CAUSAL, WHOLE = "CNN-Transformer", "CEEMDAN-CNN-Transformer, causal", "CEEMDAN-CNN-Transformer, whole series"
AUDITED = {
    PLAIN: "cnn-transformer",
    CAUSAL: "ceemdan-cnn-transformer (causal)",
    WHOLE: "ceemdan-cnn-transformer (whole series)",
}
SEASONS = ["Winter", "Spring", "Summer", "Autumn"]
STRENGTHS = {"Under 6": 0, "6 to 12": 6, "12 to 20": 12, "20 and over": 20}
"""In km/h: Beaufort forces 0 and 1, 2, 3, and 4 or more."""
FILLED_FROM = pd.Timestamp("2016-11-03")
"""From here on the file holds one smooth daily curve, over and over, where the weather should be."""


def table(study: Study) -> pd.DataFrame:
    """In time order, without the repeated day, and with the code for a missing pressure blanked."""
    rows = pd.read_csv(study.data / "szeged_weather.csv.gz")
    rows["time"] = pd.to_datetime(rows["Formatted Date"], utc=True, format="ISO8601").dt.tz_localize(None)
    rows = rows.drop_duplicates("time").sort_values("time").replace({PRESSURE: {0: np.nan}})
    return rows[["time", WIND, *PAST]].head(study.sized(tiny=1500, short=len(rows), full=len(rows)))


def networks(study: Study) -> tuple[dict[str, Any], Any]:
    """The comparators and the proposed model, with the same settings as the paper says that it used."""
    shared = {"preset": "paper", "heads": 4, "head_layers": 0, "residual": False, "calendar_inputs": True}
    shared |= {"weight_decay": 0.0, "clip": 1.0, "patience": 50} | study.sized(
        tiny={"width": 8, "layers": 1, "max_steps": 2},
        short={"width": 32, "layers": 1, "expansion": 2, "dropout": 0.0, "batch_size": 32, "learning_rate": 3e-3}
        | {"schedule": "cosine", "max_steps": 1200, "rounds": 4},
        full={"width": 512, "layers": 2, "expansion": 4, "dropout": 0.1, "batch_size": 64, "learning_rate": 1e-4}
        | {"schedule": "constant", "epochs": 50},
    )
    convolutional = fl.models.CNNTransformer(**shared, channels=study.sized(tiny=8, short=32, full=256))
    comparators = {
        "Transformer": fl.models.Transformer(**shared),
        "Autoformer": fl.models.Autoformer(**shared),
        "FEDformer": fl.models.FEDformer(**shared),
    }
    return comparators, fl.models.Decomposed(model=convolutional, methods="ceemdan")


def audit(study: Study, model: Any, seed: int, data: pd.DataFrame, task: dict[str, Any]) -> list[pd.DataFrame]:
    """The forecasts of the network without components, with causal ones, and with those of the whole series."""
    audited = cache(lambda: fl.audit(data, model=model, seed=seed, **task))
    settings = (described(model), seed, task)
    return [
        study.saved(f"{label}, seed {seed}", settings, lambda name=name: forecasts_of(audited(), name))
        for label, name in AUDITED.items()
    ]


def run(study: Study, data: pd.DataFrame, horizon: int) -> Runs:
    task = {"target": WIND, "past": PAST, "horizon": horizon, "lookback": 96, "split": "9:1", "quantiles": [0.5]}
    comparators, proposed = networks(study)
    audits = zip(*(audit(study, proposed, seed, data, task) for seed in study.seeds), strict=True)
    return {
        **study.backtests(comparators, data, task),
        **dict(zip(AUDITED, audits, strict=True)),
        **study.baselines(data, task),
    }


def breakdown(runs: Runs) -> pd.DataFrame:
    """The RMSE in each season and at each strength of the wind that came, with the filled days apart from both."""
    first = runs[PLAIN][0]
    real = first.time < FILLED_FROM
    groupings = [
        pd.cut(first.time.dt.month % 12, [0, 3, 6, 9, 12], right=False, labels=SEASONS).where(real),
        pd.cut(first.actual, [*STRENGTHS.values(), np.inf], right=False, labels=list(STRENGTHS)).where(real),
        real.map({True: "Before 3 Nov", False: "From 3 Nov"}),
    ]

    def errors(run: pd.DataFrame) -> pd.Series:
        return pd.concat([squared_error(run).groupby(by, observed=True).mean() ** 0.5 for by in groupings])

    means = {label: sum(map(errors, seeds)) / len(seeds) for label, seeds in runs.items()}
    return pd.DataFrame(means).T.rename_axis("Model").map("{:.2f}".format)


def picture(results: dict[str, Runs]) -> Figure:
    figure, (trace, steps) = panels(2, height=3.4, width_ratios=[3, 2])
    shown = dict(zip([CAUSAL, WHOLE, "Ridge"], COLOURS, strict=False))
    start = {label: results["1 h"][label][0].head(72) for label in shown}
    hours = range(1, len(start[CAUSAL]) + 1)
    trace.plot(hours, start[CAUSAL].actual, color="black", marker=".", linewidth=0.8, label="Observed")
    for label, colour in shown.items():
        trace.plot(hours, start[label].forecast, color=colour, label=label)
        seeds = results["24 h"][label]
        ahead = (seeds[0].time - seeds[0].cutoff) / pd.Timedelta("1h")
        steps.plot(sum(squared_error(run).groupby(ahead).mean() ** 0.5 for run in seeds) / len(seeds), color=colour)
    trace.set(title="One hour ahead, seed 0", xlabel="The first hours of the test part", ylabel="Wind speed, km/h")
    steps.set(title="The 24-hour models", xlabel="Hours ahead", ylabel="RMSE, km/h", xticks=[1, 6, 12, 18, 24])
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return figure


def main(study: Study) -> None:
    data = table(study)
    results = {name: run(study, data, horizon) for name, horizon in HORIZONS.items()}
    pairs = [(PLAIN, "Transformer"), ("Autoformer", PLAIN), ("FEDformer", "Autoformer"), (CAUSAL, "FEDformer")]
    pairs += [(CAUSAL, PLAIN), (WHOLE, CAUSAL), (CAUSAL, "Ridge"), (CAUSAL, "Naive")]
    errors = [
        scores(runs, **{f"MSE, {name}": ("mse", 2), f"MAE, {name}": ("mae", 2)}) for name, runs in results.items()
    ]
    tests = [
        comparisons(runs, pairs, squared_error, HORIZONS[name]).add_suffix(f", {name}")
        for name, runs in results.items()
    ]
    tables = {"Test errors": pd.concat(errors, axis=1), "Squared error": pd.concat(tests, axis=1)}
    tables |= {f"RMSE by season and wind strength, {name}": breakdown(runs) for name, runs in results.items()}
    study.publish(tables, {"wind": picture(results)})


if __name__ == "__main__":
    main(Study.from_command_line(__doc__))
