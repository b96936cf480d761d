"""The search on the appliances data: its time and result, and what stopping trials early saves.

    FORELOOM_DATA=folder python benchmarks/tuning.py full     # 372 trials, then three seeds beside the article's
    FORELOOM_DATA=folder python benchmarks/tuning.py early    # a smaller search, with and without early stopping

Each result is printed as it comes. Studies are kept in benchmarks/results/; delete them to time a search afresh.
"""

import argparse
import os
import time
from pathlib import Path

import pandas as pd

import foreloom as fl

RESULTS = Path(__file__).resolve().parent / "results"
TASK = {"target": "Appliances", "horizon": 1, "lookback": 48}
SEEDS = (0, 1, 2)
WORKERS = 2


def timed_search(data, name, **options):
    """The search, and the seconds until it had chosen its settings and scored them on the test period."""
    started = time.perf_counter()
    result = fl.tune(data, study=RESULTS / f"{name}.study", **{"workers": WORKERS} | TASK | options)
    return result, time.perf_counter() - started


def full(data):
    # The article trains on the squared error, so the search does too.
    result, seconds = timed_search(data, "full", model="transformer-lstm", trials=372, set={"loss": "mse"})
    print(result, f"{seconds:.0f} s in all; {result.trials.seconds.sum():.0f} s of short trials", sep="\n", flush=True)
    models = [result.spec, fl.models.TransformerLSTM(preset="paper"), fl.models.TransformerLSTM(loss="mse")]
    for seed in SEEDS:
        scores = fl.backtest(data, models=models, split="7:2:1", seed=seed, **TASK).scores
        scores.loc[:2, "model"] = ["tuned", "the article's", "defaults"]
        print(f"seed {seed}", scores[["model", "rmse", "mae", "r2"]].to_string(index=False), sep="\n", flush=True)


def early(data):
    data = pd.read_csv(data, skipinitialspace=True).tail(4000)
    for seed in SEEDS:
        for kind in ("early", "in full"):
            options = {"model": "lstm", "trials": 36, "workers": 1, "seed": seed, "full_trials": kind == "in full"}
            result, seconds = timed_search(data, f"{kind} {seed}", **options)
            print(f"seed {seed}, {kind}: validation loss {result.loss:.4f} in {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["full", "early"])
    part = {"full": full, "early": early}[parser.parse_args().part]
    RESULTS.mkdir(exist_ok=True)
    part(Path(os.environ["FORELOOM_DATA"]) / "appliances_energy.csv.gz")
