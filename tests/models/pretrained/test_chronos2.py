"""Chronos-2, against its own pipeline and from a local folder."""

import sys

import numpy as np
import pandas as pd
import pytest
import torch
from samples import series, shops

import foreloom as fl
from foreloom.api.options.fitted import PredictOptions
from foreloom.models.pretrained.chronos2 import Chronos2


def test_chronos_matches_its_own_pipeline():
    from chronos import Chronos2Pipeline

    table = shops().query("unique_id == 'b'").dropna()[["y", "price", "visitors"]].reset_index(drop=True)
    history, future = table[:-5], table[["price"]][-5:]
    model = fl.fit(history, horizon=5, target="y", known="price", model="chronos2", set={"judged": 1})
    [request], _ = model.reader.requests(history, future, PredictOptions())
    ours = model.forecaster.model.predict(request.panel, request.origins).quantiles[0]
    inputs = {
        "target": torch.tensor(history.y.to_numpy()),
        "past_covariates": {name: history[name].to_numpy() for name in ("price", "visitors")},
        "future_covariates": {"price": future.price.to_numpy()},
    }
    pipeline = Chronos2Pipeline(model.forecaster.model.network)
    np.testing.assert_allclose(ours, pipeline.predict_quantiles([inputs], 5, [0.1, 0.5, 0.9])[0][0][0], rtol=1e-3)


def test_chronos_reads_a_local_folder(tmp_path):
    for file in Chronos2().folder(None).iterdir():
        (tmp_path / file.name).symlink_to(file.resolve())
    local, hub = (
        fl.forecast(series(40), horizon=2, model=Chronos2(judged=1, **source))
        for source in ({"source": str(tmp_path)}, {})
    )
    pd.testing.assert_frame_equal(local, hub)


def test_chronos_says_what_it_lacks(tmp_path, monkeypatch):
    with pytest.raises(fl.FileError, match=r"has no config\.json"):
        fl.fit(series(), horizon=2, model=Chronos2(source=str(tmp_path)))
    with pytest.raises(fl.SettingError, match="at most 1,024 steps"):
        fl.fit(series(1100), horizon=1025, model="chronos2")
    monkeypatch.setitem(sys.modules, "chronos", None)
    with pytest.raises(fl.SettingError, match="'pretrained' extra"):
        fl.fit(series(), horizon=2, model="chronos2")


def test_a_budget_sets_how_many_forecasts_calibrate_it():
    assert fl.fit(series(40), horizon=2, model="chronos2", budget=1).spec.judged >= 8
