"""A limit on the size of a network while it is being built."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)


class Allowance(TorchFunctionMode):
    """A context in which this thread may make new tensors of only so many numbers. Each is counted before it is made.

    Building on the meta device would tell the same, but imports PyTorch's compiler, which takes a second.
    """

    def __init__(self, numbers: int) -> None:
        super().__init__()
        self.left = numbers

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _FACTORIES:
            self.left -= torch.empty(*args or [kwargs["size"]], device="meta").numel()
            if self.left < 0:
                raise ValueError("its settings ask for more weights than it holds")
        return func(*args, **kwargs)
