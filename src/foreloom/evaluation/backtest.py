"""Forecasts made as they would have been made at past cutoffs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError
from foreloom.core.model import Prediction, Spec
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import Plan, require_history
from foreloom.core.task import Task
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
Forecast = Callable[[Iterable[Fold]], Iterable[Prediction]]
"""Gives each fold's forecasts, with quantiles, in order."""


@dataclass(frozen=True, eq=False)
class Results:
    """Every model's forecasts of the same N windows."""

    cutoffs: Ints
    """(N,) ticks"""
    outcomes: list[Outcomes]
    """One for each spec."""
    yardsticks: Yardsticks
    """From the rows up to the first cutoff."""


def run(specs: Sequence[Spec], prepare: Prepare, forecast: Forecast, cutoffs: Cutoffs, refit: bool) -> Results:
    """Fit at the first cutoff, or at each with `refit`."""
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

    predictions = list(forecast(folds()))
    if not first:
        raise DataError("No series has both history before the cutoffs and values after them; use more --windows.")
    [(yardsticks, task)] = first
    ticks, series, actual = map(np.concatenate, zip(*windows, strict=True))
    outcomes = []
    for model in range(len(specs)):
        point, quantiles = map(np.concatenate, zip(*predictions[model :: len(specs)], strict=True))
        outcomes.append(Outcomes(series, actual, point, quantiles, task.quantiles))
    return Results(ticks, outcomes, yardsticks)
