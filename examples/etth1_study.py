"""A check on the networks: ETTh1, 96 steps to 96, beside the published errors. See docs/studies/etth1.md.

FORELOOM_DATA=folder python examples/etth1_study.py --out results/etth1
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from study import Runs, Study, comparisons, panels, scores, squared_error

from foreloom import models

LENGTH = 96
PUBLISHED = pd.DataFrame(
    {"mse": [0.386, 0.414, 0.449, 0.376], "mae": [0.400, 0.419, 0.459, 0.419]},
    index=["DLinear", "PatchTST", "Autoformer", "FEDformer"],
)


def table(study: Study) -> pd.DataFrame:
    """Twenty months of 30 days, as z-scores of the first twelve, with each column as a series."""
    rows = study.sized(tiny=2500, short=14_400, full=14_400)
    wide = pd.read_csv(study.data / "ETTh1.csv.gz", index_col="date", parse_dates=True, nrows=rows)
    training = wide.head(rows * 3 // 5)
    return ((wide - training.mean()) / training.std(ddof=0)).reset_index().melt("date", var_name="column")


def networks(study: Study) -> dict[str, Any]:
    tiny = {"width": 8, "heads": 2, "layers": 1, "max_steps": 2}
    patched = study.sized(tiny=tiny, short={"learning_rate": 2e-3, "epochs": 4}, full={})
    narrow = {"width": 16, "heads": 2, "layers": 1, "learning_rate": 3e-3, "max_steps": 1200, "rounds": 4}
    mixing = study.sized(tiny=tiny, short=narrow, full={})
    # The published batches are of 32 windows with seven columns each.
    linear = {"batch_size": 32 * 7, "patience": 10} | study.sized(tiny={"max_steps": 2}, short={}, full={})
    return {
        "DLinear": models.DLinear(preset="paper", **linear),
        "PatchTST": models.PatchTST(preset="paper", **patched),
        "Autoformer": models.Autoformer(preset="paper", **mixing),
        "FEDformer": models.FEDformer(preset="paper", **mixing),
    }


def errors(runs: Runs) -> pd.DataFrame:
    measured = pd.Series({label: np.mean([run.attrs["mse"] for run in seeds]) for label, seeds in runs.items()})
    published = {
        "Published MSE": PUBLISHED.mse.map("{:.3f}".format),
        "Published MAE": PUBLISHED.mae.map("{:.3f}".format),
        "MSE over published": (measured / PUBLISHED.mse - 1).dropna().map("{:+.1%}".format),
    }
    return scores(runs, MSE=("mse", 3), MAE=("mae", 3)).assign(**published).fillna("")


def by_step(runs: Runs) -> Figure:
    figure, [axes] = panels(1)
    for label, seeds in runs.items():
        if label != "Naive":
            steps = (seeds[0].date - seeds[0].cutoff) / pd.Timedelta("1h")
            axes.plot(sum(squared_error(run).groupby(steps).mean() for run in seeds) / len(seeds), label=label)
    axes.set(xlabel="Hours ahead", ylabel="Test MSE, z-scores", xticks=range(0, LENGTH + 1, 24))
    figure.legend(loc="outside right", frameon=False)
    return figure


def main(study: Study) -> None:
    data, step = table(study), study.sized(tiny=96, short=1, full=1)
    task = {"id": "column", "target": "value", "horizon": LENGTH, "lookback": LENGTH, "split": "3:1:1", "step": step}
    task |= {"quantiles": [0.5]}
    runs = {**study.baselines(data, task)}
    runs = {**study.backtests(networks(study), data, task), **runs}
    pairs = [(label, other) for other in ("Seasonal naive", "Ridge") for label in PUBLISHED.index]
    tests = comparisons(runs, [*pairs, ("DLinear", "PatchTST")], squared_error, LENGTH // step)
    study.publish({"Test errors": errors(runs), "Squared error": tests}, {"etth1": by_step(runs)})


if __name__ == "__main__":
    main(Study.from_command_line(__doc__))
