"""Quantiles, chances, paths and totals as users ask for them."""

import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from samples import QUANTILES
from typer.testing import CliRunner

import foreloom as fl
from foreloom.cli import app


def shops(days=200, count=6):
    rng, times = np.random.default_rng(0), pd.date_range("2024-01-01", periods=days)
    parts = (
        pd.DataFrame({"shop": shop, "region": "ns"[shop % 2], "lead": 2 + shop, "ds": times}).assign(
            y=50 + 10 * shop + rng.normal(0, 4, days)
        )
        for shop in range(count)
    )
    return pd.concat(parts, ignore_index=True)


TABLE = shops()
EARLIER = TABLE[TABLE.ds < "2024-05-25"]
JOB = {"id": "shop", "target": "y", "horizon": 14}


@pytest.fixture(scope="module")
def model():
    return fl.fit(EARLIER, model="ridge", **JOB)


@pytest.fixture(scope="module")
def paths(model):
    drawn = model.sample(TABLE)
    ahead = (drawn.ds - drawn.ds.min()).dt.days
    return drawn.assign(region=drawn.shop % 2, week=drawn.ds.dt.isocalendar().week, ahead=ahead, tenth=ahead // 10)


def quantiles_of(paths, keys, how="sum"):
    totals = paths.groupby([*keys, "sample"]).forecast.agg(how).to_numpy().reshape(-1, 1000)
    return np.quantile(totals, [0.5, 0.1, 0.5, 0.9], axis=1, method="inverted_cdf").T


def test_the_fits_own_statistics_do_not_change_when_others_are_asked_for(model):
    usual, more = model.predict(TABLE), model.predict(TABLE, quantiles="0.99,0.1,0.75", point="median")
    assert list(more.columns) == ["shop", "ds", "forecast", "0.1", "0.75", "0.99"]
    np.testing.assert_allclose(more[["forecast", "0.1"]], usual[["forecast", "0.1"]])
    assert ((usual["0.5"] < more["0.75"]) & (more["0.75"] < usual["0.9"]) & (usual["0.9"] < more["0.99"])).all()


def test_paths_agree_with_the_quantiles_and_chances_of_their_steps(model, paths):
    steps = model.predict(TABLE, above=[70, 80.5])
    joined = paths.merge(steps, on=["shop", "ds"], suffixes=("", " of step"))
    assert (joined.forecast <= joined["0.9"]).mean() == pytest.approx(0.9, abs=0.01)
    for threshold in (70, 80.5):
        shares = (joined.forecast > threshold).groupby([joined.shop, joined.ds]).mean()
        np.testing.assert_allclose(steps[f"above {threshold}"], shares, atol=0.06)


def test_paths_repeat_with_their_seed(model):
    drawn = model.sample(TABLE, samples=3)
    assert list(drawn.columns) == ["shop", "ds", "sample", "forecast"] and len(drawn) == 6 * 14 * 3
    assert_frame_equal(drawn, model.predict(TABLE, samples=3))
    assert not np.isin(model.sample(TABLE, samples=3, seed=1).forecast, drawn.forecast).any()


def test_scenarios_share_their_draws(model):
    plan = model.future(TABLE)
    drawn = model.sample(TABLE, pd.concat(plan.assign(scenario=name) for name in "ab"), samples=5)
    np.testing.assert_array_equal(*(rows.forecast for _, rows in drawn.groupby("scenario")))


@pytest.mark.parametrize(
    ("options", "keys", "how"),
    [
        ({"total": "week"}, ["shop", "week"], "sum"),
        ({"total": "region"}, ["region", "ds"], "sum"),
        ({"total": ["region", "10d"]}, ["region", "tenth"], "sum"),
        ({"total": "10"}, ["shop", "tenth"], "sum"),
        ({"total": "horizon"}, ["shop"], "sum"),
        ({"total": ["all", "week"], "total_as": "mean"}, ["week"], "mean"),
    ],
)
def test_a_total_is_what_a_user_would_add_up_from_the_paths(model, paths, options, keys, how):
    totals = model.predict(TABLE, **options)
    np.testing.assert_allclose(totals[["forecast", *QUANTILES]], quantiles_of(paths, keys, how))
    assert totals.steps.tolist() == paths.groupby(keys).ds.nunique().tolist()


def test_a_total_is_the_same_however_its_members_are_chunked(model, monkeypatch):
    whole = model.predict(TABLE, total=["region", "week"])
    for series in (1, 2, 4):
        monkeypatch.setattr("foreloom.stats.distributions.copula._CHUNK_VALUES", series * 14_000)
        assert_frame_equal(model.predict(TABLE, total=["region", "week"]), whole)


def test_totals_have_paths_and_chances_too(model, paths):
    expected = paths.groupby(["sample", "region", "week"]).forecast.sum()
    np.testing.assert_allclose(model.sample(TABLE, total=["region", "week"]).forecast, expected)
    sums = paths.groupby("sample").forecast.sum()
    total = model.predict(TABLE, total=["all", "horizon"], above=round(sums.median()))
    assert total.iloc[0, -1] == (sums > round(sums.median())).mean()


def test_each_series_is_added_over_its_own_lead_time(model, paths):
    totals = model.predict(TABLE, lead_time="lead")
    assert totals.steps.tolist() == [2, 3, 4, 5, 6, 7]
    expected = quantiles_of(paths[paths.ahead < 2 + paths.shop], ["shop"])
    np.testing.assert_allclose(totals[["forecast", *QUANTILES]], expected)
    assert_frame_equal(model.predict(TABLE, lead_time="3d").iloc[[1]], totals.iloc[[1]])


def test_a_lead_time_is_saved_and_can_be_set_aside():
    table = TABLE.assign(lead=TABLE.lead.astype(str) + "d")
    model = fl.fit(table, model="naive", lead_time="lead", total_as="mean", point="mean", **JOB)
    np.testing.assert_allclose(model.predict(table).forecast, table.groupby("shop").y.last())
    assert len(model.predict(table, total="none")) == len(model.predict(table, lead_time="none")) == 6 * 14
    scored = model.backtest(shops(230).assign(lead="3d"), windows=1).forecasts
    np.testing.assert_allclose(scored.actual[:1], shops(230).y[216:219].mean())


def test_several_periods_are_told_apart_by_a_column(model):
    both = model.predict(TABLE, total=["week", "month"], lead_time=3)
    for period, options in {
        "week": {"total": "week"},
        "month": {"total": "month"},
        "lead time": {"lead_time": 3},
    }.items():
        rows = both[both.period == period].drop(columns="period").reset_index(drop=True)
        assert_frame_equal(rows, model.predict(TABLE, **options))


@pytest.mark.parametrize(("total", "steps"), [("30min", [1, 3, 3, 3, 2]), ("hour", [4, 6, 2]), ("50min", [5, 5, 2])])
def test_power_becomes_energy_over_periods_of_the_clock(total, steps):
    table = pd.DataFrame({"ds": pd.date_range(end="2024-01-03 10:10", periods=300, freq="10min"), "y": 600.0})
    energy = fl.forecast(table, horizon=12, model="naive", total=total, total_as="hours")
    assert energy.steps.tolist() == steps
    np.testing.assert_allclose(energy.forecast, 100 * np.array(steps))


def test_months_have_their_own_hours_and_a_repeated_hour_is_its_own_total():
    monthly = pd.DataFrame({"ds": pd.date_range(end="2023-12-01", periods=40, freq="MS"), "y": 1.0})
    assert fl.forecast(monthly, horizon=4, model="naive", total="2mo", total_as="hours").forecast.tolist() == [
        1440,
        1464,
    ]
    times = pd.date_range(end="2023-10-29 01:30", periods=200, freq="30min", tz="Europe/Berlin")
    hours = fl.forecast(pd.DataFrame({"ds": times, "y": 1.0}), horizon=6, model="naive", total="hour")
    assert hours.steps.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"lead_time": "3w"}, "lead-time-beyond-horizon"),
        ({"lead_time": "lead", "horizon": 5}, "lead-time-beyond-horizon"),
        ({"lead_time": "led"}, "unknown-lead-time"),
        ({"lead_time": "region"}, "bad-lead-time"),
        ({"lead_time": "0d"}, "no-lead-time"),
        ({"lead_time": "lead", "total": "region"}, "mixed-lead-times"),
        ({"total": "1d"}, "short-period"),
        ({"total": "3 bananas"}, "unknown-duration"),
        ({"total_as": "mean"}, "no-totals"),
        ({"samples": 5, "above": 3}, "not-for-samples"),
        ({"samples": 5, "quantiles": 0.3}, "not-for-samples"),
        ({"above": float("nan")}, "bad-value"),
    ],
)
def test_what_cannot_be_given_is_refused(model, options, code):
    with pytest.raises(fl.ForeloomError) as caught:
        model.predict(TABLE, **options)
    assert caught.value.notice.code == code


