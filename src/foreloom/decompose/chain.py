"""Several methods in a row, each splitting the fastest component of the one before."""

from collections.abc import Callable, Sequence

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.decompose.methods import Method


def channel_names(methods: Sequence[Method], window: int) -> list[str]:
    """Return the components' names, fastest first, with the first method's residue last."""
    names: list[str] = []
    for method in methods:
        own = [f"({method.name} {mode})" for mode in range(1, method.channels(window))]
        names = [*own, f"({method.name} residue)", *names[1:]]
    return names


def with_channels(parts: Floats, channels: int) -> Floats:
    """Return `(modes + 1, T)` components with modes of zero added before the residue, up to `channels` rows."""
    return np.insert(parts, [-1] * (channels - len(parts)), 0.0, axis=0)


def split_in_turn(splitters: Sequence[Callable[[Floats], Floats]], windows: Floats) -> Floats:
    """Split `(N, T)` windows into `(N, channels, T)`, given a function that does so for each method."""
    parts = splitters[0](windows)
    for splitter in splitters[1:]:
        parts = np.concatenate([splitter(parts[:, 0]), parts[:, 1:]], axis=1)
    return parts
