"""What --report adds to a command: the CPU time of the whole process with it, less that without, and the page's size.

FORELOOM_DATA=folder python benchmarks/reports.py
"""

import os
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

RUNS = {
    "vic_electricity.csv.gz": "forecast --time Time --target Demand --horizon 48 --model ridge",
    "rossmann_train.csv.gz": "backtest --id Store --target Sales --known Promo --horizon 42 --model ridge",
    "ETTh1.csv.gz": "backtest --target '*' --horizon 96 --split 7:1:2 --model ridge",
    "stallion.csv.gz": "tune --id agency --id sku --target volume --past '' --horizon 6 --model ridge --trials 8",
    "wind_turbine_scada.csv.gz": "decompose --target 'Wind Speed (m/s)' --method emd",
    "m4_hourly.csv.gz": "inspect --id series_id --target value",
    "as-found/10 min wind speed data.csv": "audit --target 1 --horizon 1 --model emd-ridge",
}


def cpu_seconds(arguments):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "foreloom", *arguments], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        for name, line in RUNS.items():
            arguments = [*shlex.split(line), str(Path(os.environ["FORELOOM_DATA"]) / name)]
            plain, reported = cpu_seconds(arguments), cpu_seconds([*arguments, "--report", str(page)])
            size = page.stat().st_size / 1e6
            print(f"{arguments[0]:10}{name:36}{plain:5.1f} s {reported - plain:+5.1f} s {size:5.2f} MB", flush=True)


if __name__ == "__main__":
    main()
