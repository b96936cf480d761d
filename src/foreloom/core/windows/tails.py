"""The end of a long panel, which is all that a forecast from its last rows depends on."""

import numpy as np

from foreloom.core.arrays import ranges
from foreloom.core.panel import Origins, Panel


def recent(panel: Panel, origins: Origins, span: int, periods: tuple[int, ...], cycles: int) -> tuple[Panel, Origins]:
    """Return the panel without the rows that lie far more than `span` before every origin, and the origins in it.

    Gaps are filled from earlier rows, so a series is cut only where the margin left has a value of each number column
    and the target at each phase of each period. Every input within the span is then just what the whole panel gives.
    """
    margin, count = cycles * max(periods, default=16), len(panel.target)
    if panel.components or count < 2 * (span + 2 * margin) * panel.count:
        return panel, origins
    first, earliest = panel.offsets[:-1], panel.offsets[1:].copy()
    np.minimum.at(earliest, origins.series, origins.rows)
    cuts = np.maximum(earliest - span - 2 * margin, first)
    rows = np.minimum(cuts[:, None] + np.arange(margin), count - 1)
    seen = ~np.isnan(panel.target[rows])
    cuts += seen.argmax(axis=1)  # A series starts with a value.
    safe = cuts - seen.argmax(axis=1) > first
    for period in (1, *periods):
        safe &= np.all(seen[:, : margin // period * period].reshape(panel.count, -1, period).any(axis=1), axis=1)
    for column in panel.columns:
        if column.dtype.kind == "f":
            safe &= (~np.isnan(column[rows]) & (rows >= cuts[:, None])).any(axis=1)
    dropped = np.where(safe, cuts - first, 0)
    if 2 * dropped.sum() < count:
        return panel, origins
    kept = panel.take(ranges(first + dropped, panel.lengths - dropped), panel.starts + dropped, panel.lengths - dropped)
    return kept, Origins(origins.series, origins.rows - np.cumsum(dropped)[origins.series])
