import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from samples import SHOP_ROLES, hold_back, series, shops
from typer.testing import CliRunner

import foreloom as fl
from foreloom.cli import app
from foreloom.models import Auto, LightGBM, Ridge
from foreloom.models.auto.blending import greedy, steady_weights

HISTORY, FUTURE = hold_back(shops(), 4)
pytestmark = pytest.mark.full_auto


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "chronos", None)


def board(table, **options):
    return fl.fit(table, **{"horizon": 4} | options).leaderboard.set_index("model")


def squared(errors):
    return errors[..., 0] ** 2


def test_greedy_selection_by_hand():
    # One part of +2 and two parts of -1 cancel, and the third member only adds error.
    errors = np.array([2.0, -1.0, 50.0]).reshape(3, 1, 1)
    np.testing.assert_allclose(greedy(errors, squared, np.ones(1)), [1 / 3, 2 / 3, 0])


def test_weights_stay_even_on_few_windows_and_follow_the_evidence_on_many():
    noise = np.random.default_rng(0).normal(size=(1, 600, 1))
    errors = np.concatenate([noise, 1.02 * noise, 3 * noise])
    few, many = (steady_weights(errors, squared, np.arange(600), windows) for windows in (1, 1000))
    np.testing.assert_allclose(few, [0.55, 0.45, 0], atol=0.02)
    np.testing.assert_allclose(many, [1, 0, 0], atol=0.01)


def test_the_leaderboard_is_printed_and_saved(tmp_path, no_extra):
    HISTORY.to_csv(tmp_path / "t.csv", index=False)
    arguments = ["fit", str(tmp_path / "t.csv"), "--horizon", "4", "--known", "promo", "--save", str(tmp_path / "m")]
    printed = CliRunner().invoke(app, arguments).stderr
    table = fl.load(tmp_path / "m").leaderboard.set_index("model")
    assert all(text in printed for text in ("auto uses", "below seasonal naive's", "seconds", *table.index))
    assert table.weight[1:].sum() == pytest.approx(1)
    assert table.gain["seasonal-naive"] == 0 == table.weight["naive"]
    assert table.gain["auto"] == pytest.approx(1 - table.loss["auto"] / table.loss["seasonal-naive"])
    assert table.gain["auto"] > 0.6
    assert table.note[["chronos2", "tft"]].tolist() == ["the 'pretrained' extra is not installed", "too little data"]


def test_it_uses_chronos_where_it_is_installed_and_says_so():
    model = fl.fit(series(60), horizon=4, set={"members": "naive,chronos2"})
    assert "the pretrained chronos2 (100%)" in model.notes[-1]
    assert board(series(60)).loss["chronos2"] > 0


def test_a_member_that_fails_is_reported_and_skipped():
    settings = {"members": "ridge,transformer", "width": 7}
    model = fl.fit(series(), horizon=4, set=settings)
    assert "without transformer, which failed: transformer cannot share a width of 7" in model.notes[-2]
    assert model.leaderboard.set_index("model").note["transformer"] == "failed"
    with pytest.raises(fl.DataError, match=r"None of auto's members.*width of 7"):
        fl.fit(series(), horizon=4, set=settings | {"members": "transformer"})


def test_ctrl_c_keeps_the_members_so_far(no_extra):
    def interrupt(report):
        if report.label == "lightgbm":
            raise KeyboardInterrupt

    with pytest.raises(fl.Interrupted) as stop:
        board(series(1500), progress=interrupt)
    table = stop.value.model.leaderboard.set_index("model")
    assert table.weight["ridge"] > 0.5
    assert (table.note[["lightgbm", "tft"]] == "interrupted").all()


@pytest.mark.parametrize(
    "y", [np.tile([5.0, 1, 9, 2, 7, 3, 8], 300), np.random.default_rng(0).normal(size=2100).cumsum()]
)
def test_it_stops_early_when_there_is_nothing_to_gain(y, no_extra):
    assert board(series(2100).assign(y=y)).note["tft"] == "nothing to gain"


def test_members_are_left_out_when_time_is_short():
    assert (board(series(3000), budget=0.5).note[["chronos2", "tft"]] == "no time").all()


def test_users_choose_members_by_name_or_spec_and_reach_their_settings(tmp_path):
    settings = {"members": "emd-ridge,lightgbm", "weights": "3,1", "emd-ridge.emd.window": 40, "max_trees": 5}
    model = fl.fit(series(), horizon=2, set=settings, save=tmp_path / "m")
    prefixed, trees = fl.load(tmp_path / "m").spec.members
    assert (prefixed.window, trees.max_trees) == (40, 5)
    assert model.leaderboard.set_index("model").weight["emd-ridge"] == 0.75
    spec = Auto(members=[Ridge(lookback=9), "naive"], weights=[1, 1])
    parts = [fl.forecast(series(), horizon=2, model=each, point="mean").forecast for each in (spec, *spec.members)]
    np.testing.assert_allclose(parts[0], (parts[1] + parts[2]) / 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"members": "ridge,lightgmb"}, "did you mean 'lightgbm'"),
        ({"members": "ridge,ridge"}, "ridge twice"),
        ({"members": "auto"}, "its own members"),
        ({"weights": "1,2"}, "2 weights"),
        ({"members": "ridge", "tft.width": 8}, "not in this run"),
    ],
)
def test_mistakes_are_explained(settings, message):
    with pytest.raises(fl.SettingError, match=message):
        fl.fit(series(), horizon=2, set=settings)


