"""Causal components for a panel's origins: one decomposition each, of the window that ends there."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.core.model import Progress
from foreloom.core.panel import Origins, Panel
from foreloom.decompose.chain import channel_names, split_in_turn
from foreloom.decompose.methods import Method
from foreloom.decompose.splitter import Splitter

CACHE_BYTES = 512 * 2**20
_ENTRY_OVERHEAD = 250
_SHARED_STEPS = 96
"""At least this many steps of each window are stored, so that models with different look-backs can share them."""
_BATCH_VALUES = 2**21


@dataclass(eq=False)
class Cache:
    """A cache holds components under the digest of their window and recipe, so no entry can serve other data.

    Once it is full, further windows are decomposed each time they are needed.
    """

    entries: dict[bytes, np.ndarray] = field(default_factory=dict)
    room: int = CACHE_BYTES


@dataclass(frozen=True)
class Recipe:
    """A recipe holds all that decides a window's components."""

    methods: tuple[Method, ...]
    window: int
    seed: int

    @cached_property
    def splitters(self) -> list[Splitter]:
        return [method.prepare(self.window, self.seed) for method in self.methods]

    @cached_property
    def names(self) -> list[str]:
        return channel_names(self.methods, self.window)


def regroup(parts: np.ndarray, drop: int) -> np.ndarray:
    """Return `(N, L, C)` components as `Components.gather` does: the sum of the `drop` fastest, then the others."""
    return np.concatenate([parts[..., :drop].sum(axis=-1, keepdims=True), parts[..., drop:]], axis=-1)


@dataclass(frozen=True, eq=False)
class CausalComponents:
    """This provider decomposes the window that ends at each origin.

    Gaps are carried forward, and a series shorter than the window is padded with its first value.
    """

    recipe: Recipe
    drop: int
    cache: Cache
    progress: Callable[[Progress], None]

    def prepare(self, panel: Panel, origins: Origins, lookback: int) -> None:
        """Fill the cache for these origins while it has room, and report the progress."""
        chunks = origins.chunks(self._batch)
        label = "-".join(method.name for method in self.recipe.methods)
        for done, chunk in enumerate(chunks if len(chunks) > 1 else []):
            if self.cache.room <= 0:
                return
            self.progress(Progress(label, done / len(chunks)))
            self._components(panel, chunk, lookback)

    def gather(self, panel: Panel, origins: Origins, lookback: int) -> np.ndarray:
        """Return the `(origins, lookback, channels)` components."""
        entries = [entry for chunk in origins.chunks(self._batch) for entry in self._components(panel, chunk, lookback)]
        return regroup(np.stack([entry[-lookback:] for entry in entries]), self.drop)

    @property
    def _batch(self) -> int:
        return max(1, _BATCH_VALUES // (self.recipe.window * len(self.recipe.names)))

    def _components(self, panel: Panel, origins: Origins, lookback: int) -> list[np.ndarray]:
        recipe, cache = self.recipe, self.cache
        windows = panel.filled[panel.around(origins, np.arange(1 - recipe.window, 1))[0]]
        steps = min(max(lookback, _SHARED_STEPS), recipe.window)
        salt = f"{recipe}{steps}".encode()
        keys = [hashlib.sha256(salt + window.tobytes()).digest() for window in windows]
        missing = {key: i for i, key in enumerate(keys) if key not in cache.entries}
        fresh = dict(zip(missing, self._decompose(windows[list(missing.values())], steps), strict=True))
        if cache.room > 0:
            cache.entries.update(fresh)
            cache.room -= sum(entry.nbytes + _ENTRY_OVERHEAD for entry in fresh.values())
        return [fresh[key] if key in fresh else cache.entries[key] for key in keys]

    def _decompose(self, windows: Floats, steps: int) -> np.ndarray:
        if not len(windows):
            return windows
        parts = split_in_turn(self.recipe.splitters, windows)[..., -steps:]
        parts[:, -1] -= windows[:, -1:]  # Without the level, float32 is enough.
        return parts.transpose(0, 2, 1).astype(np.float32, order="C")
