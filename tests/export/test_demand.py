"""Exported models of intermittent demand, against `predict`."""

from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
import torch
from samples import panel_of, quick

import foreloom as fl
from foreloom.core.model import Prediction
from foreloom.core.task import Task
from foreloom.core.windows.batches_graph import PanelTensors
from foreloom.pipeline.steps.distribution import DistributeDemand
from foreloom.pipeline.steps.distribution_graph import _normal_score
from foreloom.pipeline.steps.step import Forecasts
from foreloom.pipeline.steps.step_graph import ForecastTensors
from foreloom.stats.distributions.demand import DemandModel


def test_the_normal_quantile_is_exact_enough():
    scores = np.linspace(-4, 4, 401)
    levels = torch.tensor([NormalDist().cdf(score) for score in scores], dtype=torch.float64)
    np.testing.assert_allclose(_normal_score(levels), scores, atol=1e-8)


@pytest.mark.parametrize(("wanted", "season"), [("mean", 7), ("median", 1), ("median", 500)])
def test_the_step_and_its_form_agree_on_every_kind_of_demand(wanted, season):
    rng = np.random.default_rng(0)
    rates = np.geomspace(0.003, 900, 120)[:, None]
    target = rng.poisson(rates * rng.gamma(shape := rng.choice([0.2, 50], (120, 1)), 1 / shape, (120, 400))) * 1.0
    target[::3] *= rng.uniform(0.1, 2, (40, 400))
    target[::5, -30:] = 0
    target[::7, -50] = -2
    target[:, 1:][rng.random((120, 399)) < 0.1] = np.nan
    target[::11, 1:-2] = np.nan
    panel, point = panel_of(*target), rates * rng.uniform(-0.2, 2, (120, 6))
    task = Task(horizon=6, quantiles=(1e-6, 0.05, 0.6, 0.99, 1 - 1e-6), seasons=(season,))
    step = DistributeDemand(DemandModel(pausing=0.004, skipping=0.3), task.replace(point=wanted))
    expected = step.apply(Forecasts.at(panel, panel.origins(panel.offsets[1:] - 1), Prediction(point))).prediction
    tensors = PanelTensors(torch.from_numpy(target), {}, torch.empty(0), torch.empty(0))
    found = step.graph().apply(ForecastTensors(tensors, tensors, tensors, torch.from_numpy(point)))
    np.testing.assert_allclose(found.point, expected.point, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(found.quantiles, expected.quantiles, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "settings", "options"),
    [
        ("ridge", {}, {"point": "median", "max": 3}),
        ("dlinear", {}, {"point": "mean"}),
        ("dlinear", {"loss": "tweedie"}, {"horizon": 0, "known": "promo"}),
    ],
)
def test_a_model_of_slow_sellers_exports(name, settings, options, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"unique_id": np.arange(6).repeat(120), "ds": np.tile(np.arange(120), 6)})
    table["promo"] = rng.integers(0, 2, 720)
    table["y"] = rng.poisson(0.1 * (1 + table.unique_id + table.promo))
    fitted = fl.fit(table, model=name, set=quick(name, **settings), **{"horizon": 4} | options)
    assert fitted.export(tmp_path / "m.onnx").difference < 1e-5
