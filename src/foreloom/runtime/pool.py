"""The interface of a pool of workers, and how jobs are handed to them."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

from foreloom.core.errors import SettingError

Result = TypeVar("Result")
Work = Callable[[Any, Any], Result]
"""Work is a module-level function of the pool's shared value and one job."""
_MOST_AHEAD = 64
"""This many results for each worker may wait for that of an earlier job."""


class Pool(ABC):
    """A pool runs jobs on workers. Its shared value reaches each worker once, and stays there between jobs."""

    lost: tuple[type[BaseException], ...] = ()
    """The errors that a job's future raises if its worker died."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of jobs to keep in flight."""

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
            raise SettingError(
                "worker-died", "A worker died, probably for lack of memory; use fewer `workers`."
            ) from None
