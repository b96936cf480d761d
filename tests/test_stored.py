"""Files that format 1 wrote. They are never made again: every later version must open them as they are."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import foreloom as fl

STORED = Path(__file__).parent / "stored"
DATA = STORED / "generated.csv"
TASK = {"id": "shop", "target": "sales", "known": "promo", "horizon": 3}


@pytest.mark.parametrize("name", ["auto", "ceemdan-transformer-lstm"])
def test_a_stored_model_gives_the_forecast_that_it_gave(name):
    forecast, expected = fl.load(STORED / f"{name}.foreloom").predict(DATA), pd.read_csv(STORED / f"{name}.csv")
    np.testing.assert_allclose(forecast.iloc[:, 2:], expected.iloc[:, 2:], rtol=1e-3)


def test_a_stored_study_is_extended(tmp_path):
    study = shutil.copy(STORED / "ridge.study", tmp_path)
    losses = fl.tune(DATA, model="ridge", trials=5, study=study, **TASK).trials.loss
    assert len(losses) == 5
    np.testing.assert_allclose(losses[:3], pd.read_csv(STORED / "ridge-trials.csv").loss)
