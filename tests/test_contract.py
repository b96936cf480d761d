"""The six promises, held over every registered model and every prefix."""

import functools
import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from safetensors import safe_open
from samples import MODELS, QUANTILES, SHOP_ROLES, hold_back, quick, series, shops, turbine, weather_runs

import foreloom as fl

PREFIXED = ["emd-ridge", "emd-lightgbm", "eemd-dlinear", "ceemdan-cnn-transformer", "vmd-lstm", "ceemdan-vmd-tft"]
HORIZON = 5
VALUES = ["forecast", *QUANTILES]
TABLE = shops()
HISTORY, FUTURE = hold_back(TABLE, HORIZON)

pytestmark = pytest.mark.parametrize("name", [*MODELS, *PREFIXED])


def fit(name, table=HISTORY, **options):
    return fl.fit(table, **{"horizon": HORIZON, "model": name, "set": quick(name)} | SHOP_ROLES | options)


@functools.cache
def fitted(name):
    model = fit(name)
    return model, model.predict(HISTORY, FUTURE)


def assert_close(forecast, expected):
    """To 1e-4 of each series' scale."""
    scale = expected.unique_id.map(HISTORY.groupby("unique_id").y.std()).to_numpy()[:, None]
    assert (np.abs(forecast[VALUES].to_numpy() - expected[VALUES].to_numpy()) / scale).max() < 1e-4


def backtest(name, table, **options):
    result = fl.backtest(table, horizon=HORIZON, models=[name], set=quick(name), windows=3, **options)
    return result, result.forecasts[result.forecasts.model == name]


@pytest.mark.parametrize("roles", [SHOP_ROLES, {"known": ["promo"]}], ids=["named", "inferred"])
@pytest.mark.parametrize("window", [0, 1])
def test_nothing_after_a_cutoff_changes_the_forecast_made_at_it(name, roles, window):
    table = TABLE.copy()
    cutoff = table.ds.max() - pd.Timedelta(days=HORIZON * (3 - window))
    table.loc[(table.unique_id == "b") & table.ds.between(cutoff - pd.Timedelta(days=2), cutoff), "y"] = np.nan
    later = table.ds > cutoff
    changed = table.copy()
    changed.loc[later, "y"] = -1e6 * np.arange(later.sum())
    changed.loc[later, ["visitors", "area"]] = np.random.default_rng(0).normal(size=(later.sum(), 2))
    changed.loc[later, ["sky", "kind"]] = "new"
    changed.loc[table.ds > cutoff + pd.Timedelta(days=HORIZON), ["promo", "price"]] = 99.0
    changed = pd.concat([changed, changed[later & (changed.unique_id == "c")].assign(unique_id="a newcomer")])
    before, after = (backtest(name, each, **roles)[1] for each in (table, changed))
    assert (before.cutoff == cutoff).sum() == 4 * HORIZON
    np.testing.assert_allclose(
        before.loc[before.cutoff == cutoff, VALUES], after.loc[after.cutoff == cutoff, VALUES], rtol=1e-6
    )
    assert not np.allclose(before[VALUES].iloc[-1], after[VALUES].iloc[-1])


def test_no_row_in_a_gap_and_no_later_issue_changes_a_forecast(name):
    table = turbine(12)
    runs = weather_runs(table).assign(sky=lambda runs: np.where(runs.nwp > 7, "storm", "calm"))
    cutoff = table.ds.iloc[-1].floor("D") - pd.Timedelta(hours=39)
    changed, reissued = table.copy(), runs.copy()
    changed.loc[table.ds > cutoff, ["y", "wind"]] *= -1000
    reissued.loc[runs.issued > cutoff, ["nwp", "sky"]] = -500.0, "new"
    options = {"origin": "10:00", "gap": "14h", "horizon": "1d", "issued": "issued", "windows": 2, "lookback": 12}
    results = (
        fl.backtest(data, known_file=known, models=[name], set=quick(name), **options).forecasts
        for data, known in ((table, runs), (changed, reissued))
    )
    before, after = (each[each.model == name] for each in results)
    assert before.cutoff.tolist() == [cutoff] * 24 + [cutoff + pd.Timedelta(days=1)] * 24
    np.testing.assert_allclose(before[VALUES][:24], after[VALUES][:24], rtol=1e-6)
    assert name == "mean" or not np.allclose(before[VALUES][24:], after[VALUES][24:])


