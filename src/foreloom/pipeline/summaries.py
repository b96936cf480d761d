"""The point forecast and the quantiles that a user asks for, which need not be those of the fit."""

from foreloom.core.model import Prediction
from foreloom.pipeline.forecaster import Forecaster
from foreloom.pipeline.reconciliation import ReconciledForecasts
from foreloom.pipeline.steps.step import Forecasts


def chosen_statistics(
    forecaster: Forecaster, forecasts: Forecasts, point: str, levels: tuple[float, ...]
) -> Prediction:
    """Return the "median" or "mean" and the quantiles of all steps. What the fit itself gives is kept as it is."""
    task, distribution, (centre, quantiles) = forecaster.task, forecasts.distribution, forecasts.prediction
    if point == "median" and task.point != "median":
        centre = distribution.quantiles([0.5])[..., 0]
    elif point == "mean" and (isinstance(forecasts, ReconciledForecasts) or not forecaster.gives_mean):
        centre = distribution.mean()
    return Prediction(centre, quantiles if levels == task.quantiles else distribution.quantiles(levels))
