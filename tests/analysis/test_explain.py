"""Explanations of models fitted to generated tables whose causes are known, and to the appliances data."""

import io
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from samples import SHOP_ROLES, panel_of, quick, shops
from typer.testing import CliRunner

import foreloom as fl
from foreloom.analysis.explain import permutation
from foreloom.analysis.explain.attention import by_lag, period_of, regime_distances, regime_thresholds
from foreloom.analysis.explain.permutation import Shuffler
from foreloom.cli import app
from foreloom.core.model import Context, Fitted, Prediction
from foreloom.core.task import Column, Task
from foreloom.decompose.provider import CausalComponents

ROLES = {"target": "y", "horizon": 4, "known": ["driver", "noise"]}


def driven(length=1500, period=12, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(length, 3)), columns=["driver", "noise", "other"])
    wave = 4 * np.sin(2 * np.pi * np.arange(length) / period)
    return table.assign(y=20 + wave + 2 * table.driver + 0.5 * rng.normal(size=length))


def verdicts(explanation):
    return explanation.importance.set_index("input").verdict.to_dict()


@pytest.fixture(scope="module")
def tft():
    settings = {"max_steps": 150, "width": 16, "batch_size": 32}
    return fl.fit(driven()[:1200], **ROLES, lookback=48, model="tft", set=settings)


@pytest.mark.parametrize(("name", "period"), [("ridge", 9), ("lightgbm", 17)])
def test_the_driver_and_the_period_are_found(name, period):
    table = driven(period=period, seed=1)
    found = fl.fit(table[:1200], **ROLES, model=name, set={"max_trees": 40} if name != "ridge" else {}).explain(table)
    important = {"(target history)": "important", "driver": "important"}
    assert verdicts(found) == important | {"noise": "unimportant", "other": "unimportant"}
    assert (found.period, found.rows, found.windows) == (period, "new", 300)
    assert found.selection is None
    with pytest.raises(fl.SettingError, match="Only a TFT"):
        found.plot_attention()


def test_a_tfts_weights_show_the_driver_and_the_period(tft):
    found = tft.explain(driven())
    assert verdicts(found)["driver"] == "important"
    future = found.selection[found.selection.kind == "future"]
    assert future.input.tolist() == ["driver", "(season 12)", "noise"]
    np.testing.assert_allclose(found.selection.groupby("kind")["mean"].sum(), [1, 1, 1], atol=1e-5)
    np.testing.assert_allclose(found.attention.sum(axis=1), 1, atol=1e-5)
    assert not found.attention[0, 49:].any()
    assert found.period == period_of(found.lags["mean"].to_numpy()) == 12


def test_a_change_of_regime_moves_attention():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": 20 + 4 * np.sin(2 * np.pi * np.arange(1500) / 12) + 0.5 * rng.normal(size=1500)})
    table.loc[700:859, "y"] = 20 + np.cumsum(2 * rng.normal(size=160))
    settings = {"max_steps": 150, "width": 16, "batch_size": 32, "seasonal_inputs": False}
    regimes = (
        fl.fit(table, horizon=4, lookback=36, model="tft", set=settings).explain(table, rows="all", windows=30).regimes
    )
    upset = regimes.cutoff.between(700, 859 + 36)
    assert upset[regimes.distance.nlargest(10).index].sum() >= 8
    assert regimes.unusual[~upset].mean() < 0.01


@dataclass
class Copying(Fitted):
    """Forecasts the next value as the sum of some known columns."""

    read: tuple[int, ...]

    def predict(self, panel, origins):
        return Prediction(sum(panel.ahead(i, origins, 1) for i in self.read))


def shuffled(columns, read, deadline):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(columns, 3000))
    panel = panel_of(values[list(read)].sum(axis=0) + rng.normal(size=3000), columns=values)
    task = Task(horizon=1, point="mean", columns=[Column(name=str(i), role="known") for i in range(columns)])
    shuffler = Shuffler(Copying(read), task, panel, panel.origins(np.arange(2999)), 1, 0)
    return shuffler.run(2999, deadline, Context.progress).effects


def test_the_rise_in_squared_loss_is_that_of_theory():
    """With y = x + e of unit variances, another x adds 2 to a squared error of 1."""
    first, *others = shuffled(2, (1,), 1e12)
    assert first.inputs[0].name == "1"
    assert 1.7 < first.low < 2 < first.high < 2.3
    assert [each.rise for each in others] == [0, 0]


