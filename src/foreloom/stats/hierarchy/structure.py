"""Which series add up to which, and a panel that holds them all."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints, offsets_of, ranges, ratio
from foreloom.core.panel import Origins, Panel

_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """U upper nodes over B bottom series. The nodes are numbered level by level, and the bottom series come last."""

    names: tuple[str, ...]
    """The name of each level, from the grand total to the bottom."""
    ancestors: Ints
    """The (levels - 1, B) node that holds each bottom series at each upper level."""

    @cached_property
    def upper(self) -> int:
        """The number of upper nodes."""
        return int(self.ancestors.max()) + 1

    @cached_property
    def levels(self) -> Ints:
        """The (U + B,) level of each node."""
        levels = np.full(self.upper + self.ancestors.shape[1], len(self.ancestors))
        levels[self.ancestors] = np.arange(len(self.ancestors))[:, None]
        return levels

    @cached_property
    def examples(self) -> Ints:
        """The (U + B,) number among the bottom series of one member of each node."""
        bottom = np.arange(self.ancestors.shape[1])
        examples = np.empty(self.upper, dtype=np.int64)
        examples[self.ancestors] = bottom
        return np.r_[examples, bottom]

    @cached_property
    def sizes(self) -> Ints:
        """The (U + B,) number of bottom series in each node."""
        return np.r_[np.bincount(self.ancestors.ravel()), np.ones(self.ancestors.shape[1], dtype=np.int64)]

    @cached_property
    def summing(self) -> Any:
        """The sparse (U, B) matrix of ones that adds the bottom series up."""
        from scipy.sparse import csr_array

        members = np.broadcast_to(np.arange(self.ancestors.shape[1]), self.ancestors.shape)
        return csr_array((np.ones(members.size), (self.ancestors.ravel(), members.ravel())))

    def among(self, bottom: Ints) -> "Hierarchy":
        """Return the hierarchy of only these bottom series. The nodes that remain keep their order."""
        ancestors = self.ancestors[:, bottom]
        return Hierarchy(self.names, np.unique(ancestors, return_inverse=True)[1].reshape(ancestors.shape))

    def distinct(self) -> Ints:
        """Return the upper nodes that have several members, and not just the members of a node at a lower level."""
        kept = self.sizes[: self.upper] > 1
        for level, nodes in enumerate(self.ancestors):
            own = np.unique(nodes)
            for lower in self.ancestors[level + 1 :]:
                other = lower[self.examples[own]]
                shared = np.bincount(nodes, lower == lower[self.examples[nodes]])[own]
                kept[own[(shared == self.sizes[own]) & (shared == self.sizes[other])]] = False
        return np.flatnonzero(kept)

    def add_up(self, bottom: np.ndarray) -> Floats:
        """Return the (U + B, H) values of every node from the (B, H) values of the bottom series."""
        return np.concatenate([self.summing @ bottom, bottom])


@dataclass(frozen=True, eq=False)
class NodePanel(Panel):
    """A panel whose series are the nodes of a hierarchy."""

    hierarchy: Hierarchy = field(kw_only=True)

    @classmethod
    def of(cls, bottom: Panel, hierarchy: Hierarchy, identities: Ints, open_flag: int | None) -> Self:
        """Put the upper nodes before some bottom series, all of which end at one tick.

        A node's target is the sum of the members that have begun, and is missing where an open one is missing.
        Its numbers are the members' mean, and its categories are unknown unless the members agree.
        """
        end, count = int((bottom.starts + bottom.lengths).max()), hierarchy.upper
        starts = np.full(count, end)
        np.minimum.at(starts, hierarchy.ancestors, np.broadcast_to(bottom.starts, hierarchy.ancestors.shape))
        offsets = offsets_of(np.r_[end - starts, bottom.lengths])
        target, *columns = (
            np.concatenate([np.empty(offsets[count], each.dtype), each]) for each in (bottom.target, *bottom.columns)
        )
        width, add = max(1, _BLOCK_CELLS // bottom.count), hierarchy.summing.dot
        for first in range(int(starts.min()), end, width):
            ticks = np.arange(first, min(first + width, end))
            rows = bottom.offsets[:-1, None] + (ticks - bottom.starts[:, None]).clip(0)
            present, begun = ticks >= bottom.starts[:, None], ticks >= starts[:, None]
            places = (offsets[:count, None] + ticks - starts[:, None])[begun]
            trading = present if open_flag is None else present & (bottom.columns[open_flag][rows] != 0)
            is_open = add(trading * 1.0) > 0
            target[places] = np.where(is_open, add(np.where(trading, bottom.target[rows], 0.0)), np.nan)[begun]
            for i, (column, own) in enumerate(zip(columns, bottom.columns, strict=True)):
                column[places] = (is_open if i == open_flag else _shared(own[rows], present, hierarchy))[begun]
        issues = {i: replace(each, groups=each.groups[hierarchy.examples]) for i, each in bottom.issues.items()}
        starts, identities = np.r_[starts, bottom.starts], np.r_[identities, bottom.identities]
        return cls(offsets, starts, identities, target, tuple(columns), issues=issues, hierarchy=hierarchy)

    def completed(self, origins: Origins) -> tuple[Origins, Ints]:
        """Return the origin of every node at each tick that some origins are at, and where those lie among them."""
        ticks = np.unique(self.ticks_at(origins))
        low, high = np.searchsorted(ticks, self.starts), np.searchsorted(ticks, self.starts + self.lengths)
        rows = ticks[ranges(low, high - low)] + np.repeat(self.offsets[:-1] - self.starts, high - low)
        return self.origins(rows), np.searchsorted(rows, origins.rows)

    def members_at(self, origins: Origins) -> Ints:
        """Return how many bottom series of each origin's node have begun by then."""
        hierarchy, first = self.hierarchy, self.starts.min()
        span = int(self.starts.max() - first) + 1
        keys = np.sort(hierarchy.ancestors * span + self.starts[hierarchy.upper :] - first, axis=None)
        lowest, reached = origins.series * span, (self.ticks_at(origins) - first).clip(max=span - 1)
        counts = np.searchsorted(keys, lowest + reached, "right") - np.searchsorted(keys, lowest)
        return np.where(origins.series < hierarchy.upper, counts, 1)

    def well_observed(self, origins: Origins, span: int) -> Bools:
        """Return whether each origin's series has a value in at least half of the `span` steps up to it."""
        rows, inside = self.around(origins, -np.arange(span))
        return 2 * (self.observed[rows] & inside).sum(axis=1) >= inside.sum(axis=1)


def _shared(values: np.ndarray, present: np.ndarray, hierarchy: Hierarchy) -> Floats:
    """Return the (U, T) mean of the members' numbers, or the code that all of them with one have and otherwise 0."""
    add, is_code = hierarchy.summing.dot, np.issubdtype(values.dtype, np.integer)
    counted = present & (values > 0 if is_code else ~np.isnan(values))
    values, counts = np.where(counted, values, 0.0), add(counted * 1.0)
    means = ratio(add(values), counts)
    if not is_code:
        return means
    return np.where((means == np.rint(means)) & (add(values**2) == counts * means**2), means, 0.0)


def own_values(panel: Panel) -> Floats:
    """Return a panel's observed targets, without any that are the sums of other series."""
    own = slice(panel.offsets[panel.hierarchy.upper] if isinstance(panel, NodePanel) else 0, None)
    return panel.target[own][panel.observed[own]]
