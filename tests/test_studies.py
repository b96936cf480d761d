"""The command on each study's page runs at its tiny size, and gives the tables and figures that the page shows."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import foreloom as fl

ROOT = Path(__file__).parent.parent


@pytest.fixture
def shared(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import study

    return study


def row_names(text):
    return {line.split("|")[1].strip() for line in text.splitlines() if line.startswith("| ")}


@pytest.mark.parametrize("name", ["etth1", "wind", "sensors", "demand"])
def test_a_pages_command_makes_its_tables_and_figures(name, real_data, shared, tmp_path, monkeypatch):
    page = (ROOT / "docs" / "studies" / f"{name}.md").read_text(encoding="utf-8")
    script, *arguments = shlex.split(re.search(r"^FORELOOM_DATA=folder python (.*)", page, re.MULTILINE)[1])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script, *arguments, "--tiny", "--seeds", "1"])
    runpy.run_path(str(ROOT / script), run_name="__main__")

    out = tmp_path / arguments[arguments.index("--out") + 1]
    tables = (out / "tables.md").read_text(encoding="utf-8")
    assert "nan" not in tables
    assert row_names(tables) == row_names(page.partition("## Results")[2].partition("## What it shows")[0])
    assert {file.name for file in out.glob("*.png")} == set(re.findall(r"\(\.\./images/(.*?)\)", page))


def test_a_rerun_reads_its_results_unless_the_settings_changed(shared, tmp_path, monkeypatch):
    (tmp_path / "runs").mkdir()
    study, data = shared.Study(tmp_path, tmp_path, "tiny", range(1)), pd.DataFrame({"y": np.arange(40.0) * 2})
    task = {"horizon": 1, "split": "3:1"}
    first = study.backtest("Naive", "naive", 0, data, task)
    assert (len(first), first.attrs["mse"]) == (10, 4)

    monkeypatch.setattr(fl, "backtest", lambda *_, **__: pytest.fail("fitted again"))
    again = study.backtest("Naive", "naive", 0, data, task)
    assert again.equals(first) and again.attrs == first.attrs
    monkeypatch.undo()
    assert study.backtest("Naive", "naive", 0, data, task | {"horizon": 2}).attrs["mse"] == (4 + 16) / 2


def test_tables_average_over_seeds(shared):
    def run(error):
        frame = pd.DataFrame({"cutoff": range(10), "actual": 0.0, "forecast": error})
        frame.attrs["mse"] = error**2
        return frame

    runs = {"A": [run(1.0), run(3.0)], "B": [run(4.0)]}
    table = shared.markdown(shared.scores(runs, MSE=("mse", 1)))
    assert table == "| Model | MSE |\n|---|--:|\n| A | 5.0 ± 5.7 |\n| B | 16.0 |\n"
    assert shared.comparisons(runs, [("A", "B")], shared.squared_error, 1).Gain.item() == "+68.8%"  # 1 - 5 / 16