def test_hundreds_of_columns_are_searched_in_groups(monkeypatch):
    calls, predict = [], Copying.predict  # The clock ticks once for each forecast.
    monkeypatch.setattr(Copying, "predict", lambda *given: calls.append(None) or predict(*given))
    monkeypatch.setattr(permutation, "time", SimpleNamespace(monotonic=calls.__len__))
    effects = shuffled(400, (123, 301), deadline=3 * 50)
    assert len(calls) <= 3 * 52
    assert {each.inputs[0].name for each in effects if each.verdict == "important"} == {"123", "301"}
    assert sum(len(each.inputs) for each in effects) == 401


def test_trained_on_rows_flatter_noise_and_a_refit_does_not():
    table = driven(400).assign(y=lambda table: table.driver + np.random.default_rng(5).normal(size=400))
    memorising = {"trees_taken": 150, "leaf_rows": 2, "learning_rate": 0.3}
    fitted = fl.fit(table, **ROLES | {"horizon": 1}, lookback=2, model="lightgbm", set=memorising)
    honest, flattered = fitted.explain(table), fitted.explain(table, rows="all")
    assert (honest.rows, flattered.rows) == ("refit", "all")
    assert "up to 359" in honest.notes[0]
    assert verdicts(flattered)["noise"] == "important"
    assert verdicts(honest)["noise"] != "important"


def test_a_budget_bounds_the_refit_and_without_one_it_repeats_the_fit():
    table, steps = driven(400), []
    settings = {"members": "tft,lightgbm", "weights": "0.5,0.5", "max_steps": 40, "trees_taken": 30}
    fitted = fl.fit(table, **ROLES, lookback=8, set=quick("tft") | settings, model="auto")

    def work(**options):
        steps.clear()
        found = fitted.explain(table, windows=6, progress=lambda report: steps.append(report.label), **options)
        return steps.count("tft"), steps.count("lightgbm"), "keep to the budget" in found.notes[0]

    network, trees, told = work()
    assert network >= 40 and trees >= 30 and not told
    network, trees, told = work(budget=1e-9)
    assert network < 10 and trees < 10 and told


def test_rows_that_cannot_be_held_out_are_refused():
    table = driven(400)
    fitted = fl.fit(table, **ROLES, model="ridge")
    with pytest.raises(fl.DataError, match="has none later"):
        fitted.explain(table, rows="new")
    with pytest.raises(fl.DataError, match="only 100 of the 400 values"):
        fitted.explain(table[:100])
    with pytest.raises(fl.SettingError, match="did you mean 'windows'"):
        fitted.explain(table, window=3)


def test_an_ensemble_with_a_prefixed_tft_over_many_series(monkeypatch):
    table = shops()
    settings = {"members": "ridge,emd-tft", "weights": "0.8,0.2", "max_steps": 6, "width": 8, "emd-tft.emd.window": 32}
    fitted = fl.fit(table[table.ds < "2022-04-20"], horizon=3, model="auto", set=settings, clean="log", **SHOP_ROLES)
    caches, gather = set(), CausalComponents.gather
    monkeypatch.setattr(CausalComponents, "gather", lambda self, *given: caches.add(self.cache) or gather(self, *given))
    found = fitted.explain(table, windows=45, budget=600)
    roles = found.importance.set_index("input").role
    assert roles[["promo", "sky", "area", "unique_id", "(weekday)"]].tolist() == [
        "known",
        "past",
        "static",
        "id",
        "calendar",
    ]
    assert verdicts(found)["promo"] == "important"
    assert "(emd 1)" in found.selection.input.tolist()
    assert set(found.regimes.unique_id) == set(table.unique_id)
    assert len(caches) == 1


def test_a_regression_and_a_gap():
    table = driven(600)
    found = fl.fit(table[:450], target="y", horizon=0, model="ridge").explain(table)
    assert verdicts(found) == {"driver": "important", "noise": "unimportant", "other": "unimportant"}
    assert (found.period, len(found.influence)) == (None, 0)
    found = fl.fit(table[:450], **ROLES, gap=3, model="ridge").explain(table)
    assert (found.period, verdicts(found)["driver"]) == (12, "important")
    assert not found.influence.influence[:3].any()


