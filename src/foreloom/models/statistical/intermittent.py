"""Croston's method and its successors, which smooth the size of each demand apart from how often one comes."""

import itertools
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from foreloom.core.arrays import Bools, Floats, State, ratio
from foreloom.core.model import Context, Cost, Fitted, Prediction, Spec
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import training_origins
from foreloom.core.task import MAX_LOOKBACK, Task
from foreloom.models.demand import RATE_SPAN, demand_units
from foreloom.models.registry import register

_RATES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3)
_USUAL_RATE = 0.1
_MOST_WINDOWS, _CHUNK_CELLS = 4000, 1_000_000


def smoothed(values: Floats, counted: Bools, rates: Floats) -> Floats:
    """Return the (rates, N) levels after smoothing the counted entries of (N, L) windows, or zero with none.

    The n-th entry gets a rate of at least 1/n, so that a level starts as a plain mean and not as its first value.
    """
    order = np.argsort(~counted, axis=1, kind="stable")
    counts, values = counted.sum(axis=1), np.take_along_axis(np.where(counted, values, 0.0), order, axis=1).T.copy()
    levels = np.zeros((len(rates), len(counts)))
    for n in range(1, counts.max(initial=0) + 1):
        levels += np.maximum(rates, 1 / n)[:, None] * np.where(counts >= n, values[n - 1] - levels, 0.0)
    return levels


class DemandSmoothing(Spec):
    """A flat forecast of the mean. A step that was not observed is passed over, and is never taken for a zero."""

    rate_settings: ClassVar[tuple[str, ...]]

    lookback: int | None = Field(None, ge=1, le=MAX_LOOKBACK)
    alpha: float | None = Field(None, gt=0, le=1)
    """The smoothing rate of the sizes. By default it is chosen on the training rows."""

    @abstractmethod
    def means(self, values: Floats, *rates: Floats) -> Floats:
        """Return the forecasts of (N, L) windows, with an axis in front for the values of each of `rate_settings`."""

    def cost(self, task: Task) -> Cost:
        return Cost(share=0.1)

    def fit(self, panel: Panel, task: Task, context: Context) -> Fitted:
        """Choose the rates, which all series share, by the squared error over the horizon."""
        spec, training = (
            self.replace(lookback=self.lookback or task.lookback or RATE_SPAN),
            context.plan.training(panel),
        )
        origins = training_origins(training, task.horizon).sample(_MOST_WINDOWS)
        usual = _RATES if len(origins) else (_USUAL_RATE,)
        choices = [usual if (given := getattr(self, name)) is None else (given,) for name in self.rate_settings]
        candidates, best = list(itertools.product(*choices)), 0
        if len(origins) and len(candidates) > 1:
            forecasts = spec.forecasts(training, origins, *map(np.array, choices)).reshape(len(candidates), -1)
            actual = training.actuals(origins, task.horizon)
            weights = (~np.isnan(actual)).sum(axis=1) / demand_units(training, origins)[:, 0] ** 2
            best = int(np.argmin((forecasts - np.nanmean(actual, axis=1)) ** 2 @ weights))
        return FittedDemand(spec.replace(**dict(zip(self.rate_settings, candidates[best], strict=True))), task.horizon)

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        if not all(getattr(self, name) for name in ("lookback", *self.rate_settings)):
            raise ValueError("its rates are missing")
        return FittedDemand(self, task.horizon)

    def forecasts(self, panel: Panel, origins: Origins, *rates: Floats) -> Floats:
        """Return the `means` of the windows up to these origins."""
        assert self.lookback is not None
        length, parts = min(self.lookback, int(panel.lengths.max())), []
        for chunk in origins.chunks(max(1, _CHUNK_CELLS // length)):
            rows, inside = panel.around(chunk, np.arange(1 - length, 1))
            parts.append(self.means(np.where(inside, panel.target[rows], np.nan), *rates))
        return np.concatenate(parts, axis=-1)


@register
class Croston(DemandSmoothing):
    """The smoothed size of a demand over the smoothed interval between two (Croston, 1972)."""

    name: ClassVar[str] = "croston"
    ranges: ClassVar[Mapping[str, Any]] = {"alpha": (0.005, 0.6, "log"), "variant": ["sba", "classic"]}
    rate_settings: ClassVar[tuple[str, ...]] = ("alpha",)

    variant: Literal["sba", "classic"] = "sba"
    """With "sba" the ratio is multiplied by 1 - alpha / 2, which removes most of its bias (Syntetos and Boylan, 2005).

    A window without a zero has no such bias, and is left alone.
    """

    def means(self, values: Floats, *rates: Floats) -> Floats:
        (alpha,), sold = rates, np.abs(values) > 0
        clock = np.cumsum(~np.isnan(values), axis=1)
        intervals = np.diff(np.maximum.accumulate(np.where(sold, clock, 0), axis=1), axis=1, prepend=0)
        means = ratio(smoothed(values, sold, alpha), smoothed(intervals, sold, alpha), 0.0)
        if self.variant == "sba":
            means[:, (values == 0).any(axis=1)] *= 1 - alpha[:, None] / 2
        return means


@register
class TSB(DemandSmoothing):
    """The smoothed size of a demand times its smoothed chance, which fades while nothing is sold.

    This is the method of Teunter, Syntetos and Babai (2011).
    """

    name: ClassVar[str] = "tsb"
    ranges: ClassVar[Mapping[str, Any]] = {"alpha": (0.005, 0.6, "log"), "beta": (0.005, 0.6, "log")}
    rate_settings: ClassVar[tuple[str, ...]] = ("alpha", "beta")

    beta: float | None = Field(None, gt=0, le=1)
    """The smoothing rate of the chance of a demand. By default it is chosen on the training rows."""

    def means(self, values: Floats, *rates: Floats) -> Floats:
        (alpha, beta), sold = rates, np.abs(values) > 0
        return smoothed(values, sold, alpha)[:, None] * smoothed(sold.astype(np.float64), ~np.isnan(values), beta)


@dataclass(eq=False)
class FittedDemand(Fitted):
    spec: DemandSmoothing
    horizon: int

    @property
    def centre(self) -> str:
        return "mean"

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        rates = (np.array([getattr(self.spec, name)]) for name in self.spec.rate_settings)
        return Prediction(self.spec.forecasts(panel, origins, *rates).reshape(-1, 1).repeat(self.horizon, axis=1))
