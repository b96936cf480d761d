"""Sums of finished forecasts, for forecasts and backtests alike."""

from foreloom.core.model import Prediction
from foreloom.core.totals import Layout
from foreloom.pipeline.steps.step import Limits
from foreloom.stats.dependence import Dependence


def add_up(
    prediction: Prediction, limits: Limits, layout: Layout, dependence: Dependence | None, levels: tuple[float, ...]
) -> Prediction:
    """Return the (W, P) totals of the delivered steps, each held within the sum of its parts' limits.

    Without a measured dependence the quantiles are added, which errs on the wide side.
    """
    totals = (dependence or Dependence.complete(levels)).add(layout, prediction, levels)
    return Limits(*map(layout.add, limits)).clip(totals)
