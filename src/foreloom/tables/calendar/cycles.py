"""Steps that repeat in a pattern: which steps of each week, month, year or fixed cycle exist."""

from typing import Literal, NamedTuple

import numpy as np

from foreloom.core.arrays import Ints
from foreloom.tables.calendar.instants import DAY, MONDAY, month_start, months_of

_MARCH = 2
_DAYS = {"month": (28, 31), "year": (365, 366)}


class Cycle(NamedTuple):
    """A cycle divides even steps, which are counted from the first Monday of 1970, into runs that repeat."""

    length: int | Literal["month", "year"]
    """A number of steps, or a period of the civil calendar."""
    step: int
    anchor: int = 0
    """A month begins with the step that holds the day this long after its 1st, and a year likewise from 1 March.

    Counting from March puts the leap day last, so that one number of days serves every year.
    """

    def starts(self, numbers: Ints) -> Ints:
        """Return the first step of each of these cycles."""
        if isinstance(self.length, int):
            return numbers * self.length
        months = numbers if self.length == "month" else 12 * numbers + _MARCH
        return (month_start(months) + self.anchor * DAY - MONDAY) // self.step

    def split(self, steps: Ints) -> tuple[Ints, Ints]:
        """Return the number of each step's cycle, and the step's position in it."""
        if isinstance(self.length, int):
            return np.divmod(steps, self.length)
        months = months_of((steps + 1) * self.step - 1 + MONDAY - self.anchor * DAY)
        numbers = months if self.length == "month" else (months - _MARCH) // 12
        return numbers, steps - self.starts(numbers)

    @property
    def sizes(self) -> tuple[int, int]:
        """The fewest and the most steps that a cycle has."""
        if isinstance(self.length, int):
            return self.length, self.length
        fewest, most = _DAYS[self.length]
        return fewest * DAY // self.step, -(-most * DAY // self.step)

    def holds(self, slots: tuple[int, ...]) -> bool:
        """Return whether these ascending positions are different steps in every cycle, however short."""
        fewest, most = self.sizes
        return 0 <= slots[0] <= slots[-1] < most and all(slot < fewest - 1 for slot in slots[:-1])

    def ticks(self, steps: Ints, slots: tuple[int, ...]) -> Ints:
        """Count the steps again with only those at `slots`. Any other step gets the tick of the next that exists."""
        numbers, positions = self.split(steps)
        return numbers * len(slots) + np.searchsorted(slots, positions)

    def steps(self, ticks: Ints, slots: tuple[int, ...]) -> Ints:
        """Undo `ticks`. A slot past the end of a short cycle means its last step, as the 31st does in February."""
        numbers, slot = np.divmod(ticks, len(slots))
        steps = self.starts(numbers) + np.array(slots)[slot]
        return steps if slots[-1] < self.sizes[0] else np.minimum(steps, self.starts(numbers + 1) - 1)
