"""Scores of forecasts against observed values."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from foreloom.core.arrays import Floats, Ints, group_mean, group_moments, ratio
from foreloom.core.panel import Panel
from foreloom.stats.path_scores import PathScores

Grouping = Literal["overall", "step", "series"]


def pinball(errors: Floats, levels: Floats) -> Floats:
    """Return the quantile loss of errors (actual minus forecast) whose last axis runs over the levels."""
    return errors * (levels - (errors < 0))


@dataclass(frozen=True, eq=False)
class SeriesScales:
    """The (series,) statistics of each training history by which errors are scaled. One that is undefined is NaN."""

    mean: Floats
    spread: Floats
    absolute_change: Floats
    """The mean absolute change over one season."""
    squared_change: Floats

    @classmethod
    def of(cls, history: Panel, season: int) -> Self:
        def changes(lag: int) -> tuple[Floats, Floats]:
            rows = np.flatnonzero(np.arange(len(history.target)) - lag >= history.first)
            change, series = history.target[rows] - history.target[rows - lag], history.series[rows]
            return group_mean(np.abs(change), series, history.count), group_mean(change**2, series, history.count)

        seasonal, stepwise = changes(season), changes(1)
        short = np.isnan(seasonal[0])  # Less than a season of history is measured by its one-step changes.
        absolute, squared = (np.where(short, b, a) for a, b in zip(seasonal, stepwise, strict=True))
        return cls(*history.moments(), absolute, squared)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One model's forecasts of N windows of H steps, beside what happened."""

    series: Ints
    """The (N,) series of each window."""
    actual: Floats
    """The (N, H) observed values, with NaN where there is none."""
    point: Floats
    quantiles: Floats
    """The (N, H, Q) forecasts at the `levels`."""
    levels: tuple[float, ...]
    path_scores: PathScores | None = None


def score(
    outcomes: Outcomes,
    series_scales: SeriesScales,
    by: Grouping,
    standardised: bool = False,
    capacity: float | None = None,
) -> dict[str, Floats]:
    """Return each metric for each group, which is the whole, a step or a series. An undefined score is NaN.

    Standardised units are z-scores by each series' training rows. They apply to the metrics that have units;
    ratios to the actual values are always taken in the original units, where zero means zero.
    """
    window, step = np.nonzero(~np.isnan(outcomes.actual))
    series, count = outcomes.series[window], len(series_scales.mean)
    groups, size = {
        "overall": (np.zeros_like(step), 1),
        "step": (step, outcomes.actual.shape[1]),
        "series": (series, count),
    }[by]
    pairs, pair = np.unique(groups * count + series, return_inverse=True)

    def mean(values: np.ndarray) -> Floats:
        return group_mean(values.astype(np.float64, copy=False), groups, size)

    def per_series(values: Floats, yardstick: Floats) -> Floats:
        return ratio(group_mean(values, pair, len(pairs)), yardstick[pairs % count])

    def across_series(values: Floats) -> Floats:
        return group_mean(values, pairs // count, size)

    actual, quantiles = outcomes.actual[window, step], outcomes.quantiles[window, step]
    error = actual - outcomes.point[window, step]
    losses = 2 * pinball(actual[:, None] - quantiles, np.array(outcomes.levels))
    size_of_actual = mean(np.abs(actual))
    in_units, actual_in_units = error, actual
    if standardised:
        in_units = ratio(error, series_scales.spread[series])
        actual_in_units = ratio(actual - series_scales.mean[series], series_scales.spread[series])
    mse = mean(in_units**2)
    scores = {
        "mse": mse,
        "rmse": np.sqrt(mse),
        "mae": mean(np.abs(in_units)),
        "r2": 1 - ratio(mse, group_moments(actual_in_units, groups, size)[1] ** 2),
        "mape": mean(ratio(np.abs(error), np.abs(actual))),
        "wape": ratio(mean(np.abs(error)), size_of_actual),
        "bias": mean(-in_units),
        "mase": across_series(per_series(np.abs(error), series_scales.absolute_change)),
        "rmsse": across_series(np.sqrt(per_series(error**2, series_scales.squared_change))),
        "sql": across_series(per_series(losses.mean(axis=1), series_scales.absolute_change)),
        "wql": ratio(mean(losses.mean(axis=1)), size_of_actual),
    }
    if paths := outcomes.path_scores:
        units = series_scales.spread[outcomes.series] if standardised else np.ones(len(outcomes.series))
        scores["crps"] = mean(ratio(paths.crps[window, step], units[window]))
        if by != "step":  # The other two belong to whole windows.
            of_windows = outcomes.series if by == "series" else np.zeros_like(outcomes.series)
            scores["energy"] = group_mean(ratio(paths.energy, units), of_windows, size)
            scores["variogram"] = group_mean(ratio(paths.variogram, units), of_windows, size)
    if capacity:
        scores |= {"nmae": mean(np.abs(error)) / capacity, "nrmse": np.sqrt(mean(error**2)) / capacity}
    for level, loss in zip(outcomes.levels, losses.T, strict=True):
        scores[f"qrisk_{level}"] = ratio(mean(loss), size_of_actual)
    inside = (quantiles[:, 0] <= actual) & (actual <= quantiles[:, -1])
    scores["coverage"] = mean(inside) if len(outcomes.levels) > 1 else np.full(size, np.nan)
    scores["count"] = np.bincount(groups, minlength=size)
    return scores


def over_seeds(repeats: list[dict[str, Floats]]) -> dict[str, Floats]:
    """Return each score's mean over several fits, followed by their sample standard deviation as `<name>_std`."""
    if len(repeats) == 1:
        return repeats[0]
    scores: dict[str, Floats] = {}
    for name, first in repeats[0].items():
        changes = np.array([each[name] - first for each in repeats])  # So that equal scores have no spread at all.
        scores |= {name: first + changes.mean(axis=0), f"{name}_std": changes.std(axis=0, ddof=1)}
    del scores["count_std"]
    return scores | {"count": repeats[0]["count"]}
