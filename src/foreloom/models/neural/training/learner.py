"""A network under training: one optimiser step, one validation pass, and the state both rest on."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from foreloom.core.arrays import State
from foreloom.models.demand import POWERS
from foreloom.models.neural.training.feed import Example
from foreloom.models.neural.training.losses import count_losses, step_losses
from foreloom.models.neural.training.settings import TrainingSettings

_AVERAGED_SHARE = 0.1
"""The running average of the weights spans about this share of the steps taken so far."""


def _statistics(network: nn.Module) -> list[Tensor]:
    """Return the buffers that training may change and that are saved, such as batch normalisation's."""
    saved = network.state_dict().keys()
    return [buffer for name, buffer in network.named_buffers() if name in saved]


def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    with torch.no_grad():
        torch._foreach_copy_(targets, sources)


def _flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([each.reshape(-1) for each in tensors]).detach()


class Learner:
    """AdamW on one network. What gets validated and kept is the running average of its weights.

    The optimiser works on one flat copy of the weights, since a small network's step is mostly the cost of each call.
    """

    def __init__(self, network: nn.Module, settings: TrainingSettings, levels: tuple[float, ...]) -> None:
        self.network, self.settings = network, settings
        self._parameters: list[Tensor] = [each for each in network.parameters() if each.requires_grad]
        self._weights = _flat(self._parameters)
        self._weight_parts, self._device = self._parts(self._weights), self._weights.device
        self._averaged = self._weights.clone() if settings.average_weights else self._weights
        self._levels = torch.tensor(levels, device=self._device)
        self._means, self._squares = torch.zeros_like(self._weights), torch.zeros_like(self._weights)
        self._count = torch.zeros((), device=self._device)
        self.keep()

    def step(self, example: Example, rate: float, taken: int) -> float:
        """Learn from one batch and return its loss. If that is not finite, nothing was changed."""
        if not self.network.training:
            self.network.train()
        with torch.enable_grad():
            total, count = self._loss(self.network, example)
            loss = total / count.clamp_min(1)
        gradient = _flat(torch.autograd.grad(loss, self._parameters, materialize_grads=True))
        norm = torch.linalg.vector_norm(gradient)
        value, size = torch.stack([loss.detach(), norm]).tolist()  # The step's one wait for the device.
        if not math.isfinite(value + size):
            return math.nan
        if size > self.settings.clip:
            gradient *= self.settings.clip / size
        # The function, as the optimiser class imports the compiler, which takes a second or more.
        adamw(
            [self._weights], [gradient], [self._means], [self._squares], [], [self._count],
            fused=True, amsgrad=False, maximize=False,
            beta1=0.9, beta2=0.99, eps=1e-8, lr=rate, weight_decay=self.settings.weight_decay,
        )  # fmt: skip
        if self.settings.average_weights:
            self._averaged.lerp_(self._weights, 1 / (1 + _AVERAGED_SHARE * taken))
        _copy(self._parameters, self._weight_parts)
        return value

    def validate(self, examples: list[Example]) -> float:
        """Return the mean loss of the averaged weights over the observed targets."""
        _copy(self._parameters, self._parts(self._averaged))
        self.network.eval()
        with torch.no_grad():
            totals, counts = zip(*(self._loss(self.network, example) for example in examples), strict=True)
        _copy(self._parameters, self._weight_parts)
        return (torch.stack(totals).sum() / torch.stack(counts).sum().clamp_min(1)).item()

    def keep(self) -> None:
        """Remember the averaged weights as the best, in one assignment so that Ctrl-C cannot leave a mixture."""
        self._best = [each.clone() for each in self._parts(self._averaged) + _statistics(self.network)]

    def restore(self) -> None:
        """Go back to the best weights, with a fresh optimiser."""
        for weights in (self._weight_parts, self._parts(self._averaged), self._parameters):
            _copy(weights + _statistics(self.network), self._best)
        for each in (self._means, self._squares, self._count):
            each.zero_()

    def state(self) -> State:
        return {str(i): tensor.cpu().numpy() for i, tensor in enumerate(self._tensors())}

    def load(self, state: State) -> None:
        tensors = self._tensors()
        _copy(tensors, [torch.from_numpy(np.array(state[str(i)])) for i in range(len(tensors))])
        _copy(self._parameters, self._weight_parts)

    def _parts(self, flat: Tensor) -> list[Tensor]:
        """Return views of a flat tensor that have the shapes of the network's weights."""
        parts = flat.split([each.numel() for each in self._parameters])
        return [part.view(each.shape) for part, each in zip(parts, self._parameters, strict=True)]

    def _tensors(self) -> list[Tensor]:
        optimiser = self._parts(self._means) + self._parts(self._squares) + [self._count] * len(self._parameters)
        return self._weight_parts + self._parts(self._averaged) + self._best + optimiser + _statistics(self.network)

    def _loss(self, network: nn.Module, example: Example) -> tuple[Tensor, Tensor]:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self.settings.precision == "bfloat16"):
            output = network(example.batch)
        if power := POWERS.get(self.settings.loss):
            losses = count_losses(power, example.targets, example.gains, output.float())
        else:
            errors = example.targets[..., None] - example.gains[:, None, None] * output.float()
            losses = step_losses(self.settings.loss, errors, self._levels)
        return (losses * example.scored).sum(), example.scored.sum()
