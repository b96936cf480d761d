"""The recursions and the fit that exponential smoothing and the theta method share.

statsmodels estimates each series' rates. Forecasts run the same recursions over every origin's window at once.
"""

import warnings
from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import Field

from foreloom.core.arrays import Floats, Ints, State
from foreloom.core.model import Context, Cost, Fitted, Prediction, Progress, Spec
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import MAX_LOOKBACK, Task
from foreloom.stats.profile import line

_UNESTIMATED = (0.3, 0.0, 0.0, 0.0)
"""The rates of the level, the trend and the season, and the trend's damping, where no series is long enough."""
_FEWEST_VALUES, _FEWEST_FOR_TREND = 6, 10
_LONGEST_SHORT_SERIES = 1000
_CHUNK_CELLS = 1_000_000


class Start(NamedTuple):
    """Windows made ready for smoothing, and the states before their first value."""

    values: Floats
    """The (N, L) values, with NaN after each window's end."""
    level: Floats
    trend: Floats
    pattern: Floats
    """The (N, period) seasonal states."""

    @classmethod
    def of(cls, values: Floats, pattern: Floats) -> "Start":
        head = values[:, : max(_FEWEST_FOR_TREND, pattern.shape[1])]
        intercept, slope = line(head - pattern[:, np.arange(head.shape[1]) % pattern.shape[1]])
        return cls(values, intercept, slope, pattern)


def smooth(start: Start, rates: Floats, horizon: int) -> Floats:
    """Return the (N, horizon) additive, damped Holt-Winters forecasts from the end of each window."""
    (alpha, beta, gamma, phi), period = rates.T, start.pattern.shape[1]
    level, trend, pattern = start.level - phi * start.trend, start.trend.copy(), start.pattern.T.copy()
    inside = ~np.isnan(start.values)
    for t, (value, live) in enumerate(zip(np.nan_to_num(start.values).T, inside.T, strict=True)):
        drift = live * phi * trend
        error = live * (value - level - drift - pattern[t % period])
        level = level + drift + alpha * error
        trend = np.where(live, drift + alpha * beta * error, trend)
        pattern[t % period] += gamma * error
    ahead = (inside.sum(axis=1)[:, None] + np.arange(horizon)) % period
    growth = np.cumsum(phi[:, None] ** np.arange(1, horizon + 1), axis=1)
    return level[:, None] + growth * trend[:, None] + np.take_along_axis(pattern.T, ahead, axis=1)


def estimate(start: Start, row: int, *, trending: bool) -> tuple[float, ...] | None:
    """Estimate one window's rates by least squares, with a damped trend if that is allowed and lowers the AICc."""
    from statsmodels.tsa.holtwinters import ExponentialSmoothing

    values, pattern = start.values[row][~np.isnan(start.values[row])], start.pattern[row]
    if len(values) < _FEWEST_VALUES or not (spread := values.std()) > 0:
        return None
    season = {"seasonal": "add", "seasonal_periods": len(pattern), "initial_seasonal": pattern / spread}
    slope = start.trend[row] / spread
    trend = {"trend": "add", "damped_trend": True, "initial_trend": slope, "initial_level": -slope}
    forms = [{}, trend] if trending and len(values) >= _FEWEST_FOR_TREND else [{}]
    shared = {"initialization_method": "known", "initial_level": 0.0} | (season if pattern.any() else {})
    with warnings.catch_warnings(action="ignore"):  # It warns of optima on a bound, which are common and harmless.
        scaled = np.round((values - start.level[row]) / spread, 6)
        fits = [ExponentialSmoothing(scaled, **shared | form).fit(use_brute=False) for form in forms]
        found = min(fits, key=lambda fit: fit.aicc).params
    names = ("smoothing_level", "smoothing_trend", "smoothing_seasonal", "damping_trend")
    return tuple(float(np.nan_to_num(found[name])) for name in names)


class Smoothing(Spec):
    """A model of each series on its own. It reads no other column."""

    lookback: int | None = Field(None, ge=1, le=MAX_LOOKBACK)
    season: int | None = Field(None, ge=1, le=10**9)
    """The period in steps. By default it is the task's main season."""
    multiplicative: bool = True
    """Whether a season may multiply the level, where that fits a window of positive values clearly better."""
    estimated: int = Field(400, ge=0)
    """The number of series that get rates of their own. The others, and new ones, take the most typical of those."""

    @abstractmethod
    def rates(self, values: Floats, row: int) -> tuple[float, ...] | None:
        """Estimate the smoothing rates of the window in one row, or return None if it is too short or constant."""

    @abstractmethod
    def extend(self, values: Floats, rates: Floats, horizon: int) -> Floats:
        """Return the (N, horizon) forecasts of the (N, L) windows, given their (N, 4) rates."""

    def cost(self, task: Task) -> Cost:
        return Cost(share=0.3, least=0.3)

    def unsuited(self, training: Panel) -> str | None:
        return "for short series" if training.median_length > _LONGEST_SHORT_SERIES else None

    def fit(self, panel: Panel, task: Task, context: Context) -> Fitted:
        season, training = self.season or task.season, context.plan.training(panel)
        spec = self.replace(season=season, lookback=self.lookback or task.lookback or min(max(8 * season, 160), 2048))
        origins = training.last_observed()
        origins = origins[np.random.default_rng(0).permutation(len(origins))[: spec.estimated]]
        values, rates = spec.windows(training, origins), np.full((panel.identities.max() + 1, 4), np.nan)
        for row, identity in enumerate(training.identities[origins.series]):
            if row and context.seconds_left() <= 0:
                spec = spec.replace(estimated=row)
                break
            context.progress(Progress(spec.label, row / len(origins)))
            rates[identity] = spec.rates(values, row) or np.nan
        own = rates[~np.isnan(rates[:, 0])]
        typical = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()] if len(own) else _UNESTIMATED
        rates[0] = np.nan
        return FittedSmoothing(spec, np.where(np.isnan(rates), typical, rates), task.horizon)

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        return FittedSmoothing(self, state["rates"], task.horizon)

    def windows(self, panel: Panel, origins: Origins) -> Floats:
        """Return the (N, L) values up to each origin from column 0 on, with gaps filled and NaN after the end."""
        assert self.lookback is not None
        lengths = np.minimum(origins.rows + 1 - panel.offsets[origins.series], self.lookback)
        back: Ints = lengths[:, None] - 1 - np.arange(lengths.max(initial=1))
        return np.where(back >= 0, panel.filled[origins.rows[:, None] - back.clip(0)], np.nan)


@dataclass(eq=False)
class FittedSmoothing(Fitted):
    spec: Smoothing
    rates: Floats
    """The (identities, 4) rates of the level, the trend and the season, and the trend's damping."""
    horizon: int

    @property
    def centre(self) -> str:
        return "mean"

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        chunks = origins.chunks(max(1, _CHUNK_CELLS // ((self.spec.lookback or 0) + self.horizon)))
        parts = [
            self.spec.extend(self.spec.windows(panel, chunk), self.rates[panel.identities[chunk.series]], self.horizon)
            for chunk in chunks
        ]
        return Prediction(np.concatenate(parts))

    def state(self) -> State:
        return {"rates": self.rates}
