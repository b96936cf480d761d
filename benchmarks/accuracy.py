"""Accuracy on real tasks, as a share of seasonal naive's loss.

    FORELOOM_DATA=folder python benchmarks/accuracy.py [--model auto] [--budget 120] [--no-pretrained] [TASK ...]

A model is fitted once, on the rows before the first test window. For each window it then gets the history so far and
the known columns' future. The loss is the scaled quantile loss over the levels 0.1 to 0.9. A task may be `main` (the
default), `further` or a name in tasks.py. Results are appended to benchmarks/results/accuracy.jsonl as they come.
peer_losses.csv holds other libraries' recorded results; docs/performance.md says how they were run.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm
from tasks import FURTHER, KEYS, MAIN, TASKS

import foreloom as fl

HERE = Path(__file__).resolve().parent
LEVELS = np.arange(1, 10) / 10
NAMES = [str(level) for level in LEVELS]


def reference(history, task):
    """(series × horizon, levels) Seasonal naive, with the Gaussian intervals of a seasonal random walk."""
    cycles, phases = np.divmod(np.arange(task.horizon), task.season)
    forecasts = []
    for _, y in history.groupby("unique_id").y:
        deviation = np.sqrt(y.diff(task.season).pow(2).mean() * (cycles + 1))
        last_season = y.ffill().to_numpy()[-task.season :]
        forecasts.append(last_season[phases, None] + np.outer(deviation, norm.ppf(LEVELS)))
    return np.concatenate(forecasts)


def scaled_loss(truth, quantiles, scales):
    errors = truth.y.to_numpy()[:, None] - quantiles
    losses = pd.Series(2 * (errors * (LEVELS - (errors < 0))).mean(axis=1), truth.unique_id)
    return (losses.groupby(level=0).mean() / scales[scales > 0]).mean()


def run(task, windows=None, **options):
    table, held_back = task.table(), task.steps_held_back()
    to_end = table.groupby("unique_id").cumcount(ascending=False)
    training = table[to_end >= held_back[0]]
    scales = training.y.groupby(training.unique_id).diff(task.season).abs().groupby(training.unique_id).mean()
    scales = scales * 0 + scales.mean() if task.one_scale else scales

    started = time.perf_counter()
    fitted = fl.fit(training, horizon=task.horizon, known=task.known, past=task.past, quantiles=NAMES, **options)
    fit_seconds, predict_seconds, made = time.perf_counter() - started, 0.0, []
    for steps in held_back[:windows]:
        history, truth = table[to_end >= steps], table[to_end.between(steps - task.horizon, steps - 1)]
        started = time.perf_counter()
        forecast = fitted.predict(history, truth[[*KEYS, *task.known]])
        predict_seconds += time.perf_counter() - started
        made.append((truth, truth[KEYS].merge(forecast)[NAMES].to_numpy(), reference(history, task)))
    truths, *forecasts = zip(*made, strict=True)
    truth, (own, simple) = pd.concat(truths), map(np.concatenate, forecasts)
    counted = truth.y.notna() & (truth.y != 0)  # A zero lies on the bound that no forecast passes.
    leaderboard = fitted.leaderboard
    return {
        "loss": scaled_loss(truth, own, scales) / scaled_loss(truth, simple, scales),
        "coverage": truth.y.between(own[:, 0], own[:, -1])[counted].mean(),
        "fit_seconds": fit_seconds,
        "predict_seconds": predict_seconds,
        "weights": None
        if leaderboard is None
        else leaderboard[1:].query("weight > 0").set_index("model").weight.to_dict(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=["main"])
    parser.add_argument("--model", default="auto")
    parser.add_argument("--budget", type=float)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--windows", type=int, help="Only the first so many of each task's.")
    parser.add_argument("--no-pretrained", action="store_true", help="Run as if that extra were not installed.")
    arguments = vars(parser.parse_args())
    groups = {"main": MAIN, "further": FURTHER}
    names = [name for each in arguments.pop("tasks") for name in groups.get(each, [each])]
    if hidden := arguments.pop("no_pretrained"):
        sys.modules["chronos"] = None

    (HERE / "results").mkdir(exist_ok=True)
    results = {}
    for name in names:
        results[name] = run(TASKS[name], **arguments)
        line = json.dumps({"task": name, "no_pretrained": hidden} | arguments | results[name])
        print(line, file=sys.stderr, flush=True)
        with (HERE / "results" / "accuracy.jsonl").open("a") as log:
            print(line, file=log)
    table = pd.DataFrame.from_dict(results, orient="index").drop(columns="weights")
    table = pd.read_csv(HERE / "peer_losses.csv", index_col="task").reindex(names).join(table)
    losses = table.loc[:, :"loss"]
    table.loc["all"] = {
        **np.exp(np.log(losses).mean(skipna=False)),
        "coverage": table.coverage.mean(),
        **table[["fit_seconds", "predict_seconds"]].sum(),
    }
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
