"""What the exportable form of a step is, and what those forms hand on to one another."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, empty

from foreloom.core.windows.batches_graph import ModelGraph, PanelTensors


class ForecastTensors(NamedTuple):
    """The exportable form of `Forecasts` has the last row of each of B series as its origins."""

    panel: PanelTensors
    levels: PanelTensors
    inputs: PanelTensors
    point: Tensor = empty(0)
    """The (B, H) point forecast, which is empty until the model has run."""
    quantiles: Tensor | None = None
    """The (B, H, Q) quantiles, once the model or calibration has given them."""


class StepGraph(NamedTuple):
    """`Step.graph` returns this exportable form of a step."""

    apply: Callable[[ForecastTensors], ForecastTensors]
    target_rows: Callable[[int], int] = lambda later: later
    """The function from the rows of the target that the later steps need to those that are needed with this one."""
    model: ModelGraph | None = None
    """The model that this step runs, if it runs one."""


def predict_graph(model: ModelGraph) -> StepGraph:
    """Return the form of `Predict`."""

    def apply(forecasts: ForecastTensors) -> ForecastTensors:
        point, quantiles = model.predict(forecasts.inputs)
        return forecasts._replace(point=point, quantiles=quantiles)

    return StepGraph(apply, lambda later: max(later, model.framing.target_rows), model)
