"""Durations, origins, gaps, stale data, bounds and the metric."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from samples import panel_of, series, turbine

import foreloom as fl
from foreloom.core.model import Prediction
from foreloom.core.task import Task
from foreloom.stats.losses import aim, cell_losses, scored
from foreloom.stats.metrics import Outcomes, SeriesScales, score
from foreloom.tables.calendar.durations import in_steps
from foreloom.tables.calendar.inference import parse_step

TABLE = turbine()[["ds", "y"]]
DAY_AHEAD = {"gap": "14h", "horizon": "1d", "model": "seasonal-naive"}


@pytest.mark.parametrize(
    ("length", "step", "steps"),
    [("14h", "10min", 84), ("1d12h", "1h", 36), ("1.5h", "30min", 3), ("6w", "1d", 42), ("2w", "B", 10),
     ("3d", "B", 3), ("2y", "1q", 8), ("3mo", "1mo", 3), (5, "1h", 5)],
)  # fmt: skip
def test_durations_become_steps(length, step, steps):
    assert in_steps(length, parse_step(step), "horizon") == steps


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": "90min"}, "horizon='90min' is not a whole number of steps of 1 hour"),
        ({"horizon": "1mo"}, "months differ"),
        ({"horizon": "soon"}, "'horizon' cannot be 'soon'"),
        ({"horizon": -1}, "horizon= cannot be -1"),
        ({"horizon": "0h"}, "horizon= comes to 0 steps"),
        ({"horizon": "500d"}, "12,000 steps"),
        ({"horizon": 6000, "gap": 6000}, "gap= with horizon= comes to 12,000"),
        ({"horizon": 1, "origin": "25:00"}, "origin= cannot be '25:00'"),
        ({"horizon": 1, "origin": "2020-01-01"}, "not after the start of the data"),
        ({"horizon": 1, "origin": "2042-03-20"}, "long after the end of the data"),
        ({"horizon": 1, "min": 5, "max": 5}, "min=5 is not below max=5"),
        ({"horizon": 1, "metric": "f1"}, "metric= cannot be 'f1'"),
        ({"horizon": 0, "gap": 1}, "gap= means nothing"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(fl.ForeloomError, match=message):
        fl.forecast(TABLE, **options)


def test_a_duration_and_its_steps_give_the_same_forecast():
    by_steps = fl.forecast(TABLE, horizon=6, gap=2, lookback=24, season=12, model="ridge")
    by_time = fl.forecast(TABLE, horizon=timedelta(hours=6), gap="2h", lookback="1d", season="12h", model="ridge")
    assert_frame_equal(by_steps, by_time)
    assert_frame_equal(
        by_steps, fl.forecast(TABLE, horizon=8, lookback=24, season=12, model="ridge")[2:].reset_index(drop=True)
    )


def test_a_forecast_issued_at_ten_is_for_the_next_calendar_day():
    forecast = fl.forecast(TABLE, origin="2024-03-20 10:00", **DAY_AHEAD)
    assert forecast.ds.tolist() == pd.date_range("2024-03-21", periods=24, freq="h").tolist()
    values = TABLE.set_index("ds").y
    assert forecast.forecast.tolist() == [
        *values["2024-03-20 00:00":"2024-03-20 09:00"],
        *values["2024-03-19 10:00":"2024-03-19 23:00"],
    ]


@pytest.mark.filterwarnings("ignore:1 of 1 series end before the origin")
@pytest.mark.parametrize("origin", ["10:00", "2024-03-15 10:00"])
@pytest.mark.parametrize("end", ["07:00", "09:00", "11:00", "23:00"])
def test_a_saved_model_keeps_the_time_of_day_whenever_the_export_ends(origin, end, tmp_path):
    fl.fit(TABLE[TABLE.ds < "2024-03-18"], origin=origin, save=tmp_path / "m", **DAY_AHEAD)
    forecast = fl.load(tmp_path / "m").predict(TABLE[TABLE.ds <= f"2024-03-22 {end}"])
    assert forecast.ds.iloc[0] == pd.Timestamp("2024-03-23")


def test_rows_after_an_origin_are_not_learned_from():
    options = {"horizon": 3, "model": "ridge"}
    expected = fl.forecast(TABLE[TABLE.ds < "2024-03-20"], **options)
    assert_frame_equal(fl.forecast(TABLE, origin=pd.Timestamp("2024-03-20"), **options), expected)


@pytest.mark.parametrize("cutoffs", [{"windows": 9}, {"split": "5:2:3"}, {"windows": 9, "origin": "2024-04-02 10:00"}])
def test_cutoffs_keep_their_time_of_day_across_a_clock_change_and_only_delivered_steps_are_scored(cutoffs):
    table = turbine(30, start="2024-03-06", tz="Europe/Berlin")[["ds", "y"]]
    result = fl.backtest(table, **{"origin": "10:00"} | cutoffs | DAY_AHEAD)
    rows = result.forecasts[result.forecasts.model == "naive"]
    assert rows.cutoff.min() < pd.Timestamp("2024-03-31", tz="Europe/Berlin") < rows.cutoff.max()
    assert set(rows.cutoff.dt.hour) == {9}
    assert set(rows.groupby("cutoff").ds.min().dt.hour) == {0}
    assert set(rows.cutoff.drop_duplicates().dt.tz_localize(None).diff().dropna()) == {pd.Timedelta(days=1)}
    assert "origin" not in cutoffs or rows.cutoff.max().day == 2
    values = table.set_index("ds").y
    assert rows.actual.tolist() == values[rows.ds].tolist()
    assert rows.forecast.tolist() == values[rows.cutoff].tolist()
    scores = result.scores.set_index("model").loc["naive"]
    assert (scores["count"], scores.mae) == (len(rows), pytest.approx((rows.actual - rows.forecast).abs().mean()))


def test_a_future_table_may_hold_the_gap_or_leave_it_out():
    table = turbine()
    history, future = table[:-6], table[-6:].drop(columns="y")
    model = fl.fit(history, known="wind", gap=2, horizon=4, model="ridge")
    assert model.future(history).ds.tolist() == future.ds.tolist()
    for rows in (future, future[2:]):
        forecast = model.predict(history, rows)
        assert forecast.ds.tolist() == future.ds[2:].tolist()
        np.testing.assert_allclose(forecast.forecast, 100 * future.wind[2:], atol=60)


def test_series_that_end_early_are_reported_and_an_origin_aligns_them():
    table = pd.concat([series(30).assign(unique_id="a"), series(27).assign(unique_id="b")])
    with pytest.warns(
        fl.ForeloomWarning, match="1 of 2 series end before .*'b' ends at 2022-01-29.*origin='2022-02-02'"
    ):
        assert fl.forecast(table, horizon=1, model="naive").ds.nunique() == 2
    with pytest.warns(fl.ForeloomWarning, match="count as missing"):
        forecast = fl.forecast(table, horizon=1, model="naive", origin="2022-02-02")
    assert forecast.ds.tolist() == [pd.Timestamp("2022-02-02")] * 2


@pytest.mark.filterwarnings("ignore:1 of 1 series end before the origin")
def test_a_stale_export_is_an_error():
    model = fl.fit(TABLE, horizon=2, max_age="2h", model="naive")
    assert len(model.predict(TABLE, origin="2024-03-25 02:00")) == 2
    with pytest.raises(fl.DataError, match=r"stale.*ends at 2024-03-24 23:00:00, 3 steps before the origin"):
        model.predict(TABLE, origin="2024-03-25 03:00")
    with pytest.raises(fl.DataError, match="steps before now"):
        model.predict(TABLE)
    fresh = TABLE.assign(ds=TABLE.ds - TABLE.ds.max() + pd.Timestamp.now().floor("h") - pd.Timedelta(hours=1))
    assert model.predict(fresh, origin="now").ds.iloc[0] > fresh.ds.max()


def test_a_backtest_skips_the_windows_that_would_have_been_refused_as_stale():
    table = TABLE[~TABLE.ds.between("2024-03-22 05:00", "2024-03-22 12:00")]
    result = fl.backtest(table, origin="10:00", windows=3, max_age="2h", **DAY_AHEAD)
    assert result.forecasts.cutoff.dt.day.unique().tolist() == [21, 23]
    assert "1 more cutoff(s) had nothing to score or stale data." in result.notes


@pytest.mark.parametrize("intervals", ["fixed", "adaptive"])
def test_bounds_hold_and_errors_are_given_as_a_share_of_capacity(intervals):
    result = fl.backtest(TABLE, gap=1, horizon=3, min=400, max=1000, model="ridge", intervals=intervals)
    values = result.forecasts[["forecast", "0.1", "0.9"]]
    assert (values.min(axis=None), values.max(axis=None)) == (400, 1000)
    np.testing.assert_allclose(result.scores[["nmae", "nrmse"]], result.scores[["mae", "rmse"]] / 1000)


@pytest.mark.parametrize("metric", ["mae", "mse", "mape", "wape", "mase", "sql", "wql"])
def test_the_loss_that_is_minimised_is_proportional_to_the_metric(metric):
    rng, task = np.random.default_rng(0), Task(horizon=3, gap=1, metric=metric)
    panel = panel_of(rng.uniform(1, 2, 30), rng.uniform(100, 900, 30))
    origins = panel.origins(np.array([20, 24, 50, 54]))
    actual, units = scored(panel, origins, task)
    assert np.isnan(actual[:, 0]).all()
    ratios = []
    for _ in range(2):
        quantiles = np.sort(panel.actuals(origins, 3)[..., None] * rng.uniform(0.5, 2, (4, 3, 3)))
        loss = np.nanmean(
            cell_losses(aim(task), Prediction(quantiles[..., 1], quantiles), actual, units, task.quantiles)
        )
        outcomes = Outcomes(origins.series, actual, quantiles[..., 1], quantiles, task.quantiles)
        ratios.append(loss / score(outcomes, SeriesScales.of(panel, 1), "overall")[metric][0])
    assert ratios[0] == pytest.approx(ratios[1])


def test_the_metric_decides_what_auto_chooses():
    """One series is large and wanders, and five are small and seasonal."""
    rng = np.random.default_rng(0)
    wandering = series(300).assign(y=1e6 + 1e4 * rng.normal(size=300).cumsum(), unique_id="large")
    table = pd.concat([wandering, *(series(300, seed=i).assign(unique_id=str(i)) for i in range(5))])
    for metric, winner in (("mae", "naive"), ("mase", "seasonal-naive")):
        model = fl.fit(table, horizon=3, metric=metric, set={"members": "naive,seasonal-naive"})
        assert model.leaderboard.set_index("model").weight[winner] > 0.7


def test_tune_takes_the_options_and_saves_them(tmp_path):
    options = {"origin": "10:00", "gap": "14h", "horizon": "1d", "max": 900, "model": "ridge", "trials": 2, "seeds": 2}
    by_rmse = fl.tune(TABLE, metric="rmse", scores=tmp_path / "s.md", save=tmp_path / "m", **options)
    by_wql = fl.tune(TABLE, metric="wql", **options)
    assert by_rmse.loss != by_wql.loss
    assert by_rmse.config["tuned_until"].endswith("09:00:00")
    assert set(by_rmse.scores["count"]) == {24}
    assert "nMAE" in (tmp_path / "s.md").read_text()
    forecast = fl.load(tmp_path / "m").predict(TABLE)
    assert (forecast.ds.iloc[0], forecast["0.9"].max()) == (pd.Timestamp("2024-03-25"), 900)


def test_a_bound_in_other_units_is_questioned():
    with pytest.warns(fl.ForeloomWarning, match="100% of the target's values lie beyond max=1.2"):
        fl.fit(TABLE, horizon=1, max=1.2, model="naive")