def test_a_regression_reads_neither_its_target_nor_later_rows(name):
    if name in PREFIXED or name in ("naive", "seasonal-naive", "ets", "theta", "chronos2"):
        with pytest.raises(fl.SettingError, match=f"{name} works from the target's past"):
            fit(name, horizon=0)
        return
    settings = quick(name, members="mean,ridge,lightgbm,tft") if name == "auto" else quick(name)
    model = fit(name, horizon=0, set=settings)
    later = TABLE.ds > HISTORY.ds.max()
    changed = TABLE.dropna(subset="y").assign(
        y=-1e6, price=TABLE.price.mask(later, 99), visitors=TABLE.visitors.mask(later, 0)
    )
    bare, other = model.predict(TABLE.dropna(subset="y").drop(columns="y")), model.predict(changed)
    early = bare.ds <= HISTORY.ds.max()
    assert_frame_equal(bare[early], other[early], rtol=1e-5)
    assert name == "mean" or not np.allclose(bare[VALUES][~early], other[VALUES][~early])


def test_a_backtest_forecast_is_the_one_that_a_fit_at_its_cutoff_makes(name):
    rows = backtest(name, TABLE, refit=True, **SHOP_ROLES)[1]
    assert_close(rows[rows.cutoff == HISTORY.ds.max()], fitted(name)[1])


def test_forecasts_are_finite_ordered_and_on_the_calendar(name):
    forecast = fitted(name)[1]
    assert list(forecast.columns) == ["unique_id", "ds", *VALUES]
    assert_frame_equal(forecast[["unique_id", "ds"]], FUTURE[["unique_id", "ds"]].reset_index(drop=True))
    assert np.isfinite(forecast[VALUES]).all(axis=None)
    assert (np.diff(forecast[QUANTILES], axis=1) >= 0).all()
    ratios = forecast.groupby("unique_id").forecast.mean() / HISTORY.groupby("unique_id").y.mean()
    assert ratios.between(0.5, 1.6).all()


def test_a_target_that_was_never_negative_gets_no_negative_forecast(name):
    table = series().assign(y=np.random.default_rng(0).poisson(0.3, 200).astype(float))
    options = {"horizon": HORIZON, "model": name, "set": quick(name), "quantiles": [0.01, 0.5]}
    assert fl.forecast(table, **options)[["forecast", "0.01"]].min(axis=None) == 0
    assert fl.forecast(table.assign(y=table.y - 0.5), **options)["0.01"].min() < 0


def test_row_order_changes_nothing(name):
    history, future = HISTORY.sample(frac=1, random_state=1), FUTURE.sample(frac=1, random_state=2)
    assert_frame_equal(fit(name, history).predict(history, future), fitted(name)[1], check_exact=True)


def test_the_other_series_in_a_call_do_not_matter(name):
    model, together = fitted(name)
    alone = model.predict(HISTORY[HISTORY.unique_id == "NA"], FUTURE[FUTURE.unique_id == "NA"])
    assert_close(alone, together[together.unique_id == "NA"])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_device_does_not_matter(name, tmp_path):
    model = fit(name, device="cuda", save=tmp_path / "m")
    assert_close(fl.load(tmp_path / "m", device="cpu").predict(HISTORY, FUTURE), model.predict(HISTORY, FUTURE))


def test_a_shorter_horizon_is_the_start_of_the_longer(name):
    model = fit(name, known=[]) if name == "chronos2" else fitted(name)[0]  # It reads later steps' known columns too.
    soon = FUTURE.ds <= FUTURE.ds.min() + pd.Timedelta(days=1)
    assert_close(model.predict(HISTORY, FUTURE[soon], horizon=2), model.predict(HISTORY, FUTURE)[soon.to_numpy()])


def test_a_fit_touches_no_global_state_and_is_silent(name, tmp_path, monkeypatch, capfd, recwarn):
    def state():
        legacy = np.random.get_state()  # noqa: NPY002 - the global generator is what is under test
        return pickle.dumps((legacy, random.getstate(), torch.get_rng_state().numpy(), torch.get_num_threads()))

    monkeypatch.chdir(tmp_path)
    torch.manual_seed(123)
    before, table = state(), HISTORY.copy()
    assert_frame_equal(fit(name, table).predict(table, FUTURE), fitted(name)[1], check_exact=True)
    assert state() == before
    assert_frame_equal(table, HISTORY)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    assert not recwarn.list


