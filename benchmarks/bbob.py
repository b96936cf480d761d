"""Compare GOOSE with random search, TPE and CMA-ES on the 24 BBOB functions in six dimensions.

Needs the `ioh` and `cmaes` packages. Each run is appended to benchmarks/results/ as it ends, and the same command
finishes an interrupted comparison. Delete a method's file to measure it again.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import ioh
import numpy as np
import optuna
from optuna.samplers import BaseSampler, CmaEsSampler, RandomSampler, TPESampler

from foreloom.search import GooseSampler

DIMENSIONS = 6
FUNCTIONS = range(1, 25)
BUDGETS = (372, 60)
NOISE = 0.2  # Under --noisy, the standard deviation of a reading's logarithm.


@dataclass(frozen=True, slots=True)
class Method:
    make: Callable[[int, int], BaseSampler]  # (budget, seed)
    # A method that ignores the budget runs once: its short run is the start of its long one.
    plans_for_budget: bool


def goose(**settings: object) -> Method:
    return Method(lambda budget, seed: GooseSampler(trials=budget, seed=seed, **settings), plans_for_budget=True)


METHODS = {
    "goose": goose(),
    "article": goose(rules="article"),
    "published": goose(rules="published", stages=1),  # The authors' code has no second stage.
    "random": Method(lambda _, seed: RandomSampler(seed=seed), plans_for_budget=False),
    "tpe": Method(lambda _, seed: TPESampler(seed=seed), plans_for_budget=False),
    "cmaes": Method(lambda _, seed: CmaEsSampler(seed=seed), plans_for_budget=False),
}


@dataclass(frozen=True, slots=True)
class Run:
    function: int
    instance: int
    budget: int
    regret: float  # The chosen trial's true value, less the function's minimum.
    seconds_per_trial: float  # Processor time, with Optuna's own work and the function's.


def search(sampler: BaseSampler, function: int, instance: int, budgets: Sequence[int], noisy: bool) -> list[Run]:
    """One study, scored on reaching each budget by the true value of the trial that it takes for its best."""
    problem = ioh.get_problem(function, instance, DIMENSIONS)
    rng = np.random.default_rng([function, instance])
    regrets = []

    def objective(trial: optuna.Trial) -> float:
        regret = problem([trial.suggest_float(f"x{axis}", -5, 5) for axis in range(DIMENSIONS)]) - problem.optimum.y
        regrets.append(regret)
        if not noisy:
            return regret
        early, final = regret * rng.lognormal(sigma=NOISE, size=2)
        trial.report(early, step=1)
        if trial.should_prune():
            raise optuna.TrialPruned
        return final

    study = optuna.create_study(sampler=sampler, pruner=optuna.pruners.MedianPruner())
    started = time.process_time()
    runs = []
    for budget in sorted(budgets):
        study.optimize(objective, n_trials=budget - len(regrets))
        seconds = (time.process_time() - started) / budget
        runs.append(Run(function, instance, budget, regrets[study.best_trial.number], seconds))
    return runs


def measure(method: Method, function: int, instance: int, noisy: bool) -> list[Run]:
    seed = 1000 * function + instance
    studies = [[budget] for budget in BUDGETS] if method.plans_for_budget else [BUDGETS]
    return [
        run
        for budgets in studies
        for run in search(method.make(max(budgets), seed), function, instance, budgets, noisy)
    ]


def load(path: Path) -> list[Run]:
    """The saved runs. A last line that a kill cut short is removed, so that appending is safe."""
    if not path.exists():
        return []
    text = path.read_text()
    whole = text[: text.rfind("\n") + 1]
    if whole != text:
        path.write_text(whole)
    return [Run(**fields) for line in whole.splitlines() for fields in json.loads(line)]


def complete(name: str, instances: range, folder: Path, noisy: bool) -> list[Run]:
    """One method's runs on these instances, measuring those not saved yet."""
    path = folder / f"bbob-{'noisy-' if noisy else ''}{name}.jsonl"
    done = {(run.function, run.instance) for run in load(path)}
    for instance in instances:
        for function in FUNCTIONS:
            if (function, instance) not in done:
                runs = measure(METHODS[name], function, instance, noisy)
                with path.open("a") as file:
                    file.write(json.dumps([asdict(run) for run in runs]) + "\n")
        print(f"{name}: instance {instance} done", file=sys.stderr)
    return [run for run in load(path) if run.instance in instances]


def medians(runs: list[Run], budget: int) -> list[float]:
    return [
        statistics.median(run.regret for run in runs if (run.function, run.budget) == (function, budget))
        for function in FUNCTIONS
    ]


def table(results: dict[str, list[Run]], budget: int) -> str:
    """Median regrets in Markdown, the lowest of each row in bold, and how often the first method is lower."""
    columns = [medians(runs, budget) for runs in results.values()]
    rows = [["Function", *results], ["---", *["---:"] * len(results)]]
    for function, values in zip(FUNCTIONS, zip(*columns, strict=True), strict=True):
        name = ioh.get_problem(function, 1, DIMENSIONS).meta_data.name
        rows.append([f"{function} {name}", *(f"**{v:.3g}**" if v == min(values) else f"{v:.3g}" for v in values)])
    wins = [sum(ours < theirs for ours, theirs in zip(columns[0], other, strict=True)) for other in columns[1:]]
    rows.append([f"Functions where {next(iter(results))} is lower", "", *map(str, wins)])
    if budget == BUDGETS[0]:
        costs = [
            statistics.median(r.seconds_per_trial for r in runs if r.budget == budget) for runs in results.values()
        ]
        rows.append(["Processor ms per trial", *(f"{1000 * cost:.2f}" for cost in costs)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--instances", nargs=2, type=int, default=(1, 10), metavar=("FIRST", "LAST"))
    parser.add_argument("--noisy", action="store_true", help="add noise to every reading, and prune on a first reading")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    options.results.mkdir(parents=True, exist_ok=True)
    instances = range(options.instances[0], options.instances[1] + 1)
    results = {name: complete(name, instances, options.results, options.noisy) for name in options.methods}
    for budget in BUDGETS:
        print(f"\n### {budget} evaluations\n\n{table(results, budget)}")


if __name__ == "__main__":
    main()
