"""Scores, against values that were worked out separately."""

import numpy as np
import pytest
from samples import panel_of, series

import foreloom as fl
from foreloom.stats.metrics import Outcomes, SeriesScales, score

SCALES = SeriesScales.of(panel_of([1, 3, 1, 3], [10, 20, 10, 20]), 1)
POINT = np.array([[3.0, 3], [14, 99]])
OUTCOMES = Outcomes(np.array([0, 1]), np.array([[2, 6], [10, np.nan]]), POINT, POINT[..., None] + [-2, 2], (0.1, 0.9))


def test_every_metric_matches_its_hand_worked_value():
    # Errors are -1, 3 and -4. Twice the pinball loss is 0.2, 1, 3.6 at 0.1 and 0.6, 1.8, 1.2 at 0.9.
    expected = {
        "mse": 26 / 3, "rmse": np.sqrt(26 / 3), "mae": 8 / 3, "r2": 1 - 26 / 32, "mape": (0.5 + 0.5 + 0.4) / 3,
        "wape": 8 / 18, "bias": 2 / 3, "mase": (1 + 0.4) / 2, "rmsse": (np.sqrt(5 / 4) + 0.4) / 2,
        "sql": (0.9 / 2 + 2.4 / 10) / 2, "wql": 4.2 / 18, "qrisk_0.1": 4.8 / 18, "qrisk_0.9": 3.6 / 18,
        "coverage": 1 / 3, "count": 3,
    }  # fmt: skip
    assert {name: value[0] for name, value in score(OUTCOMES, SCALES, "overall").items()} == pytest.approx(expected)


def test_scores_by_step_by_series_and_in_standardised_units():
    assert score(OUTCOMES, SCALES, "step")["mae"] == pytest.approx([2.5, 3])
    assert score(OUTCOMES, SCALES, "step")["mase"] == pytest.approx([0.45, 1.5])
    assert score(OUTCOMES, SCALES, "series")["mse"] == pytest.approx([5, 16])
    assert score(OUTCOMES, SCALES, "overall", standardised=True)["mae"] == pytest.approx([(1 + 3 + 0.8) / 3])


def test_zero_denominators_are_undefined():
    scores = fl.backtest(series().assign(y=0.0), horizon=2, models="naive").scores.iloc[0]
    assert scores.mae == 0
    assert scores[["r2", "mape", "wape", "mase", "rmsse", "sql", "wql"]].isna().all()
