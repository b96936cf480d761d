"""What the exportable form of a step is, and what those forms hand on to one another."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, empty

from foreloom.core.windows.batches_graph import ModelGraph, PanelTensors


class ForecastTensors(NamedTuple):
    """The forecasts from the last row of B series are held here, as `Forecasts` holds them for any origins."""

    panel: PanelTensors
    levels: PanelTensors
    inputs: PanelTensors
    point: Tensor = empty(0)
    """The (B, H) point forecast, which is empty until the model has run."""
    quantiles: Tensor | None = None
    """The (B, H, Q) quantiles, once the model or calibration has given them."""


class StepGraph(NamedTuple):
    """The exportable form of a step, which `Step.graph` returns."""

    apply: Callable[[ForecastTensors], ForecastTensors]
    target_rows: Callable[[int], int] = lambda later: later
    """How many rows of the target this step and the later ones need, given how many the later ones do."""
    model: ModelGraph | None = None
    """The model that this step runs, if it runs one."""


def predict_graph(model: ModelGraph) -> StepGraph:
    """Return the form of `Predict`."""

    def apply(forecasts: ForecastTensors) -> ForecastTensors:
        point, quantiles = model.predict(forecasts.inputs)
        return forecasts._replace(point=point, quantiles=quantiles)

    return StepGraph(apply, lambda later: max(later, model.framing.target_rows), model)
