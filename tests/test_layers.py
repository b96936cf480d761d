"""The package's import rules."""

import ast
import graphlib
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from samples import series

import foreloom
from foreloom.core.model import Fitted, Spec

LAYERS = [
    "testing", "cli", "api", "report", "store", "export", "search", "analysis", "evaluation", "pipeline", "models",
    "decompose", "tables", "runtime", "stats", "core",
]  # fmt: skip
ROOT = Path(foreloom.__file__).parent
MODULES = {path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_text()) for path in ROOT.rglob("*.py")}
FOLDERS = sorted({module[:-1] for module in MODULES})


def imports(module):
    """Every name that a module imports, wherever it does so, with a dot between its parts."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def used_by_each(folder):
    """For each file and subfolder of a folder, the others there that it imports from."""
    depth, prefix = len(folder), ".".join(["foreloom", *folder, ""])
    inside = [module for module in MODULES if module[:depth] == folder]
    used = {module[depth]: set() for module in inside}
    for module in inside:
        names = {name.removeprefix(prefix).split(".")[0] for name in imports(module) if name.startswith(prefix)}
        used[module[depth]] |= {name if name in used else "__init__" for name in names} - {module[depth]}
    return used


def test_a_folder_imports_only_from_those_below_it():
    used = used_by_each(())
    assert set(used) == {*LAYERS, "__init__", "__main__"}
    for place, layer in enumerate(LAYERS):
        assert used[layer] - {"__init__"} <= set(LAYERS[place:]), layer


@pytest.mark.parametrize("folder", FOLDERS[1:], ids="/".join)
def test_a_folder_has_a_handful_of_files_that_form_no_cycle(folder):
    assert sum(module[:-1] == folder and module[-1] != "__init__" for module in MODULES) <= 15
    graphlib.TopologicalSorter(used_by_each(folder)).prepare()


def test_nothing_outside_models_asks_for_a_models_class():
    """Only `models/` can name one, and there each test of a class is in the folder of that class."""
    kinds = {}
    for base in (Spec, Fitted):
        for module, tree in MODULES.items():
            if module[0] == "models" and any(isinstance(node, ast.ClassDef) for node in tree.body):
                found = vars(import_module(".".join(["foreloom", *module])))
                own = (found[node.name] for node in tree.body if isinstance(node, ast.ClassDef))
                kinds |= {kind.__name__: module[:2] for kind in own if issubclass(kind, base)}
    assert {"TFT", "Ensemble", "FittedRidge"} <= set(kinds)
    for module, tree in MODULES.items():
        asked = [node.cls for node in ast.walk(tree) if isinstance(node, ast.MatchClass)]
        calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
        asked += [call.args[1] for call in calls if getattr(call.func, "id", "") in ("isinstance", "issubclass")]
        named = {node.id for each in asked for node in ast.walk(each) if isinstance(node, ast.Name)}
        if module[0] != "models":
            named |= {name.split(".")[-1] for name in imports(module) if name.startswith("foreloom.models")}
            named -= {node.name for node in tree.body if isinstance(node, ast.ClassDef)}
        assert not {name for name in named & set(kinds) if kinds[name] != module[:2]}, module


def test_only_the_command_line_spells_an_option_as_a_flag():
    for module, tree in MODULES.items():
        docs = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in docs]
        flags = [text for text in texts if isinstance(text, str) and re.search(r"(?<![\w-])--[a-z]{2}", text)]
        assert module[0] == "cli" or module == ("report", "command_line") or not flags, module


def test_every_error_and_notice_has_a_code_and_a_fixed_template():
    """A template that held a user's text would take its braces and backticks for its own."""
    kinds = {"DataError", "SettingError", "FileError", "OpenQuestion", "Notice", "Caution"}
    for module, tree in MODULES.items():
        for call in ast.walk(tree):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") in kinds:
                assert not any(isinstance(each, ast.JoinedStr) for each in call.args), (module, call.lineno)
                assert len(call.args) > 1 or not isinstance(call.args[0], ast.Constant), (module, call.lineno)


@pytest.mark.parametrize("folder", ["core", "stats", "decompose", "pipeline", "evaluation"])
def test_the_numerical_layers_need_neither_frames_nor_torch(folder):
    """A step's exportable form is the exception, and is imported only to export."""
    modules = [module for module in MODULES if module[0] == folder and not module[-1].endswith("graph")]
    assert not {name.split(".")[0] for module in modules for name in imports(module)} & {"pandas", "pyarrow", "torch"}


UNUSED = {"torch", "optuna", "lightgbm", "statsmodels", "matplotlib", "jinja2", "holidays", "loky", "xlsxwriter"}
NO_MODELS = {"foreloom.models", "foreloom.search"}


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
