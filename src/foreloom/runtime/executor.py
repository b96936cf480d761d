"""Running jobs here, in local processes, or on a Ray cluster, behind one interface."""

import multiprocessing
import os
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from foreloom.core.errors import SettingError
from foreloom.decompose.threads import available_cores

Result = TypeVar("Result")
Work = Callable[[Any, Any], Result]
"""A module-level function of the pool's shared value and one job."""
_MOST_AHEAD = 64
"""For each worker, how many results may wait for that of an earlier job."""


class Pool(ABC):
    """The shared value reaches each worker once, and lives on there between jobs."""

    lost: tuple[type[BaseException], ...] = ()
    """What a job's future raises if its worker died."""

    @property
    @abstractmethod
    def size(self) -> int:
        """How many jobs to keep in flight."""

    @abstractmethod
    def submit(self, work: Work[Result], job: Any) -> "Future[Result]":
        """Start a job. At most `size` may be unfinished."""

    @abstractmethod
    def close(self) -> None:
        """End all workers' jobs now."""

    def map(self, work: Work[Result], jobs: Iterable[Any]) -> Iterator[Result]:
        """Yield the results in order. A job is drawn whenever any worker comes free, until one has failed."""
        pending: deque[Future[Result]] = deque()
        try:
            for job in jobs:
                pending.append(self.submit(work, job))
                if len(running := [each for each in pending if not each.done()]) >= self.size:
                    wait(running, return_when=FIRST_COMPLETED)
                if any(each.done() and each.exception() for each in pending):
                    break
                while pending and (pending[0].done() or len(pending) >= _MOST_AHEAD * self.size):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except self.lost:
            raise SettingError("A worker died, probably for lack of memory; use fewer --workers.") from None


class _Here(Pool):
    def __init__(self, shared: Any) -> None:
        self.shared = shared

    @property
    def size(self) -> int:
        return 1

    def submit(self, work: Work[Result], job: Any) -> "Future[Result]":
        future: Future[Result] = Future()
        future.set_result(work(self.shared, job))
        return future

    def close(self) -> None:
        self.shared = None


_held: list[Any] = []
"""In a worker process, the shared value."""


def _start_worker(shared: Any, lifeline: Any) -> None:
    def follow_parent() -> None:
        """A parent that is killed cannot tell its workers to stop, but every system closes its end of a pipe."""
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    _held.append(shared)
    threading.Thread(target=follow_parent, daemon=True).start()


def _work(work: Work[Result], job: Any) -> Result:
    return work(_held[0], job)


class _Processes(Pool):
    """One executor for each worker, so that a worker's death breaks only its own job."""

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
    """Local workers share the cores among them, and are never more than the cores."""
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
