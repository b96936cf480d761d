"""Training losses."""

import torch
from torch import Tensor
from torch.nn import functional as F

from foreloom.models.neural.training.settings import Loss


def step_losses(kind: Loss, errors: Tensor, levels: Tensor) -> Tensor:
    """Return the (B, H) loss at each step, from (B, H, Q) errors that are actual minus forecast."""
    if kind == "quantile":
        return 2 * (errors * (levels - (errors.detach() < 0).float())).mean(dim=-1)
    errors = errors.squeeze(-1)
    if kind == "mse":
        return errors.square()
    return errors.abs() if kind == "mae" else F.huber_loss(errors, torch.zeros_like(errors), reduction="none")
