"""Stand-ins, for the length of a trace, for operations that ONNX lacks or would run as a loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from foreloom.core.windows.arrays_graph import constant


@dataclass(frozen=True)
class Complex:
    """A complex tensor is held as two real ones. The methods that only rearrange or add are applied to each."""

    real: Tensor
    imag: Tensor

    def __getattr__(self, name: str) -> Callable[..., "Complex"]:
        if name not in ("mean", "sum", "flatten", "unflatten", "index_select", "new_zeros", "permute", "transpose"):
            raise AttributeError(name)
        return lambda *args, **kwargs: self._each(lambda part: getattr(part, name)(*args, **kwargs))

    @classmethod
    def __torch_function__(cls, *_: Any) -> Any:
        """Let PyTorch's functions take one of these as far as `Traceable`."""
        return NotImplemented

    def _each(self, change: Callable[[Tensor], Tensor]) -> "Complex":
        return Complex(change(self.real), change(self.imag))

    def times(self, other: "Complex", product: Callable[[Tensor, Tensor], Tensor]) -> "Complex":
        return Complex(
            product(self.real, other.real) - product(self.imag, other.imag),
            product(self.real, other.imag) + product(self.imag, other.real),
        )

    def __mul__(self, other: "Complex") -> "Complex":
        return self.times(other, torch.mul)

    def __truediv__(self, divisor: float) -> "Complex":
        return self._each(lambda part: part / divisor)

    def __getitem__(self, index: Any) -> "Complex":
        return self._each(lambda part: part[index])

    def conj(self) -> "Complex":
        return Complex(self.real, -self.imag)

    def index_copy(self, dim: int, index: Tensor, source: "Complex") -> "Complex":
        return Complex(self.real.index_copy(dim, index, source.real), self.imag.index_copy(dim, index, source.imag))


def _along(x: Tensor, matrix: np.ndarray, dim: int) -> Tensor:
    return (x.transpose(dim, -1) @ constant(matrix.astype(np.float32))).transpose(dim, -1)


def _rfft(x: Tensor, n: int | None = None, dim: int = -1) -> Complex:
    """A Fourier transform is linear, so its matrix is its result for the identity."""
    matrix = np.fft.rfft(np.eye(int(x.shape[dim])), n and int(n))
    return Complex(_along(x, matrix.real, dim), _along(x, matrix.imag, dim))


def _irfft(x: Complex, n: int | None = None, dim: int = -1) -> Tensor:
    eye, n = np.eye(int(x.real.shape[dim])), n and int(n)
    return _along(x.real, np.fft.irfft(eye, n), dim) + _along(x.imag, np.fft.irfft(1j * eye, n), dim)


def _einsum(equation: str, *operands: Any) -> Any:
    if not isinstance(operands[0], Complex):
        return torch.einsum(equation, *operands)
    return operands[0].times(operands[1], lambda a, b: torch.einsum(equation, a, b))


def _embedding_bag(rows: Tensor, table: Tensor, **options: Any) -> Tensor:
    if options.get("mode") != "sum" or options.get("per_sample_weights") is None or rows.dim() != 2:
        return F.embedding_bag(rows, table, **options)
    return (options["per_sample_weights"][:, None] @ F.embedding(rows, table))[:, 0]


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A role with no numbers has an empty last axis, whose product runtimes leave undefined."""
    if int(weight.shape[-1]):
        return F.linear(x, weight, bias)
    nothing = torch.zeros(*x.shape[:-1], int(weight.shape[0]))
    return nothing if bias is None else nothing + bias


def _layer_norm(x: Tensor, shape: Any, *args: Any, **kwargs: Any) -> Tensor:
    return F.layer_norm(x, [int(size) for size in shape], *args, **kwargs)


def _unflatten(x: Tensor, dim: int, sizes: tuple[Any, ...]) -> Tensor:
    """The stock translation loses track of which sizes depend on the batch."""
    dim %= x.dim()
    return x.reshape(*x.shape[:dim], *sizes, *x.shape[dim + 1 :])


def _unfold(x: Tensor, dim: int, size: int, step: int) -> Tensor:
    starts = np.arange(0, int(x.shape[dim]) - size + 1, step)
    picked = x.transpose(dim, -1).index_select(-1, constant((starts[:, None] + np.arange(size)).ravel()))
    return _unflatten(picked, -1, (len(starts), size)).transpose(dim % x.dim(), -2)


_STAND_INS: dict[Any, Callable[..., Any]] = {
    torch.fft.rfft: _rfft,
    torch.fft.irfft: _irfft,
    torch.complex: Complex,
    torch.einsum: _einsum,
    F.embedding_bag: _embedding_bag,
    F.layer_norm: _layer_norm,
    F.linear: _linear,
    Tensor.unflatten: _unflatten,
    Tensor.unfold: _unfold,
}


class Traceable(TorchFunctionMode):
    """Within this context, PyTorch calls the stand-ins."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _STAND_INS.get(func, func)(*args, **kwargs or {})
