"""PyTorch operations, each computed by the route that is fastest on a CPU. Tests hold them to the stock forms."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foreloom.runtime.devices import has_bfloat16

_CONVOLUTION_WORK = 8_000_000
"""The number of multiplications above which a 1×1 convolution repays its set-up."""
_LSTM_CELLS = 250_000
"""The most steps × batch × width in one call. Above this, the layer's scratch memory is mapped afresh each time."""
_PLAIN_STEPS = 128
"""Up to this length, two products and a softmax beat the fused attention kernel, which in bfloat16 is slower still."""
_BFLOAT16_HEAD = 16
"""Narrower heads are multiplied faster in float32."""


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `F.linear`, as a convolution if it is large.

    Convolutions run on oneDNN, which in float32 on AMD processors is twice as fast as the BLAS.
    """
    large = x.dim() == 3 and not torch.jit.is_tracing() and x.numel() * len(weight) >= _CONVOLUTION_WORK
    if not large or x.device.type != "cpu" or torch.is_autocast_enabled("cpu"):
        return F.linear(x, weight, bias)
    images = x.contiguous()[:, None].permute(0, 3, 1, 2)  # One thread gets oneDNN only for a batch of many.
    return F.conv2d(images, weight[:, :, None, None], bias).permute(0, 2, 3, 1).squeeze(1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def in_float32(like: Tensor) -> torch.autocast:
    """Return a context in which products stay in float32. Small ones gain nothing from bfloat16, and pay for the
    conversions.
    """
    return torch.autocast(like.device.type, enabled=False)


def add_to(x: Tensor, *others: Tensor) -> Tensor:
    """Add in place, and in the type of `x`. A plain sum with a float32 weight would undo bfloat16."""
    for other in others:
        x = x.add_(other.to(x.dtype))
    return x


def run_recurrent(layer: nn.Module, x: Tensor, state: Any = None) -> tuple[Tensor, Any]:
    """Call a recurrent layer. On a processor without bfloat16, PyTorch emulates it in every layer but the LSTM."""
    if x.device.type != "cpu" or not torch.is_autocast_enabled("cpu") or has_bfloat16(x.device):
        return layer(x, state)
    with in_float32(x):
        return layer(x.float(), tuple(each.float() for each in state) if isinstance(state, tuple) else state)


def recur(layer: nn.Module, x: Tensor, state: Any = None) -> tuple[list[Tensor], Any]:
    """Run a recurrent layer over (T, B, ·) rows, and return its outputs as consecutive pieces and its last state."""
    pieces = -(-x.numel() // _LSTM_CELLS) if x.device.type == "cpu" else 1
    outputs = []
    for piece in x.chunk(pieces) if pieces > 1 else [x]:
        output, state = run_recurrent(layer, piece, state)
        outputs.append(output)
    return outputs, state


def dot_rows(first: Tensor, second: Tensor) -> Tensor:
    """Return the (B, M, N) product of each row of (B, M, D) with each row of (B, N, D)."""
    return _RowGradients.apply(first, second) if torch.is_grad_enabled() else torch.bmm(first, second.transpose(1, 2))


class _RowGradients(torch.autograd.Function):
    """`dot_rows` with gradients of its own.

    The stock gradient of `second` comes transposed, and adding it to another then costs more than the product.
    """

    @staticmethod
    def forward(context: Any, first: Tensor, second: Tensor) -> Tensor:
        context.save_for_backward(first, second)
        return dot_rows(first, second)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        (gradient,), (first, second) = gradients, (each.to(gradients[0].dtype) for each in context.saved_tensors)
        return torch.bmm(gradient, second), torch.bmm(gradient.transpose(1, 2), first)


def attend(query: Tensor, key: Tensor, value: Tensor, visible: Tensor) -> Tensor:
    """Return the scaled dot-product attention of (B, heads, T, ·) parts over the keys that the (B, T) mask shows."""
    if query.device.type != "cpu":
        return F.scaled_dot_product_attention(query, key, value, visible[:, None, None])
    steps, size = query.shape[2:]
    with in_float32(query):
        if steps > _PLAIN_STEPS or size < _BFLOAT16_HEAD:
            query, key, value = (
                each.to(torch.float32, memory_format=torch.contiguous_format) for each in (query, key, value)
            )
        if steps > _PLAIN_STEPS:
            return F.scaled_dot_product_attention(query, key, value, visible[:, None, None])
        scores = torch.add(
            hiding(visible[:, None, :, None], query), key @ query.transpose(-1, -2), alpha=int(size) ** -0.5
        )
        return scores.softmax(dim=-2).transpose(-1, -2) @ value


def hiding(visible: Tensor, like: Tensor) -> Tensor:
    """Return the mask to add to attention scores, so that only the visible ones get any weight."""
    return torch.where(visible, 0.0, -math.inf).to(like.dtype)
