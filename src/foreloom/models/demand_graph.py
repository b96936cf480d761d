"""The exportable form of the rate that a model with a count loss multiplies."""

from torch import Tensor

from foreloom.core.task import Task
from foreloom.core.windows.arrays_graph import constant, newest, ratio, zeroed
from foreloom.core.windows.batches_graph import ModelGraph, PanelTensors
from foreloom.core.windows.scaling import Scale
from foreloom.models.demand import RATE_SPAN, RATE_WEIGHTS


def base_rates(panel: PanelTensors, task: Task, scale: Scale[Tensor]) -> Tensor:
    """Return the (B, 1) rates, as `demand.base_rates` does."""
    if task.regression:
        return scale.level.clamp(min=0.0)
    values, weights = newest(panel.target, RATE_SPAN), constant(RATE_WEIGHTS[:, None])
    return ratio(zeroed(values).clamp(min=0.0) @ weights, (~values.isnan()).double() @ weights, 0.0)


def from_base_rates(graph: ModelGraph) -> ModelGraph:
    """Return the form of a model whose outputs are measured from the base rate, in place of the window's level."""

    def unscale(outputs: Tensor, scale: Scale[Tensor], panel: PanelTensors) -> Tensor:
        return graph.unscale(outputs, scale._replace(level=base_rates(panel, graph.framing.task, scale)), panel)

    return graph._replace(unscale=unscale)
