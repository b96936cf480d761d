"""Where a network runs, and in what precision."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch

from foreloom.core.errors import SettingError, warn
from foreloom.core.notice import Notice
from foreloom.runtime.openmp import torch_threads_crash


def find_device(name: str) -> torch.device:
    """Return the device with this name. "auto" is the first CUDA GPU that PyTorch can run, or else the CPU."""
    if torch_threads_crash():
        torch.set_num_threads(1)
    if name == "auto":
        return _automatic_device()
    if name != "cpu" and (failure := _failure_on(name)):
        raise SettingError(
            "no-device",
            "The device {name!r} is not available here ({failure}); use `device=cpu` or auto.",
            name=name,
            failure=failure,
        )
    return torch.device(name)


@cache
def _automatic_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    for name in ("cuda", *(f"cuda:{index}" for index in range(1, torch.cuda.device_count()))):
        if not (failure := _failure_on(name)):
            return torch.device(name)
    template = (
        "PyTorch {version} cannot run on this machine's GPU ({failure}), so the CPU is used; "
        "install a build of PyTorch that supports the card, or choose the device 'cpu'."
    )
    warn(Notice("unusable-gpu", template, version=str(torch.__version__), failure=failure))
    return torch.device("cpu")


def _failure_on(name: str) -> str | None:
    """Say why a device cannot compute, if it cannot. PyTorch counts a card as available even with no code for it."""
    try:
        with warnings.catch_warnings(action="ignore"):  # PyTorch's own account of such a card fills a screen.
            ones = torch.ones(1, 2, 2, device=name)
            torch.conv1d(ones @ ones, ones).sum().item()  # This needs PyTorch's kernels, cuBLAS and cuDNN.
    except Exception as error:  # Each backend has its own kinds of error.
        return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".") or type(error).__name__
    return None


def has_bfloat16(device: torch.device) -> bool:
    """Return whether the hardware computes in bfloat16, rather than emulating it."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


class _GlobalSettings:
    """These locks and counts let several threads change PyTorch's global settings and restore them."""

    def __init__(self) -> None:
        self.generator_lock, self.cudnn_lock = threading.Lock(), threading.Lock()
        self.cudnn_users, self.cudnn_undo = 0, ExitStack()


_global_settings = _GlobalSettings()


def _start_child() -> None:
    """Reset this module in a forked child, which has none of its parent's threads and cannot use its GPU."""
    global _global_settings
    _global_settings = _GlobalSettings()
    _automatic_device.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_child)


def _exact_settings() -> list[tuple[Any, str, Any]]:
    """Return the owner, name and value of each setting that makes cuDNN exact and repeatable."""
    cudnn: Any = torch.backends.cudnn
    repeatable = [(cudnn, "deterministic", True), (cudnn, "benchmark", False)]
    if not hasattr(cudnn, "conv"):  # Before PyTorch 2.9. Later releases refuse to read this flag beside the newer ones.
        return [*repeatable, (cudnn, "allow_tf32", False)]
    return [*repeatable, (cudnn.conv, "fp32_precision", "ieee"), (cudnn.rnn, "fp32_precision", "ieee")]


@contextmanager
def exact_cudnn(device: torch.device) -> Iterator[None]:
    """Make cuDNN repeatable, and keep it from rounding float32 to TF32. The last thread to leave undoes both."""
    if device.type != "cuda":
        yield
        return
    settings = _global_settings
    with settings.cudnn_lock:
        if not settings.cudnn_users:
            for owner, name, value in _exact_settings():
                settings.cudnn_undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)
        settings.cudnn_users += 1
    try:
        yield
    finally:
        with settings.cudnn_lock:
            settings.cudnn_users -= 1
            if not settings.cudnn_users:
                settings.cudnn_undo.close()


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed PyTorch's global generator, from which layers draw their first weights, and restore it afterwards."""
    cards = [device.index] if device and device.type == "cuda" else []
    with _global_settings.generator_lock, torch.random.fork_rng(devices=cards):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[card] for card in cards)):
            generator.manual_seed(seed)
        yield
