"""TFT training speed beside darts, pytorch-forecasting and neuralforecast, in turn on the same cores.

    python benchmarks/tft_training.py [--peers DIR] [--steps 20]

The peers are installed into their own environment on the first run.
"""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
SHAPES = [(64, 5), (160, 5), (64, 20)]
OURS = ["foreloom", "foreloom_float32"]
PEERS = ["darts", "pytorch_forecasting", "neuralforecast"]


def peer_python(folder):
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, "-m", "pip", "install", "-qq", "-r", HERE / "peers.txt"], check=True)
    return python


def rate(python, library, width, inputs, steps):
    command = [python, HERE / "tft_trainers.py", library, str(width), str(inputs), str(steps)]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv-peers", help="the peers' environment")
    parser.add_argument("--steps", type=int, default=20, help="timed steps, after a warm-up")
    arguments = parser.parse_args()
    pythons = dict.fromkeys(OURS, sys.executable) | dict.fromkeys(PEERS, peer_python(arguments.peers))
    print("windows/s |", " | ".join([*pythons, "ratio", "ratio in float32"]), flush=True)
    for width, inputs in SHAPES:
        rates = {library: rate(python, library, width, inputs, arguments.steps) for library, python in pythons.items()}
        ratios = [f"{rates[ours] / max(rates[peer] for peer in PEERS):.1f}x" for ours in OURS]
        print(
            " | ".join([f"width {width}, {inputs} inputs", *(f"{each:,.0f}" for each in rates.values()), *ratios]),
            flush=True,
        )


if __name__ == "__main__":
    main()
