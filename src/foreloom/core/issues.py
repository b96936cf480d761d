"""Known columns that are themselves forecasts, so that a row's value depends on when it is asked for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foreloom.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Issues:
    """Every value that was issued for one column. It is held by tick, so it serves any selection of a panel's rows."""

    groups: Ints
    """The (series,) group whose values each series reads, or -1 for a series that has none."""
    first: int
    span: int
    keys: Ints
    """The ascending code of each value's group, the tick that it describes, and the first tick that may use it."""
    values: Floats

    @classmethod
    def of(cls, groups: Ints, group: Ints, ticks: Ints, usable: Ints, values: Floats) -> Self:
        """Index one entry for each value. Of two that become usable at the same tick, the later entry wins."""
        both = np.concatenate([ticks, usable]) if len(ticks) else np.zeros(1, dtype=np.int64)
        first, span = int(both.min()), int(np.ptp(both)) + 1
        keys = (group * span + ticks - first) * span + usable - first
        order = np.argsort(keys, kind="stable")
        return cls(groups, first, span, np.r_[-1, keys[order]], np.r_[np.nan, values[order]])

    def at(self, series: Ints, ticks: Ints, cutoffs: Ints) -> Floats:
        """Return the latest value for each tick that had been issued by its cutoff, or NaN. The arguments broadcast."""
        group, step = self.groups[series], ticks - self.first
        cell = group * self.span + step
        wanted = cell * self.span + np.clip(cutoffs - self.first, -1, self.span - 1)
        found = np.searchsorted(self.keys, wanted, "right") - 1
        issued = (self.keys[found] // self.span == cell) & (group >= 0) & (step >= 0) & (step < self.span)
        return np.where(issued, self.values[found], np.nan)
