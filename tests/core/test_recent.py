import numpy as np
from samples import panel_of

from foreloom.core.task import Column, Task
from foreloom.core.windows.batches import Windows
from foreloom.core.windows.framing import Framing
from foreloom.core.windows.scaling import Statistics


def test_a_cut_panel_gives_the_same_windows_whatever_the_gaps():
    assert sum(rows_kept(seed) < 4000 for seed in range(40)) >= 5


def rows_kept(seed):
    rng = np.random.default_rng(seed)

    def gappy(length):
        values = rng.normal(size=length)
        values[1:][rng.random(length - 1) < rng.choice([0, 0.02, 0.3])] = np.nan
        end = length - rng.integers(1000, 1500)
        values[max(end - rng.choice([0, 30, 600]), 1) : max(end, 1)] = np.nan
        return values

    lengths = [9000, 20, 7000]
    columns = [np.concatenate([gappy(length) for length in lengths]) for _ in range(2)]
    panel = panel_of(*map(gappy, lengths), columns=columns)
    task = Task(horizon=9, columns=[Column(name="a", role="past"), Column(name="b", role="known")])
    framing = Framing(task, Statistics.of(panel, task), 30, periods=(5, 24))
    origins = panel.origins(np.array([8900, 8990, 9010, 16000]))
    cut, moved = framing.near(panel, origins)
    np.testing.assert_array_equal(cut.ticks_at(moved), panel.ticks_at(origins))
    for whole, part in zip(
        Windows.of(panel, framing).gather(origins), Windows.of(cut, framing).gather(moved), strict=True
    ):
        for expected, found in zip(whole, part, strict=True):
            np.testing.assert_array_equal(found, expected)
    return len(cut.target)
