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
"""Each season gives an input that averages each of these numbers of cycles."""


class Channels(NamedTuple):
    """The channels of one role are the name of each number, and the name and number of codes of each category."""

    reals: tuple[str, ...]
    categories: tuple[str, ...]
    levels: tuple[int, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.reals + self.categories


@dataclass(frozen=True, eq=False)
class Framing:
    """A framing says how a model sees a panel. It is fixed by the fit, and is the same in training and forecasting."""

    task: Task
    statistics: Statistics
    lookback: int
    scaling: Literal["window", "series"] = "window"
    periods: tuple[int, ...] = ()
    """The seasons whose earlier cycles are offered as inputs."""
    calendar: bool = True

    @cached_property
    def cells(self) -> int:
        """The most numbers that one window holds."""
        return sum(len(self.channels(role).names) for role in ROLES) * (self.lookback + self.task.horizon)

    @property
    def seasonal_channels(self) -> int:
        """The number of known channels, from the first, that are earlier cycles of the target."""
        return len(self.periods) * len(CYCLES)

    @property
    def target_rows(self) -> int:
        """The number of rows of a target without gaps that have a bearing on a window."""
        cycles = max(CYCLES) * max(self.periods, default=0)
        return max(int(recent_steps(self.lookback)[-1]) + 1, self.lookback + cycles)

    def near(self, panel: Panel, origins: Origins) -> tuple[Panel, Origins]:
        """Return only as much of a long panel as the windows at these origins depend on, and the origins in it."""
        span = self.lookback + max(BACKGROUND_STEPS, max(self.periods, default=0))
        return recent(panel, origins, span, self.periods, max(CYCLES))

    def columns(self, role: Role, *, categorical: bool) -> list[int]:
        """Return the positions in the task's columns of one kind of input."""
        chosen = self.task.select(role, categorical=categorical)
        return [i for i in chosen if self.calendar or self.task.columns[i].source != "calendar"]

    def relative(self, role: Role) -> list[int]:
        """Return the columns that are scaled by their own window, as the target is."""
        if role == "static" or self.scaling != "window":
            return []
        return [i for i in self.columns(role, categorical=False) if self.statistics.continuous[i]]

    def absolute(self, role: Role) -> list[int]:
        """Return the columns scaled by the training rows. A known number is given both ways, as its level matters."""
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
        """Return the channels that `Windows.gather` fills for a role, in order. One column may fill several."""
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
