"""The observed series, with the names and times that a reader knows them by."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from foreloom.core.arrays import Floats, Ints, group_mean, offsets_of
from foreloom.core.errors import SettingError, suggest
from foreloom.core.panel import Panel
from foreloom.report.text import counted
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.rows.rows import Rows
from foreloom.tables.rows.series import SeriesIndex
from foreloom.tables.schema.keys import Keys

Which = int | str | tuple[object, ...]
"""A series is named by its position, its id as text, or a tuple of its ids."""
_ALL_UP_TO, _OF_EACH_KIND = 6, 3


def _titled(column: str) -> str:
    """Return a column's name for a title. A table without a header has numbers for names."""
    return f"column {column}" if column.isdigit() else column


@dataclass(frozen=True, eq=False)
class Timeline:
    """The target of every series, with what is needed to name the series and their times."""

    panel: Panel
    keys: Keys
    index: SeriesIndex
    calendar: Calendar
    phases: Ints
    has_levels: bool = False
    """Whether the series are the nodes of a hierarchy, whose labels begin with their level and may be blank."""

    @classmethod
    def of(cls, rows: Rows, panel: Panel | None = None) -> Self:
        """Return the timeline of a table. It keeps the target alone, so that a result need not hold the table."""
        if panel is None:
            starts, ends = rows.extent(np.ones(len(rows.ticks), dtype=np.bool_))
            offsets = offsets_of(np.maximum(ends - starts + 1, 0))
            target = np.full(offsets[-1], np.nan)
            target[(offsets[:-1] - starts)[rows.series] + rows.ticks] = rows.target
        else:
            offsets, starts, target = panel.offsets, panel.starts, panel.target
        targets = Panel(offsets, starts, np.zeros_like(starts), target)
        return cls(targets, rows.keys, rows.index, rows.calendar, rows.phases, rows is not rows.as_read)

    @property
    def subject(self) -> str:
        """The name of what is forecast."""
        targets = self.keys.targets
        return ", ".join(map(_titled, targets)) if len(targets) <= 3 else f"{len(targets):,} columns"

    @property
    def time_label(self) -> str:
        """The label of an axis of time."""
        name = self.keys.time or "row"
        return f"{name} ({self.calendar.zone})" if self.calendar.zone else name

    @property
    def step_label(self) -> str:
        """The name of the steps, such as "days", or "steps of 10 minutes"."""
        if self.calendar.unit == "number":
            return "steps"
        count, unit, *rest = self.calendar.describe().split()
        return f"{unit}s" if count == "1" and not rest else f"steps of {count} {unit}"

    def duration(self, steps: int) -> str:
        """Write some steps as a length of time that can follow "the next", such as "2 weeks", "day" or "30 steps"."""
        calendar = self.calendar
        if calendar.unit == "number" or calendar.slots or calendar.closed:
            return counted(steps, "step").removeprefix("1 ")
        return calendar.replace(step=calendar.step * steps).describe().removeprefix("1 ")

    def name(self, series: int, *, brief: bool = False) -> str:
        """Return a series' ids with their columns' names, which `brief` leaves out where the ids are words."""
        labels = self.index.labels[series]
        if self.has_levels:
            own = [(column, label) for column, label in zip(self.index.columns, labels, strict=True) if label][1:]
            return ", ".join(label if brief else f"{column} {label}" for column, label in own) or labels[0]
        if brief and sum(map(len, labels)) > 4:
            return ", ".join(labels)
        pairs = [f"{column} {label}" for column, label in zip(self.keys.ids, labels, strict=False)]
        return ", ".join([*pairs, *labels[len(pairs) :]]) or self.subject

    def title(self, series: int) -> str:
        """Return a series' name together with the target's."""
        return (
            f"{self.subject}, {self.name(series)}"
            if self.keys.ids and len(self.keys.targets) == 1
            else self.name(series)
        )

    def unit(self, series: int) -> str:
        """Return the name of the column that a series' values come from."""
        if len(self.keys.targets) == 1:
            return _titled(self.keys.targets[0])
        return _titled(self.index.labels[series][-1]) or self.subject

    def find(self, which: Which) -> int:
        """Return the position of a series that a user has named."""
        if isinstance(which, int | np.integer):
            if not -len(self.index) <= which < len(self.index):
                raise SettingError(
                    "series-position",
                    "There is no series at position {position} among {count:,}; give an id as text instead.",
                    position=which,
                    count=len(self.index),
                )
            return int(which) % len(self.index)
        labels = tuple(map(str, which if isinstance(which, tuple) else (which,)))
        if self.has_levels:  # A node is named by the labels that it has, and the grand total by its level.
            paths = (tuple(filter(None, each[1:])) or each[:1] for each in self.index.labels)
            labels = next((own for own, path in zip(self.index.labels, paths, strict=True) if path == labels), labels)
        if labels not in self.index.positions:
            known = (", ".join(each) for each in self.index.labels)
            raise SettingError(
                "unknown-series",
                "There is no series {series!r}; {hint}",
                series=which,
                hint=suggest(", ".join(labels), known),
            )
        return self.index.positions[labels]

    def times(self, series: int, ticks: Ints) -> np.ndarray:
        """Return the times of a series' ticks on the local clock."""
        instants = self.calendar.instants(ticks, np.full(len(ticks), self.phases[series]))
        if self.calendar.unit == "number":
            return instants / 10**self.calendar.decimals
        return self.calendar.wall(instants).astype("datetime64[us]")

    def when(self, series: int, tick: int) -> str:
        """Write the time of one tick, without the zeros at its end."""
        time = self.times(series, np.array([tick]))[0].item()
        return f"{time:.15g}" if isinstance(time, float) else str(time).removesuffix(":00").removesuffix(" 00:00")

    def values(self, series: int, ticks: Ints) -> Floats:
        """Return a series' target at these ticks, with NaN where nothing was observed."""
        panel = self.panel
        steps = ticks - panel.starts[series]
        inside = (steps >= 0) & (steps < panel.lengths[series])
        return np.where(inside, panel.target[np.where(inside, panel.offsets[series] + steps, 0)], np.nan)

    def last(self, series: int) -> int:
        """Return the tick of a series' last observed value."""
        observed = self.panel.observed[slice(*self.panel.offsets[series : series + 2])]
        return int(self.panel.starts[series] + np.flatnonzero(observed).max(initial=0))

    def whole(self, series: int) -> tuple[np.ndarray, Floats]:
        """Return the times and the values of a whole series."""
        ticks = self.panel.starts[series] + np.arange(self.panel.lengths[series])
        return self.times(series, ticks), self.values(series, ticks)

    @cached_property
    def sizes(self) -> Floats:
        """The mean absolute value of each series."""
        return np.nan_to_num(group_mean(np.abs(self.panel.target), self.panel.series, self.panel.count))

    def titles(self, among: Ints, errors: Floats | None, wanted: Which | list[Which] | None) -> dict[int, str]:
        """Return titles for the series to draw: those wanted, or all of a few, or the largest and the worst."""
        if wanted is not None:
            chosen = [self.find(each) for each in (wanted if isinstance(wanted, list) else [wanted])]
            if not chosen or not np.isin(chosen, among).all():
                raise SettingError(
                    "nothing-to-draw",
                    "There is nothing to draw for the series {series!r}; choose another.",
                    series=wanted,
                )
            return {series: self.name(series) for series in chosen}
        if len(among) <= _ALL_UP_TO:
            return {series: self.name(series) for series in among.tolist()}
        largest = among[np.argsort(-self.sizes[among], kind="stable")]
        rest = largest[_OF_EACH_KIND:]
        judged = rest[:0] if errors is None else rest[~np.isnan(errors[rest])]
        worst = judged if errors is None else judged[np.argsort(-errors[judged], kind="stable")[:_OF_EACH_KIND]]
        kinds = {"Largest": largest[: _ALL_UP_TO - len(worst)], "Worst": worst}
        return {each: f"{kind}: {self.name(each)}" for kind, chosen in kinds.items() for each in chosen.tolist()}
