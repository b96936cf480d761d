"""Keeping freed memory at hand while a network runs batch after batch."""

import ctypes
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_LARGEST_BLOCK = 2**25
"""By themselves, glibc's thresholds rise to this many bytes and twice this, which is where they are left."""
_GLIBC = sys.platform == "linux" and platform.libc_ver()[0] == "glibc"


@contextmanager
def keeping_heap() -> Iterator[None]:
    """Keep freed memory in the process during the block.

    Otherwise glibc gives each batch's memory back to the system and faults it in again, which can double a step's time.
    """
    if not _GLIBC:
        yield
        return
    library = ctypes.CDLL(None)
    library.mallopt(_MMAP_THRESHOLD, _LARGEST_BLOCK)
    library.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        library.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_BLOCK)
