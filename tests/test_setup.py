"""Which PyTorch `make demo` installs, with stand-ins for pip and nvidia-smi."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a choice of builds")
SCRIPT = Path(__file__).parent.parent / ".ci/install_torch.py"
PIP = """
import os, sys

source = "index" if "--index-url" in sys.argv else "configured"
print("pip:", sys.argv[2], source)
sys.exit("+cpu" in sys.argv[2] and source not in os.environ["HAS_CPU_BUILD"])
"""
CONFIGURED, INDEX, PLAIN = "torch==2.13.0+cpu configured", "torch==2.13.0+cpu index", "torch==2.13.0 configured"


@pytest.mark.parametrize(
    ("driver", "has_cpu_build", "requests", "warned"),
    [
        (None, "configured index", [CONFIGURED, PLAIN], False),
        (None, "index", [CONFIGURED, INDEX, PLAIN], False),
        (None, "", [CONFIGURED, INDEX, PLAIN], True),
        ("echo 'No devices found.'; exit 6", "index", [CONFIGURED, INDEX, PLAIN], False),
        ("echo 'GPU 0: NVIDIA T4'", "configured index", [PLAIN], True),
    ],
)
def test_cuda_is_fetched_only_for_a_gpu_or_as_a_last_resort(driver, has_cpu_build, requests, warned, tmp_path):
    (tmp_path / "pip.py").write_text(PIP)
    if driver:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{driver}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
    stand_ins = {"PATH": str(tmp_path), "PYTHONPATH": str(tmp_path), "TORCH_CPU_INDEX": tmp_path.as_uri()}
    environment = os.environ | stand_ins | {"HAS_CPU_BUILD": has_cpu_build}
    ran = subprocess.run([sys.executable, SCRIPT], env=environment, capture_output=True, text=True, check=True)
    assert [line.removeprefix("pip: ") for line in ran.stdout.splitlines() if line.startswith("pip: ")] == requests
    assert ("3 GB" in ran.stdout) == warned
