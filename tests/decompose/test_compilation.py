"""When numba is imported, and what happens to its cache. Each test needs a fresh interpreter."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import foreloom

DECOMPOSE = """
from foreloom import decompose
assert len(decompose.emd([0, 2, 0, 3, 0, 2, 0, 3, 0])) > 1
from foreloom.decompose.kernels import sifting
"""


def run(code, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    done = subprocess.run([sys.executable, "-c", code], env=inherited | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_settings_do_not_import_numba():
    code = "import sys; from foreloom.decompose.methods import CEEMDAN; CEEMDAN().channels(64); print(*sys.modules)"
    assert not {"numba", "torch", "pandas"} & set(run(code).split())


def test_a_second_process_loads_the_compiled_kernel(tmp_path):
    code = DECOMPOSE + "print(len(sifting.peel.stats.cache_hits))"
    assert [run(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)] == ["0", "1"]


def test_works_where_no_cache_can_be_written(tmp_path):
    copy = shutil.copytree(
        Path(foreloom.__file__).parent, tmp_path / "foreloom", ignore=shutil.ignore_patterns("__pycache__")
    )
    blocked = copy / "decompose" / "kernels" / "__pycache__"
    blocked.touch()  # A file where the folder would go stops even the superuser.
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], str(blocked))
    assert run(DECOMPOSE + "print(sifting.peel.stats.cache_path)", PYTHONPATH=str(tmp_path), **folders) == "None"
