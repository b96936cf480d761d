"""The package's import rules."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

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


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import foreloom.cli", {"numpy", "pandas", "pydantic", "torch"}),
        (
            "import foreloom, pandas; foreloom.forecast(pandas.Series(range(50)), horizon=2, model='ridge')",
            {"torch", "numba", "optuna", "lightgbm", "scipy"},
        ),
    ],
)
def test_heavy_imports_wait_for_first_use(code, absent):
    loaded = subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], capture_output=True, text=True, check=True
    )
    assert not absent & set(loaded.stdout.split())
