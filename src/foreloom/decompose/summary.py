"""What each component amounts to: how slow it is, and how much of the variation it carries."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from foreloom.core.arrays import Floats
from foreloom.core.errors import DataError
from foreloom.decompose.checks import as_floats, require_finite
from foreloom.decompose.many import summaries


class Summary(NamedTuple):
    """A summary has one period and one share for each component."""

    periods: Floats
    """Twice the mean number of samples between crossings of the component's mean, or NaN with fewer than two."""

    shares: Floats
    """The component's variance over the sum of all the components' variances. A constant signal has zeros."""


def summarise(components: ArrayLike) -> Summary:
    """Return each row's mean period and share of variance. Columns with a NaN, as in `causal`, are left out."""
    rows = as_floats(components, "array of components")
    if rows.ndim != 2:
        raise DataError(
            "wrong-shape",
            "The components have shape {shape}, but need two axes. Pass one component to a row.",
            shape=rows.shape,
        )
    rows = rows[:, ~np.isnan(rows).any(axis=0)]
    if not rows.size:
        raise DataError(
            "missing-values", "The components have no column without a missing value. Decompose a longer signal."
        )
    require_finite(rows, "array of components", np.finfo(np.float64).max)
    periods, shares = summaries(rows, np.array([0, rows.shape[1]]))
    return Summary(periods[0], shares[0])