def test_an_issued_column_is_shuffled_in_the_horizon_too_and_closing_is_no_input():
    table = driven(600).assign(ds=pd.date_range("2024-01-01", periods=600), open=np.arange(600) % 7 != 6)
    table["y"] = 20 + 4 * table.driver + table.noise
    issues = pd.concat(table[["ds", "driver"]].assign(run=table.ds - pd.Timedelta(days=days)) for days in (1, 2, 3))
    data, roles = table[["ds", "y", "open"]], {"known_file": issues, "issued": "run", "open": "open"}
    found = fl.fit(data[:450], horizon=2, model="ridge", **roles).explain(data, known_file=issues)
    assert "open" not in verdicts(found)
    assert found.importance.set_index("input").importance["driver"] > 1


def test_the_same_seed_repeats_whatever_the_row_order():
    table = shops()
    fitted = fl.fit(table, horizon=3, model="ridge", **SHOP_ROLES)
    first = fitted.explain(table, windows=60).importance
    assert_frame_equal(fitted.explain(table.sample(frac=1, random_state=0), windows=60).importance, first)
    assert not fitted.explain(table, windows=60, seed=1).importance.equals(first)


def test_influence_of_the_baselines_is_their_definition():
    table = driven(300)[["y"]]
    found = fl.fit(table, horizon=1, model="seasonal-naive", season=12).explain(table)
    np.testing.assert_allclose(found.influence.influence, found.influence.lag == 12, atol=1e-9)
    assert found.period == 12
    found = fl.fit(table, horizon=1, model="naive").explain(table)
    np.testing.assert_allclose(found.influence.influence, found.influence.lag == 1, atol=1e-9)
    assert found.period is None


def test_noise_seldom_shows_a_period():
    profiles = np.random.default_rng(0).normal(0.1, 0.02, (200, 48)) + 0.5 ** np.arange(1, 49)
    assert sum(period_of(each) is not None for each in profiles) <= 6


def test_attention_by_lag_and_regime_distances_by_hand():
    attention = np.array([[[0.1, 0.2, 0.7, 0.0], [0.1, 0.3, 0.4, 0.2]]])
    np.testing.assert_allclose(by_lag(attention), [[(0.2 + 0.4) / 2, (0.1 + 0.3) / 2]])
    apart = np.array([[[1.0, 0.0]], [[0.0, 1.0]], [[0.3, 0.7]]])
    np.testing.assert_allclose(
        regime_distances(apart, np.array([4, 4, 9])), [(1 - 0.5**0.5) ** 0.5] * 2 + [0], atol=1e-7
    )


def test_a_steady_series_gets_a_lower_threshold_than_the_papers():
    distances = np.array([0.01, 0.02, 0.03, 0.04, 0.2, 0.1, 0.2, 0.3, 0.4, 0.5])
    np.testing.assert_allclose(regime_thresholds(distances, np.repeat([3, 5], 5)), np.repeat([0.1, 0.3], 5))


def test_the_command_gives_tables_and_figures(tft, tmp_path):
    tft.save(tmp_path / "m")
    driven().to_csv(tmp_path / "d.csv", index=False)
    command = ["explain", str(tmp_path / "m"), str(tmp_path / "d.csv"), "--windows", "30"]
    result = CliRunner().invoke(app, [*command, "--table", "attention", "--figures", str(tmp_path / "figures")])
    weights = pd.read_csv(io.StringIO(result.stdout))
    assert (weights.position.min(), weights.position.max(), len(weights)) == (-47, 4, 4 * 52)
    assert not weights.weight[weights.position > weights.step].any()
    assert "Tested on rows new to the model" in result.stderr
    drawn = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert drawn == {"importance", "influence", "selection", "attention", "lags", "regimes"}
    assert CliRunner().invoke(app, [*command, "--out", str(tmp_path / "d.csv")]).exit_code == 2


def test_a_columns_name_stays_text_in_a_figure():
    table = driven(300).rename(columns={"other": r"$\bad{$ 风"})
    figure = fl.fit(table, **ROLES, model="ridge").explain(table).plot()
    assert r"\$\bad{\$ 风" in [label.get_text() for label in figure.axes[0].get_yticklabels()]


def test_the_appliances_noise_columns_are_unimportant(real_data):
    table = pd.read_csv(real_data / "appliances_energy.csv.gz")[-6000:]
    fitted = fl.fit(
        table[:-1500], target="Appliances", horizon=1, model="lightgbm", set=quick("lightgbm", max_trees=60)
    )
    found = verdicts(fitted.explain(table, windows=600, budget=600))
    assert (found["rv1"], found["rv2"], found["(target history)"]) == ("unimportant", "unimportant", "important")
