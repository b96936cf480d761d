"""A network under training: one optimiser step, one validation pass, and the state both rest on."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from foreloom.core.arrays import State
from foreloom.training.feed import Example
from foreloom.training.losses import step_losses
from foreloom.training.settings import TrainingSettings

_AVERAGED_SHARE = 0.1
"""The running average of the weights spans about this share of the steps taken so far."""


def _statistics(network: nn.Module) -> list[Tensor]:
    """The buffers that are saved with the weights, such as batch normalisation's. Training may change them."""
    saved = network.state_dict().keys()
    return [buffer for name, buffer in network.named_buffers() if name in saved]


def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)


class Learner:
    """AdamW on one network. `judged` is what gets validated and kept: the running average of its weights."""

    def __init__(self, network: nn.Module, settings: TrainingSettings, levels: tuple[float, ...]) -> None:
        self.network, self.settings = network, settings
        self.judged = copy.deepcopy(network) if settings.average_weights else network
        self._weights: list[Tensor] = [each for each in network.parameters() if each.requires_grad]
        self._averaged: list[Tensor] = [each for each in self.judged.parameters() if each.requires_grad]
        self._device = self._weights[0].device
        self._levels = torch.tensor(levels, device=self._device)
        self._means, self._squares = ([torch.zeros_like(weight) for weight in self._weights] for _ in range(2))
        self._counts = [torch.zeros((), device=self._device) for _ in self._weights]
        self.keep()

    def step(self, example: Example, rate: float, taken: int) -> float:
        """Learn from one batch and return its loss. If that is not finite, nothing was changed."""
        if not self.network.training:
            self.network.train()
        with torch.enable_grad():
            total, count = self._loss(self.network, example)
            loss = total / count.clamp_min(1)
        gradients = list(torch.autograd.grad(loss, self._weights, materialize_grads=True))
        with torch.no_grad():
            gradients = [gradient.contiguous() for gradient in gradients]
            norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
            value = (loss + 0 * norm).item()
            if not math.isfinite(value):
                return value
            # The function, as the optimiser class imports the compiler, which takes a second or more.
            adamw(
                self._weights, gradients, self._means, self._squares, [], self._counts,
                fused=True, grad_scale=((norm + 1e-6) / self.settings.clip).clamp_min(1), amsgrad=False, maximize=False,
                beta1=0.9, beta2=0.99, eps=1e-8, lr=rate, weight_decay=self.settings.weight_decay,
            )  # fmt: skip
            if self.judged is not self.network:
                torch._foreach_lerp_(self._averaged, self._weights, 1 / (1 + _AVERAGED_SHARE * taken))
        return value

    def validate(self, examples: list[Example]) -> float:
        """The mean loss of the judged weights over the observed targets."""
        self.judged.eval()
        _copy(_statistics(self.judged), _statistics(self.network))
        with torch.no_grad():
            totals, counts = zip(*(self._loss(self.judged, example) for example in examples), strict=True)
            return (torch.stack(totals).sum() / torch.stack(counts).sum().clamp_min(1)).item()

    def keep(self) -> None:
        """Remember the judged weights as the best. One assignment, so that Ctrl-C cannot leave a mixture."""
        self.best = [weight.detach().clone() for weight in self._averaged + _statistics(self.network)]

    def restore(self) -> None:
        """Go back to the best weights, with a fresh optimiser."""
        with torch.no_grad():
            _copy(self._weights + _statistics(self.network), self.best)
            _copy(self._averaged + _statistics(self.judged), self.best)
            torch._foreach_zero_(self._means + self._squares + self._counts)

    def state(self) -> State:
        return {str(i): tensor.detach().cpu().numpy() for i, tensor in enumerate(self._tensors())}

    def load(self, state: State) -> None:
        with torch.no_grad():
            for i, tensor in enumerate(self._tensors()):
                tensor.copy_(torch.from_numpy(np.array(state[str(i)])))

    def _tensors(self) -> list[Tensor]:
        optimiser = self._means + self._squares + self._counts
        return self._weights + self._averaged + self.best + optimiser + _statistics(self.network)

    def _loss(self, network: nn.Module, example: Example) -> tuple[Tensor, Tensor]:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self.settings.precision == "bfloat16"):
            output = network(example.batch)
        errors = example.targets[..., None] - example.gains[:, None, None] * output.float()
        return (step_losses(self.settings.loss, errors, self._levels) * example.scored).sum(), example.scored.sum()
