"""Files that format 1 wrote. They are never made again: every later version must open them as they are."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
from stored_network import factory

import foreloom as fl

STORED = Path(__file__).parents[1] / "stored"
DATA = STORED / "generated.csv"
TASK = {"id": "shop", "target": "sales", "known": "promo", "horizon": 3}
MODELS = tomllib.loads((STORED / "models.toml").read_text(encoding="utf-8"))
PLANNED = {"id": "shop", "target": "sales", "known": ["promo", "price", "event"]}
SHOPS = PLANNED | {"past": ["visitors", "sky"], "static": ["area", "kind"], "horizon": 4}

pytestmark = pytest.mark.filterwarnings("ignore::foreloom.ForeloomWarning")


def assert_as_recorded(forecast, file, rtol=1e-3):
    """The ids and times must be equal as they are written, and the numbers close."""
    expected = pd.read_csv(file, dtype=str, keep_default_na=False)
    assert list(forecast.columns) == list(expected.columns)
    first = list(expected.columns).index("forecast")
    assert forecast.iloc[:, :first].to_csv(index=False) == expected.iloc[:, :first].to_csv(index=False)
    np.testing.assert_allclose(forecast.iloc[:, first:], expected.iloc[:, first:].astype(float), rtol=rtol, atol=1e-4)


def assert_totals_as_recorded(forecast, file):
    """Stored totals are sums of medians, with widths from a formula. Today's come from paths, so they only lie near."""
    assert_as_recorded(forecast, file, rtol=0.1)


def contents(path):
    with safetensors.safe_open(path, "np") as file:
        arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 - not a dict
        return json.loads(file.metadata()["foreloom"])["content"], arrays


@pytest.mark.parametrize("name", ["auto", "ceemdan-transformer-lstm"])
def test_a_stored_model_gives_the_forecast_that_it_gave(name):
    assert_as_recorded(fl.load(STORED / f"{name}.foreloom").predict(DATA), STORED / f"{name}.csv")


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_stored_model_opens_whole(name, tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    keywords, file = dict(MODELS[name]), STORED / "models" / f"{name}.foreloom"
    model = fl.load(file, factory=factory if name == "custom" else None)
    check = assert_totals_as_recorded if name.startswith("totals") else assert_as_recorded
    check(model.predict(keywords.pop("table"), **keywords), STORED / "forecasts" / f"{name}.csv")

    model.save(tmp_path / "again.foreloom")
    (before, weights), (after, kept) = contents(file), contents(tmp_path / "again.foreloom")
    assert after["model"] == before["model"]
    for part in ("settings", "task"):
        assert {key: after[part][key] for key in before[part]} == before[part]
    weights.pop("dependence", None)  # Stored totals took their widths from this array, which nothing reads now.
    for key, array in weights.items():
        if array.dtype != np.uint8:  # The text of trees is written afresh, and the forecast above vouches for it.
            np.testing.assert_array_equal(kept[key], array, err_msg=key)


def test_every_stored_model_has_a_case():
    assert {file.stem for file in (STORED / "models").iterdir()} == set(MODELS)


@pytest.mark.parametrize("name", ["auto", "regression-auto", "seeds", "cleaned-auto", "totals-by-kind-and-week"])
def test_a_stored_model_learns_from_new_rows(name):
    table = pd.read_csv(STORED / MODELS[name]["table"], dtype={"shop": str}, keep_default_na=False, na_values="")
    model = fl.load(STORED / "models" / f"{name}.foreloom")
    newer = table.assign(sales=table.sales.fillna(table.groupby("shop").sales.transform("median")))
    assert "2024-05-09" in model.update(newer).notes[-1]


def test_a_stored_study_is_extended(tmp_path):
    study = shutil.copy(STORED / "ridge.study", tmp_path)
    losses = fl.tune(DATA, model="ridge", trials=5, study=study, **TASK).trials.loss
    assert len(losses) == 5
    np.testing.assert_allclose(losses[:3], pd.read_csv(STORED / "ridge-trials.csv").loss)


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        (
            "lightgbm",
            SHOPS | {"model": "lightgbm", "set": {"max_trees": 12}, "population": 3, "clean": "clip", "holidays": "US"},
        ),
        ("regression", PLANNED | {"model": "ridge", "horizon": 0}),
    ],
)
def test_a_stored_study_with_other_options_is_extended(name, keywords, tmp_path):
    study = shutil.copy(STORED / "resumed" / f"{name}.study", tmp_path)
    earlier = pd.read_csv(STORED / "resumed" / f"{name}.csv").loss
    losses = fl.tune(STORED / "tables" / "shops.csv", trials=len(earlier) + 1, study=study, **keywords).trials.loss
    assert len(losses) == len(earlier) + 1
    np.testing.assert_allclose(losses[:-1], earlier)


def test_a_stored_checkpoint_is_resumed(tmp_path):
    checkpoint, rounds = shutil.copy(STORED / "resumed" / "lstm.checkpoint", tmp_path), []
    settings = {"width": 8, "head_width": 12, "max_steps": 80, "batch_size": 16, "precision": "float32"}
    forecast = fl.forecast(
        STORED / "tables" / "numbered.csv",
        horizon=3,
        model="lstm",
        season=6,
        set=settings,
        checkpoint=checkpoint,
        progress=lambda report: rounds.append(report.round),
    )
    assert min(each for each in rounds if each is not None) == 3
    assert_as_recorded(forecast, STORED / "resumed" / "lstm.csv", rtol=2e-3)
