"""How the kernels are compiled: serial, free of the GIL, and cached where a cache can be written."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums and fused multiply-adds let loops vectorise. Infinities and NaN keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    try:
        return cast(Function, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # numba found no directory to write its cache in.
        return cast(Function, njit(**_OPTIONS)(function))


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It cannot allocate, and so pays for no reference counting."""
    return cast(Function, njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function))
