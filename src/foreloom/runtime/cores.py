"""How many cores a process may use."""

import os


def available_cores() -> int:
    """Return how many cores this process may run on, or its share of them where `OMP_NUM_THREADS` sets one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(share)) if share.isdecimal() and int(share) else cores
