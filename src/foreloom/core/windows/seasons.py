"""What earlier cycles say about each phase of a season."""

import numpy as np

from foreloom.core.arrays import Floats, Ints, carry, ratio
from foreloom.core.panel import Origins, Panel


def phase_mean(panel: Panel, period: int, cycles: int = 1) -> Floats:
    """Return, for each row, the mean of the values at its phase in the latest `cycles` cycles, its own included.

    Where none was observed, an earlier cycle's result is carried forward. A phase that was never seen is NaN.
    """
    total, seen = np.where(panel.observed, panel.target, 0.0), panel.observed.astype(np.float64)
    values, age = total.copy(), np.arange(len(total)) - panel.first
    for lag in range(period, min(period * cycles, len(total)), period):
        usable = panel.observed[:-lag] & (age[lag:] >= lag)
        total[lag:] += np.where(usable, values[:-lag], 0.0)
        seen[lag:] += usable
    return carry(ratio(total, seen), panel.first, period)


def same_phase_steps(steps: Ints, period: int) -> Ints:
    """Return, for steps counted from an origin, the latest step up to the origin that is whole periods before each."""
    return steps - period * np.maximum(1, -(-steps // period))


def at_same_phase(values: Floats, panel: Panel, origins: Origins, steps: Ints, period: int) -> Floats:
    """Return the (N, steps) `values` at the `same_phase_steps`, with NaN before the start of a series."""
    rows, inside = panel.around(origins, same_phase_steps(steps, period))
    return np.where(inside, values[rows], np.nan)
