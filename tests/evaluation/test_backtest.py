"""The cutoffs, the splits and the models of a backtest."""

import pytest
from samples import series

import foreloom as fl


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
