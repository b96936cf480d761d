"""Where a network runs, and in what precision."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from foreloom.core.errors import SettingError

_generator_lock = threading.Lock()


def find_device(name: str) -> torch.device:
    """The device that `--device` names. "auto" is a CUDA GPU where there is one."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise SettingError(f"The device {name!r} is not available here; use --device cpu or auto.") from None
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16, rather than emulating it."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Lend PyTorch's global generator, which its layers draw their first weights from, and put it back."""
    cards = [device.index] if device and device.type == "cuda" else []
    with _generator_lock, torch.random.fork_rng(devices=cards):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[card] for card in cards)):
            generator.manual_seed(seed)
        yield
