"""The step that makes a forecaster a regression, which estimates each row without the target's past."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foreloom.core.arrays import Floats, State
from foreloom.core.panel import Panel
from foreloom.pipeline.step import Forecasts, Step


@dataclass(frozen=True, eq=False)
class HideTarget(Step):
    """Blank the target, so that no later step can read it."""

    spreads: Floats
    """(identities,) Each series' deviation in training. Errors are measured in it, in place of the recent movement."""

    @classmethod
    def of(cls, panel: Panel) -> Self:
        """A series that training did not meet gets the others' mean deviation."""
        spreads = np.full(panel.identities.max() + 1, np.nan)
        spreads[panel.identities] = panel.moments()[1]
        return cls(np.nan_to_num(spreads, nan=float(np.nanmean(spreads))))

    def measured(self, panel: Panel) -> Panel:
        """Return the panel with the unit of each series' errors, and with its target still there to learn from."""
        return replace(panel, movement=self.spreads[panel.identities])

    def apply(self, forecasts: Forecasts) -> Forecasts:
        hidden = replace(self.measured(forecasts.panel), target=np.full_like(forecasts.panel.target, np.nan))
        return Forecasts.at(hidden, forecasts.origins, forecasts.prediction)

    def state(self) -> State:
        return {"spreads": self.spreads}
