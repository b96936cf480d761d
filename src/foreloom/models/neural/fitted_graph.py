"""The exportable form of a fitted network, and of reading the forecasts from its outputs."""

import copy

from torch import Tensor, nn

from foreloom.core.arrays import Floats
from foreloom.core.windows.arrays_graph import constant
from foreloom.core.windows.batches_graph import ModelGraph, PanelTensors
from foreloom.core.windows.framing import Framing
from foreloom.core.windows.scaling import Scale
from foreloom.models.demand_graph import base_rates
from foreloom.models.neural.training.losses import multiples


def network_graph(framing: Framing, network: nn.Module, weights: tuple[Floats, Floats] | None = None) -> ModelGraph:
    """Return the form of a network, with a copy of its module.

    If its outputs are quantiles, `weights` is their (levels,) shares in the point forecast, and the (levels, Q) matrix
    that picks the task's quantiles from them.
    """
    graph = ModelGraph(framing, copy.deepcopy(network).cpu())
    if weights is None:
        return graph
    shares, picks = weights

    def read(outputs: Tensor) -> tuple[Tensor, Tensor]:
        anchor = outputs[..., int(shares.argmax())]  # Measured from one of them, equal outputs stay exact.
        point = anchor + ((outputs - anchor[..., None]) * constant(shares)).sum(-1)
        return point, outputs.index_select(-1, constant(picks.argmax(axis=0)))

    return graph._replace(read=read)


def count_graph(framing: Framing, network: nn.Module) -> ModelGraph:
    """Return the form of a network with a count loss."""

    def unscale(outputs: Tensor, scale: Scale[Tensor], panel: PanelTensors) -> Tensor:
        return base_rates(panel, framing.task, scale)[..., None] * multiples(outputs).double()

    return network_graph(framing, network)._replace(unscale=unscale)
