"""Work on a long table in blocks of rows, which takes little memory and can use every core."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

_Result = TypeVar("_Result")
_ROWS, _MOST_THREADS = 2**17, 8


def blocks(count: int) -> list[slice]:
    """Return the slices that cut this many rows into blocks."""
    return [slice(start, min(start + _ROWS, count)) for start in range(0, count, _ROWS)]


def map_blocks(work: Callable[[slice], _Result], count: int) -> list[_Result]:
    """Return the result of `work` on each block, in order. It runs on as many threads as Arrow uses."""
    if len(parts := blocks(count)) <= 2:
        return list(map(work, parts))
    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        return list(pool.map(work, parts))
