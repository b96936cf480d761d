"""Exponential smoothing in Holt-Winters' form."""

from typing import ClassVar

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.models.registry import register
from foreloom.models.statistical.seasonal_adjustment import adjust
from foreloom.models.statistical.smoothing import Smoothing, Start, estimate, smooth


@register
class ETS(Smoothing):
    """A level, a damped trend and a season, each where the series has one. A season that multiplies works on logs."""

    name: ClassVar[str] = "ets"

    def _start(self, values: Floats) -> tuple[Start, Floats, np.ndarray]:
        """Return the initial states, each window's (N, 1) first value, and the (N,) flags of those taken in logs."""
        pattern, multiplies = adjust(values, self.season or 1, self.multiplicative)
        values, pattern = values.copy(), pattern.copy()
        values[multiplies], pattern[multiplies] = np.log(values[multiplies]), np.log(pattern[multiplies])
        return Start.of(values - values[:, :1], pattern), values[:, :1], multiplies

    def rates(self, values: Floats, row: int) -> tuple[float, ...] | None:
        return estimate(self._start(values[row : row + 1])[0], 0, trending=True)

    def extend(self, values: Floats, rates: Floats, horizon: int) -> Floats:
        start, first, multiplies = self._start(values)
        rates = np.where(start.pattern.any(axis=1, keepdims=True), rates, rates * (1, 1, 0, 1))
        forecast = first + smooth(start, rates, horizon)
        forecast[multiplies] = np.exp(forecast[multiplies].clip(max=230.0))
        return forecast
