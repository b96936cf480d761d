"""Install the pinned PyTorch, as a CPU build if this machine has no GPU and such a build can be had.

PyPI's PyTorch for Linux brings about 3 GB of CUDA. Its builds for macOS and Windows have none.
"""

import os
import subprocess
import sys

TORCH = "torch==2.13.0"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def has_gpu() -> bool:
    try:
        listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return listed.returncode == 0 and b"GPU" in listed.stdout


def install(*arguments: str, may_fail: bool = False) -> int:
    """Run pip, which shows each download, and return its exit status."""
    errors = subprocess.DEVNULL if may_fail else None
    return subprocess.run([sys.executable, "-m", "pip", "install", *arguments], stderr=errors).returncode


def install_cpu_build() -> bool:
    """Try the sources that pip is configured with, and only then PyTorch's own index."""
    build = (f"{TORCH}+cpu", "--no-deps")
    print("This machine has no NVIDIA GPU, so a CPU build of PyTorch is enough.", flush=True)
    if install(*build, may_fail=True) == 0:
        return True
    index = os.environ.get("TORCH_CPU_INDEX", CPU_INDEX)
    print(f"pip's own sources have none. Trying {index}.", flush=True)
    return install(*build, "--index-url", index, "--retries", "1", "--timeout", "15", may_fail=True) == 0


def main() -> int:
    if sys.platform == "linux":
        if has_gpu():
            print("This machine has an NVIDIA GPU. PyTorch with CUDA is a download of about 3 GB.", flush=True)
        elif not install_cpu_build():
            print("No CPU build can be had. The usual build brings about 3 GB of CUDA; Ctrl-C stops it.", flush=True)
    return install(TORCH)  # A CPU build satisfies this, and then only its dependencies are fetched.


if __name__ == "__main__":
    sys.exit(main())
