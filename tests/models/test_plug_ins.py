"""Other people's models: an installed package's, found by its entry point, and a registered class."""

import io
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from samples import series

import foreloom as fl
from foreloom.models import Prediction, registry
from foreloom.testing import check_model

EXAMPLE = Path(__file__).parents[2] / "examples" / "drift-plug-in"
NAMES = runpy.run_path(str(EXAMPLE / "foreloom_drift.py"))
Drift, Line = NAMES["Drift"], NAMES["Line"]
RISING = series(90).assign(y=10.0 + 2 * np.arange(90) + np.random.default_rng(0).normal(0, 0.1, 90))


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "KINDS", dict(registry.KINDS))
    monkeypatch.chdir(tmp_path)


def test_an_installed_package_adds_a_model_to_the_command_line_and_a_file_names_that_package(tmp_path):
    source = shutil.copytree(EXAMPLE, tmp_path / "source")
    install = ["pip", "install", "-q", "--no-index", "--no-deps", "--no-build-isolation", "--target", "site", source]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    RISING.to_csv("data.csv", index=False)

    def run(line):
        path = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-m", "foreloom", *line.split()]
        ran = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return pd.read_csv(io.StringIO(ran.stdout))

    first = run("forecast data.csv --horizon 3 --model drift --set damping=1 --save drift.foreloom")
    np.testing.assert_allclose(first.forecast, [190, 192, 194], atol=0.5)
    pd.testing.assert_frame_equal(run("predict drift.foreloom data.csv"), first)
    scores = run("backtest data.csv --horizon 3 --model drift --windows 2 --workers 2").set_index("model")
    assert scores.mae["drift"] < scores.mae["naive"] / 2

    assert b"foreloom_drift" not in Path("drift.foreloom").read_bytes()
    with pytest.raises(
        fl.FileError, match=r"needs the model 'drift'.*install the package 'foreloom-drift' \(version 1.0"
    ):
        fl.load("drift.foreloom")


def test_a_registered_model_works_in_every_verb():
    assert fl.register(Drift) is Drift
    task = {"horizon": 3, "model": "drift"}
    model = fl.fit(RISING[:70], **task, save="m")
    forecast = fl.load("m").predict(RISING, update=True)
    np.testing.assert_allclose(forecast.forecast, 188 + 2 * np.cumsum([1, 0.9, 0.81]), atol=0.5)
    assert len(model.future(RISING)) == 3
    assert model.backtest(RISING).scores.model[0] == "drift"
    assert model.explain(RISING, windows=8).importance.verdict[0] == "important"
    assert "drift" in model.report(RISING[:70]).html()
    assert not fl.audit(RISING, **task, windows=2).leaks
    tuned = fl.tune(RISING, **task, trials=12, sampler="random", study="s")
    assert tuned.spec.damping > 0.9
    assert fl.fit(RISING, config=tuned.config).spec == tuned.spec
    with pytest.raises(fl.SettingError, match="drift is a model that cannot be exported"):
        model.export("m.onnx")


def test_a_registered_model_is_a_member_of_auto_and_of_its_file(monkeypatch):
    fl.register(Drift)
    model = fl.fit(RISING, horizon=3, set={"members": "naive,drift", "drift.damping": 1}, save="m")
    assert model.leaderboard.set_index("model").weight["drift"] > 0.5
    pd.testing.assert_frame_equal(fl.load("m").predict(RISING), model.predict(RISING))
    monkeypatch.delitem(registry.KINDS, "drift")
    with pytest.raises(fl.FileError, match=r"needs the model 'drift'.*fl.register"):
        fl.load("m")


class Heir(fl.models.Ridge):
    """It inherits the name of ridge."""


@pytest.mark.parametrize("spec", [Drift(), Heir(), fl.models.Auto(members=["naive", Heir()])], ids=repr)
def test_a_model_that_its_name_would_not_bring_back_is_not_saved(spec):
    with pytest.raises(fl.SettingError, match=r"A file cannot hold.*fl.register"):
        fl.fit(RISING, horizon=3, model=spec, save="m", progress=lambda _: pytest.fail("it was trained first"))
    assert not Path("m").exists()


@pytest.mark.parametrize("name", ["ridge", "emd-mine", "My model", "a.b"])
def test_a_name_that_is_taken_or_cannot_be_typed_is_refused(name):
    with pytest.raises(fl.SettingError, match=repr(name)):
        fl.register(type("Mine", (Drift,), {"name": name, "__module__": __name__}))
    with pytest.raises(fl.SettingError, match="a name of its own"):
        fl.register(Heir)


def test_the_example_keeps_the_contract():
    check_model(Drift())


class Peek(Line):
    def predict(self, panel, origins):
        ahead = panel.actuals(origins, self.horizon)
        return Prediction(np.where(np.isnan(ahead), super().predict(panel, origins).point, ahead))


class Peeking(Drift):
    name: ClassVar[str] = "peeking"

    def restore(self, state, task, device):
        return Peek(self, state["slopes"], task.horizon)


class Forgetful(Drift):
    name: ClassVar[str] = "forgetful"

    def fit(self, panel, task, context):
        return super().restore(Drift().fit(panel, task, context).state(), task, context.device)

    def restore(self, state, task, device):
        return Line(self, 0 * state["slopes"], task.horizon)


@pytest.mark.parametrize(("spec", "check"), [(Peeking(), "nothing_after_a_cutoff"), (Forgetful(), "a_saved_model")])
def test_a_broken_promise_is_named(spec, check):
    with pytest.raises(AssertionError, match=check):
        check_model(spec)
