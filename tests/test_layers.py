"""The package's import rules."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from samples import series

import foreloom

LAYERS = [
    "cli",
    "api",
    "report",
    "export",
    "search",
    "models",
    "training",
    "networks",
    "evaluation",
    "decompose",
    "tables",
    "core",
]
ROOT = Path(foreloom.__file__).parent


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield node.module
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("folder", [path.parent.name for path in sorted(ROOT.glob("*/__init__.py"))])
def test_a_folder_imports_only_from_those_below_it(folder):
    used = {name.split(".")[1] for name in imports(folder) if name.startswith("foreloom.")}
    assert used <= set(LAYERS[LAYERS.index(folder) :])


@pytest.mark.parametrize("folder", ["core", "decompose", "evaluation"])
def test_the_numerical_layers_need_neither_frames_nor_torch(folder):
    assert not {name.split(".")[0] for name in imports(folder)} & {"pandas", "pyarrow", "torch"}


UNUSED = {"torch", "optuna", "lightgbm", "statsmodels", "matplotlib", "jinja2", "holidays", "loky", "xlsxwriter"}
NO_MODELS = {"foreloom.models", "foreloom.search", "foreloom.training"}


@pytest.mark.parametrize(
    ("command", "absent"),
    [
        ("--help", {"numpy", "pandas", "pydantic", "rich"}),
        ("inspect walk.csv", {"numba", "scipy", "foreloom.decompose", *NO_MODELS}),
        ("decompose walk.csv --method vmd", NO_MODELS),
        ("forecast walk.csv --horizon 2 --model ridge", {"numba", "scipy", "foreloom.search"}),
    ],
)
def test_a_command_imports_only_what_it_uses(command, absent, tmp_path):
    """The table is long enough for a significance test, which only a report needs."""
    series(400).to_csv(tmp_path / "walk.csv", index=False)
    code = "import sys, foreloom.cli as cli; assert not cli.app(standalone_mode=False); print(*sys.modules)"
    ran = subprocess.run(
        [sys.executable, "-c", code, *command.split()], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    loaded = set(ran.stdout.splitlines()[-1].split())
    assert "foreloom.cli" in loaded
    assert not (UNUSED | absent) & loaded
