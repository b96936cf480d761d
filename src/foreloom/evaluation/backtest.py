"""Forecasts made as they would have been made at past cutoffs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Ints, latest
from foreloom.core.errors import DataError
from foreloom.core.model import Prediction, Spec
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import Plan, require_history
from foreloom.core.task import Task
from foreloom.core.totals import Layout, Totals
from foreloom.evaluation.adaptive import adapt
from foreloom.evaluation.cutoffs import Cutoffs, origins_at
from foreloom.pipeline.steps.step import Limits
from foreloom.pipeline.totals import add_up
from foreloom.stats.dependence import Dependence
from foreloom.stats.metrics import Outcomes, SeriesScales


@dataclass(frozen=True, eq=False)
class Fold:
    """One fit of one model, and the forecasts to make with it."""

    spec: Spec
    history: Panel
    """The panel to fit on, which holds no row after the cutoff."""
    task: Task
    plan: Plan
    panel: Panel
    origins: Origins
    repeat: int = 0
    """The number that is added to the run's seed."""
    totals: Totals | None = None


class FoldForecasts(NamedTuple):
    """A fold's forecasts, with quantiles."""

    prediction: Prediction
    limits: Limits
    """The lowest and highest values that each forecast may take."""
    dependence: Dependence | None = None


Prepare = Callable[[int], tuple[Panel, Task]]
"""A function that takes a cutoff, and returns the whole panel encoded from what the rows up to that cutoff show."""
Forecast = Callable[[Iterable[Fold]], Iterable[FoldForecasts]]
"""A function that fits each fold and returns its forecasts, in the order of the folds."""


@dataclass(frozen=True)
class BacktestSettings:
    """The settings of a backtest."""

    refit: bool = False
    """Whether to fit at each cutoff, rather than once at the first."""
    adaptive_rate: float = 0.0
    """The rate at which intervals adapt as outcomes arrive. At 0 they stay as they were calibrated."""
    seeds: int = 1
    max_age: int | None = None
    """A series that lacks more steps than this before a cutoff is not forecast there."""
    totals: Totals | None = None


@dataclass(frozen=True, eq=False)
class Results:
    """Every model's forecasts of the same N windows. They hold the delivered steps, and not those of the gap."""

    cutoffs: Ints
    """The (N,) tick of each window's cutoff."""
    repeats: list[list[Outcomes]]
    """The outcomes of each spec, as a list with one entry for each seed."""
    series_scales: SeriesScales
    """The scale of each series, measured on the rows up to the first cutoff."""
    task: Task
    """The task of the first fit."""
    sums: "tuple[Results, Layout] | None" = None
    """The results and the layout of the totals, whose series are their groups and whose steps are their periods."""

    @property
    def outcomes(self) -> list[Outcomes]:
        """The outcomes of each spec with the first seed."""
        return [each[0] for each in self.repeats]


def run(
    specs: Sequence[Spec], prepare: Prepare, forecast: Forecast, cutoffs: Cutoffs, rules: BacktestSettings
) -> Results:
    """Backtest each spec at the cutoffs, and return all their forecasts beside the observed values."""
    windows: list[tuple[np.ndarray, ...]] = []
    scales: list[tuple[SeriesScales, SeriesScales | None, Task]] = []  # Only the first fold adds to it.
    fits, totals = [(spec, repeat) for spec in specs for repeat in range(rules.seeds)], rules.totals

    def folds() -> Iterator[Fold]:
        for ticks in np.split(cutoffs.ticks, len(cutoffs.ticks) if rules.refit else 1):
            panel, task = prepare(cutoff := int(ticks[0]))
            history = panel.until(cutoff)
            if len(origins := _issued(panel, ticks, task, rules.max_age)) or panel.issues:
                plan = cutoffs.plan(history, cutoff, task.horizon)
                require_history(history if plan.refresh else plan.training(history), task.horizon)
            if not len(origins):
                continue
            actual = panel.actuals(origins, task.horizon)
            closed = np.zeros_like(actual, np.bool_)
            if task.open is not None:
                closed = panel.ahead(task.open, origins, task.horizon) != 1
            windows.append((panel.ticks_at(origins), origins.series, actual, closed))
            if not scales:
                season = 1 if totals and totals.periods is not None else task.season
                sizes = SeriesScales.of(totals.summed(history), season) if totals else None
                scales.append((SeriesScales.of(history, task.season), sizes, task))
            yield from (Fold(spec, history, task, plan, panel, origins, repeat, totals) for spec, repeat in fits)

    made = list(forecast(folds()))
    if not scales:
        raise DataError(
            "no-windows", "No series has both history before the cutoffs and values after them; use more `windows`."
        )
    [(series_scales, sizes, task)] = scales
    ticks, series, actual, closed = map(np.concatenate, zip(*windows, strict=True))
    outcomes, limits, kept = [], [], np.s_[:, task.gap :]
    for fit in range(len(fits)):
        parts = ((*each.prediction, *each.limits) for each in made[fit :: len(fits)])
        point, quantiles, low, high = map(np.concatenate, zip(*parts, strict=True))
        limits.append(Limits(low, high).steps(task.gap))
        issued = Outcomes(series, actual, point, quantiles, task.quantiles)
        issued = adapt(issued, ticks, low, high, rules.adaptive_rate) if rules.adaptive_rate else issued
        outcomes.append(Outcomes(series, actual[kept], point[kept], issued.quantiles[kept], task.quantiles))

    def by_spec(every: list[Outcomes]) -> list[list[Outcomes]]:
        return [every[start : start + rules.seeds] for start in range(0, len(every), rules.seeds)]

    results = Results(ticks, by_spec(outcomes), series_scales, task)
    if not (totals and sizes):
        return results
    layout = totals.layout(series, ticks + 1 + task.gap, task.delivered)
    sums, summed = layout.actuals(actual[kept], closed[kept]), []
    # The dependence that the first fit found serves every cutoff.
    for each, within, fold in zip(outcomes, limits, made, strict=False):
        whole = add_up(Prediction(each.point, each.quantiles), within, layout, fold.dependence, task.quantiles)
        summed.append(Outcomes(layout.groups, sums, whole.point, np.asarray(whole.quantiles), task.quantiles))
    return replace(results, sums=(Results(layout.ticks[:, 0] - 1 - task.gap, by_spec(summed), sizes, task), layout))


def _issued(panel: Panel, ticks: Ints, task: Task, max_age: int | None) -> Origins:
    """Return the origins at which a forecast would have been made."""
    origins = origins_at(panel, ticks, task.horizon)
    if max_age is None or task.open is not None:
        return origins
    return origins[origins.rows - latest(panel.observed, panel.first)[origins.rows] <= max_age]
