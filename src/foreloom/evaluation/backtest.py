"""Forecasts made as they would have been made at past cutoffs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError
from foreloom.core.model import Fitted, Prediction, Spec
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan, require_history
from foreloom.core.task import Task
from foreloom.evaluation.cutoffs import Cutoffs, origins_at
from foreloom.evaluation.metrics import Outcomes, Yardsticks

Prepare = Callable[[int], tuple[Panel, Task]]
"""Given a cutoff, the whole panel as encoded by what the rows up to that cutoff show."""
Fit = Callable[[Spec, Panel, Task, Plan], Fitted]
"""Fits one spec, to a model that gives quantiles."""


@dataclass(frozen=True, eq=False)
class Results:
    """Every model's forecasts of the same N windows."""

    cutoffs: Ints
    """(N,) ticks"""
    outcomes: list[Outcomes]
    """One for each spec."""
    yardsticks: Yardsticks
    """From the rows up to the first cutoff."""


def run(specs: Sequence[Spec], prepare: Prepare, fit: Fit, cutoffs: Cutoffs, refit: bool) -> Results:
    """Fit at the first cutoff, or at each with `refit`, on a panel that physically ends there."""
    parts = list(_parts(specs, prepare, fit, cutoffs, refit))
    if not parts:
        raise DataError("No series has both history before the cutoffs and values after them; use more --windows.")

    def joined(model: int) -> Outcomes:
        each = [part.outcomes[model] for part in parts]
        names = ("series", "actual", "point", "quantiles")
        series, actual, point, quantiles = (np.concatenate([getattr(part, name) for part in each]) for name in names)
        return Outcomes(series, actual, point, quantiles, each[0].levels)

    outcomes = [joined(model) for model in range(len(specs))]
    return Results(np.concatenate([part.cutoffs for part in parts]), outcomes, parts[0].yardsticks)


def _parts(specs: Sequence[Spec], prepare: Prepare, fit: Fit, cutoffs: Cutoffs, refit: bool) -> Iterator[Results]:
    for ticks in np.split(cutoffs.ticks, len(cutoffs.ticks) if refit else 1):
        panel, task = prepare(cutoff := int(ticks[0]))
        if not len(origins := origins_at(panel, ticks, task.horizon)):
            continue
        history = panel.until(cutoff)
        plan = cutoffs.plan(history, cutoff, task.horizon)
        require_history(history if plan.refresh else plan.training(history), task.horizon)
        actual = panel.actuals(origins, task.horizon)
        predictions: list[Prediction] = [fit(spec, history, task, plan).predict(panel, origins) for spec in specs]
        outcomes = [
            Outcomes(origins.series, actual, p.point, np.asarray(p.quantiles), task.quantiles) for p in predictions
        ]
        yield Results(panel.ticks_at(origins), outcomes, Yardsticks.of(history, task.season))
