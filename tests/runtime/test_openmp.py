"""LightGBM beside PyTorch as on macOS, and without its OpenMP library."""

import os
import subprocess
import sys
import types

import pytest
from samples import series

import foreloom as fl
from foreloom.runtime import openmp

CLASHING = """
import os, sys
import numpy as np, pandas as pd
import foreloom as fl
from foreloom.runtime import openmp

openmp._runtimes_clash = lambda: True
table = pd.DataFrame({"y": np.random.default_rng(0).normal(size=300)})
"""
TREES = """
fl.fit(table, horizon=2, model="naive").predict(table)
before = len(os.listdir("/proc/self/task"))
fl.fit(table, horizon=2, model="lightgbm", set={"max_trees": 3}).save("trees.foreloom")
fl.load("trees.foreloom").predict(table)
print(*(name for name in sys.modules if name in ("lightgbm", "torch")), len(os.listdir("/proc/self/task")) - before)
print(openmp.torch_threads_crash())
"""
LIGHTGBM_FIRST = """
import lightgbm, torch
from foreloom.runtime.devices import find_device

torch.set_num_threads(2)
find_device("auto")
print(torch.get_num_threads())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
@pytest.mark.parametrize(
    ("script", "printed"), [(TREES, "torch lightgbm 0 False"), (LIGHTGBM_FIRST, "1")], ids=["trees", "lightgbm-first"]
)
def test_the_later_of_two_clashing_runtimes_starts_no_threads(script, printed, tmp_path):
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CLASHING + script]
    ran = subprocess.run(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    assert ran.stdout.split() == printed.split()


@pytest.mark.parametrize(
    ("platform", "bundled", "clash"), [("darwin", True, True), ("darwin", False, False), ("linux", True, False)]
)
def test_runtimes_clash_on_macos_if_pytorch_brings_its_own(platform, bundled, clash, tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    if bundled:
        (tmp_path / "lib/libomp.dylib").touch()
    monkeypatch.setattr(openmp, "sys", types.SimpleNamespace(platform=platform))
    monkeypatch.setattr(openmp, "find_spec", lambda name: types.SimpleNamespace(origin=tmp_path / "__init__.py"))
    assert openmp._runtimes_clash() == clash


def test_without_libomp_the_error_gives_the_fix_and_auto_goes_on(tmp_path, monkeypatch):
    def missing(name):
        raise OSError("dlopen(lib_lightgbm.dylib, 0x0006): Library not loaded: @rpath/libomp.dylib\n  Reason: tried")

    fl.fit(series(), horizon=2, model="lightgbm", set={"max_trees": 2}).save(tmp_path / "trees.foreloom")
    monkeypatch.setattr(openmp, "sys", types.SimpleNamespace(platform="darwin", modules=sys.modules))
    monkeypatch.setattr(openmp, "import_module", missing)
    with pytest.raises(fl.SettingError, match="brew install libomp"):
        fl.fit(series(), horizon=2, model="lightgbm")
    with pytest.raises(fl.ForeloomError, match=r"^LightGBM cannot load.*brew install libomp"):
        fl.load(tmp_path / "trees.foreloom")
    model = fl.fit(series(), horizon=2, set={"members": "lightgbm,ridge"})
    assert model.config["set"]["members"] == ["ridge"]
    assert sum("brew install libomp" in note for note in model.notes) == 1
