"""The contract suite of `foreloom.testing`, held over every built-in model and every prefix."""

import functools
import json
from dataclasses import replace

import pytest
import torch
from safetensors import safe_open
from samples import MODELS, quick

import foreloom as fl
from foreloom.models.registry import configure
from foreloom.testing import contract
from foreloom.testing.contract import CHECKS, FUTURE, HISTORY, Subject, assert_close

PREFIXED = ["emd-ridge", "emd-lightgbm", "eemd-dlinear", "ceemdan-cnn-transformer", "vmd-lstm", "ceemdan-vmd-tft"]

pytestmark = pytest.mark.parametrize("name", [*MODELS, *PREFIXED])


def spec(name, **settings):
    return configure([name], quick(name, **settings))[0]


@functools.cache
def subject(name):
    return Subject(spec(name), responsive=name != "mean", smooth="max_trees" not in quick(name))


@pytest.mark.parametrize("check", CHECKS)
def test_the_promise_is_kept_in_silence(name, check, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    tested = subject(name)
    if CHECKS[check] is contract.a_regression_reads_neither_its_target_nor_later_rows and name == "auto":
        tested = replace(tested, spec=spec(name, members="mean,ridge,lightgbm,tft"))
    if CHECKS[check] is contract.the_config_of_a_budgeted_fit_repeats_it and "max_steps" in quick(name):
        tested = replace(tested, spec=spec(name, max_steps=10**6))  # Only the clock can end this fit.
    CHECKS[check](tested)
    assert capfd.readouterr() == ("", "")


def test_only_a_model_that_needs_the_targets_past_refuses_a_regression(name):
    if name in PREFIXED or name in ("naive", "seasonal-naive", "ets", "theta", "croston", "tsb", "chronos2"):
        with pytest.raises(fl.SettingError, match=f"{name} works from the target's past"):
            subject(name).fit(horizon=0)
    else:
        assert configure([name], {})[0].for_regression().label == name


def test_a_file_is_in_format_1_and_needs_no_plug_in(name, tmp_path):
    subject(name).fitted.save(tmp_path / "m")
    with safe_open(tmp_path / "m", "np") as file:
        header = json.loads(file.metadata()["foreloom"])
    assert (header["format"], header["content"]["plug-ins"]) == (1, {})


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_device_does_not_matter(name, tmp_path):
    model = subject(name).fit(device="cuda", save=tmp_path / "m")
    assert_close(fl.load(tmp_path / "m", device="cpu").predict(HISTORY, FUTURE), model.predict(HISTORY, FUTURE))
