"""Feed seeded, mutated inputs to foreloom under a cap on time and memory, and list those that it mishandles.

    python tests/fuzz/run.py tables|models FIRST LAST

Each input must end in a result or a foreloom error. A crash or a hang takes only its own input with it.
"""

import faulthandler
import importlib
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

SECONDS = 30
"""Of processor time for one input, so a busy machine changes nothing."""
GROWTH_KB, ADDRESS_SPACE = 700 * 2**10, 12 * 2**30


def peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (1024 if sys.platform == "darwin" else 1)


def work(kind: str, first: int, last: int) -> None:
    """Print each seed before it is tried, and then how it ended."""
    from foreloom import ForeloomError

    sys.path.insert(1, str(Path(__file__).parent.parent))
    warnings.simplefilter("ignore")
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    attempt = importlib.import_module(f"mutated_{kind}").attempt
    for seed in range(first, last):
        print("\n@", seed, end=" ", flush=True)
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        before = peak()
        try:
            attempt(random.Random(seed))
            outcome = "result"
        except ForeloomError:
            outcome = "refused"
        except BaseException as error:  # A panic in a Rust library is no Exception.
            frames = traceback.extract_tb(error.__traceback__)
            at = [each for each in frames if "foreloom" in Path(each.filename).parts] or frames
            outcome = f"{Path(at[-1].filename).name}:{at[-1].lineno} {error!r:.150}"
        print(outcome if peak() - before < GROWTH_KB else f"took {(peak() - before) >> 10} MB", end="", flush=True)


def outcomes(kind: str, first: int, last: int) -> dict[int, str]:
    """For each seed, "result", "refused", or what went wrong."""
    found: dict[int, str] = {}
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    with tempfile.TemporaryDirectory() as folder:
        while (start := first + len(found)) < last:
            command = [sys.executable, Path(__file__).resolve(), kind, str(start), str(last), "work"]
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
            )
            assert "\n@ " in done.stdout, done.stderr
            for line in done.stdout.split("\n@ ")[1:]:
                seed, _, outcome = line.partition(" ")
                found[int(seed)] = outcome.rpartition("\n")[2] or f"died with status {done.returncode}"
    return found


if __name__ == "__main__":
    kind, first, last = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    if sys.argv[4:]:
        work(kind, first, last)
    else:
        found = outcomes(kind, first, last)
        faults = {seed: outcome for seed, outcome in found.items() if outcome not in ("result", "refused")}
        for seed, outcome in faults.items():
            print(seed, outcome)
        results = list(found.values()).count("result")
        print(f"{results} results, {len(found) - results - len(faults)} refusals, {len(faults)} faults")
        sys.exit(bool(faults))
