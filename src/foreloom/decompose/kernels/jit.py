"""How the kernels are compiled: serial, free of the GIL, and cached where a cache can be written."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

_SERIAL = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER = {"_nrt": False, "no_cpython_wrapper": True, **_SERIAL}

# Neither set of liberties changes the meaning of infinities or NaN.
_FUSE = {"contract"}
_REORDER = {"contract", "reassoc", "nsz"}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Its sums may be reordered, so that they vectorise."""
    try:
        return cast(Function, njit(cache=True, fastmath=_REORDER, **_SERIAL)(function))
    except RuntimeError:  # numba found no directory to write its cache in.
        return cast(Function, njit(fastmath=_REORDER, **_SERIAL)(function))


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It cannot allocate, and so pays for no reference counting."""
    return cast(Function, njit(fastmath=_FUSE, **_INNER)(function))


def summing_step(function: Function) -> Function:
    """Compile a `step` whose sums may be reordered."""
    return cast(Function, njit(fastmath=_REORDER, **_INNER)(function))
