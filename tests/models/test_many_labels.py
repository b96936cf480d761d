"""Categories with many labels are used, or the user is told."""

import numpy as np
import pandas as pd
import pytest
from samples import series

import foreloom as fl


def events(labels, size=10.0, days=2400):
    """Return a table whose last 6 targets are blank, and what they would be without noise."""
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(labels, size=days), size * rng.normal(size=labels)
    truth = 100 + effects[codes]
    table = series(days).assign(y=truth + rng.normal(size=days), event=[f"e{code}" for code in codes])
    return table.assign(y=table.y[:-6]), truth[-6:]


@pytest.mark.parametrize("labels", [64, 300])
def test_ridge_uses_a_known_column_with_many_labels(labels, tmp_path):
    table, truth = events(labels)
    model = fl.fit(table, horizon=6, known="event", model="ridge", save=tmp_path / "a.foreloom")
    forecast = model.predict(table)
    assert np.corrcoef(forecast.forecast, truth)[0, 1] > 0.95
    # The noise alone gives 0.8, and a forecast without the column 8.
    assert fl.backtest(table, horizon=6, known="event", models="ridge", windows=60).scores.mae[0] < 2
    pd.testing.assert_frame_equal(fl.load(tmp_path / "a.foreloom").predict(table), forecast)


def test_labels_that_mean_nothing_change_little():
    table = events(300, size=0)[0]
    used, plain = (fl.forecast(table, horizon=6, model="ridge", known=known).forecast for known in ("event", []))
    assert np.abs(used - plain).max() < 0.2


def test_ridge_says_which_categories_it_does_not_use():
    notes = fl.fit(events(100, days=600)[0], horizon=6, past="event", model="ridge").notes
    assert any("ridge does not use 'event'" in note for note in notes)


def test_label_effects_are_exported(tmp_path):
    pytest.importorskip("onnxruntime")
    table = events(100, days=600)[0]
    model = fl.fit(table, horizon=6, known="event", model="ridge")
    assert np.abs(model.forecaster.model.effects[0]).max() > 1
    model.export(tmp_path / "a.onnx")  # An export is refused unless it agrees with predict.
    assert (tmp_path / "a.onnx").exists()


def test_trees_use_a_known_column_with_many_labels(tmp_path):
    table, truth = events(200)
    fl.fit(table, horizon=6, known="event", model="lightgbm", set={"max_trees": 40}, save=tmp_path / "a.foreloom")
    assert np.corrcoef(fl.load(tmp_path / "a.foreloom").predict(table).forecast, truth)[0, 1] > 0.9


def test_trees_say_which_categories_they_do_not_use():
    table = pd.DataFrame({"unique_id": np.arange(600).repeat(12), "ds": np.tile(np.arange(12), 600)})
    table = table.assign(y=np.arange(7200) % 5, brand="b" + table.unique_id.astype(str))
    notes = fl.fit(table, horizon=1, model="lightgbm", set={"max_trees": 2, "rows": 500}).notes
    assert any("lightgbm does not use 'brand', as" in note for note in notes)


def test_chronos_names_the_inputs_beyond_its_limit():
    pytest.importorskip("chronos")
    noise = np.random.default_rng(1).normal(size=(2, 60))
    table = series(60).assign(a=noise[0], b=lambda t: t.y + noise[1])
    notes = fl.fit(table, horizon=2, known=["a", "b"], model="chronos2", set={"judged": 1, "known_inputs": 1}).notes
    [note] = [note for note in notes if "does not use" in note]
    assert "use 'a', as" in note
    assert "{'chronos2.known_inputs': 2}" in note


@pytest.mark.parametrize("model", ["naive", "seasonal-naive", "mean", "ets", "theta"])
def test_a_model_of_the_target_alone_says_so(model):
    notes = fl.fit(events(5, days=60)[0], horizon=6, known="event", model=model).notes
    assert f"{model} does not use 'event', as it reads only the target." in notes


def test_a_known_column_that_never_changed_is_named():
    notes = fl.fit(series().assign(promo=0), horizon=2, known="promo", model="ridge").notes
    assert any("ridge does not use 'promo'" in note for note in notes)
