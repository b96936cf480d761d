"""Measure one library, in its own environment: a JSON request on each line in, an answer on each line out."""

import importlib
import json
import logging
import resource
import sys
import time
import warnings
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np
from work import BATCH, Work, generated, rossmann

sys.path.append(str(Path(__file__).resolve().parents[1]))

HISTORY = 2000
GROUP = 8
"""Steps that are timed together, so that work which is done once for several of them is counted."""


def timed(action, repeats):
    """The median of the seconds that `action` takes, and what it last gave."""
    clock = [time.perf_counter()]
    for _ in range(repeats):
        result = action()
        clock.append(time.perf_counter())
    return np.median(np.diff(clock)), result


def fitted_on_history(side, work, later):
    """A briefly trained model of one series, and that series with so many later rows."""
    data = generated(work.inputs, 1, HISTORY + later)
    model = side.Library(replace(data, table=data.table[:HISTORY]), work, lambda: None)
    model.reload()
    return model, data


def training(side, work):
    """Seconds a window: the median over groups of steps after the first, with the library's own batching."""
    clock, work = [], Work(**work)
    side.Library(generated(work.inputs), work, lambda: clock.append(time.perf_counter()))
    assert len(clock) == work.steps
    return np.median(np.diff(clock[GROUP - 2 :: GROUP])) / GROUP / BATCH


def forecast(side, work):
    work = Work(**work)
    model, data = fitted_on_history(side, work, work.horizon)
    history, future = data.table[:HISTORY], data.table[HISTORY:][["unique_id", "ds", *data.known]]
    seconds, made = timed(lambda: model.forecast(history, future), 31)
    assert len(made) == work.horizon
    return seconds


def backtest(side, work, cutoffs):
    work = Work(**work)
    model, data = fitted_on_history(side, work, cutoffs + work.horizon - 1)
    model.backtest(data.table, 100)
    seconds, rows = timed(lambda: model.backtest(data.table, cutoffs), 1)
    assert rows == cutoffs * work.horizon, rows
    return seconds


def memory(side, work):
    """The process's peak in megabytes, imports and the table included."""
    side.Library(rossmann(), Work(**work), lambda: None)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def accuracy(side, task, seconds):
    from scoring import NAMES, score
    from tasks import TASKS

    return score(TASKS[task], lambda training: side.budgeted_tft(TASKS[task], training, NAMES, seconds))


def main():
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    side = importlib.import_module(f"with_{sys.argv[1]}")
    for line in sys.stdin:
        name, arguments = json.loads(line)
        try:
            with redirect_stdout(sys.stderr):
                answer = {"result": globals()[name](side, *arguments)}
        except (RuntimeError, TypeError) as error:  # How a peer's layers refuse bfloat16.
            answer = {"error": str(error)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
