"""PyTorch operations, each computed by the route that is fastest on a CPU. Tests hold them to the stock forms."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

_CONVOLUTION_WORK = 8_000_000
"""Multiplications above which a 1×1 convolution repays its set-up."""
_LSTM_CELLS = 250_000
"""Steps × batch × width in one call. Above this, the layer's scratch memory is mapped afresh each time."""


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. Convolutions run on oneDNN, which on AMD processors is twice as fast as the BLAS."""
    if x.device.type != "cpu" or x.dim() != 3 or x.numel() * len(weight) < _CONVOLUTION_WORK or not x.requires_grad:
        return F.linear(x, weight, bias)
    image = x.contiguous().view(1, *x.shape).permute(0, 3, 1, 2)
    return F.conv2d(image, weight[:, :, None, None], bias).permute(0, 2, 3, 1).reshape(*x.shape[:2], -1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def recur(layer: nn.Module, x: Tensor, state: Any = None) -> tuple[list[Tensor], Any]:
    """Run a recurrent layer over (T, B, ·) rows. Returns its outputs as consecutive pieces, and its last state."""
    pieces = -(-x.numel() // _LSTM_CELLS) if x.device.type == "cpu" else 1
    outputs = []
    for piece in x.chunk(pieces) if pieces > 1 else [x]:
        output, state = layer(piece, state)
        outputs.append(output)
    return outputs, state


def mix_rows(table: Tensor, rows: Tensor, shares: Tensor) -> Tensor:
    """(N, D) For each of N lists of rows of `table`, their sum weighted by `shares`."""
    mixed = F.embedding_bag(rows, table.detach(), per_sample_weights=shares, mode="sum")
    if not table.requires_grad or not torch.is_grad_enabled():
        return mixed
    return _TableGradient.apply(mixed, table, rows, shares.detach())


class _TableGradient(torch.autograd.Function):
    """Passes `mixed` through and supplies the table's gradient, which is itself one weighted sum for each row."""

    @staticmethod
    def forward(context: Any, mixed: Tensor, table: Tensor, rows: Tensor, shares: Tensor) -> Tensor:
        context.save_for_backward(rows, shares)
        context.size = len(table)
        return mixed.view_as(mixed)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        rows, shares = context.saved_tensors
        gradient, flat = gradients[0].contiguous(), rows.flatten()
        if flat.device.type == "cpu":  # NumPy sorts short integers by radix, in one or two passes.
            order = torch.from_numpy(flat.numpy().astype(np.min_scalar_type(context.size)).argsort(kind="stable"))
        else:
            order = flat.argsort(stable=True)
        counts = torch.bincount(flat, minlength=context.size)
        users, weights = order // rows.shape[1], shares.flatten().index_select(0, order)
        table = F.embedding_bag(users, gradient, counts.cumsum(0) - counts, per_sample_weights=weights, mode="sum")
        return gradient, table, None, None
