"""Every verb and model on generated tables of extreme shapes, and on a tenth of each.

    python benchmarks/scaling.py [--via python] [--via command] [--shape NAME] [--no-tenths] [CASE ...]

A case is `verbs`, `models` or one name from either. Each runs in a process of its own. Through Python it starts from a
frame, with the libraries imported, and memory is what it adds. Through the command line it is the whole process, from a
CSV file. Results are appended to benchmarks/results/scaling.jsonl as they come. It needs Linux.
"""

import argparse
import importlib
import itertools
import json
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import foreloom as fl

HERE = Path(__file__).resolve().parent
MOST_SECONDS = 60
SHAPES = {
    "tiny": [(1, 200, 0)],
    "long": [(1, 100_000, 0), (1, 1_000_000, 0)],
    "wide": [(1, 10_000, 20), (1, 10_000, 200)],
    "many": [(5_000, 40, 0), (50_000, 40, 0)],
}
"""Series, steps and covariates."""

RIDGE = {"horizon": 6, "model": "ridge"}
VERBS = {
    "inspect": ("inspect", {}),
    "fit": ("fit", RIDGE | {"save": "model.foreloom"}),
    "predict": ("predict", {"out": "out.csv"}),
    "future": ("future", {"out": "out.csv"}),
    "explain": ("explain", {"budget": 20}),
    "export": ("export", {"onnx": "model.onnx"}),
    "forecast-report": ("forecast", RIDGE | {"out": "out.csv", "report": "report.html"}),
    "backtest": ("backtest", RIDGE),
    "backtest-report": ("backtest", RIDGE | {"report": "report.html"}),
    "tune": ("tune", RIDGE | {"trials": 3, "study": "search.study"}),
    "decompose": ("decompose", {"set": {"trials": 4, "sifts": 10}, "out": "out.parquet"}),
    "decompose-causal": ("decompose", {"method": "emd", "causal": 32, "out": "out.parquet"}),
    "audit": ("audit", RIDGE | {"model": "emd-ridge", "windows": 3, "set": {"sifts": 10}}),
}
OF_A_MODEL = ("predict", "future", "explain", "export")
"""These use the model that `fit` saved."""
NETWORKS = "lstm gru bilstm tcn transformer transformer-lstm cnn-transformer tft dlinear patchtst autoformer fedformer"
SETTINGS = (
    {name: {} for name in ("naive", "seasonal-naive", "ets", "theta", "ridge", "emd-ridge")}
    | {name: {"set": {"max_steps": 20}} for name in NETWORKS.split()}
    | {name: {"budget": 10} for name in ("lightgbm", "chronos2", "auto")}
)
MODELS = {name: ("forecast", {"horizon": 6, "model": name, "out": "out.csv"} | more) for name, more in SETTINGS.items()}


def generate(series, steps, covariates):
    rng, rows = np.random.default_rng(1), series * steps
    table = pd.DataFrame(rng.normal(size=(rows, covariates)).round(4)).add_prefix("x")
    times = pd.date_range("2000-01-01", periods=steps, freq="MS" if series > 1 else "10min")
    wander = np.convolve(rng.normal(size=rows), np.ones(50) / 9, "same")
    season = np.sin(np.tile(np.arange(steps), series) * 2 * np.pi / (12 if series > 1 else 144))
    y = 10 + season + wander + rng.normal(0, 0.3, rows) + table.iloc[:, :3].sum(axis=1).shift(fill_value=0) / 4
    return table.assign(unique_id=np.arange(series).repeat(steps), ds=np.tile(times, series), y=y.round(4))


def through_python(verb, options):
    table = pd.read_parquet("table.parquet")
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    held, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    if verb in OF_A_MODEL:
        arguments, options = ([options["onnx"]], {}) if verb == "export" else ([table], options)
        getattr(fl.load("model.foreloom"), verb)(*arguments, **options)
    else:
        result = getattr(fl, {"decompose": "components"}.get(verb, verb))(table, **options)
        getattr(result, "scores", None)  # They are worked out when first read.
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - held


def through_command(verb, options):
    words = [verb, *["model.foreloom"] * (verb in OF_A_MODEL), *["table.csv"] * (verb != "export")]
    for name, value in options.items():
        values = [f"{key}={each}" for key, each in value.items()] if name == "set" else [value]
        words += [f"--{name}={each}" for each in values]
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "foreloom", *words], capture_output=True, timeout=MOST_SECONDS - 1)
    if done.returncode:
        raise RuntimeError(done.stderr.decode()[-500:])
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss


def write_table(size, formats):
    table = generate(*size)
    table.to_parquet("table.parquet")
    if "command" in formats:
        table.to_csv("table.csv", index=False)


def give_up(*_):
    raise TimeoutError(f"over {MOST_SECONDS} s")


def measured(function, *arguments):
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(MOST_SECONDS)
    Path("search.study").unlink(missing_ok=True)
    try:
        seconds, kilobytes = function(*arguments)
    except Exception as error:
        return {"failure": str(error)}
    return {"seconds": round(seconds, 3), "megabytes": kilobytes // 1024}


def apart(function, *arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(function, arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=["verbs", "models"])
    parser.add_argument("--via", action="append", choices=["python", "command"])
    parser.add_argument("--shape", action="append", choices=SHAPES)
    parser.add_argument("--no-tenths", action="store_true", help="Only the full size of each shape.")
    arguments = parser.parse_args()
    sizes = {shape: SHAPES[shape][-1 if arguments.no_tenths else 0 :] for shape in arguments.shape or SHAPES}
    names = [name for each in arguments.cases for name in {"verbs": VERBS, "models": MODELS}.get(each, [each])]
    routes = {via: globals()[f"through_{via}"] for via in arguments.via or ["python", "command"]}
    for module in ("foreloom.api.fit", "foreloom.models.neural.fitted", "matplotlib.figure", "numba", "optuna"):
        importlib.import_module(module)
    warnings.simplefilter("ignore")
    (HERE / "results").mkdir(exist_ok=True)
    lines = []
    with tempfile.TemporaryDirectory() as folder, (HERE / "results" / "scaling.jsonl").open("a") as log:
        os.chdir(folder)
        for shape, size in [(each, size) for each in sizes for size in sizes[each]]:
            apart(write_table, size, list(routes))
            for name, via in itertools.product(names, routes):
                result = apart(measured, routes[via], *(VERBS | MODELS)[name])
                lines.append({"case": name, "via": via, "shape": shape, "tenth": size != SHAPES[shape][-1]} | result)
                for stream in (log, sys.stderr):
                    print(json.dumps(lines[-1]), file=stream, flush=True)
    table = pd.DataFrame(lines).set_index(["tenth", "via", "case", "shape"])[["seconds", "megabytes"]]
    full, tenth = table.loc[False], table[table.index.get_level_values("tenth")].droplevel("tenth")
    # Smaller costs than these are mostly noise.
    print(full.join((full / tenth.clip(lower=[0.05, 20])).add_suffix(" growth")).round(1).to_string())


if __name__ == "__main__":
    main()
