"""Which of a table's columns hold later values of a target, judged from the rows up to a cutoff."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.tables.panel.lookahead import Lookahead
from foreloom.tables.rows.rows import Rows

_MOST_TARGETS = 12
"""Of a table with several targets, the inputs are checked against this many."""


@dataclass(frozen=True, eq=False)
class LeakCheck:
    """This check compares a table's columns with each of its targets."""

    rows: Rows
    seen: Bools
    """Which rows are up to the cutoff."""
    _samples: dict[str, list[Floats]] = field(default_factory=dict)
    """Each column that has been read, at the rows that are examined for each target."""

    @cached_property
    def _targets(self) -> list[tuple[Lookahead, Ints]]:
        """Each target's check, and where its rows are in the source."""
        rows, seen = self.rows, self.seen
        parts: list[Bools | slice] = [slice(None) if seen.all() else seen]
        if len(rows.keys.targets) > 1:
            names = np.array([label[-1] for label in rows.index.labels])
            parts = [seen & (names == name)[rows.series] for name in rows.keys.targets[:_MOST_TARGETS]]
        return [(Lookahead(rows.target[at], rows.series[at], rows.ticks[at]), rows.positions[at]) for at in parts]

    def numbers(self, name: str) -> Floats:
        """Read a column as `Cells.numbers` does, and keep its sample, so that `find` need not parse it again."""
        values = self.rows.cells.numbers(name)
        self._samples[name] = [values[positions[check.sample]] for check, positions in self._targets]
        return values

    def find(self, names: list[str]) -> dict[str, str]:
        """Return those of the columns of numbers that were worked out from later targets, each with how."""
        for name in (name for name in names if name not in self._samples):
            self.numbers(name)
        found: dict[str, str] = {}
        for i, (check, positions) in enumerate(self._targets if names else []):
            samples = {name: self._samples[name][i] for name in names if name not in found}
            found |= check.formulas(samples)
            for name in (name for name in samples if name not in found and check.may_be_group_mean(samples[name])):
                if check.is_group_mean(self.rows.cells.numbers(name)[positions]):
                    found[name] = "is the target's mean over a group of rows, later ones included"
        return found
