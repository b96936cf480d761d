"""The steps that give each forecast a whole distribution: one for most tables, and one for intermittent demand."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from foreloom.core.arrays import Bools, State, nest, unnest
from foreloom.core.model import Prediction, ValidationForecasts
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task
from foreloom.pipeline.steps.step import UNLIMITED, Forecasts, Step
from foreloom.stats.distributions.anchored import Anchored, Shape
from foreloom.stats.distributions.demand import Demand, DemandModel
from foreloom.stats.distributions.distribution import scores_of
from foreloom.stats.distributions.intermittent import Intermittent
from foreloom.stats.intervals import Intervals, error_quantiles

if TYPE_CHECKING:
    from foreloom.pipeline.steps.step_graph import StepGraph

_NEEDED_LEVELS, _NEAR = (0.1, 0.5, 0.9), 0.6
"""A distribution needs an anchor within this many normal scores of each of these levels."""
_COUNTED_STEPS, _FEWEST_COUNTS = 64, 4


def _lacking(task: Task) -> tuple[float, ...]:
    own = scores_of(task.quantiles)
    return tuple(level for level in _NEEDED_LEVELS if np.abs(own - scores_of([level])).min() > _NEAR)


@dataclass(frozen=True, eq=False)
class Distribute(Step):
    """Pass a distribution through the calibrated quantiles, which stay as they are."""

    shape: Shape
    further: Intervals | None
    """The intervals around the point forecast that supply the anchors which the task's quantiles lack, if any do."""
    task: Task

    @classmethod
    def of(cls, held_out: ValidationForecasts, centre: str, panel: Panel, task: Task) -> Self:
        """Return the step with the usual shape. Its own can be learned only once it has made some distributions."""
        if not (lacking := _lacking(task)):
            return cls(Shape.usual(), None, task)
        points = ValidationForecasts(held_out.origins, Prediction(held_out.prediction.point))
        return cls(Shape.usual(), Intervals.of(points, centre, panel, task.replace(quantiles=lacking)), task)

    def apply(self, forecasts: Forecasts) -> Forecasts:
        panel, origins, (point, anchors) = forecasts.panel, forecasts.origins, forecasts.prediction
        assert anchors is not None
        levels = self.task.quantiles
        if self.further:
            task = self.task.replace(quantiles=_lacking(self.task))
            further = np.asarray(self.further.apply(Prediction(point), panel, origins, task).quantiles)
            for i, level in enumerate(task.quantiles):
                place = int(np.searchsorted(levels, level))
                below, above = (
                    anchors[..., :place].max(-1, initial=-np.inf),
                    anchors[..., place:].min(-1, initial=np.inf),
                )
                anchors = np.insert(anchors, place, further[..., i].clip(below, above), axis=-1)
                levels = (*levels[:place], level, *levels[place:])
        low, high, whole = np.broadcast_arrays(*UNLIMITED, _counts(panel, origins), point)[:3]
        distribution = Anchored(low=low, high=high, whole=whole, anchors=anchors, levels=levels, shape=self.shape)
        return replace(forecasts, distribution=distribution)

    def graph(self) -> "StepGraph":
        from foreloom.pipeline.steps.step_graph import StepGraph

        return StepGraph(lambda forecasts: forecasts)

    def state(self) -> State:
        return {"shape": self.shape.positions} | (nest("further", self.further.state()) if self.further else {})

    @classmethod
    def restore(cls, state: State, task: Task) -> Self:
        """A file from before there were distributions gets the usual shape, and a random walk's further anchors."""
        further = None
        if stored := unnest("further", state):
            further = Intervals.restore(stored)
        elif lacking := _lacking(task):
            further = Intervals(error_quantiles(np.empty((0, task.horizon)), lacking), 0, np.zeros(1 + len(lacking)))
        return cls(Shape(state["shape"]) if "shape" in state else Shape.usual(), further, task)


def _counts(panel: Panel, origins: Origins) -> Bools:
    """Return, as (N, 1), whether the latest values up to each origin are all whole numbers."""
    whole = []
    for chunk in origins.chunks(16_384):
        rows, inside = panel.around(chunk, -np.arange(_COUNTED_STEPS))
        values = panel.target[rows]
        whole.append(~(values % 1 > 0).any(axis=1) & ((inside & ~np.isnan(values)).sum(axis=1) >= _FEWEST_COUNTS))
    return np.concatenate(whole)[:, None]


@dataclass(frozen=True, eq=False)
class DistributeDemand(Step):
    """Build a distribution of demand around the model's forecast of the mean, and take the quantiles from it.

    Where most steps are zero, a few quantiles would say nothing of how much is sold.
    """

    demand: DemandModel
    task: Task

    def apply(self, forecasts: Forecasts) -> Forecasts:
        demand = Demand.at(forecasts.panel, forecasts.origins, self.task)
        steps = np.arange(1.0, self.task.horizon + 1)
        outlook = self.demand.outlook(forecasts.prediction.point, demand, steps)
        low, high, whole, unit, step = np.broadcast_arrays(*UNLIMITED, demand.whole, demand.unit, steps, outlook.rate)[
            :5
        ]
        distribution = Intermittent(
            low=low, high=high, whole=whole, model=self.demand, step=step, unit=unit, **outlook._asdict()
        )
        quantiles = distribution.quantiles((0.5, *self.task.quantiles))
        point = distribution.mean() if self.task.point == "mean" else quantiles[..., 0]
        prediction = Prediction(point, quantiles[..., 1:])
        return replace(forecasts, prediction=prediction, distribution=distribution)

    def graph(self) -> "StepGraph":
        from foreloom.pipeline.steps.distribution_graph import demand_graph

        return demand_graph(self.demand, self.task)

    def state(self) -> State:
        return {"demand": np.array(self.demand)}
