"""Forecasts made as they would have been made at past cutoffs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foreloom.core.arrays import Floats, Ints
from foreloom.core.errors import DataError
from foreloom.core.model import Prediction, Spec
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import Plan, require_history
from foreloom.core.task import Task
from foreloom.evaluation.adaptive import adapt
from foreloom.evaluation.cutoffs import Cutoffs, origins_at
from foreloom.evaluation.metrics import Outcomes, Yardsticks


@dataclass(frozen=True, eq=False)
class Fold:
    """One fit of one model, and the forecasts to make with it."""

    spec: Spec
    history: Panel
    """To fit on. It physically ends at the cutoff."""
    task: Task
    plan: Plan
    panel: Panel
    origins: Origins


Prepare = Callable[[int], tuple[Panel, Task]]
"""Given a cutoff, the whole panel as encoded by what the rows up to that cutoff show."""
Forecast = Callable[[Iterable[Fold]], Iterable[tuple[Prediction, tuple[Floats, Floats]]]]
"""Gives each fold's forecasts, with quantiles, in order; and the lowest and highest values that each may take."""


@dataclass(frozen=True, eq=False)
class Results:
    """Every model's forecasts of the same N windows."""

    cutoffs: Ints
    """(N,) ticks"""
    outcomes: list[Outcomes]
    """One for each spec."""
    yardsticks: Yardsticks
    """From the rows up to the first cutoff."""
    task: Task
    """Of the first fit."""


def run(
    specs: Sequence[Spec],
    prepare: Prepare,
    forecast: Forecast,
    cutoffs: Cutoffs,
    refit: bool,
    adaptive_rate: float = 0.0,
) -> Results:
    """Fit at the first cutoff, or at each with `refit`. With an `adaptive_rate`, intervals learn as outcomes arrive."""
    windows: list[tuple[np.ndarray, ...]] = []
    first: list[tuple[Yardsticks, Task]] = []

    def folds() -> Iterator[Fold]:
        for ticks in np.split(cutoffs.ticks, len(cutoffs.ticks) if refit else 1):
            panel, task = prepare(cutoff := int(ticks[0]))
            if not len(origins := origins_at(panel, ticks, task.horizon)):
                continue
            history = panel.until(cutoff)
            plan = cutoffs.plan(history, cutoff, task.horizon)
            require_history(history if plan.refresh else plan.training(history), task.horizon)
            windows.append((panel.ticks_at(origins), origins.series, panel.actuals(origins, task.horizon)))
            if not first:
                first.append((Yardsticks.of(history, task.season), task))
            yield from (Fold(spec, history, task, plan, panel, origins) for spec in specs)

    predictions = [(*prediction, *limits) for prediction, limits in forecast(folds())]
    if not first:
        raise DataError("No series has both history before the cutoffs and values after them; use more --windows.")
    [(yardsticks, task)] = first
    ticks, series, actual = map(np.concatenate, zip(*windows, strict=True))
    outcomes = []
    for model in range(len(specs)):
        point, quantiles, low, high = map(np.concatenate, zip(*predictions[model :: len(specs)], strict=True))
        issued = Outcomes(series, actual, point, quantiles, task.quantiles)
        outcomes.append(adapt(issued, ticks, low, high, adaptive_rate) if adaptive_rate else issued)
    return Results(ticks, outcomes, yardsticks, task)
