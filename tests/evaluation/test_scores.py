import numpy as np
import pandas as pd
import pytest
from samples import panel_of, quick, series

import foreloom as fl
from foreloom.stats.intervals import error_quantiles
from foreloom.stats.metrics import Outcomes, Yardsticks, score

# Histories with one-step changes of 2 and of 10, and deviations of 1 and 5.
YARDSTICKS = Yardsticks.of(panel_of([1, 3, 1, 3], [10, 20, 10, 20]), 1)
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
    assert {name: value[0] for name, value in score(OUTCOMES, YARDSTICKS, "overall").items()} == pytest.approx(expected)


def test_scores_by_step_by_series_and_in_standardised_units():
    assert score(OUTCOMES, YARDSTICKS, "step")["mae"] == pytest.approx([2.5, 3])
    assert score(OUTCOMES, YARDSTICKS, "step")["mase"] == pytest.approx([0.45, 1.5])
    assert score(OUTCOMES, YARDSTICKS, "series")["mse"] == pytest.approx([5, 16])
    assert score(OUTCOMES, YARDSTICKS, "overall", standardised=True)["mae"] == pytest.approx([(1 + 3 + 0.8) / 3])


def test_zero_denominators_are_undefined():
    scores = fl.backtest(series().assign(y=0.0), horizon=2, models="naive").scores.iloc[0]
    assert scores.mae == 0
    assert scores[["r2", "mape", "wape", "mase", "rmsse", "sql", "wql"]].isna().all()


def test_rolling_cutoffs_end_with_the_data_and_baselines_are_always_there():
    table = series(100)
    result = fl.backtest(table, horizon=3, models="ridge", windows=4, step=5)
    assert result.scores.model.tolist() == ["ridge", "naive", "seasonal-naive"]
    rows = result.forecasts.query("model == 'seasonal-naive'")
    assert list(rows.columns) == ["ds", "model", "cutoff", "actual", "forecast", "0.1", "0.5", "0.9"]
    assert rows.cutoff.unique().tolist() == table.ds[[81, 86, 91, 96]].tolist()
    y = table.set_index("ds").y
    assert rows.actual.tolist() == y[rows.ds].tolist()
    assert rows.forecast.tolist() == y.shift(7)[rows.ds].tolist()
    mase = (rows.actual - rows.forecast).abs().mean() / table.y[:82].diff(7).abs().mean()
    assert result.scores.mase[2] == pytest.approx(mase)
    assert result.scores_by_step.step.tolist() == [1, 2, 3] * 3


@pytest.mark.parametrize("split", ["7:2:1", "9:1", (0.7, 0.2, 0.1)])
def test_a_split_scores_every_origin_of_the_test_part(split):
    table = series(200)
    rows = fl.backtest(table, horizon=3, models="naive", split=split).forecasts
    assert rows.cutoff.unique().tolist() == table.ds[179:197].tolist()


def test_a_stated_split_never_trains_on_its_validation_rows():
    table = series(400)
    changed = table.assign(y=table.y.mask(table.index.isin(range(280, 290)), 500.0))
    settings = {"penalty": 0.01, "covariate_penalty": 0.01, "scaling": "series", "seasonal_inputs": False}
    first, second = (
        fl.backtest(each, horizon=1, models="ridge", split="7:2:1", set=settings) for each in (table, changed)
    )
    assert first.scores.mae[0] == second.scores.mae[0]


def test_cleaning_leaves_the_baselines_as_they_are():
    plain, cleaned = (fl.backtest(series(), horizon=3, clean=steps).scores for steps in ([], ["difference"]))
    assert plain.mae[0] != cleaned.mae[0]
    assert plain[1:].equals(cleaned[1:])


def test_two_settings_of_one_model_get_a_row_each():
    models = [fl.models.SeasonalNaive(), fl.models.SeasonalNaive(season=3)]
    scores = fl.backtest(series(), horizon=2, models=models).scores
    assert scores.model.tolist() == ["seasonal-naive", "seasonal-naive 2", "naive"]
    assert scores.mae[0] < scores.mae[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"windows": 99}, "room for 18 windows"),
        ({"split": "99:1"}, "test part of the split has 2 steps"),
        ({"split": "1:1:1:1"}, "two or three parts"),
        ({"split": "9:1", "windows": 3}, "give one of them"),
        ({"horizon": 150}, "needs 303"),
    ],
)
def test_impossible_cutoffs_are_refused(options, message):
    with pytest.raises(fl.ForeloomError, match=message):
        fl.backtest(series(), **{"horizon": 10} | options)


@pytest.mark.parametrize(
    ("name", "loss"), [("naive", None), ("ridge", None), ("lstm", "mse"), ("lstm", "mae"), ("lstm", "huber")]
)
def test_intervals_from_residuals_cover_and_widen_with_the_step(name, loss):
    walk = pd.DataFrame({"y": np.random.default_rng(1).normal(size=20_000).cumsum()})
    settings = quick(name, loss=loss, max_steps=150, learning_rate=0.02) if loss else {}
    result = fl.backtest(walk, horizon=6, models=name, set=settings, windows=1000)
    assert result.scores_by_step.coverage[:6].between(0.74, 0.86).all()
    widths = (result.forecasts["0.9"] - result.forecasts["0.1"])[:6000].to_numpy().reshape(-1, 6).mean(axis=0)
    assert widths[-1] > 1.3 * widths[0]


def test_steps_with_few_errors_borrow_and_unobserved_steps_grow():
    errors = np.full((3, 8), np.nan)
    errors[:, :2] = [[1, 2], [3, 4], [5, 6]]
    offsets = error_quantiles(errors, (0.5,))
    assert offsets[[0, 1, 7], 0].tolist() == [3.5, 3.5, 7]


def test_a_bias_seen_on_few_windows_widens_the_interval_rather_than_moving_it():
    """The last tenth runs 30 higher, as a holiday would, and the level is then back where it was."""
    table = series(400)
    table.loc[360:, "y"] += 30
    later = pd.concat([table, series(800).iloc[400:]])
    forecast = fl.fit(table, horizon=14, model="mean").predict(later)
    assert (forecast["0.1"] < 50).all() and (forecast["0.9"] > 50).all()
    assert forecast.forecast.between(forecast["0.1"], forecast["0.9"]).all()
