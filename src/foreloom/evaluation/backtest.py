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
from foreloom.evaluation.sampling import total_outcomes, with_moved_anchors, with_path_scores
from foreloom.pipeline.paths import Paths
from foreloom.pipeline.steps.step import Limits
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
    needs_paths: bool = False


class FoldForecasts(NamedTuple):
    """A fold's forecasts, with quantiles."""

    prediction: Prediction
    limits: Limits
    """The lowest and highest values that each forecast may take."""
    paths: Paths | None = None
    """The paths of the delivered steps, if the fold needs them."""
    bottom_up: Prediction | None = None
    """In a hierarchy, the forecasts that adding up the bottom series alone gives."""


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
    totals: tuple[Totals, ...] = ()
    samples: int | None = None
    """The number of paths to score, if any are."""
    seed: int = 0
    """The seed of the first repeat's paths."""


class Sums(NamedTuple):
    """The results of one kind of total, whose series are its groups and whose steps are its periods."""

    results: "Results"
    layout: Layout
    period: str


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
    sums: tuple[Sums, ...] = ()
    bottom_up: Sequence[list[Outcomes]] = ()
    """In a hierarchy, the outcomes that each spec and seed would have had by adding up its bottom series alone."""

    @property
    def outcomes(self) -> list[Outcomes]:
        """The outcomes of each spec with the first seed."""
        return [each[0] for each in self.repeats]


def run(
    specs: Sequence[Spec], prepare: Prepare, forecast: Forecast, cutoffs: Cutoffs, rules: BacktestSettings
) -> Results:
    """Backtest each spec at the cutoffs, and return all their forecasts beside the observed values."""
    windows: list[tuple[np.ndarray, ...]] = []
    scales: list[tuple[SeriesScales, list[SeriesScales], Task]] = []  # Only the first fold adds to it.
    fits, totals = [(spec, repeat) for spec in specs for repeat in range(rules.seeds)], rules.totals
    needs_paths = bool(totals or rules.samples)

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
                sizes = [
                    SeriesScales.of(each.summed(history), 1 if each.joins_steps else task.season) for each in totals
                ]
                scales.append((SeriesScales.of(history, task.season), sizes, task))
            yield from (Fold(spec, history, task, plan, panel, origins, repeat, needs_paths) for spec, repeat in fits)

    made = list(forecast(folds()))
    if not scales:
        raise DataError(
            "no-windows", "No series has both history before the cutoffs and values after them; use more `windows`."
        )
    [(series_scales, sizes, task)] = scales
    ticks, series, actual, closed = map(np.concatenate, zip(*windows, strict=True))
    kept, outcomes, summed, added = np.s_[:, task.gap :], [], [], []
    layouts = [each.layout(series, ticks + 1 + task.gap, task.delivered) for each in totals]
    actuals = [layout.actuals(actual[kept], closed[kept]) for layout in layouts]
    for fit, (spec, repeat) in enumerate(fits):
        own, seed = made[fit :: len(fits)], rules.seed + repeat
        parts = ((*each.prediction, *each.limits) for each in own)
        point, quantiles, low, high = map(np.concatenate, zip(*parts, strict=True))
        paths = [each.paths for each in own if each.paths]
        if rules.adaptive_rate:
            fixed = Outcomes(series, actual, point, quantiles, task.quantiles)
            quantiles = adapt(fixed, ticks, low, high, rules.adaptive_rate).quantiles
            paths = with_moved_anchors(paths, (quantiles - fixed.quantiles)[kept], task.quantiles)
        steps = Outcomes(series, actual[kept], point[kept], quantiles[kept], task.quantiles)
        if plain := [each.bottom_up.steps(task.gap) for each in own if each.bottom_up]:
            point, quantiles = map(np.concatenate, zip(*plain, strict=True))
            added.append(replace(steps, point=point, quantiles=quantiles))
        if totals:
            # A baseline's total is what its name says, which the median of its paths is not.
            adds = task.point == "mean" or spec.baseline
            summed.append(
                total_outcomes(steps, paths, layouts, actuals, adds_points=adds, samples=rules.samples, seed=seed)
            )
        elif rules.samples:
            steps = with_path_scores(steps, paths, rules.samples, seed)
        outcomes.append(steps)

    def by_spec(every: Sequence[Outcomes]) -> list[list[Outcomes]]:
        return [list(every[start : start + rules.seeds]) for start in range(0, len(every), rules.seeds)]

    sums = tuple(
        Sums(Results(layout.ticks[:, 0] - 1 - task.gap, by_spec(of_fits), size, task), layout, kind.name)
        for kind, layout, size, *of_fits in zip(totals, layouts, sizes, *summed, strict=True)
    )
    return Results(ticks, by_spec(outcomes), series_scales, task, sums, by_spec(added))


def _issued(panel: Panel, ticks: Ints, task: Task, max_age: int | None) -> Origins:
    """Return the origins at which a forecast would have been made."""
    origins = origins_at(panel, ticks, task.horizon)
    if max_age is None or task.open is not None:
        return origins
    return origins[origins.rows - latest(panel.observed, panel.first)[origins.rows] <= max_age]
