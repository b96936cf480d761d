"""The verb `compare`, which runs a backtest's significance tests on losses from anywhere."""

import itertools
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.core.errors import DataError, SettingError, suggest
from foreloom.evaluation import significance
from foreloom.report.comparisons import comparison_table
from foreloom.tables.write.results import to_frame


def compare(losses: Any, *, overlap: int, pairs: Iterable[tuple[str, str]] | None = None) -> Any:
    """Test whether one model's lower loss is more than luck, and return a pandas frame like a backtest's `comparisons`.

    `losses` maps each model's label to its loss at each cutoff, oldest first; a pandas frame with one column for each
    model serves too. `overlap` is the horizon over the cutoffs' spacing, rounded up. `pairs` lists (model, against),
    by default each model against every later one.
    """
    if not isinstance(overlap, Integral) or overlap < 1:
        raise SettingError(
            "bad-overlap",
            "The overlap cannot be {overlap!r}; give the horizon over the cutoffs' spacing, 1 or more.",
            overlap=overlap,
        )
    labels, values = _read(losses)
    named = list(itertools.combinations(labels, 2) if pairs is None else dict.fromkeys(map(tuple, pairs)))
    if any(len(pair) != 2 for pair in named):
        raise SettingError("bad-pair", "Each of the pairs names two models; write them as [('mine', 'naive')].")
    if unknown := [label for pair in named for label in pair if label not in labels]:
        raise SettingError(
            "unknown-label",
            "There are no losses of {label!r}; {hint}",
            label=unknown[0],
            hint=suggest(str(unknown[0]), map(str, labels)),
        )
    found = significance.compare(values, [(labels.index(a), labels.index(b)) for a, b in named], int(overlap))
    return to_frame(comparison_table({(str(a), str(b)): c for (a, b), c in zip(named, found, strict=True)}), "pandas")


def _read(losses: Any) -> tuple[list[Any], Floats]:
    """Return the models' labels, and their losses of shape (models, cutoffs)."""
    try:
        labels = list(losses.keys())
        values = np.array([losses[label] for label in labels], dtype=float)
    except (AttributeError, TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 2 or len(values) < 2 or not values.size:
        raise DataError(
            "too-few-losses",
            "compare needs two or more models' losses at the same cutoffs; pass {{label: losses, ...}}.",
        )
    if (bad := ~(np.isfinite(values) & (values >= 0)).all(axis=1)).any():
        raise DataError(
            "bad-loss",
            "A loss of {label!r} is blank, infinite or negative; "
            "give absolute or squared errors, at the cutoffs that every model has.",
            label=labels[bad.argmax()],
        )
    return labels, values
