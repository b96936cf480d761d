"""How jobs are handed to workers, and how workers end."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from foreloom.runtime.pool import Pool

ORPHANING = """
import os, time
from foreloom.runtime.executor import _Processes

def as_on_windows(shared, parent):
    os.getppid = lambda: parent
    return os.getpid()

pool = _Processes(None, 2)
print(*pool.map(as_on_windows, [os.getpid()] * 2), flush=True)
pool.submit(lambda shared, job: time.sleep(100), None)
time.sleep(100)
"""


class Threads(Pool):
    size = 2

    def __init__(self):
        self.executor, self.futures = ThreadPoolExecutor(8), []

    def submit(self, work, job):
        assert sum(not each.done() for each in self.futures) < self.size
        self.futures.append(self.executor.submit(work, None, job))
        return self.futures[-1]

    def close(self):
        self.executor.shutdown()


def test_two_slow_fits_run_together_whatever_lies_between_them():
    """A backtest's jobs are a model and its two baselines, at one cutoff after another."""
    together = threading.Barrier(2, timeout=20)

    def work(shared, job):
        if job % 3 == 0:
            together.wait()
        return job

    assert list(Threads().map(work, range(12))) == list(range(12))


def test_only_so_many_results_wait_behind_a_slow_job():
    pool = Threads()

    def work(shared, job):
        limit = time.monotonic() + 20
        while job == 0 and len(pool.futures) < 128 and time.monotonic() < limit:
            time.sleep(0.01)
        time.sleep(0.2 if job == 0 else 0)
        return len(pool.futures)

    assert next(pool.map(work, range(10**6))) == 128


def test_no_job_starts_after_one_has_failed():
    pool = Threads()
    with pytest.raises(ZeroDivisionError):
        list(pool.map(lambda shared, job: time.sleep(0.3 / (1 - job)), range(100)))
    assert len(pool.futures) == 2


def test_workers_end_with_a_killed_parent_where_their_parent_id_never_changes():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, "-c", ORPHANING], **pipes) as parent:
        workers = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        parent.kill()

    def running(worker):
        try:
            return worker.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    limit = time.monotonic() + 30
    while any(map(running, workers)) and time.monotonic() < limit:
        time.sleep(0.05)
    assert [running(worker) for worker in workers] == [False, False]
