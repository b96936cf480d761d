"""Components of the whole series, which hold the future. Only the audit uses them."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.core.panel import Components, Origins, Panel
from foreloom.decompose.chain import split_in_turn, with_channels
from foreloom.decompose.many import whole_of_each
from foreloom.decompose.methods import Method
from foreloom.decompose.provider import Recipe, regroup


def _decompose(panel: Panel, recipe: Recipe) -> Floats:
    """Return the (rows, C) components of each whole series, in the channels of the causal form."""

    def split(method: Method, signals: Floats) -> Floats:
        channels = method.channels(recipe.window)
        parts = whole_of_each(signals[0], panel.offsets, method.replace(modes=channels - 1), recipe.seed)
        return with_channels(parts, channels)[None]

    return split_in_turn([partial(split, method) for method in recipe.methods], panel.filled[None])[0].T


@dataclass(frozen=True, eq=False)
class _WholeComponents:
    parts: Floats
    offsets: np.ndarray
    """The row at which each series starts in `parts`. A backtest's panels are shorter, and so start elsewhere."""
    drop: int

    def prepare(self, panel: Panel, origins: Origins, lookback: int) -> None:
        """Do nothing, since every component has been computed already."""

    def gather(self, panel: Panel, origins: Origins, lookback: int) -> np.ndarray:
        moved = (self.offsets - panel.offsets)[origins.series, None]
        parts = self.parts[panel.around(origins, np.arange(1 - lookback, 1))[0] + moved]
        parts[..., -1] -= panel.filled[origins.rows, None]
        return regroup(parts, self.drop)


class WholeSeries:
    """The leaky components that many papers use, worked out once for each recipe from all of a panel."""

    def __init__(self, panel: Panel) -> None:
        self._decompose, self._offsets = cache(partial(_decompose, panel)), panel.offsets

    def components(self, recipe: Recipe, drop: int) -> Components:
        return _WholeComponents(self._decompose(recipe), self._offsets, drop)
