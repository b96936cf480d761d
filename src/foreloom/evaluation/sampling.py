"""What a backtest takes from its forecasts' sample paths: their totals, and their scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from foreloom.core.arrays import Floats, Ints
from foreloom.core.totals import Layout
from foreloom.pipeline.paths import Paths
from foreloom.pipeline.totals import TotalSummary, paths_for, summed_paths
from foreloom.stats.distributions.anchored import Anchored
from foreloom.stats.distributions.distribution import scores_of
from foreloom.stats.metrics import Outcomes
from foreloom.stats.path_scores import PathScores

_USUAL_DRAWS, _FEWEST_PATHS = 500_000_000, 200
"""A backtest that would draw more values than this takes fewer paths, whose noise its many windows average out."""


def _numbered(folds: Sequence[Paths]) -> Iterator[tuple[Paths, Ints]]:
    """Yield each fold's paths, with the numbers that its forecasts have among those of all folds."""
    first = 0
    for paths in folds:
        count = len(paths.distribution.low)
        yield paths, np.arange(first, first + count)
        first += count


def with_moved_anchors(folds: Sequence[Paths], changes: Floats, levels: tuple[float, ...]) -> list[Paths]:
    """Return the paths after their quantiles at these levels have moved by (N, H, Q) changes.

    Only a distribution that passes through its quantiles can follow them.
    """
    moved = []
    for paths, numbers in _numbered(folds):
        if isinstance(distribution := paths.distribution, Anchored):
            wanted, given = scores_of(distribution.levels), scores_of(levels)
            shares = np.array([np.interp(wanted, given, each) for each in np.eye(len(levels))])
            anchors = np.sort(distribution.anchors + changes[numbers] @ shares, axis=-1)
            paths = replace(paths, distribution=replace(distribution, anchors=anchors))
        moved.append(paths)
    return moved


def with_path_scores(steps: Outcomes, folds: Sequence[Paths], samples: int, seed: int) -> Outcomes:
    """Return the outcomes of single steps with the scores of this many paths."""
    scores = PathScores.blank(steps.actual)
    for paths, numbers in _numbered(folds):
        for part, drawn in paths.chunks(samples, seed):
            scores.record(numbers[part], drawn, steps.actual)
    return replace(steps, path_scores=scores)


def total_outcomes(
    steps: Outcomes,
    folds: Sequence[Paths],
    layouts: Sequence[Layout],
    actuals: Sequence[Floats],
    *,
    adds_points: bool,
    samples: int | None,
    seed: int,
) -> list[Outcomes]:
    """Return the outcomes of each layout's totals. With `samples`, that many paths are drawn and also scored.

    A total's point forecast is its own median, or with `adds_points` the sum of its parts' point forecasts.
    """
    drawn = samples or min(paths_for(steps.levels), max(_USUAL_DRAWS // steps.actual.size, _FEWEST_PATHS))
    summaries = [TotalSummary.blank(layout, steps.levels) for layout in layouts]
    scores = [PathScores.blank(actual) if samples else None for actual in actuals]
    for paths, numbers in _numbered(folds):
        for windows, of_layouts in summed_paths(paths, layouts, drawn, seed, int(numbers[0])):
            for sums, summary, scored, actual in zip(of_layouts, summaries, scores, actuals, strict=True):
                summary.record(windows, sums)
                if scored:
                    scored.record(windows, sums, actual)
    outcomes = []
    for layout, summary, scored, actual in zip(layouts, summaries, scores, actuals, strict=True):
        point = layout.add(steps.point) if adds_points else summary.median
        outcomes.append(Outcomes(layout.groups, actual, point, summary.quantiles, steps.levels, scored))
    return outcomes