def test_intermittent_counts_get_sensible_quantiles_and_means(no_extra):
    rng = np.random.default_rng(0)
    y = (rng.random((30, 200)) < 0.25) * (1 + rng.poisson(3, (30, 200)))
    table = pd.DataFrame({"unique_id": np.arange(30).repeat(200), "ds": np.tile(np.arange(200), 30), "y": y.ravel()})
    members = Auto(members=["naive", "ridge", "ets", LightGBM(max_trees=40)])
    forecast = fl.forecast(table, horizon=3, model=members, point="median")
    assert (forecast[["0.1", "forecast"]] == 0).all(axis=None)
    assert 0.88 < (y.ravel()[:, None] <= forecast["0.9"].to_numpy()).mean() < 0.97
    assert fl.forecast(table, horizon=3, model=members).forecast.mean() == pytest.approx(1, abs=0.2)


def test_a_strong_trend_is_carried_on(no_extra):
    table = series(300).assign(y=series(300).y + 4 * np.arange(300))
    forecast = fl.forecast(table[:-14], horizon=14)
    assert np.abs(forecast.forecast.to_numpy() - table.y[-14:]).max() < 5


@pytest.mark.parametrize("name", ["ridge", "lightgbm", "dlinear", "auto"])
def test_an_update_learns_from_the_new_rows_and_leaves_the_old_model_alone(name, tmp_path):
    rng = np.random.default_rng(0)
    history = pd.DataFrame({"ds": range(1300), "x": rng.integers(0, 2, 1300), "z": rng.normal(size=1300)})
    history["y"] = 3 * history.x * (history.ds >= 600) + 3 * history.z + 0.1 * rng.normal(size=1300)
    future = pd.DataFrame({"ds": [1300, 1301], "x": [0, 1], "z": 0.0})
    settings = {"dlinear": {"max_steps": 300, "refresh": 1}, "auto": {"members": "ridge,lightgbm"}}.get(name, {})
    old = fl.fit(history[:600], horizon=2, known=["x", "z"], model=name, set=settings)
    before, after = old.predict(history, future), old.predict(history, future, update=True, save=tmp_path / "m")
    assert abs(before.forecast.diff()[1]) < 0.6
    assert after.forecast.diff()[1] > 0.9
    assert_frame_equal(old.predict(history, future), before)
    assert_frame_equal(fl.load(tmp_path / "m").predict(history, future), after)
    assert_frame_equal(old.update(history).predict(history, future), after)


def changing_walk():
    """Its steps are Gaussian, and from row 1,000 on all of one size, so that the old intervals cover everything."""
    noise = np.random.default_rng(0).normal(size=2000)
    return pd.DataFrame({"y": np.where(np.arange(2000) < 1000, noise, np.cbrt(noise)).cumsum()})


def test_an_update_recalibrates():
    old = fl.fit(changing_walk()[:1000], horizon=1, model="naive")
    widths = [each.predict(changing_walk()).eval("`0.9` - `0.1`")[0] for each in (old, old.update(changing_walk()))]
    assert widths[0] > 2.6
    assert widths[1] == pytest.approx(2 * np.cbrt(1.28), rel=0.15)


def test_an_ensembles_intervals_follow_its_errors_since_the_fit():
    models = [Auto(members=["naive"]), "naive"]
    coverage = fl.backtest(changing_walk(), horizon=1, models=models, split="1:1").scores.coverage
    assert 0.77 < coverage[0] < 0.84
    assert coverage[1] > 0.87


def test_an_update_needs_the_history_and_something_new(tmp_path):
    model = fl.fit(HISTORY, horizon=4, model="ridge", save=tmp_path / "m", **SHOP_ROLES)
    with pytest.warns(fl.ForeloomWarning, match="nothing newer"):
        assert model.update(HISTORY) is model
    with pytest.raises(fl.DataError, match="give it the whole history"):
        model.update(shops().groupby("unique_id").tail(20))
    with pytest.raises(fl.SettingError, match="add update=True"):
        model.predict(HISTORY, FUTURE, save=tmp_path / "n")


def test_the_command_line_updates_a_model_in_place(tmp_path):
    fl.fit(series()[:150], horizon=2, model="ridge", save=tmp_path / "m")
    series().to_csv(tmp_path / "t.csv", index=False)
    model, data = str(tmp_path / "m"), str(tmp_path / "t.csv")
    updated = CliRunner().invoke(app, ["predict", model, data, "--update", "--save", model])
    assert fl.load(model).notes[-1] == "Updated with the rows up to 2022-07-21."
    assert CliRunner().invoke(app, ["predict", model, data]).stdout == updated.stdout
