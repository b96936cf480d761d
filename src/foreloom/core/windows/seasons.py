"""What earlier cycles say about each phase of a season."""

import numpy as np

from foreloom.core.arrays import Floats, Ints, carry, ratio
from foreloom.core.panel import Origins, Panel


def phase_mean(panel: Panel, period: int, cycles: int = 1) -> Floats:
    """(rows,) The mean of the values observed at each row's phase in the latest `cycles` cycles, its own included.

    Where there are none, an earlier cycle's result is carried forward; where the phase was never seen, NaN.
    """
    total, seen = np.where(panel.observed, panel.target, 0.0), panel.observed.astype(np.float64)
    values, age = total.copy(), np.arange(len(total)) - panel.first
    for lag in range(period, min(period * cycles, len(total)), period):
        usable = panel.observed[:-lag] & (age[lag:] >= lag)
        total[lag:] += np.where(usable, values[:-lag], 0.0)
        seen[lag:] += usable
    return carry(ratio(total, seen), panel.first, period)


def at_same_phase(values: Floats, panel: Panel, origins: Origins, steps: Ints, period: int) -> Floats:
    """(N, steps) `values` at least one whole period before each step and no later than the origin, or NaN."""
    back = period * np.maximum(1, -(-steps // period))
    rows, inside = panel.around(origins, steps - back)
    return np.where(inside, values[rows], np.nan)
