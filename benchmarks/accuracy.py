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
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import NAMES, score
from tasks import FURTHER, MAIN, TASKS

import foreloom as fl

HERE = Path(__file__).resolve().parent


def run(task, windows=None, **options):
    weights = {}

    def fit(training):
        fitted = fl.fit(training, horizon=task.horizon, known=task.known, past=task.past, quantiles=NAMES, **options)
        if (leaderboard := fitted.leaderboard) is not None:
            weights.update(leaderboard[1:].query("weight > 0").set_index("model").weight.to_dict())
        return fitted.predict

    return score(task, fit, windows) | {"weights": weights}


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
