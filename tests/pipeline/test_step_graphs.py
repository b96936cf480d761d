"""The exportable form of each step and of each model, against its original."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import quick
from tensors import HORIZON, LENGTHS, OPEN, mixed_panel, padded, task_with, tensors_of

import foreloom as fl
from foreloom.core.model import Context, Prediction
from foreloom.core.plan import Plan
from foreloom.models.registry import find
from foreloom.pipeline.steps.bounds import Bound
from foreloom.pipeline.steps.calibration import Calibrate
from foreloom.pipeline.steps.cleaning import Cleaner, Undo
from foreloom.pipeline.steps.distribution import Distribute
from foreloom.pipeline.steps.regression import HideTarget
from foreloom.pipeline.steps.step import Forecasts, Predict
from foreloom.pipeline.steps.step_graph import ForecastTensors
from foreloom.pipeline.steps.tracking import Track
from foreloom.stats.distributions.anchored import Shape
from foreloom.stats.intervals import Intervals

PANEL, ORIGINS = mixed_panel()
QUANTILES = np.sort(np.random.default_rng(1).normal(1, 2, (len(LENGTHS), HORIZON, 3)))
WITH_QUANTILES = Prediction(QUANTILES[..., 1] + 0.1, QUANTILES)
POINT_ONLY = Prediction(WITH_QUANTILES.point)


def assert_parity(steps, task, prediction=POINT_ONLY, panel=PANEL):
    """Check that both forms of the steps give the same forecasts, and return what each has made."""
    expected, given = Forecasts.at(panel, ORIGINS, prediction).through(steps), tensors_of(panel, ORIGINS, task)
    found = ForecastTensors(given, given, given, *(torch.from_numpy(each) for each in prediction if each is not None))
    with torch.no_grad():
        for step in steps:
            found = step.graph().apply(found)
    np.testing.assert_allclose(found.point, expected.prediction.point, rtol=1e-5, atol=1e-5)
    assert (found.quantiles is None) == (expected.prediction.quantiles is None)
    if found.quantiles is not None:
        np.testing.assert_allclose(found.quantiles, expected.prediction.quantiles, rtol=1e-5, atol=1e-5)
    return found, expected


@pytest.mark.parametrize("clean", ["", "zeros", "clip", "log", "difference", "zeros clip log", "clip log difference"])
def test_cleaning_and_its_undoing(clean):
    task = task_with(clean=clean.split())
    cleaner = Cleaner.of(PANEL, task)
    found, expected = assert_parity([cleaner, Undo(cleaner)], task, WITH_QUANTILES)
    inputs = tensors_of(expected.inputs, ORIGINS, task)
    np.testing.assert_allclose(found.inputs.target, inputs.target)
    for i, column in inputs.columns.items():
        np.testing.assert_allclose(found.inputs.columns[i], column)
    assert (found.inputs.revised is None) == (expected.inputs.revision is None)
    if revision := expected.inputs.revision:
        made = np.arange(len(PANEL.target)) + revision.delays <= ORIGINS.rows[PANEL.series]
        revised = padded(np.where(made, revision.values, np.nan), PANEL, ORIGINS)
        np.testing.assert_allclose(found.inputs.revised, revised)


@pytest.mark.parametrize("prediction", [POINT_ONLY, WITH_QUANTILES])
@pytest.mark.parametrize("levels", [(0.1, 0.5, 0.9), (0.2, 0.6, 0.95)])
@pytest.mark.parametrize("threshold", [0.0, 0.5])
def test_calibration(prediction, levels, threshold):
    task, offsets = task_with(quantiles=levels), np.outer([1.0, 1.5, 2.0], [-0.4, 0.1, 0.7])
    found, _ = assert_parity([Calibrate(Intervals(offsets, 10, np.full(4, threshold)), task)], task, prediction)
    assert bool((found.quantiles == 0).any()) == bool(threshold)


@pytest.mark.parametrize("settings", [{}, {"min": 0.5, "max": 2.0}, {"max": -1.0}, {"min": 1.0, "open": OPEN}])
def test_bounds(settings):
    task, signed_in_training = task_with(**settings), np.array([False, False, False, True, False])
    panel = replace(PANEL, target=PANEL.target - 20 * (PANEL.series == 1))
    assert_parity([Distribute(Shape.usual(), None, task), Bound(signed_in_training, task)], task, WITH_QUANTILES, panel)


def test_a_hidden_target_leaves_the_spread_in_training_and_no_sign():
    task, panel = task_with(regression=True), replace(PANEL, target=PANEL.target - 20)
    intervals = Intervals(np.tile([-1.0, 0.0, 1.0], (HORIZON, 1)), 10, np.zeros(4))
    steps = [
        HideTarget.of(panel, task),
        Calibrate(intervals, task),
        Distribute(Shape.usual(), None, task),
        Bound(np.zeros(5, dtype=np.bool_), task),
    ]
    found, _ = assert_parity(steps, task, panel=panel)
    assert found.inputs.target.isnan().all()
    assert (found.panel.begun.sum(-1) - HORIZON - 1).tolist() == list(LENGTHS)
    for row, length in zip(found.panel.columns[3], LENGTHS, strict=True):
        assert row[-length - HORIZON - 1] == row[-length - HORIZON]


@pytest.mark.parametrize(
    ("name", "point", "settings"),
    [("ridge", "median", {}), ("dlinear", "median", {}), ("dlinear", "mean", {}), ("dlinear", "mean", {"loss": "mse"})],
)
def test_models(name, point, settings):
    task, spec = task_with(point=point, lookback=12), find(name).replace(**quick(name, **settings))
    assert_parity([Predict(spec.fit(PANEL, task, Context(Plan(120), device="cpu")))], task)


def test_a_step_or_a_model_without_an_exportable_form_says_so():
    task = task_with()
    for step in (Track((), task, 0), Predict(find("naive").fit(PANEL, task, Context(Plan(120))))):
        with pytest.raises(fl.SettingError, match="fit model='ridge'"):
            step.graph()
