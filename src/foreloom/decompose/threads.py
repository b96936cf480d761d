"""A thread pool whose results come back in order, so that no sum depends on the number of workers."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import Self, TypeVar

from foreloom.decompose.checks import MOST_WORKERS, whole_number
from foreloom.runtime.cores import available_cores

Result = TypeVar("Result")


class Team:
    """A team has up to `workers` threads, which start on first need and stop on leaving the `with` block."""

    def __init__(self, workers: int | None = 1) -> None:
        self.workers = available_cores() if workers is None else whole_number("workers", workers, 1, MOST_WORKERS)
        self._pool = ThreadPoolExecutor(self.workers, thread_name_prefix="foreloom-decompose")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, task: Callable[[slice], Result], parts: Sequence[slice]) -> Iterator[Result]:
        """Yield `task(part)` for each part in order, holding only a few results at a time."""
        if self.workers == 1 or len(parts) < 2:
            yield from map(task, parts)
            return
        pending: deque[Future[Result]] = deque()
        for part in parts:
            pending.append(self._pool.submit(task, part))
            if len(pending) > 2 * self.workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def partition(count: int, most: int) -> list[slice]:
    """Cut `range(count)` into the fewest near-equal slices of at most `most` items, and at least one."""
    parts = -(-count // max(most, 1))
    return [slice(*ends) for ends in pairwise(count * k // max(parts, 1) for k in range(parts + 1))]
