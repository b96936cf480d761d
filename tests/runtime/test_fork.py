"""A process that has used a model on two threads can fork, as web servers and `multiprocessing` do."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and GNU OpenMP")
FORKING = """
import os, signal, sys
import numpy as np, pandas as pd
import foreloom as fl

def in_child(work):
    if not (child := os.fork()):
        signal.alarm(100)
        work()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

steps = np.arange(120)
table = pd.concat(pd.DataFrame({"unique_id": i, "ds": steps, "y": 9 + np.sin(steps + i)}) for i in range(2))
table.to_csv("table.csv", index=False)
"""
MODELS = """
import torch

for name, settings in [
    ("lightgbm", {"max_trees": 2, "rows": 200}),
    ("lstm", {"max_steps": 2, "precision": "float32"}),
    ("emd-ridge", {"lookback": 16}),
    ("chronos2", {"judged": 1, "lookback": 32}),
]:
    if name in sys.argv:
        model = fl.fit("table.csv", horizon=2, model=name, set=settings)
        model.save("m.foreloom")
        loaded = fl.load("m.foreloom")
        in_child(lambda: loaded.predict("table.csv").to_pickle("after-load"))
        expected = loaded.predict("table.csv")
        in_child(lambda: loaded.predict("table.csv").to_pickle("after-predict"))
        for path in ("after-load", "after-predict"):
            pd.testing.assert_frame_equal(pd.read_pickle(path), expected)
        print(name)
in_child(lambda: os.write(1, b"%d" % torch.get_num_threads()))
"""
OLD_RUNTIME = """
import types, torch
from foreloom.runtime import openmp

old = [types.SimpleNamespace(omp_set_num_threads=each.omp_set_num_threads) for each in openmp._gnu_runtimes()]
openmp._gnu_runtimes = lambda: old
torch.ones(10**6).sum()
in_child(lambda: os.write(1, b"%d %d" % (torch.ones(10**6).sum(), torch.get_num_threads())))
"""


def run(script, folder, *arguments):
    environment = os.environ | {"OMP_NUM_THREADS": "2", "MKL_DYNAMIC": "false", "OMP_WAIT_POLICY": "passive"}
    command = [sys.executable, "-u", "-c", FORKING + script, *arguments]
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            printed = process.communicate(timeout=400)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == 0
    return printed.split()


@pytest.mark.parametrize("names", [["lightgbm", "lstm", "emd-ridge"], ["chronos2"]], ids=["trained", "chronos2"])
def test_a_forked_child_repeats_the_forecast_and_keeps_both_threads(names, tmp_path):
    assert run(MODELS, tmp_path, *names) == [*names, "2"]


def test_a_child_keeps_to_one_thread_if_the_runtime_cannot_stop_its_threads(tmp_path):
    assert run(OLD_RUNTIME, tmp_path) == ["1000000", "1"]
