"""Weighted sums of a table's rows."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


def mix_rows(table: Tensor, rows: Tensor, shares: Tensor) -> Tensor:
    """Return for each of N lists of rows of `table` their sum weighted by `shares`, as an (N, D) tensor."""
    if table.device.type == "cpu" and torch.is_grad_enabled():
        return _WithFastGradients.apply(table, rows, shares)
    return F.embedding_bag(rows, table.to(shares.dtype), per_sample_weights=shares, mode="sum").to(table.dtype)


class _WithFastGradients(torch.autograd.Function):
    """`mix_rows` with gradients of its own, since on a CPU the stock ones take several times as long."""

    @staticmethod
    def forward(context: Any, table: Tensor, rows: Tensor, shares: Tensor) -> Tensor:
        context.save_for_backward(table, rows, shares)
        return mix_rows(table.detach(), rows, shares.detach().to(table.dtype))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, Tensor]:
        table, rows, shares = context.saved_tensors
        gradient, flat = gradients[0].contiguous().float(), rows.flatten()
        # A share's gradient is a product with its row, so all are one matrix product at a sparse choice of places.
        ends = torch.arange(0, len(flat) + 1, rows.shape[1], dtype=rows.dtype)
        places = _sparse(ends, flat, shares.flatten(), (len(rows), len(table)))
        of_shares = torch.sparse.sampled_addmm(places, gradient, table.float().T, beta=0.0).values()
        # A row's gradient is a weighted sum over the lists that use it. NumPy sorts short integers by radix.
        order = torch.from_numpy(flat.numpy().astype(np.min_scalar_type(len(table))).argsort(kind="stable"))
        counts = torch.bincount(flat, minlength=len(table))
        users, weights = torch.from_numpy(order.numpy() // rows.shape[1]), shares.flatten().index_select(0, order)
        of_table = F.embedding_bag(users, gradient, counts.cumsum(0) - counts, per_sample_weights=weights, mode="sum")
        return of_table, None, of_shares.view_as(shares)


def _sparse(ends: Tensor, columns: Tensor, values: Tensor, size: tuple[int, int]) -> Tensor:
    return torch.sparse_csr_tensor(ends, columns, values, size, check_invariants=False)


with warnings.catch_warnings(action="ignore"):  # PyTorch says once in a process that these tensors are in beta.
    _sparse(torch.tensor([0, 1]), torch.tensor([0]), torch.ones(1), (1, 1))