def test_too_many_paths_are_refused_before_training():
    calls = []
    with pytest.raises(fl.SettingError, match="here allows 83,333 of them"):
        fl.forecast(TABLE, model="tft", samples=100_000, progress=calls.append, **JOB | {"horizon": 100})
    assert not calls


def test_a_total_says_when_it_lacks_a_member(model):
    lacking = TABLE[TABLE.shop != 3]
    for call in (model.predict, model.backtest):
        with pytest.warns(fl.ForeloomWarning, match="1 series that this table lacks, such as shop '3'"):
            call(lacking, total="region")
    with warnings.catch_warnings(action="error", category=fl.ForeloomWarning):
        assert len(model.predict(lacking, total=["shop", "horizon"])) == 5
    ended = TABLE[(TABLE.shop != 3) | (TABLE.ds < "2024-06-30")]
    with pytest.warns(fl.ForeloomWarning, match="In 1 of 3 windows, a total lacks a series"):
        fl.backtest(ended, models="naive", total="all", windows=3, **JOB)


def test_each_new_table_may_replace_another_from_the_command_line(model, tmp_path):
    model.save(file := tmp_path / "m.foreloom")
    TABLE.to_csv(data := tmp_path / "t.csv", index=False)
    for flags, last in [
        ("--samples 2", "forecast"),
        ("--above -1.5 --above 3000", "above 3000"),
        ("--samples 2 --total week --lead-time 3d --total-as mean", "forecast"),
        ("--quantiles 0.95 --point mean", "0.95"),
    ]:
        result = CliRunner().invoke(
            app, ["predict", str(file), str(data), "--out", str(tmp_path / "o.csv"), *flags.split()]
        )
        assert result.exit_code == 0, result.output
        assert pd.read_csv(tmp_path / "o.csv").columns[-1] == last


