"""What a step of the forecaster is, and what the steps hand on to one another."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from foreloom.core.arrays import Floats, State, nest
from foreloom.core.errors import SettingError
from foreloom.core.model import Fitted, Prediction
from foreloom.core.panel import Origins, Panel
from foreloom.stats.distributions.distribution import Distribution

if TYPE_CHECKING:
    from foreloom.pipeline.steps.step_graph import StepGraph


class Limits(NamedTuple):
    """The limits are the lowest and highest value that each forecast may take. Each broadcasts to (N, H)."""

    low: Floats
    high: Floats

    def steps(self, start: int, stop: int | None = None) -> "Limits":
        """Return the limits of this slice of the steps."""
        return Limits(*(each if each.shape[1] == 1 else each[:, start:stop] for each in self))

    def clip(self, prediction: Prediction) -> Prediction:
        """Return the prediction with its point forecasts and quantiles held within the limits."""
        point, quantiles = prediction
        if quantiles is not None:
            quantiles = quantiles.clip(self.low[..., None], self.high[..., None])
        return Prediction(point.clip(self.low, self.high), quantiles)


UNLIMITED = Limits(np.full((1, 1), -np.inf), np.full((1, 1), np.inf))
_NOT_MADE = Prediction(np.empty((0, 0)))
_NO_DISTRIBUTION = cast(Distribution, None)


@dataclass(frozen=True, eq=False)
class Forecasts:
    """These are the forecasts from some origins, as far as the steps have taken them."""

    panel: Panel
    """The data in the user's units."""
    origins: Origins
    levels: Panel
    """The data after every cleaning step but differencing."""
    inputs: Panel
    """The data as the model reads it."""
    prediction: Prediction = _NOT_MADE
    limits: Limits = UNLIMITED
    distribution: Distribution = _NO_DISTRIBUTION

    @classmethod
    def at(cls, panel: Panel, origins: Origins, prediction: Prediction = _NOT_MADE) -> "Forecasts":
        """Return what the first step is given, or with a `prediction` what the first step after the model is."""
        return cls(panel, origins, panel, panel, prediction)

    def through(self, steps: Iterable["Step"]) -> "Forecasts":
        """Return the forecasts after each of these steps in turn."""
        for step in steps:
            self = step.apply(self)
        return self


class Step(ABC):
    """A step is one stage on the way from a panel to finished forecasts."""

    @abstractmethod
    def apply(self, forecasts: Forecasts) -> Forecasts:
        """Return the forecasts as this step leaves them."""

    def graph(self) -> "StepGraph":
        """Return the exportable form of this step, which lives in a `_graph` file beside it and needs PyTorch."""
        template = "This model's forecasts pass through the step {step}, which cannot be exported; fit `model=ridge`."
        raise SettingError("not-exportable", template, step=type(self).__name__)

    def state(self) -> State:
        """Return the arrays that a model's file keeps for this step, under the names that they have there."""
        return {}


@dataclass(frozen=True, eq=False)
class Predict(Step):
    """Run the model on the cleaned inputs."""

    model: Fitted

    def apply(self, forecasts: Forecasts) -> Forecasts:
        return replace(forecasts, prediction=self.model.predict(forecasts.inputs, forecasts.origins))

    def graph(self) -> "StepGraph":
        from foreloom.pipeline.steps.step_graph import predict_graph

        return predict_graph(self.model.graph())

    def state(self) -> State:
        return nest("model", self.model.state())
