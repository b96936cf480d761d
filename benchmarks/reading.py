"""Time and memory from a clean CSV to a panel, beside Arrow reading and sorting the same file.

    python benchmarks/reading.py FOLDER [--rows 10000000] [--runs 3] [--case by-time ...]

The files are generated in FOLDER, once. Each run is a fresh process; imports are neither timed nor counted.
Memory is the growth of the peak resident size, so this needs Linux.
"""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute
from pyarrow import csv

CASES = ("by-series", "by-time", "shuffled", "one-series", "numbered")
SERIES = 1_000


def generate(case: str, rows: int, path: Path) -> None:
    """Hourly readings of 1,000 meters in three row orders; one meter by the minute; and 1,000 with numbered steps."""
    rng = np.random.default_rng(0)
    count = 1 if case == "one-series" else SERIES
    order = rng.permutation(rows) if case == "shuffled" else np.arange(rows)
    series, steps = np.divmod(order, count)[::-1] if case == "by-time" else np.divmod(order, rows // count)
    times = np.datetime64("2005-01-01", "s") + steps * (60 if count == 1 else 3600)
    ids = {"unique_id": pa.array([f"meter_{i}" for i in range(count)]).take(series)} if count > 1 else {}
    columns = ids | {"ds": steps if case == "numbered" else times, "y": rng.gamma(9, 20, rows).round(2)}
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))


def resident(field: str) -> int:
    found = re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024


def measure(reader: str, path: Path) -> None:
    import pandas  # noqa: F401  (Arrow imports it on first use.)

    from foreloom.api.jobs.job import Job
    from foreloom.api.options.task import TableOptions
    from foreloom.tables.panel.builder import encode
    from foreloom.tables.panel.roles import infer_schema

    before, start, size = resident("VmRSS"), time.perf_counter(), 0
    if reader == "arrow":
        table = csv.read_csv(path)
        table.sort_by([(name, "ascending") for name in table.column_names[:-1]])
    else:
        options = TableOptions()
        rows = Job.read(path, options).rows
        panel = encode(rows, infer_schema(rows, options.roles), rows.extent(rows.observed)[1])
        size = sum(each.nbytes for each in (panel.target, *panel.columns))
    print(time.perf_counter() - start, resident("VmHWM") - before, size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        return measure(given.measure, given.folder)
    print("| Table | File, MB | Arrow, s | foreloom, s | Ratio | Panel, MB | Peak, MB | Ratio |\n" + "|---" * 8 + "|")
    for case in given.case or CASES:
        if not (path := given.folder / f"{case}-{given.rows}.csv").exists():
            generate(case, given.rows, path)
        runs = [
            [
                subprocess.check_output([sys.executable, __file__, path, "--measure", reader]).split()
                for reader in ("arrow", "foreloom")
            ]
            for _ in range(given.runs)
        ]
        (arrow, _, _), (ours, peak, size) = np.median(np.array(runs, dtype=float), axis=0)
        print(
            f"| {case} | {path.stat().st_size / 1e6:.0f} | {arrow:.2f} | {ours:.2f} | {ours / arrow:.2f} "
            f"| {size / 1e6:.0f} | {peak / 1e6:.0f} | {peak / size:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
