"""Direct multi-step ridge regression: one linear model for each step, shared by all series."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from foreloom.core.arrays import Floats, Ints, State, nest, unnest
from foreloom.core.model import Context, Cost, Fitted, Prediction
from foreloom.core.notice import Notice
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import training_origins
from foreloom.core.task import Task
from foreloom.core.windows.batches import Batch, Windows
from foreloom.core.windows.framing import Framing
from foreloom.core.windows.scaling import Scale, Statistics, error_units
from foreloom.models.demand import base_rates, wants_mean_demand
from foreloom.models.linear.features import MOST_LEVELS, Design
from foreloom.models.linear.label_effects import Effects, shrunken_means, total_effect
from foreloom.models.registry import register
from foreloom.models.unread_inputs import note_unread
from foreloom.models.windowed import WindowedSpec

if TYPE_CHECKING:
    from foreloom.core.windows.batches_graph import ModelGraph

_PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0)
_COVARIATE_FACTORS = (1.0, 30.0, 1000.0)
_CHANCE = 3.0
_MOST_TARGETS = 600_000
_MOST_WINDOWS, _FEWEST_WINDOWS = 50_000, 3_000
_FEWEST_IN_A_HURRY, _WORK_A_SECOND, _WORK_PER_CELL = 500, 3e9, 200
"""This cautious pace, in products summed, leaves time to solve three times: to fit, to validate and to refresh."""
_CHOOSING_WORK, _FEWEST_STEPS = 4e9, 3
"""Penalties are compared on as many steps as this many products allow, which is all unless the table is wide."""
_GRAM_CELLS = 10_000_000
"""Steps are solved in blocks whose Gram matrices hold about this many numbers."""


@register
class Ridge(WindowedSpec):
    """Fit penalised least squares to the look-back, earlier cycles, the calendar and the covariates."""

    name: ClassVar[str] = "ridge"
    ranges: ClassVar[Mapping[str, Any]] = {
        "penalty": (1e-5, 10.0, "log"),
        "covariate_penalty": (1e-5, 1e4, "log"),
        "lookback": (8, 336, "log"),
    }
    sized_by_budget: ClassVar[tuple[str, ...]] = ("windows",)
    penalty: float | None = Field(None, gt=0)
    """The penalty on scaled inputs for each training window. By default it is chosen on the validation rows."""
    covariate_penalty: float | None = Field(None, gt=0)
    """The penalty on past-only and static inputs, which are more often noise."""
    windows: int | None = Field(None, ge=1)
    """The most windows that it learns from. By default this is sized from the horizon and any budget."""

    def cost(self, task: Task) -> Cost:
        return Cost(share=0.7, refresh=0.7)

    def export_refusal(self) -> None:
        return None

    def fit(self, panel: Panel, task: Task, context: Context) -> Fitted:
        training = context.plan.training(panel)
        spec = self.replace(lookback=self.choose_lookback(training, task))
        framing = spec.framing(task, Statistics.of(training, task))
        spec = spec.replace(windows=self.windows or _affordable_windows(framing, context))
        demand = wants_mean_demand(panel, task)
        posed = _DemandProblem if demand else _Problem
        learning = posed(training, framing, training_origins(training, task.horizon), spec)
        validation = posed(panel, framing, context.plan.validation(panel, task.horizon), spec)
        candidates = [
            (penalty, self.covariate_penalty or penalty * factor)
            for penalty, factor in itertools.product([self.penalty] if self.penalty else _PENALTIES, _COVARIATE_FACTORS)
        ]
        candidates = list(dict.fromkeys(candidates))[::-1]
        work = Design(framing).size ** 3 / 3
        tried = int(np.clip(_CHOOSING_WORK / work / len(candidates), min(_FEWEST_STEPS, task.horizon), task.horizon))
        steps = ((np.arange(tried) + 0.5) * task.horizon / tried).astype(np.int64)
        affordable = context.rough_seconds() * _WORK_A_SECOND / (tried * work)
        if (count := int(np.clip(affordable, 1, len(candidates)))) < len(candidates):
            candidates = [candidates[int((i + 0.5) * len(candidates) / count)] for i in range(count)]
        weights = learning.solve(candidates, steps)
        losses = validation.losses(weights, steps)
        # The strongest penalty that is within chance of the best, as few validation rows would pick a lucky one.
        best = int(np.argmax(losses <= losses.min() * (1 + _CHANCE / max(len(validation.origins), 50)) + 1e-12))
        penalty, covariate_penalty = candidates[best]
        chosen = weights[best] if tried == task.horizon else learning.solve_all(penalty, covariate_penalty)
        chosen, effects = learning.with_label_effects(chosen, learning.design.with_effects, penalty, covariate_penalty)
        reason = Notice(
            "too-many-labels", "it reads a past-only or static category only up to {most} labels", most=MOST_LEVELS - 1
        )
        note_unread(context, self.name, task, learning.design.unread, reason)
        spec = spec.replace(penalty=penalty, covariate_penalty=covariate_penalty)
        return FittedRidge(spec, framing, chosen, effects, demand)

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        framing, tables = self.restore_framing(state, task), unnest("effects", state)
        effects = {int(j): table for j, table in tables.items()}
        levels = dict(enumerate(framing.channels("known").levels))
        if any(table.shape != (levels.get(j),) for j, table in effects.items()):
            raise ValueError("its label effects are not those of its columns")
        return FittedRidge(self, framing, state["weights"], effects, "demand" in state)


@dataclass(eq=False)
class FittedRidge(Fitted):
    spec: Ridge
    framing: Framing
    weights: Floats
    """The (H, features) weights."""
    effects: Effects
    demand: bool
    """Whether it forecasts intermittent demand, and so starts from the recent rate rather than the window's mean."""

    @property
    def centre(self) -> str:
        return "mean"

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        panel, origins = self.framing.near(panel, origins)
        windows, design, parts = Windows.of(panel, self.framing), Design(self.framing), []
        for chunk in windows.chunks(origins, design.chunk_size):
            batch, scale = windows.gather(chunk)
            level = base_rates(panel, chunk, self.framing.task, scale) if self.demand else scale.level
            parts.append(level[:, None] + scale.scale[:, None] * design.apply(batch, self.weights, self.effects))
        return Prediction(np.concatenate(parts))

    def graph(self) -> "ModelGraph":
        from foreloom.core.windows.batches_graph import ModelGraph
        from foreloom.models.demand_graph import from_base_rates
        from foreloom.models.linear.features_graph import DesignGraph

        graph = ModelGraph(self.framing, DesignGraph(Design(self.framing), self.weights, self.effects))
        return from_base_rates(graph) if self.demand else graph

    def refresh(self, panel: Panel, context: Context) -> Fitted:
        assert self.spec.penalty and self.spec.covariate_penalty
        task = self.framing.task
        framing = replace(self.framing, statistics=Statistics.of(panel, task))
        problem = (_DemandProblem if self.demand else _Problem)(
            panel, framing, training_origins(panel, task.horizon), self.spec
        )
        penalties = self.spec.penalty, self.spec.covariate_penalty
        weights, effects = problem.with_label_effects(problem.solve_all(*penalties), list(self.effects), *penalties)
        return replace(self, framing=framing, weights=weights, effects=effects)

    def state(self) -> State:
        effects = nest("effects", {str(j): table for j, table in self.effects.items()})
        own = {"weights": self.weights} | ({"demand": np.ones(1)} if self.demand else {})
        return own | effects | nest("statistics", self.framing.statistics.state())