def test_a_backtest_gives_the_statistics_and_scores_the_paths_that_predict_would(model):
    wanted = {"quantiles": [0.25, 0.99], "point": "mean"}
    result = model.backtest(TABLE, windows=1, samples=40, **wanted)
    rows = result.forecasts[result.forecasts.model == "ridge"]
    origin, values = str(rows.ds.min()), ["forecast", "0.25", "0.99"]
    np.testing.assert_allclose(rows[values], model.predict(TABLE, origin=origin, **wanted)[values])
    drawn = model.sample(TABLE, origin=origin, samples=40).forecast.to_numpy().reshape(40, 6, 14)
    missed = np.abs(drawn - rows.actual.to_numpy().reshape(6, 14)).mean()
    apart = np.abs(drawn - drawn[:, None]).mean() * 40 / 39
    assert result.scores.crps[0] == pytest.approx(missed - apart / 2)
    assert result.scores.energy[0] == pytest.approx(result.scores_by_series.energy[:6].mean())
    assert "variogram" in result.scores and "energy" not in result.scores_by_step


def test_a_backtest_scores_each_period_apart(tmp_path):
    options = JOB | {"models": "naive", "windows": 2, "refit": True, "samples": 50}
    both = fl.backtest(TABLE, total=["region", "week", "horizon"], scores=tmp_path / "s.md", **options)
    alone = fl.backtest(TABLE, total=["region", "horizon"], **options)
    for name in ("scores", "forecasts"):
        rows = getattr(both, name).query("period == 'horizon'").drop(columns="period").reset_index(drop=True)
        assert_frame_equal(rows, getattr(alone, name))
    assert "| Model | Period |" in (tmp_path / "s.md").read_text("utf-8")
    last = TABLE[TABLE.ds == alone.forecasts.cutoff[0]]
    assert alone.forecasts.forecast[0] == pytest.approx(14 * last.y[last.region == "n"].sum())


def test_adaptive_intervals_widen_the_totals_too():
    table = shops(400, 2)
    table["y"] += np.random.default_rng(1).normal(0, 12, 800) * (table.ds > "2024-10-07")
    options = JOB | {"horizon": 2, "models": "mean", "windows": 60, "total": "horizon", "adaptive_rate": 0.1}
    fixed, adaptive = (
        fl.backtest(table, intervals=kind, **options).scores.coverage[0] for kind in ("fixed", "adaptive")
    )
    assert adaptive > fixed + 0.05


def test_slow_sellers_get_their_mean_unless_the_median_is_asked_for():
    table = TABLE.assign(y=np.random.default_rng(0).poisson(0.3, len(TABLE)))
    model = fl.fit(table, model="ridge", **JOB)
    assert model.predict(table).forecast.mean() == pytest.approx(0.3, abs=0.06)
    assert "mean-by-default" in [getattr(note, "code", "") for note in model.notes]
    assert (model.predict(table, point="median").forecast == 0).all()
    assert (model.predict(table, total="week")[QUANTILES] % 1 == 0).all(axis=None)
    for options in ({"point": "median"}, {"metric": "mae"}, {"clean": "log"}):
        assert fl.fit(table, model="ridge", **options, **JOB).task.point == "median"
    rows = fl.backtest(table, models="ridge", windows=1, **JOB).forecasts.query("model == 'naive'")
    np.testing.assert_array_equal(rows.forecast, table.y[table.ds == rows.cutoff.min()].repeat(14))
