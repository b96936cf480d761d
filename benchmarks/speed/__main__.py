"""foreloom's speed and memory beside darts, pytorch-forecasting and neuralforecast, in turn on the same cores.

    FORELOOM_DATA=folder python benchmarks/speed [--peers DIR] [COMPARISON ...]

The peers are installed into their own environment on the first run. Only `accuracy` and `memory` need the data.
Every figure is appended to benchmarks/results/speed.jsonl as it comes.
"""

import argparse
import json
from contextlib import closing
from pathlib import Path

from comparisons import ALL
from libraries import HERE, Libraries


def shown(cost, unit):
    figure = {"windows/s": 1 / cost, "ms": 1000 * cost}.get(unit, cost)
    return f"{figure:,.0f} {unit}" if figure >= 100 else f"{figure:#.3g} {unit}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("comparisons", nargs="*", default=list(ALL), metavar="|".join(ALL))
    parser.add_argument("--peers", type=Path, default=HERE.parents[1] / ".venv-peers", help="the peers' environment")
    arguments = parser.parse_args()
    chosen = [ALL[name] for name in arguments.comparisons]
    (results := HERE.parent / "results").mkdir(exist_ok=True)
    print("| Work | foreloom | Best other | | Ratio | Target |\n|---|--:|--:|---|--:|--:|")
    with closing(Libraries(arguments.peers)) as libraries:
        for title, unit, target, ours, others in (row for comparison in chosen for row in comparison(libraries)):
            with (results / "speed.jsonl").open("a") as log:
                print(json.dumps({"work": title, "unit": unit, "foreloom": ours, **others}), file=log)
            best = min(others, key=others.get)
            cells = [title, shown(ours, unit), shown(others[best], unit), best, f"{others[best] / ours:.1f}×"]
            print("|", " | ".join(cells), f"| {target}× |", flush=True)


main()
