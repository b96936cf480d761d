"""Training losses."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from foreloom.models.neural.training.settings import Loss

_ONE = math.log(math.e - 1)
_LEAST_MULTIPLE, _LEAST_RATE = 1e-6, 1e-12


def step_losses(kind: Loss, errors: Tensor, levels: Tensor) -> Tensor:
    """Return the (B, H) loss at each step, from (B, H, Q) errors that are actual minus forecast."""
    if kind == "quantile":
        return 2 * (errors * (levels - (errors.detach() < 0).float())).mean(dim=-1)
    errors = errors.squeeze(-1)
    if kind == "mse":
        return errors.square()
    return errors.abs() if kind == "mae" else F.huber_loss(errors, torch.zeros_like(errors), reduction="none")


def multiples(outputs: Tensor) -> Tensor:
    """Return the multiples of the base rate that a network with a count loss forecasts. An output of zero gives 1.

    They grow only linearly, so that unusual inputs cannot blow a forecast up.
    """
    return F.softplus(outputs + _ONE) + _LEAST_MULTIPLE


def count_losses(power: float, targets: Tensor, rates: Tensor, outputs: Tensor) -> Tensor:
    """Return the (B, H) Tweedie deviances, which at power 1 are Poisson's, given (B,) rates and (B, H, 1) outputs."""
    means = rates[:, None].clamp_min(_LEAST_RATE) * multiples(outputs.squeeze(-1))
    if power == 1:
        return 2 * (torch.xlogy(targets, targets) - targets * means.log() - targets + means)
    low, high = 1 - power, 2 - power
    return 2 * (targets**high / (low * high) - targets * means**low / low + means**high / high)
