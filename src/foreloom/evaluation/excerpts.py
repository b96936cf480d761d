"""Parts of a panel as a panel of their own."""

from dataclasses import replace

from foreloom.core.arrays import Ints, offsets_of, ranges
from foreloom.core.panel import Panel


def excerpt(whole: Panel, begins: Ints, lengths: Ints) -> tuple[Panel, Ints]:
    """A series for each run of rows, which must begin at an observed target; and where each row is in `whole`."""
    series, rows = whole.series[begins], ranges(begins, lengths)
    panel = replace(
        whole,
        offsets=offsets_of(lengths),
        starts=whole.starts[series] + begins - whole.offsets[series],
        identities=whole.identities[series],
        target=whole.target[rows],
        columns=tuple(column[rows] for column in whole.columns),
    )
    return panel, rows
