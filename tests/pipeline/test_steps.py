"""What the order of the forecaster's steps promises, whatever the model."""

import numpy as np
import pandas as pd
import pytest
from samples import QUANTILES, quick, series
from tensors import mixed_panel, task_with

import foreloom as fl
from foreloom.core.model import Context
from foreloom.core.plan import Plan
from foreloom.models.registry import find
from foreloom.pipeline.forecaster import Forecaster
from foreloom.pipeline.steps.step import Forecasts


@pytest.mark.filterwarnings("ignore::foreloom.ForeloomWarning")
@pytest.mark.parametrize("verb", ["predict", "backtest"])
def test_totals_stay_within_the_summed_bounds(verb):
    """Three series all but move together, and often rest on a bound, so their sum's intervals would pass it."""
    rng = np.random.default_rng(0)
    shared = 50 + rng.normal(0, 3, 300).cumsum() % 30 - 15
    parts = (series(300).assign(unique_id=i, y=(shared + rng.normal(0, 0.3, 300)).clip(45, 55)) for i in "abc")
    table, options = pd.concat(parts), {"horizon": 14, "model": "naive", "min": 45, "max": 55, "total": "all"}
    if verb == "predict":
        model = fl.fit(table, **options)
        totals = pd.concat(model.predict(table[table.ds <= end]) for end in table.ds.unique()[-100::10])
    else:
        totals = fl.backtest(table, windows=10, **options).forecasts
    values = totals[["forecast", *QUANTILES]].to_numpy()
    assert (values.min(), values.max()) == (3 * 45, 3 * 55)


@pytest.mark.parametrize("name", ["ridge", "dlinear", "mean"])
@pytest.mark.parametrize("clean", [(), ("log",)])
def test_a_regressions_steps_never_see_its_target(name, clean):
    (panel, origins), task = mixed_panel(1), task_with(horizon=1, regression=True, lookback=4, clean=clean)
    forecaster = Forecaster.fit(find(name).replace(**quick(name)), panel, task, Context(Plan(120), device="cpu"))
    forecasts = Forecasts.at(panel, origins)
    for step in forecaster.steps:
        forecasts = step.apply(forecasts)
        for handed_on in (forecasts.panel, forecasts.levels, forecasts.inputs):
            assert np.isnan(handed_on.target).all()
            assert np.isnan(handed_on.filled).all()
    assert np.isfinite(forecasts.prediction.quantiles).all()
