"""A table's rows in order of series and time, placed on a calendar."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.core.errors import DataError
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.instants import DAY, EARLIEST, LATEST, years_of
from foreloom.tables.parse.times.instants import as_in_training, read_times
from foreloom.tables.rows.cells import Cells
from foreloom.tables.rows.known_table import KnownTable
from foreloom.tables.rows.open_flags import open_flags
from foreloom.tables.rows.series import SeriesIndex
from foreloom.tables.schema.keys import Keys
from foreloom.tables.schema.read_options import Reading
from foreloom.tables.source import Source

_NANOSECOND_YEARS = 1678, 2261


@dataclass(frozen=True, eq=False)
class Rows:
    """These are a table's rows in order of series and time, each with its tick on a calendar."""

    cells: Cells
    keys: Keys
    reading: Reading
    calendar: Calendar
    time_type: pa.DataType
    """The type to give times back in."""
    index: SeriesIndex
    phases: Ints
    """(series,) Where in the step each series' times fall."""
    positions: Ints
    """(rows,) Where each row is in the source."""
    series: Ints
    ticks: Ints
    target: Floats
    notes: tuple[str, ...]
    """What was done to the rows, as clauses."""
    until: int | None = None
    """The tick up to which every series is taken to run, where an origin or closed rows settle one."""
    known: KnownTable | None = None

    @property
    def source(self) -> Source:
        return self.cells.source

    @property
    def as_read(self) -> "Rows":
        """The rows without any that were made by adding series up."""
        return self

    @cached_property
    def observed(self) -> Bools:
        """(rows,) Whether each row has a target."""
        return ~np.isnan(self.target)

    @cached_property
    def is_open(self) -> Bools:
        """(rows,) Whether each row is open, as it is unless its flag says otherwise."""
        if not self.reading.open:
            return np.ones(len(self.ticks), dtype=np.bool_)
        return open_flags(self.cells, self.reading.open)[self.positions] != 0

    @cached_property
    def ends(self) -> Ints:
        """(series,) The last tick that a forecast made now would see."""
        return self.extent(self.observed)[1] if self.until is None else np.full(len(self.index), self.until)

    def instants(self, ticks: Ints) -> Ints:
        """Return the times that the first series has at these ticks."""
        return self.calendar.instants(ticks, self.phases[:1].repeat(len(ticks)))

    def extent(self, chosen: Bools | None = None) -> tuple[Ints, Ints]:
        """Return each series' first and last tick among the chosen rows, or all. With none, first exceeds last."""
        series, ticks = self.series, self.ticks
        if chosen is not None and not chosen.all():
            series, ticks = series[chosen], ticks[chosen]
        bounds = np.searchsorted(series, np.arange(len(self.index) + 1))
        present = bounds[1:] > bounds[:-1]
        first, last = np.full(len(self.index), 2**62), np.full(len(self.index), -(2**62))
        first[present], last[present] = ticks[bounds[:-1][present]], ticks[bounds[1:][present] - 1]
        return first, last

    def span(self) -> str:
        """Return the times of the first and the last observed target, for a message."""
        first, last = self.extent(self.observed)
        return f"from {self.when(first.argmin(), first.min())} to {self.when(last.argmax(), last.max())}"

    def take(self, chosen: Ints | Bools) -> "Rows":
        """Return only the chosen rows. Every series keeps its number."""
        columns = {name: getattr(self, name)[chosen] for name in ("positions", "series", "ticks", "target")}
        return replace(self, **columns)

    def select(self, chosen: Bools) -> "Rows":
        """Return only the chosen rows, and only the series that have any."""
        if chosen.all():
            return self
        rows = self.take(chosen)
        present = np.bincount(rows.series, minlength=len(self.index)) > 0
        kept, series = np.flatnonzero(present), (np.cumsum(present) - 1)[rows.series]
        return replace(rows, index=self.index.take(kept), phases=self.phases[kept], series=series)

    def noting(self, *notes: str) -> "Rows":
        """Return the rows with more notes on what was done to them."""
        return replace(self, notes=(*self.notes, *notes))

    def times(self, series: Ints, ticks: Ints) -> pa.Array:
        """Return the times of these ticks, in the type that the table had."""
        instants = pa.array(self.calendar.instants(ticks, self.phases[series]))
        if self.calendar.unit == "number":
            return pa.array(instants.to_numpy() / 10**self.calendar.decimals) if self.calendar.decimals else instants
        low, high = _NANOSECOND_YEARS if getattr(self.time_type, "unit", "") == "ns" else (1, 9999)
        if len(instants) and not all(low <= year <= high for year in self._years(instants.to_numpy())):
            raise DataError(
                "years-out-of-range",
                "Steps of {step} take the times in {title} outside the years {low} to {high}; "
                "check its dates, or shorten `horizon`.",
                step=self.calendar.describe(),
                title=self.source.title,
                low=low,
                high=high,
            )
        return instants.cast(pa.timestamp("us", self.calendar.zone)).cast(self.time_type, safe=False)

    def _years(self, instants: Ints) -> Ints:
        """Return the first and the last year of some instants, in UTC and on the local clock."""
        ends = np.array([instants.min(), instants.max()])
        inside = ends.clip(EARLIEST + DAY, LATEST - DAY)
        return years_of(np.concatenate([ends, ends + self.calendar.wall(inside) - inside]))

    def when(self, series: int | np.integer, tick: int) -> str:
        """Return one time as a message writes it."""
        return str(self.times(np.array([series]), np.array([tick]))[0].as_py()).removesuffix(" 00:00:00")

    def tick_at(self, text: str) -> int:
        """Return the last tick at or before a time that is written as `when` writes it, in the first series' phase."""
        source = Source(pa.table({"time": [text]}), "arrow", "the options")
        times = as_in_training(read_times(source, {"time": "time"}, format="number"), self.calendar, source)
        near = self.calendar.locate(times.instants, np.zeros(1, dtype=np.int64))[0] + np.arange(-2, 2)
        return int(near[self.instants(near) <= times.instants[0]][-1])
