"""Exponential smoothing and the theta method, against statsmodels."""

import numpy as np
import pytest
from samples import series
from statsmodels.tsa.forecasting.theta import ThetaModel
from statsmodels.tsa.holtwinters import ExponentialSmoothing
from statsmodels.tsa.seasonal import seasonal_decompose

import foreloom as fl
from foreloom.models.statistical.seasonal_adjustment import adjust
from foreloom.models.statistical.smoothing import Start, smooth
from foreloom.models.statistical.theta import Theta

STEPS = np.arange(90)
GROWING = (100 + 3 * STEPS) * (1 + 0.3 * np.sin(STEPS * np.pi / 6)) + np.random.default_rng(0).normal(0, 3, 90)


@pytest.mark.parametrize(("values", "period", "form"), [(GROWING, 12, "multiplicative"), (series(90).y, 7, "additive")])
def test_seasonal_adjustment_matches_statsmodels_whatever_the_padding(values, period, form):
    pattern, multiplies = adjust(np.pad(values, (0, 5), constant_values=np.nan)[None], period)
    assert multiplies[0] == (form == "multiplicative")
    np.testing.assert_allclose(pattern[0], seasonal_decompose(np.array(values), form, period=period).seasonal[:period])


def test_smoothing_matches_statsmodels():
    pattern = adjust(GROWING[None], 12, False).pattern
    start = Start.of(np.pad(GROWING, (0, 7), constant_values=np.nan)[None], pattern)
    model = ExponentialSmoothing(
        GROWING, "add", True, "add", seasonal_periods=12, initialization_method="known",
        initial_level=start.level[0] - 0.9 * start.trend[0], initial_trend=start.trend[0], initial_seasonal=pattern[0],
    )  # fmt: skip
    expected = model.fit(0.4, 0.2, 0.3, 0.9, optimized=False).forecast(11)
    np.testing.assert_allclose(smooth(start, np.array([[0.4, 0.2, 0.3, 0.9]]), 11)[0], expected)


def test_theta_matches_statsmodels():
    theirs = ThetaModel(GROWING, period=12, method="mul").fit()
    ours = Theta(season=12).extend(GROWING[None], np.array([[theirs.params.alpha, 0, 0, 0]]), 15)
    np.testing.assert_allclose(ours[0], theirs.forecast(15), rtol=1e-6)


@pytest.mark.parametrize("name", ["ets", "theta"])
def test_smoothing_follows_a_growing_season(name):
    scores = fl.backtest(series(90, "MS").assign(y=GROWING), horizon=6, models=name, windows=4).scores
    assert scores.mae[0] < 0.5 * scores.mae[2]
