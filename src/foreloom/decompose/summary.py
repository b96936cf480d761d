"""What each component amounts to: how slow it is, and how much of the variation it carries."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from foreloom.core.errors import DataError
from foreloom.decompose.arrays import Floats
from foreloom.decompose.checks import as_floats, require_finite
from foreloom.decompose.many import summaries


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
    periods, shares = summaries(rows, np.array([0, rows.shape[1]]))
    return Summary(periods[0], shares[0])
