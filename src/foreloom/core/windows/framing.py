"""Which inputs a model gets, and how each is scaled."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Role, Task
from foreloom.core.windows.scaling import BACKGROUND_STEPS, Scale, Statistics, recent_steps
from foreloom.core.windows.tails import recent

ROLES: tuple[Role, ...] = ("past", "known", "static")
CYCLES = (1, 4)
"""How many cycles each seasonal input averages."""


class Channels(NamedTuple):
    """The inputs of one role: the name of each number, and the name and code count of each category."""

    reals: tuple[str, ...]
    categories: tuple[str, ...]
    levels: tuple[int, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.reals + self.categories


@dataclass(frozen=True, eq=False)
class Framing:
    """How a model sees a panel. Fixed at fitting, and applied alike in training and forecasting."""

    task: Task
    statistics: Statistics
    lookback: int
    scaling: Literal["window", "series"] = "window"
    periods: tuple[int, ...] = ()
    """The seasons whose earlier cycles are offered as inputs."""
    calendar: bool = True

    @cached_property
    def cells(self) -> int:
        """At most how many numbers one window holds."""
        return sum(len(self.channels(role).names) for role in ROLES) * (self.lookback + self.task.horizon)

    @property
    def seasonal_channels(self) -> int:
        """How many of the known numbers, from the first, are earlier cycles of the target."""
        return len(self.periods) * len(CYCLES)

    @property
    def target_rows(self) -> int:
        """The number of rows of a target without gaps that have a bearing on a window."""
        cycles = max(CYCLES) * max(self.periods, default=0)
        return max(int(recent_steps(self.lookback)[-1]) + 1, self.lookback + cycles)

    def near(self, panel: Panel, origins: Origins) -> tuple[Panel, Origins]:
        """Only as much of a long panel as the windows at these origins depend on."""
        reach = self.lookback + max(BACKGROUND_STEPS, max(self.periods, default=0))
        return recent(panel, origins, reach, self.periods, max(CYCLES))

    def columns(self, role: Role, *, categorical: bool) -> list[int]:
        """The positions in the task's columns of one kind of input."""
        chosen = self.task.select(role, categorical=categorical)
        return [i for i in chosen if self.calendar or self.task.columns[i].source != "calendar"]

    def relative(self, role: Role) -> list[int]:
        """The columns that are scaled by their own window, as the target is."""
        if role == "static" or self.scaling != "window":
            return []
        return [i for i in self.columns(role, categorical=False) if self.statistics.continuous[i]]

    def absolute(self, role: Role) -> list[int]:
        """The columns scaled by the training rows. A known number is given both ways: frost is frost at any level."""
        dropped = self.relative(role) if role == "past" else []
        return [i for i in self.columns(role, categorical=False) if i not in dropped]

    def interpolates(self, column: int) -> bool:
        """Return whether a window shows a line across each closed gap in this column, rather than the value before."""
        return self.task.interpolate and self.task.columns[column].role == "past" and self.statistics.continuous[column]

    def context(self, scale: Scale, ratio: Callable[..., Any]) -> list[Any]:
        """Return how each window's level and spread stand against the time before it, where its scaling hides that.

        `ratio` is the guarded division for the kind of array that `scale` holds.
        """
        if self.scaling != "window":
            return []
        level, spread, background_level, background_spread, _ = scale
        return [ratio(level - background_level, background_spread, 0.0), ratio(spread, background_spread, 1.0) - 1]

    def channels(self, role: Role) -> Channels:
        """What `Windows.gather` returns for a role, in order. One column may fill several channels."""
        columns = self.task.columns
        leading = {
            "past": ["(target)", "(observed)", *self.task.components],
            "known": [f"(season {period})" for period in self.periods for _ in CYCLES],
            "static": ["(level)", "(spread)"] if self.scaling == "window" else [],
        }[role]
        reals = self.absolute(role) + self.relative(role)
        codes = [columns[i] for i in self.columns(role, categorical=True)]
        return Channels(
            (*leading, *(columns[i].name for i in reals)),
            tuple(column.name for column in codes),
            tuple(column.levels for column in codes),
        )
