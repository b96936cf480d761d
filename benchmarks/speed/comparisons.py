"""Each comparison yields rows of (work, unit, target, foreloom's cost, the others' costs). Lower costs are better."""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
from libraries import HERE, PEERS
from work import Work, generated

TFT = Work("tft", width=64, lookback=168, horizon=24, steps=15, inputs=5)
DEFAULT_TFT = replace(TFT, width=32, heads=2, lookback=48)
CUTOFFS = 5000
PEER_SECONDS, BUDGETS = 120, (2, 4, 8, 16, 24, 48, 120)


def _training(libraries, title, target, work, peers):
    return title, "windows/s", target, *libraries.contest(peers, "training", work)


def tft(libraries):
    for width, inputs in [(64, 5), (160, 5), (64, 20)]:
        work = replace(TFT, width=width, inputs=inputs)
        yield _training(libraries, f"TFT training, width {width}, {inputs} inputs", 3, work, PEERS)


def networks(libraries):
    """At foreloom's default sizes for hourly data, on the target alone, which is all that some peers take."""
    import foreloom as fl

    both = ["darts", "neuralforecast"]
    for spec, peers in [
        (fl.models.LSTM(), PEERS), (fl.models.Transformer(), both), (fl.models.PatchTST(), both[1:]),
        (fl.models.DLinear(), both), (fl.models.Autoformer(), both[1:]), (fl.models.FEDformer(), both[1:]),
    ]:  # fmt: skip
        work = Work(spec.name, spec.width, lookback=48, horizon=24, steps=87, heads=spec.heads, layers=spec.layers)
        yield _training(libraries, f"{type(spec).__name__} training", 2, work, peers)


def presets(libraries):
    for work in [
        Work("transformer-lstm", width=128, layers=3, lookback=48, horizon=1, steps=23, inputs=23, preset="paper"),
        Work("cnn-transformer", width=512, layers=2, lookback=96, horizon=1, steps=15, inputs=23, preset="paper"),
    ]:
        yield _training(libraries, f"{work.model} training, paper preset", 2, work, ["stock_torch"])


def accuracy(libraries):
    """The bar is the lower of the peer's loss in this run and its recorded one, which had early stopping."""
    recorded = pd.read_csv(HERE.parent / "peer_losses.csv", index_col="task").neuralforecast_tft
    for task in ("szeged_wind", "price_de", "electricity"):
        peer = libraries.ask("neuralforecast", "accuracy", task, PEER_SECONDS)["loss"]
        bar = min(peer, recorded[task])
        for budget in BUDGETS:
            if (ours := libraries.ask("foreloom", "accuracy", task, budget))["loss"] <= bar:
                break
        title = f"Time to a loss of {bar:.3f} on {task} (the peer {peer:.3f} in this run, foreloom {ours['loss']:.3f})"
        yield (
            title,
            "s",
            5,
            ours["fit_seconds"] if ours["loss"] <= bar else float("inf"),
            {"neuralforecast": PEER_SECONDS},
        )


def _in_use(libraries, title, unit, measurement, *arguments):
    for work in (replace(DEFAULT_TFT, steps=3), replace(TFT, steps=3)):
        ours, others = libraries.contest(PEERS, measurement, work, *arguments)
        yield f"{title}, width {work.width}, look-back {work.lookback}", unit, 10, ours, others


def backtest(libraries):
    return _in_use(libraries, f"Backtest of a fitted TFT, {CUTOFFS:,} cutoffs", "s", "backtest", CUTOFFS)


def forecast(libraries):
    return _in_use(libraries, "One forecast from a loaded TFT", "ms", "forecast")


def memory(libraries):
    work, peaks = replace(DEFAULT_TFT, lookback=84, horizon=42, steps=30), {}
    for library in ("foreloom", *PEERS):
        libraries.close()
        peaks[library] = libraries.ask(library, "memory", work)
    yield "Peak memory, TFT on all Rossmann stores", "MB", 2, peaks.pop("foreloom"), peaks


def _process_seconds(*command):
    """The best of up to four runs, so that the caches are warm. No further run starts after 15 s."""
    seconds = []
    while len(seconds) < 4 and sum(seconds) < 15:
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def start(libraries):
    command = Path(sys.executable).with_name("foreloom")
    pandas = {"import pandas": _process_seconds(sys.executable, "-c", "import pandas")}
    yield "foreloom --help", "s", 1, _process_seconds(command, "--help"), pandas
    yield "import foreloom", "s", 1, _process_seconds(sys.executable, "-c", "import foreloom"), pandas
    peer = {"import neuralforecast": _process_seconds(libraries.peer_python, "-c", "import neuralforecast")}
    with tempfile.TemporaryDirectory() as folder:
        generated(1, 1, 100_000).table.to_csv(table := Path(folder) / "generated.csv", index=False)
        ridge, capped = ["forecast", "--model", "ridge", "--horizon", "24"], ["decompose", "--set", "sifts=10"]
        for verb, *options in (ridge, ["inspect"], capped, ["decompose"]):
            title = " ".join([verb, *options[:2], "on 100,000 rows"])
            yield title, "s", 2, _process_seconds(command, verb, table, *options), peer


ALL = {each.__name__: each for each in (tft, networks, presets, accuracy, backtest, forecast, memory, start)}
