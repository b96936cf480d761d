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
