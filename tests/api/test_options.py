"""An option is declared once, and its flag, its keyword's type and its help all follow from that."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from samples import series
from typer.testing import CliRunner

import foreloom as fl
from foreloom.api.options import base
from foreloom.api.options.keywords import ForecastKeywords
from foreloom.api.options.task import ForecastOptions
from foreloom.cli import app

ROOT = Path(__file__).parents[2]
GENERATOR = runpy.run_path(str(ROOT / "tools/generate_options.py"))

ACCEPTED = """
from datetime import datetime, timedelta
from pathlib import Path

fl.forecast(data, config=Path("run.toml"), known=["promo", "price"], out=Path("f.csv"), budget=None)
fl.forecast(data, horizon=timedelta(days=1), origin=datetime(2024, 1, 1), model=fl.models.TFT(), set={"width": 64})
fl.backtest(data, horizon="1d", models={"small": "tft"}, split="7:2:1", quantiles=[0.1, 0.9])
fl.backtest(data, fitted=fitted)
fitted.predict(data, future="plan.csv", max_age="2h", sheet=2)
"""
REJECTED = {
    "fl.forecast(data, horizn=14)": "call-arg",
    "fl.forecast(data, horizon=14, budget='long')": "arg-type",
    "fl.forecast(data, horizon=14, point='mode')": "arg-type",
    "fl.fit(data, horizon=14, out='f.csv')": "call-arg",
    "fitted.predict(data, freq='1h')": "call-arg",
}


def test_the_generated_files_are_up_to_date():
    pytest.importorskip("ruff")
    for path, text in GENERATOR["generated"]().items():
        assert path.read_text("utf-8") == text, "Run python tools/generate_options.py."


@pytest.mark.parametrize("options", GENERATOR["TYPED_DICTS"].values())
def test_every_field_is_declared_with_its_help(options):
    assert options.declared().keys() == options.model_fields.keys()


def test_mypy_accepts_the_readme_and_rejects_a_misspelt_keyword_or_a_wrong_type(tmp_path):
    """It runs in the repository, and so shares the cache of `make lint`."""
    pytest.importorskip("mypy")
    readme = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    lines = "\n".join([*readme, ACCEPTED, *REJECTED]).splitlines()
    (script := tmp_path / "calls.py").write_text("\n".join(lines), encoding="utf-8")
    ran = subprocess.run([sys.executable, "-m", "mypy", "src", script], cwd=ROOT, capture_output=True, text=True)
    errors = re.findall(r"calls\.py:(\d+): error: .*\[([\w-]+)\]$", ran.stdout, re.MULTILINE)
    assert {lines[int(number) - 1]: code for number, code in errors} == REJECTED, ran.stdout + ran.stderr


def test_help_lists_every_keyword_in_pythons_spelling():
    assert all(f"\n    {name}: " in fl.forecast.__doc__ for name in ForecastOptions.model_fields)
    assert "set={'width': 64}" in fl.forecast.__doc__
    assert "--" not in fl.forecast.__doc__


def test_the_keywords_type_makes_a_dict_at_run_time():
    assert ForecastKeywords(horizon=3) == {"horizon": 3}


@pytest.mark.parametrize("line", ["backtest one.csv --windows 2", "fit one.csv --save m"])
def test_a_config_is_read_once(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    series().to_csv("one.csv", index=False)
    paths = []
    monkeypatch.setattr(base, "read_config", lambda path: paths.append(path) or {"horizon": 1, "model": "naive"})
    assert CliRunner().invoke(app, [*line.split(), "--config", "run.toml"]).exit_code == 0
    assert paths == [Path("run.toml")]


def test_a_config_cannot_name_another():
    with pytest.raises(fl.SettingError, match="another config"):
        fl.fit(series(), horizon=1, config={"config": "other.toml"})
