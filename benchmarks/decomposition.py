"""CEEMDAN against PyEMD on the Szeged wind speeds, with the same noise, trials, stop rule and cores.

    FORELOOM_DATA=folder python benchmarks/decomposition.py [whole] [causal] [compile] [memory]

The folder holds `szeged_weather.csv.gz`. Both sides draw the same noise from the same seed, inside the timed call, and
each line shows how far their results differ. Times are medians where a call is repeated.
"""

import argparse
import csv
import gzip
import os
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from datetime import datetime
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import PyEMD
from numpy.lib.stride_tricks import sliding_window_view

from foreloom import decompose
from foreloom.core.arrays import Floats
from foreloom.runtime.cores import available_cores

CORES = available_cores()
TRIALS = 100
WINDOW, WINDOW_TRIALS, WINDOW_MODES = 256, 20, 5
SAMPLED_WINDOWS = 60


@cache
def wind() -> Floats:
    if "FORELOOM_DATA" not in os.environ:
        sys.exit("Set FORELOOM_DATA to the folder that holds szeged_weather.csv.gz.")
    with gzip.open(Path(os.environ["FORELOOM_DATA"]) / "szeged_weather.csv.gz", "rt", encoding="utf-8") as file:
        speeds = {
            datetime.strptime(row["Formatted Date"], "%Y-%m-%d %H:%M:%S.%f %z"): float(row["Wind Speed (km/h)"])
            for row in csv.DictReader(file)
        }
    return np.array([speeds[hour] for hour in sorted(speeds)])


def timed(call: Callable[[], Floats], at_least: float = 2.0) -> tuple[float, Floats]:
    """The median seconds of calls repeated for `at_least` seconds, and the last result."""
    seconds: list[float] = []
    while sum(seconds) <= at_least:
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def difference(ours: Floats, theirs: Floats, x: Floats) -> str:
    return f"{np.abs(ours - theirs).max() / x.std():.0e} sd" if ours.shape == theirs.shape else "OTHER SHAPE"


def pyemd_whole(x: Floats, parallel: bool = False) -> Floats:
    return PyEMD.CEEMDAN(trials=TRIALS, seed=0, parallel=parallel, processes=CORES if parallel else None)(x)


def on_every_core(pool: Executor, call: Callable[[Floats], Floats], x: Floats) -> Floats:
    return list(pool.map(call, [x] * CORES))[-1]


def whole() -> None:
    """PyEMD's own pool can be slower than no pool, so the last arrangement gives it a whole process on each core."""
    print(f"\nWhole series, {TRIALS} trials")
    print(f"{'samples':>8}  {'arrangement':<26}{'PyEMD s':>9}{'ours ms':>10}{'ratio':>8}  difference")
    serial, threaded = partial(decompose.ceemdan, workers=1), partial(decompose.ceemdan, workers=CORES)
    with ProcessPoolExecutor(CORES) as processes, ThreadPoolExecutor(CORES) as threads:
        on_every_core(processes, pyemd_whole, wind()[:32])
        arrangements = {
            "one call, 1 core": (pyemd_whole, serial),
            f"one call, {CORES} cores": (partial(pyemd_whole, parallel=True), threaded),
            f"{CORES} calls at once, {CORES} cores": (
                partial(on_every_core, processes, pyemd_whole),
                partial(on_every_core, threads, serial),
            ),
        }
        for n in (256, 2_000, 10_000):
            x = wind()[:n]
            for label, calls in arrangements.items():
                (slow, theirs), (fast, ours) = (timed(partial(call, x)) for call in calls)
                print(f"{n:>8,}  {label:<26}{slow:>9.2f}{fast * 1e3:>10.1f}{slow / fast:>7.0f}×", end="  ")
                print(difference(ours, theirs, x), flush=True)


@cache
def pyemd_noise_modes() -> list[Floats]:
    reference = PyEMD.CEEMDAN(trials=WINDOW_TRIALS, seed=0, parallel=False)
    reference.all_noises = reference.generate_noise(1.0, (WINDOW_TRIALS, WINDOW))
    return reference._decompose_noise()


def pyemd_window(x: Floats, reuse_noise: bool) -> Floats:
    """The last sample of each channel of one window."""
    reference = PyEMD.CEEMDAN(trials=WINDOW_TRIALS, seed=0, parallel=False)
    if reuse_noise:
        reference._decompose_noise = lambda: list(pyemd_noise_modes())
    *modes, residue = reference(x, max_imf=WINDOW_MODES)[:, -1]
    return np.array([*modes, *[0.0] * (WINDOW_MODES - len(modes)), residue])


def causal() -> None:
    x = wind()
    windows = sliding_window_view(x, WINDOW)
    print(f"\nCausal, window {WINDOW}, {WINDOW_TRIALS} trials, {WINDOW_MODES} modes, {CORES} cores")
    seconds, ours = timed(partial(decompose.causal, x, window=WINDOW, trials=WINDOW_TRIALS, modes=WINDOW_MODES), 0)
    rate = len(windows) / seconds
    print(f"ours: all {len(windows):,} windows in {seconds:.1f} s, {rate:,.0f} a second")
    starts = np.linspace(0, len(windows) - 1, SAMPLED_WINDOWS * CORES).astype(int)
    with ProcessPoolExecutor(CORES) as processes:

        def run(reuse_noise: bool, rows: Floats) -> Floats:
            return np.array(list(processes.map(partial(pyemd_window, reuse_noise=reuse_noise), rows)))

        run(True, windows[: 2 * CORES])
        for label, reuse_noise in (("PyEMD", False), ("PyEMD patched to sift its noise once", True)):
            seconds, theirs = timed(partial(run, reuse_noise, windows[starts]), 0)
            print(
                f"{label}: {len(starts)} evenly spaced windows, a process a core, {len(starts) / seconds:.1f} a second;"
                f" ratio {rate * seconds / len(starts):.0f}×; {difference(ours[:, starts + WINDOW - 1].T, theirs, x)}"
            )


def compilation() -> None:
    code = (
        "import time, numpy; from foreloom import decompose; x = numpy.sin(numpy.arange(256.0) ** 2); "
        "start = time.perf_counter(); decompose.ceemdan(x); print(time.perf_counter() - start)"
    )
    print("\nFirst call of ceemdan in a new process, importing numba included")
    with tempfile.TemporaryDirectory() as folder:
        for label in ("empty cache", "cached"):
            seconds = subprocess.check_output(
                [sys.executable, "-c", code], env={**os.environ, "NUMBA_CACHE_DIR": folder}
            )
            print(f"{label}: {float(seconds):.1f} s")


def million(trials: int) -> str:
    x = np.resize(wind(), 1_000_000)
    seconds, parts = timed(partial(decompose.ceemdan, x, trials=trials), 0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{trials} trials: {len(parts)} rows in {seconds:.0f} s, peak resident memory {peak / 1e6:.0f} MB"


def memory() -> None:
    print("\nThe series repeated to a million samples, in a new process")
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        print(process.submit(million, 4).result())


def main() -> None:
    parts = {"whole": whole, "causal": causal, "compile": compilation, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="what to measure; by default everything")
    chosen = parser.parse_args().parts or list(parts)
    if set(chosen) - set(parts):
        parser.error(f"choose from {', '.join(parts)}")
    print(f"{platform.machine()}, {CORES} cores, Python {platform.python_version()}, PyEMD {PyEMD.__version__}")
    decompose.ceemdan(wind()[:WINDOW])
    for name in chosen:
        parts[name]()


if __name__ == "__main__":
    main()
