"""Parts of a panel as a panel of their own."""

from dataclasses import replace

from foreloom.core.arrays import Ints, ranges
from foreloom.core.panel import Panel


def excerpt(whole: Panel, begins: Ints, lengths: Ints) -> tuple[Panel, Ints]:
    """Return a panel with a series for each run of rows, and the place of each of its rows in `whole`.

    Each run must begin at an observed target.
    """
    series, rows = whole.series[begins], ranges(begins, lengths)
    panel = whole.take(rows, whole.starts[series] + begins - whole.offsets[series], lengths)
    issues = {i: replace(each, groups=each.groups[series]) for i, each in whole.issues.items()}
    return replace(panel, identities=whole.identities[series], issues=issues), rows
