"""Whether a series really goes below zero, or is kept above it but for the odd return or correction."""

from typing import Any

import numpy as np

from foreloom.core.arrays import Bools, ranges
from foreloom.core.panel import Origins, Panel

SIGN_SPAN = 400
"""The sign of a series at an origin is decided from this many steps up to it."""
_ONE_IN = 10
"""Negative values are a part of a series if more than one value in this many is one."""
_NEAR_ZERO = 5
"""A value is near zero if the series' typical size is this many times as large."""


def goes_negative(values: Any, seen: Any) -> Any:
    """Return, for each (N, L) window, whether its negative values are more than stray ones.

    They are if they are common, if three come in a row, or if the series sinks through zero more often than it rests
    on it. `values` is 0 wherever `seen` is false. Only operators are used, so tensors serve too and it can be exported.
    """
    negative, count = values < 0, (seen * 1).sum(-1)
    common = _ONE_IN * (negative * 1).sum(-1) > count
    lasting = ((negative[:, :-2] & negative[:, 1:-1] & negative[:, 2:]) * 1).sum(-1) > 0
    roots = abs(values) ** 0.5 * ~negative  # One huge order hardly moves the mean of the square roots.
    near = seen & ~negative & (_NEAR_ZERO**0.5 * roots * count[:, None] < roots.sum(-1)[:, None])
    crossings, zeros = ((near[:, :-1] & negative[:, 1:]) * 1).sum(-1), ((seen & (values == 0)) * 1).sum(-1)
    return common | lasting | ((crossings > 0) & (crossings >= zeros))


def signed_at(panel: Panel, origins: Origins) -> Bools:
    """Return, for each origin, whether its series has gone below zero in the steps up to it."""
    signed, negatives = np.zeros(len(origins), dtype=np.bool_), np.flatnonzero(panel.target < 0)
    first = np.maximum(origins.rows + 1 - SIGN_SPAN, panel.offsets[origins.series])
    open_cases = np.flatnonzero(np.searchsorted(negatives, origins.rows, "right") > np.searchsorted(negatives, first))
    for start in range(0, len(open_cases), 4096):
        chosen = open_cases[start : start + 4096]
        rows, inside = panel.around(origins[chosen], np.arange(1 - min(SIGN_SPAN, panel.lengths.max()), 1))
        seen = inside & panel.observed[rows]
        signed[chosen] = goes_negative(np.where(seen, panel.target[rows], 0.0), seen)
    return signed


def signed_series(panel: Panel) -> Bools:
    """Return, for each series, whether it goes below zero anywhere in the panel."""
    spans = -(-panel.lengths // SIGN_SPAN)
    series = np.arange(panel.count).repeat(spans)
    ends = np.minimum(ranges(np.ones_like(spans), spans) * SIGN_SPAN, panel.lengths[series])
    signed = signed_at(panel, Origins(series, panel.offsets[series] + ends - 1))
    return np.bincount(series[signed], minlength=panel.count) > 0
