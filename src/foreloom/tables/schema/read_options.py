"""The choices that turn a file into rows."""

from typing import Literal

from pydantic import Field

from foreloom.core.settings import Settings
from foreloom.tables.calendar.anchors import Anchor
from foreloom.tables.calendar.instants import DateOrder, TimeFormat
from foreloom.tables.calendar.zones import Zone
from foreloom.tables.source import Format

Aggregate = Literal["mean", "sum", "last", "min", "max"]
Duplicates = Literal["mean", "sum", "last", "drop", "spread"]
Gaps = Literal["interpolate", "carry", "zero"]


class Reading(Settings):
    """The user's options for reading a table, with the answers that the first file gave. A model saves them."""

    format: Format = Field(default_factory=Format)
    date_order: DateOrder | None = None
    time_format: TimeFormat | None = None
    years: tuple[int, int] | None = None
    """The first and last years of the first file, which give a later file's two-digit years their century."""
    timezone: Zone | None = None
    freq: str | None = None
    closed: str | None = None
    aggregate: Aggregate | None = None
    anchor: Anchor | None = None
    """Where the bins begin, if the table is resampled and `freq` says. Without one, they begin on Monday or the 1st."""
    duplicates: Duplicates | None = None
    gaps: Gaps | None = None
    is_log: bool = False
    """Whether the first file listed events, such as sales, so that a time without a row is one without an event."""
    resumed: tuple[str, ...] = ()
    """The times at which the rows really go on after a long gap, so that they are not taken for typing errors."""
    missing: tuple[str, ...] = ()
    open: str | None = None
    issued: str | None = None
    known_timezone: Zone | None = None
    codes: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    """The missing-value codes of whole columns, as files of format 1 hold them."""
    series_codes: dict[str, tuple[tuple[float, tuple[tuple[str, ...], ...]], ...]] = Field(default_factory=dict)
    """The missing-value codes in each column of the first file, each with the ids of the series that used it."""
    attributes: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The static file's cells for the series in training, by column."""
