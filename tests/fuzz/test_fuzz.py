"""A short run of each fuzzer. `make fuzz` runs many more seeds."""

import runpy
from collections import Counter
from pathlib import Path

import pytest

pytest.importorskip("resource")
outcomes = runpy.run_path(str(Path(__file__).parent / "run.py"))["outcomes"]


@pytest.mark.parametrize(("kind", "count"), [("tables", 200), ("models", 250)])
def test_each_mutated_input_ends_in_a_result_or_a_foreloom_error(kind, count):
    found = outcomes(kind, 0, count)
    assert {seed: outcome for seed, outcome in found.items() if outcome not in ("result", "refused")} == {}
    assert min(Counter(found.values())[each] for each in ("result", "refused")) > count / 5