def test_the_config_of_a_budgeted_fit_repeats_it(name, tmp_path):
    endless = {"max_steps": 10**6} if "max_steps" in quick(name) else {}
    model = fit(name, budget=0.7, set=quick(name, **endless), save_config=tmp_path / "run.toml")
    again = fl.fit(HISTORY, config=tmp_path / "run.toml")
    assert_frame_equal(again.predict(HISTORY, FUTURE), model.predict(HISTORY, FUTURE), check_exact=True)


def test_a_saved_model_reloads_to_the_same_forecast(name, tmp_path):
    model, forecast = fitted(name)
    model.save(tmp_path / "m.foreloom")
    assert_frame_equal(fl.load(tmp_path / "m.foreloom").predict(HISTORY, FUTURE), forecast, check_exact=True)
    with safe_open(tmp_path / "m.foreloom", "np") as file:
        assert json.loads(file.metadata()["foreloom"])["format"] == 1


def test_threads_can_share_a_model(name, tmp_path):
    model, forecast = fitted(name)
    model.save(tmp_path / "m")
    shared, tables = fl.load(tmp_path / "m"), [HISTORY, HISTORY.assign(y=HISTORY.y * 2 + 5)]
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda table: shared.predict(table, FUTURE), tables * 2))
    for each, expected in zip(made, [forecast, model.predict(tables[1], FUTURE)] * 2, strict=True):
        assert_close(each, expected)


def test_scores_are_taken_on_observed_values_only(name):
    table = TABLE.copy()
    table.loc[table.index[[-2, -7, -8]], "y"] = np.nan
    result, rows = backtest(name, table.drop(index=table.index[-4]), **SHOP_ROLES)
    scores = result.scores.set_index("model").loc[name]
    assert scores["count"] == 4 * 3 * HORIZON - 4
    assert scores.mae == pytest.approx((rows.actual - rows.forecast).abs().mean())


@pytest.mark.filterwarnings("ignore:.*beyond --max")
def test_bounds_closed_rows_and_totals_hold_and_are_saved(name, tmp_path):
    history, future = (each.assign(open=each.ds.dt.day_of_week != 4) for each in (HISTORY, FUTURE))
    fit(name, history, open="open", min=55, max=600, total="week", save=tmp_path / "m")
    model = fl.load(tmp_path / "m")
    days, weeks = model.predict(history, future, total="none"), model.predict(history, future)
    closed = days.ds.dt.day_of_week == 4
    assert closed.sum() == 4
    assert (days[VALUES][closed] == 0).all(axis=None)
    assert (days[VALUES][~closed].min(axis=None) >= 55, days[VALUES].max(axis=None)) == (True, 600)
    np.testing.assert_allclose(weeks.forecast, days.groupby("unique_id").forecast.sum())


@pytest.mark.parametrize("value", [0.0, -3.5, 6779547060.56])
def test_a_constant_series_is_forecast_as_that_constant(name, value):
    forecast = fl.forecast(series(60).assign(y=value), horizon=3, model=name, set=quick(name))
    assert (forecast[VALUES] == value).all(axis=None)


def test_forecasts_follow_a_change_of_units_and_keep_the_digits_of_large_values(name):
    table = series(80)
    small, large = (
        fl.forecast(table.assign(y=y), horizon=3, model=name, set=quick(name))
        for y in (table.y, table.y / 8 + 6779547060.56)
    )
    # The last digit can tip a tie between two splits of a tree, which shows most in the widths of so short a series.
    tolerances = np.array([1, 2.5, 1, 2.5] if "max_trees" in quick(name) else 0.05)
    assert (np.abs((large[VALUES] - 6779547060.56) * 8 - small[VALUES]).to_numpy() < tolerances).all()


def test_short_and_unseen_series_and_categories_are_forecast_with_one_warning(name):
    history = HISTORY[HISTORY.unique_id == "b"].tail(2).assign(unique_id="new", kind="z")
    future = FUTURE[FUTURE.unique_id == "b"].assign(unique_id="new", event="parade")
    with pytest.warns(fl.ForeloomWarning, match="'new'.*'parade'.*'z'") as caught:
        forecast = fitted(name)[0].predict(history, future)
    assert len(caught) == 1
    assert forecast.forecast.between(0.3 * history.y.min(), 3 * history.y.max()).all()


def test_the_least_history_that_is_accepted_is_enough(name):
    forecast = fl.forecast(series(4), horizon=1, model=name, set=quick(name))
    assert forecast.forecast.between(30, 90).all()
    assert (forecast["0.9"] > forecast["0.1"]).all()
