"""Levels and scales, taken only from what an origin has seen."""

from dataclasses import dataclass, fields
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints, State, group_moments, ratio
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task

Array = TypeVar("Array")

STRIDE = 13
"""The background is sampled at this spacing, which shares no factor with the common seasons."""
BACKGROUND_SAMPLES = 96
BACKGROUND_STEPS = STRIDE * BACKGROUND_SAMPLES
BACKGROUND_SHARE = 0.05
"""This share of the background's variance is added to a window's, so that a calm window is not blown up."""
LONE_SPREAD = 0.25
"""A series that is too new to show its own scale gets this share of its level."""


class Scale(NamedTuple, Generic[Array]):
    """These (N,) arrays are the level and scale of N windows and of the time before. A constant series has scale 0."""

    level: Array
    scale: Array
    background_level: Array
    background_scale: Array
    measured: Array
    """This is false where one value was all there was, so that the scale is a guess and not fit to learn from."""


def recent_steps(span: int) -> Ints:
    """Return how far before an origin lie the `span` rows up to it, newest first, and then the background's."""
    return np.concatenate([np.arange(span), span + STRIDE * np.arange(BACKGROUND_SAMPLES)])


def blend_movement(recent: Any, background: Any) -> Any:
    """Return the recent movement, leaning a little on the background's. Arrays and tensors both serve."""
    return 0.75 * recent + 0.25 * background


def is_scarce(count: Any, lookback: int) -> Any:
    """Return whether windows with so many observed values are too empty to show a spread of their own."""
    return count < min(3, lookback + 1)


def _moments(values: Floats, weights: Bools) -> tuple[Floats, Floats]:
    count = np.maximum(weights.sum(axis=1), 1)
    mean = (values * weights).sum(axis=1) / count
    return mean, ((values - mean[:, None]) ** 2 * weights).sum(axis=1) / count


def _recent_rows(panel: Panel, origins: Origins, span: int) -> tuple[Ints, Bools]:
    """Return the rows at the `recent_steps` before each origin, and which of them were observed."""
    rows, inside = panel.around(origins, -recent_steps(span))
    return rows, inside & panel.observed[rows]


def volatility(panel: Panel, origins: Origins, span: int) -> tuple[Floats, Bools]:
    """Return the (N,) mean absolute one-step change over `span` steps and before, and whether any change was seen."""
    if panel.movement is not None:
        return panel.movement[origins.series], np.ones(len(origins), dtype=np.bool_)
    rows, seen = _recent_rows(panel, origins, span)
    seen &= rows > panel.offsets[origins.series, None]
    changes = np.abs(panel.filled[rows] - panel.filled[rows - 1])
    background, measured = _moments(changes, seen)[0], seen.sum(axis=1) > 0
    recent = np.where(seen[:, :span].any(axis=1), _moments(changes[:, :span], seen[:, :span])[0], background)
    guess = LONE_SPREAD * np.abs(panel.filled[origins.rows])
    return np.where(measured, blend_movement(recent, background), guess), measured


def window_scale(panel: Panel, origins: Origins, lookback: int) -> Scale:
    """Return the level and scale of the `lookback` steps up to each origin, and of a sample of the time before."""
    rows, seen = _recent_rows(panel, origins, lookback)
    last = panel.filled[origins.rows]
    values = panel.filled[rows] - last[:, None]  # Measured from the last value, a constant is exactly zero.
    mean, variance = _moments(values[:, :lookback], seen[:, :lookback])
    background_mean, background_variance = _moments(values, seen)
    scarce = is_scarce(seen[:, :lookback].sum(axis=1), lookback)
    scale = np.sqrt(variance + np.where(scarce, 1.0, BACKGROUND_SHARE) * background_variance)
    measured = seen.sum(axis=1) > 1
    scale = np.where(measured, scale, LONE_SPREAD * np.abs(last))
    return Scale(last + mean, scale, last + background_mean, np.sqrt(background_variance), measured)


@dataclass(frozen=True, eq=False)
class Statistics:
    """The statistics of the training rows give each input's units."""

    mean: Floats
    """The mean of each column over all series."""
    spread: Floats
    """The standard deviation of each column over all series, which is 0 for one that never varied."""
    inner_spread: Floats
    """The typical standard deviation of each column inside one series."""
    continuous: Bools
    """Whether each column is a measured number, rather than a flag, a category or a calendar feature."""
    series_mean: Floats
    """The mean of the target for each identity, which is NaN for the unknown series."""
    series_spread: Floats
    """The standard deviation of the target for each identity, likewise."""

    @classmethod
    def of(cls, panel: Panel, task: Task) -> Self:
        mean, spread, inner = np.zeros((3, len(task.columns)))
        continuous = np.zeros(len(task.columns), dtype=np.bool_)
        for i, (column, values) in enumerate(zip(task.columns, panel.columns, strict=True)):
            if column.levels or not len(seen := values[~np.isnan(values)]) or (low := seen.min()) == seen.max():
                continue
            mean[i], spread[i] = seen.mean(), seen.std()
            continuous[i] = column.source == "table" and bool(((seen != low) & (seen != seen.max())).any())
            if continuous[i]:
                within = group_moments(values, panel.series, panel.count)[1]
                inner[i] = np.median(within[within > 0]) if (within > 0).any() else spread[i]
        series = np.full((2, panel.identities.max() + 1), np.nan)
        series[:, panel.identities] = panel.moments()
        series[:, 0] = np.nan
        return cls(mean, spread, inner, continuous, series[0], series[1])

    def standardise(self, column: int, values: Floats) -> Floats:
        """Return a column's values as z-scores. Blanks, and a column that never varied in training, become zero."""
        return np.nan_to_num(ratio(values - self.mean[column], self.spread[column], 0.0))

    def variance_floor(self, columns: list[int]) -> Floats:
        """Return what is added to the variance of these columns' z-scores in a window, lest a calm one be blown up."""
        return (0.5 * self.inner_spread[columns] / self.spread[columns]) ** 2

    def rows_of(self, identities: Any) -> Any:
        """Return where `series_mean` has these series, which is 0 for a new one. Arrays and tensors both serve."""
        return identities * ((identities < len(self.series_mean)) * 1)

    def series_scale(self, panel: Panel, origins: Origins, fallback: Scale) -> Scale:
        """Return each series' training mean and deviation, or `fallback` for one that training did not measure."""
        identities = self.rows_of(panel.identities[origins.series])
        measured = self.series_spread[identities] > 0
        return fallback._replace(
            level=np.where(measured, self.series_mean[identities], fallback.level),
            scale=np.where(measured, self.series_spread[identities], fallback.scale),
            measured=measured | fallback.measured,
        )

    def fixed_moments(self) -> list[Floats]:
        """Return `series_mean` and `series_spread`, in which a series that training did not meet has the average."""
        return [np.nan_to_num(each, nan=float(np.nanmean(each))) for each in (self.series_mean, self.series_spread)]

    def fixed_scale(self, panel: Panel, origins: Origins) -> Scale:
        """Return each series' scale from the `fixed_moments`, without a look at the target."""
        level, scale = (each[self.rows_of(panel.identities[origins.series])] for each in self.fixed_moments())
        return Scale(level, scale, level, scale, np.ones(len(origins), dtype=np.bool_))

    def state(self) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def error_units(panel: Panel) -> Floats:
    """Return, for each series, the unit that makes its errors comparable with others'. A constant one's is infinite."""
    spread = panel.moments()[1]
    return np.where(spread > 0, spread, np.inf)