def _affordable_windows(framing: Framing, context: Context) -> int:
    horizon = framing.task.horizon
    work = horizon * Design(framing).size ** 2 + _WORK_PER_CELL * framing.cells
    most = min(_MOST_WINDOWS, max(_FEWEST_WINDOWS, _MOST_TARGETS // horizon))
    return int(np.clip(context.rough_seconds() * _WORK_A_SECOND / work, _FEWEST_IN_A_HURRY, most))


class _Problem:
    """A problem is least squares over a sample of origins, with each series' errors in its own units."""

    def __init__(self, panel: Panel, framing: Framing, origins: Origins, spec: Ridge) -> None:
        assert spec.windows
        self.windows, self.design, self.units = Windows.of(panel, framing), Design(framing), error_units(panel)
        self.horizon, self.unpenalised = framing.task.horizon, self.design.is_anchor
        self.origins = origins.sample(spec.windows)
        self.windows.prepare(self.origins)
        self.effects: Effects = {}
        """These effects are taken out of the target before the weights are solved for."""
        known, levels = framing.columns("known", categorical=True), self.design.known.levels
        self._occurrences = {
            j: np.bincount(panel.columns[known[j]][panel.observed], minlength=levels[j])
            for j in self.design.with_effects
        }

    def with_label_effects(self, weights: Floats, categories: list[int], *penalties: float) -> tuple[Floats, Effects]:
        """Return weights and effects that suit each other, by fitting each in turn to what the other leaves."""
        if not categories or not len(self.origins):
            return weights, {j: np.zeros(self.design.known.levels[j]) for j in categories}
        self.effects = self._label_effects(weights, categories)
        weights = self.solve_all(*penalties)
        return weights, self._label_effects(weights, categories)

    def _label_effects(self, weights: Floats, categories: list[int]) -> Effects:
        parts = []
        for chunk in self.windows.chunks(self.origins, self.design.chunk_size):
            batch, gains, change = self._gather(chunk)
            errors = change - gains[:, None] * (self.design.apply(batch, weights, self.effects) - batch.past[:, -1, :1])
            seen = ~np.isnan(errors) & (gains[:, None] > 0)
            codes = batch.known_codes[:, self.design.lookback :, categories].astype(np.int32)
            parts.append((codes[seen], errors[seen], gains.repeat(seen.sum(axis=1))))
        codes, errors, gains = map(np.concatenate, zip(*parts, strict=True))
        effects = {}
        for j, own in zip(categories, codes.T, strict=True):
            if self.effects:
                errors += gains * self.effects[j][own]
            effects[j] = shrunken_means(own, errors, gains, self._occurrences[j])
            errors -= gains * effects[j][own]
        return effects

    def solve_all(self, penalty: float, covariate_penalty: float) -> Floats:
        """Return the (H, features) weights of every step."""
        return self.solve([(penalty, covariate_penalty)], np.arange(self.horizon))[0]

    def solve(self, candidates: list[tuple[float, float]], steps: Ints) -> Floats:
        """Return the (candidates, steps, features) weights under each pair of penalties."""
        size = self.design.size
        weights = np.empty((len(candidates), len(steps), size))
        for block, products in self._products(steps):
            gram, moments = products[:, :size, :size], products[:, :size, size:]
            # The first feature is the constant 1, so its square is the rows' total weight. A few rows' worth is
            # added, which keeps a step that was hardly observed near the last value.
            index = np.arange(size)
            mass, squares = gram[:, 0, :1].copy(), gram[:, index, index]
            for i, (penalty, covariate_penalty) in enumerate(candidates):
                penalties = np.select([self.unpenalised, self.design.is_covariate], [0, covariate_penalty], penalty)
                gram[:, index, index] = squares + mass * penalties + 1
                weights[i, block] = np.linalg.solve(gram, moments)[..., 0]
        return weights

    def losses(self, weights: Floats, steps: Ints) -> Floats:
        """Return the sum of squared errors of each candidate's weights."""
        extended = np.concatenate([weights, np.full((*weights.shape[:2], 1), -1.0)], axis=-1).transpose(1, 0, 2)
        return sum(
            (((extended[at] @ products) * extended[at]).sum(axis=(0, 2)) for at, products in self._products(steps)),
            start=np.zeros(len(weights)),
        )

    def _products(self, steps: Ints) -> Iterator[tuple[slice, Floats]]:
        """Yield each block of steps with its (steps, features + 1, features + 1) products [X y]ᵀ[X y]."""
        size = self.design.size + 1
        for start in range(0, len(steps), most := max(1, _GRAM_CELLS // size**2)):
            block = slice(start, start + most)
            products = np.zeros((len(steps[block]), size, size))
            for group in self.origins.chunks(self.design.chunk_size):
                parts = map(self._rows, group.chunks(self.windows.most_at_once))
                self.design.accumulate(products, steps[block], *map(np.concatenate, zip(*parts, strict=True)))
            yield block, products

    def _rows(self, origins: Origins) -> tuple[Floats, ...]:
        """Return the features, the (N,) gains, and the (N, H) changes that are left for the weights to explain."""
        batch, gains, change = self._gather(origins)
        if self.effects:
            change -= gains[:, None] * total_effect(self.effects, batch.known_codes[:, self.design.lookback :])
        return *self.design.features(batch), gains, change

    def _gather(self, origins: Origins) -> tuple[Batch[np.ndarray], Floats, Floats]:
        """Return the windows, the (N,) gains from their units to their series', and the (N, H) changes to predict."""
        batch, scale = self.windows.gather(origins)
        level, units = self._level_and_units(origins, scale)
        last = level + scale.scale * batch.past[:, -1, 0]
        change = (self.windows.panel.actuals(origins, self.horizon) - last[:, None]) / units[:, None]
        change[~scale.measured] = np.nan
        return batch, np.where(scale.measured, scale.scale / units, 0.0), change

    def _level_and_units(self, origins: Origins, scale: Scale) -> tuple[Floats, Floats]:
        """Return the (N,) level that a forecast of zero in scaled units stands for, and the units of its error."""
        return scale.level, self.units[origins.series]


class _DemandProblem(_Problem):
    """Least squares whose forecasts of intermittent demand add up to what was sold.

    A squared error is divided by its window's scale, and the constant is free, so the errors themselves sum to zero.
    """

    def __init__(self, panel: Panel, framing: Framing, origins: Origins, spec: Ridge) -> None:
        super().__init__(panel, framing, origins, spec)
        self.unpenalised = self.unpenalised | (np.arange(self.design.size) == 0)
        self._typical = np.nanmean(panel.moments()[1])

    def _level_and_units(self, origins: Origins, scale: Scale) -> tuple[Floats, Floats]:
        rates = base_rates(self.windows.panel, origins, self.windows.framing.task, scale)
        return rates, np.where(scale.scale > 0, np.sqrt(scale.scale * self._typical), np.inf)
