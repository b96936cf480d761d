"""Pools that run jobs in this process or in local ones, and the choice between them and a Ray cluster."""

import multiprocessing
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from foreloom.runtime.cores import available_cores
from foreloom.runtime.pool import Pool, Result, Work


class _Here(Pool):
    """This pool runs each job at once, in the calling process."""

    size = 1

    def __init__(self, shared: Any) -> None:
        self.shared = shared

    def submit(self, work: Work[Result], job: Any) -> "Future[Result]":
        future: Future[Result] = Future()
        future.set_result(work(self.shared, job))
        return future

    def close(self) -> None:
        self.shared = None


_held: list[Any] = []
"""In a worker process, this list holds the shared value."""


def _start_worker(shared: Any, lifeline: Any) -> None:
    """Keep the shared value in a new worker, and make the worker end with its parent."""

    def follow_parent() -> None:
        """Exit when the pipe closes. A parent that is killed cannot tell its workers to stop, but its pipes close."""
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    _held.append(shared)
    threading.Thread(target=follow_parent, daemon=True).start()


def _work(work: Work[Result], job: Any) -> Result:
    return work(_held[0], job)


class _Processes(Pool):
    """This pool has an executor for each worker process, so that a worker's death breaks only its own job."""

    def __init__(self, shared: Any, workers: int) -> None:
        from loky import BrokenProcessPool

        self.lost = (BrokenProcessPool,)
        self.shared = shared
        threads = str(max(1, available_cores() // workers))
        self.environment = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), threads)
        self.lifeline, self.parents_end = multiprocessing.Pipe(duplex=False)
        self.executors = [self._executor() for _ in range(workers)]
        self.futures: list[Future[Any] | None] = [None] * workers

    def _executor(self) -> Any:
        from loky import ProcessPoolExecutor

        return ProcessPoolExecutor(
            1, initializer=_start_worker, initargs=(self.shared, self.lifeline), env=self.environment
        )

    @property
    def size(self) -> int:
        return len(self.executors)

    def submit(self, work: Work[Result], job: Any) -> "Future[Result]":
        free = next(i for i, future in enumerate(self.futures) if future is None or future.done())
        try:
            future: Future[Result] = self.executors[free].submit(_work, work, job)
        except self.lost:
            self.executors[free] = self._executor()
            future = self.executors[free].submit(_work, work, job)
        self.futures[free] = future
        return future

    def close(self) -> None:
        for executor in self.executors:
            executor.shutdown(kill_workers=True)
        self.lifeline.close()
        self.parents_end.close()


@contextmanager
def open_pool(shared: Any, workers: int | None, ray: str | None) -> Iterator[Pool]:
    """Yield a pool, and close it afterwards. Local workers share the cores, and are never more than the cores."""
    pool: Pool
    if ray is not None:
        from foreloom.runtime.ray_cluster import RayPool

        pool = RayPool(shared, ray, workers)
    else:
        count = min(workers or 1, available_cores())
        pool = _Processes(shared, count) if count > 1 else _Here(shared)
    try:
        yield pool
    finally:
        pool.close()
