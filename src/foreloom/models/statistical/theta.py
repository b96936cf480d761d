"""The theta method."""

from typing import ClassVar

import numpy as np

from foreloom.core.arrays import Floats, ratio
from foreloom.models.registry import register
from foreloom.models.statistical.seasonal_adjustment import adjust
from foreloom.models.statistical.smoothing import Smoothing, Start, estimate, smooth
from foreloom.stats.profile import line


@register
class Theta(Smoothing):
    """Simple smoothing with half of the linear trend, on seasonally adjusted values (Hyndman and Billah, 2003)."""

    name: ClassVar[str] = "theta"

    def rates(self, values: Floats, row: int) -> tuple[float, ...] | None:
        return estimate(self._start(values[row : row + 1], 0)[0], 0, trending=False)

    def _start(self, values: Floats, horizon: int) -> tuple[Start, Floats, Floats]:
        """Return the initial states, and the (N, horizon) gain and offset that restore the season and first value."""
        season = adjust(values, self.season or 1, self.multiplicative)
        multiplies, count = season.multiplies[:, None], (~np.isnan(values)).sum(axis=1)
        behind = season.at(np.tile(np.arange(values.shape[1]), (len(values), 1)))
        ahead = season.at(count[:, None] + np.arange(horizon))
        adjusted = np.where(multiplies, ratio(values, behind), values - behind)
        first, zeros = adjusted[:, :1], np.zeros(len(values))
        start = Start(adjusted - first, zeros, zeros, zeros[:, None])
        return start, np.where(multiplies, ahead, 1.0), np.where(multiplies, ahead * first, ahead + first)

    def extend(self, values: Floats, rates: Floats, horizon: int) -> Floats:
        start, gain, offset = self._start(values, horizon)
        alpha, count = np.maximum(rates[:, :1], 1e-6), (~np.isnan(values)).sum(axis=1, keepdims=True)
        drift = line(start.values)[1][:, None] / 2 * (np.arange(horizon) + (1 - (1 - alpha) ** count) / alpha)
        return offset + gain * (smooth(start, rates, horizon) + drift)
