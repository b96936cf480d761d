"""Decomposing many windows of one length, each on its own, into a fixed number of channels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from foreloom.core.arrays import Floats
from foreloom.core.errors import DataError
from foreloom.decompose.checks import as_floats, require_finite, require_room
from foreloom.decompose.threads import Team, partition
from foreloom.decompose.units import Extractor, components

_TASK_SAMPLES = 2**18  # Windows × trials × samples in one task: milliseconds of work, in arrays that stay in cache.


@dataclass(frozen=True, slots=True, eq=False)
class Splitter:
    """A splitter is a method that has been prepared for windows of one length. Threads may share one."""

    window: int
    channels: int
    trials: int
    extract: Extractor

    def __call__(self, windows: ArrayLike, workers: int | None = None) -> Floats:
        """Decompose `(N, window)` rows into `(N, channels, window)`.

        The fastest mode comes first and the residue last; modes that a row lacks are zero. A row's channels sum to
        it, and depend on no other row.
        """
        rows = as_floats(windows, "batch of windows")
        if rows.ndim != 2 or rows.shape[1] != self.window:
            raise DataError(
                "wrong-shape",
                "The batch of windows has shape {shape}, but this splitter takes (N, {window}). "
                "Pass one window to a row, or prepare a splitter for that length.",
                shape=rows.shape,
                window=self.window,
            )
        require_room("Pass fewer windows at a time.", windows=len(rows), channels=self.channels, samples=self.window)
        require_finite(rows, "batch of windows")
        result = np.zeros((len(rows), self.channels, self.window))

        def split(part: slice) -> None:
            *modes, result[part, -1] = components(np.ascontiguousarray(rows[part]), self.extract, Team())
            for channel, mode in enumerate(modes):
                result[part, channel] = mode

        with Team(workers) as team:
            most = _TASK_SAMPLES // (self.window * max(self.trials, self.channels))
            for _ in team.map(split, partition(len(rows), most)):
                pass
        return result
