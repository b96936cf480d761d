"""A pool whose workers are on a Ray cluster."""

import logging
import os
import socket
import uuid
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any

from foreloom.core.errors import SettingError
from foreloom.runtime.pool import Pool, Result, Work

_RETRIES = 3
"""Ray reruns a job this many times if its worker or node dies."""
_LOOPBACK = ("localhost", "::1", "[::1]")

_held: dict[str, Any] = {}
"""In a worker process, this holds the shared value of the latest pool."""


def _work(work: Work[Result], token: str, shared: list[Any], job: Any) -> Result:
    import ray

    if token not in _held:
        _held.clear()
        _held[token] = ray.get(shared[0])
    return work(_held[token], job)


def _set_default(name: str, value: str, cleanup: ExitStack) -> None:
    if name not in os.environ:
        os.environ[name] = value
        cleanup.callback(os.environ.pop, name, None)


def _silence(cleanup: ExitStack) -> None:
    """Keep Ray from printing. It writes its notice of a dead node to stdout, whatever `log_to_driver` says."""
    from ray._private import worker

    cleanup.callback(setattr, worker, "_worker_logs_enabled", getattr(worker, "_worker_logs_enabled", True))
    worker._worker_logs_enabled = False
    logger = logging.getLogger("ray")
    cleanup.callback(logger.setLevel, logger.level)
    logger.setLevel(logging.CRITICAL)


def _connect(address: str, cleanup: ExitStack) -> None:
    """Join a running cluster. None is ever started here, so nothing new listens but Ray's driver."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    _set_default("RAY_USAGE_STATS_ENABLED", "0", cleanup)
    if host in _LOOPBACK or host.startswith("127."):  # Read when Ray is imported; keeps it on loopback.
        _set_default("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0", cleanup)
    try:
        import ray
    except ImportError:
        raise SettingError(
            "missing-extra", "`ray` needs the ray extra; install foreloom with it, as in pip install '.[ray]'."
        ) from None
    if ray.is_initialized():
        return
    try:
        # Ray itself would keep trying an absent cluster for many minutes.
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError, OverflowError) as error:
        raise SettingError(
            "ray-unreachable",
            "Cannot join a Ray cluster at {address!r} ({cause}); start it, and give its HOST:PORT.",
            address=address,
            cause=str(error),
        ) from None
    _silence(cleanup)
    cleanup.callback(ray.shutdown)
    try:
        ray.init(address, log_to_driver=False, configure_logging=False)
    except Exception as error:  # Ray reports another version, like much else, as a plain RuntimeError.
        raise SettingError(
            "ray-refused",
            "Cannot join the Ray cluster at {address!r} ({cause}); "
            "use the cluster's own versions of Ray and Python here, and its token if it has one.",
            address=address,
            cause=" ".join(str(error).split()),
        ) from None


class RayPool(Pool):
    """This pool gives each job one CPU of the cluster. `workers` limits how many run at once."""

    def __init__(self, shared: Any, address: str, workers: int | None) -> None:
        with ExitStack() as cleanup:
            _connect(address, cleanup)
            import ray
            from ray import exceptions

            self.lost = (exceptions.WorkerCrashedError, exceptions.NodeDiedError, exceptions.OutOfMemoryError)
            self._workers, self._token, self._shared = workers, uuid.uuid4().hex, [ray.put(shared)]
            self._remote: Any = ray.remote(num_cpus=1, max_retries=_RETRIES)(_work)
            self._running: dict[Future[Any], Any] = {}
            self._cleanup = cleanup.pop_all()

    @property
    def size(self) -> int:
        import ray

        cpus = max(1, int(ray.cluster_resources().get("CPU", 0)))
        return min(cpus, self._workers or cpus)

    def submit(self, work: Work[Result], job: Any) -> "Future[Result]":
        reference = self._remote.remote(work, self._token, self._shared, job)
        future: Future[Result] = reference.future()
        self._running = {each: kept for each, kept in self._running.items() if not each.done()} | {future: reference}
        return future

    def close(self) -> None:
        import ray

        with self._cleanup:
            for future, reference in self._running.items():
                if not future.done():
                    ray.cancel(reference, force=True)
