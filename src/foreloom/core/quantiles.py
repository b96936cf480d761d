"""Quantile levels, and other figures from a forecast's quantiles, which run along the last axis."""

from typing import Any

import numpy as np

from foreloom.core.arrays import Floats


def sides(levels: tuple[float, ...]) -> Floats:
    """Return -1 for each level below the median, 0 for the median, and 1 above it."""
    return np.sign(np.array(levels) - 0.5)


def tails(levels: tuple[float, ...]) -> Floats:
    """Return the probability beyond each level, on its own side. The two ends of a central interval have the same."""
    return np.round(np.minimum(levels, 1 - np.array(levels)), 9)


def centre_of(point: Any, quantiles: Any, levels: tuple[float, ...]) -> Any:
    """Return the (N, H, 1) median, or the point forecast if that is not a level. Arrays and tensors both serve."""
    return (quantiles[..., levels.index(0.5)] if 0.5 in levels else point)[..., None]


def mean_of(values: Floats, levels: Floats) -> Floats:
    """Return the mean, with each quantile standing for the probability that is nearer to it than to any other."""
    shares, middle = np.diff(np.concatenate([[0], (levels[1:] + levels[:-1]) / 2, [1]])), values[..., len(levels) // 2]
    return middle + (values - middle[..., None]) @ shares


def interpolate(values: Floats, levels: Floats, wanted: tuple[float, ...]) -> Floats:
    """Return the quantiles at other levels, linear in the log odds between the given ones and beyond them."""
    given, odds = (np.log(each / (1 - each)) for each in (levels, np.array(wanted)))
    lower = np.clip(np.searchsorted(given, odds) - 1, 0, len(given) - 2)
    shares = (odds - given[lower]) / (given[lower + 1] - given[lower])
    return values[..., lower] + shares * (values[..., lower + 1] - values[..., lower])
