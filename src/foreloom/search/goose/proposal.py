"""The decoding of a rule's point into a configuration, and the search for one that has not been tried."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foreloom.core.arrays import Bools, Floats
from foreloom.search.goose import rules
from foreloom.search.goose.axes import Axis, NumberAxis
from foreloom.search.goose.flock import Flock
from foreloom.search.goose.history import History
from foreloom.search.goose.stages import Box

REDRAWS = 16
STRETCH = 1.25  # Each redraw reaches this much further than the one before.
LARGEST_GRID = 4096  # Above this many configurations, the untried ones are not listed.


@dataclass(frozen=True, slots=True, eq=False)
class Proposer:
    """Chooses one trial's configuration: a (D,) row of internal values."""

    axes: Sequence[Axis]
    history: History
    flock: Flock
    held: Floats  # (D,) What the trial already has, NaN elsewhere.
    rng: np.random.Generator

    def propose(self, form: str) -> Floats:
        if form != "repaired":
            rule = rules.article if form == "article" else rules.published
            return self._decode(rule(self.flock, self.rng))
        first = self._decode(rules.repaired(self.flock, self.rng))
        candidates = itertools.chain([first], self._alternatives())
        return next((values for values in candidates if not self._tried(values)), first)

    def _alternatives(self) -> Iterator[Floats]:
        """Yield ever longer moves, then points anywhere, and then every configuration of a small grid."""
        for redraw in range(1, REDRAWS):
            yield self._decode(rules.repaired(self.flock, self.rng, STRETCH**redraw))
        cube = Box.whole(len(self.axes))
        for _ in range(REDRAWS):
            yield self._decode(cube.draw(self.rng))
        pairs = list(zip(self.axes, self.held.tolist(), strict=True))
        if math.prod(axis.size for axis, held in pairs if math.isnan(held)) <= LARGEST_GRID:
            grid = itertools.product(*(axis.values() if math.isnan(held) else [held] for axis, held in pairs))
            yield from self.rng.permutation(np.array(list(grid)))

    def _decode(self, point: Floats) -> Floats:
        unknown = np.isnan(point)
        if unknown.any():
            point = np.where(unknown, self.flock.box.draw(self.rng), point)
        values = np.array([axis.decode(position) for axis, position in zip(self.axes, point.tolist(), strict=True)])
        # A value that did not move comes back exactly as it was, free of the round trip's rounding error.
        matches = self._matches(values)
        earlier = self.history.values[matches.argmax(axis=0), np.arange(len(values))]
        values = np.where(matches.any(axis=0) & _within(self.axes, earlier), earlier, values)
        return np.where(np.isnan(self.held), values, self.held)

    def _matches(self, values: Floats) -> Bools:
        """Return (N, D) flags of where earlier trials had these values."""
        tolerances = [axis.tolerance(value) for axis, value in zip(self.axes, values.tolist(), strict=True)]
        return np.abs(self.history.values - values) <= tolerances

    def _tried(self, values: Floats) -> bool:
        """Return whether another trial has these values. Parameters that are inactive in it make no difference."""
        matches = self._matches(values)
        inactive = np.isnan(self.history.values) & self.history.whole[:, None]
        return bool(((matches | inactive).all(axis=1) & matches.any(axis=1)).any())


def _within(axes: Sequence[Axis], values: Floats) -> Bools:
    pairs = zip(axes, values.tolist(), strict=True)
    return np.array([not isinstance(axis, NumberAxis) or axis.low <= value <= axis.high for axis, value in pairs])
