"""The manual's examples run as typed, on the bundled data."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from foreloom.cli import app

ROOT = Path(__file__).parent.parent
GUIDES = [f"docs/guides/{name}.md" for name in ("wind", "retail", "paper")]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/backtesting.md",
        "docs/data.md",
        "docs/decomposition.md",
        "docs/tuning.md",
        "docs/auto.md",
        "docs/reports.md",
        *GUIDES,
    ],
)
def test_a_pages_commands_and_snippets_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names, ran = {}, 0
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^foreloom (.*)", code.replace("\\\n", ""), re.MULTILINE):
            result = CliRunner().invoke(app, shlex.split(line, comments=True), catch_exceptions=False)
            assert result.exit_code == 0, result.output
            ran += 1
    assert ran
    assert "fl" in names
