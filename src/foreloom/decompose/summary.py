"""What each component amounts to: how slow it is, and how much of the variation it carries."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from foreloom.core.errors import DataError
from foreloom.decompose.arrays import Floats
from foreloom.decompose.checks import as_floats, require_finite


class Summary(NamedTuple):
    """One value for each component."""

    periods: Floats
    """In samples: twice the mean distance between crossings of the component's mean. NaN with fewer than two."""

    shares: Floats
    """The component's variance over the sum of all the components' variances. All zero for a constant signal."""


def summarise(components: ArrayLike) -> Summary:
    """The mean period and share of variance of each row. Columns with a NaN, as `causal` begins with, are left out."""
    rows = as_floats(components, "array of components")
    if rows.ndim != 2:
        raise DataError(f"The components have shape {rows.shape}, but need two axes. Pass one component to a row.")
    rows = rows[:, ~np.isnan(rows).any(axis=0)]
    if not rows.size:
        raise DataError("The components have no column without a missing value. Decompose a longer signal.")
    require_finite(rows, "array of components", np.finfo(np.float64).max)
    rows = rows - rows[:, :1]  # Makes a constant row exactly zero, which subtracting its mean might not.
    rows /= np.abs(rows).max() or 1.0
    rows -= rows.mean(axis=1, keepdims=True)
    variances = rows.var(axis=1)
    return Summary(np.array([_period(row) for row in rows]), variances / (variances.sum() or 1.0))


def _period(centred: Floats) -> float:
    signed = np.flatnonzero(centred)
    crossings = signed[1:][np.diff(centred[signed] > 0)]
    if len(crossings) < 2:
        return np.nan
    return float(2 * (crossings[-1] - crossings[0]) / (len(crossings) - 1))
