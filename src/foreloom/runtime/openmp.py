"""Keeping the OpenMP runtimes of PyTorch and LightGBM safe across a fork, and from each other.

Importing this module registers its fork handlers, and imports neither library.
"""

import ctypes
import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from foreloom.core.errors import SettingError

_SOFT_PAUSE = 1
"""This is OpenMP's `omp_pause_soft`, which keeps the runtime's settings."""


def _gnu_runtimes() -> list[ctypes.CDLL]:
    """Return each copy of GNU OpenMP in this process. Wheels bring their own, under various names."""
    runtimes = []
    with suppress(OSError):
        lines = Path("/proc/self/maps").read_bytes().splitlines()
        for path in {line.split(maxsplit=5)[-1] for line in lines if b"/libgomp" in line}:
            with suppress(OSError):
                runtimes.append(ctypes.CDLL(os.fsdecode(path), os.RTLD_NOLOAD))
    return runtimes


def _stop_idle_threads() -> None:
    """Stop GNU OpenMP's threads, which a forked child would wait for without end. Each process then starts its own."""
    for runtime in _gnu_runtimes():
        if hasattr(runtime, "omp_pause_resource_all"):
            runtime.omp_pause_resource_all(_SOFT_PAUSE)


def _avoid_lost_threads() -> None:
    """Keep a child to one thread if its runtime is older than GCC 9, and so could not stop the parent's threads."""
    for runtime in _gnu_runtimes():
        if not hasattr(runtime, "omp_pause_resource_all"):
            runtime.omp_set_num_threads(1)
            if torch := sys.modules.get("torch"):
                torch.set_num_threads(1)


if sys.platform == "linux":  # LLVM's runtime, which macOS uses, has fork handlers of its own.
    os.register_at_fork(before=_stop_idle_threads, after_in_child=_avoid_lost_threads)


def _runtimes_clash() -> bool:
    """Return whether PyTorch brings another runtime than LightGBM's, as its wheel for macOS does.

    The loader there binds some functions of the later runtime to the earlier one, so the later one's threads crash.
    """
    torch = find_spec("torch") if sys.platform == "darwin" else None
    return bool(torch and torch.origin and (Path(torch.origin).parent / "lib" / "libomp.dylib").exists())


def load_lightgbm() -> None:
    """Import LightGBM. Where the runtimes clash, it comes after PyTorch and starts no threads."""
    if clash := _runtimes_clash():
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")  # Or the later runtime may abort as it starts.
        import_module("torch")
    try:
        lightgbm = import_module("lightgbm")
    except OSError as error:
        fixes = {"darwin": "brew install libomp", "win32": "Microsoft's Visual C++ Redistributable"}
        fix = fixes.get(sys.platform, "apt install libgomp1, or your system's equivalent")
        cause = str(error).partition("\n")[0]
        raise SettingError(
            "no-openmp",
            "LightGBM cannot load its library, which needs OpenMP ({cause}); install that with {fix}.",
            cause=cause,
            fix=fix,
        ) from None
    if clash:
        # The parameter `num_threads` would not cover the parsing of saved trees.
        lightgbm.basic._LIB.LGBM_SetMaxThreads(1)


def torch_threads_crash() -> bool:
    """Return whether the runtimes clash and PyTorch's is the later one, as the user loaded LightGBM first."""
    loaded = [name for name in list(sys.modules) if name in ("lightgbm", "torch")]
    return loaded == ["lightgbm", "torch"] and _runtimes_clash()
