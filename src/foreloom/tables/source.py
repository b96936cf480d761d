"""A user's file or frame as one Arrow table, and where each row of it came from."""

import unicodedata
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError, suggest
from foreloom.core.settings import Settings

FrameKind = Literal["pandas", "polars", "arrow"]
DecimalMark = Literal[".", ","]


class Format(Settings):
    """What is known of a file before it is opened. None leaves a question to the file."""

    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    header: bool | None = None
    decimal: DecimalMark | None = None
    remembered: bool = False
    """Whether the encoding and sheet are an earlier file's, which this one need not share."""


class OpenQuestion(DataError):
    """The table leaves something to the user. `answer` holds the likeliest options, for those who only look."""

    def __init__(self, message: str, **answer: object) -> None:
        super().__init__(message)
        self.answer = answer


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A name without the differences that people do not see or mean: letter case, spacing and width."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_row_label(name: str) -> bool:
    """Whether a column is the nameless index that a frame was saved with."""
    return not name.strip() or name.startswith(("Unnamed: ", "__index_level_"))


@dataclass(frozen=True, eq=False)
class Source:
    table: pa.Table
    kind: FrameKind
    """The kind of frame to answer with."""
    title: str
    """What messages call it."""
    lines: Ints | int = 1
    """The number by which the user finds each row, or that of the first where they run on."""
    medium: Literal["frame", "text", "sheet"] = "frame"
    format: Format = field(default_factory=Format)
    separator: str | None = None
    notes: tuple[str, ...] = ()
    """What was out of the ordinary in reading it, as clauses."""
    joined: tuple[str, ...] = ()
    """The columns that came from a static file."""
    spanning: tuple[str, ...] = ()
    """The columns of a wide table that describe a whole row of times, as a day's total does."""

    @cached_property
    def names(self) -> list[str]:
        return self.table.column_names

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.names:
            spellings.setdefault(folded(name), []).append(name)
        return spellings

    def place(self, row: int | np.integer) -> str:
        """Where the user will find a row."""
        number = row + self.lines if isinstance(self.lines, int) else self.lines[row]
        return f"{'line' if self.medium == 'text' else 'row'} {number:,}"

    def find(self, name: str) -> str | None:
        """The column with this name, or else the only one that differs from it in letter case or padding."""
        alike = self._spellings.get(folded(name), [])
        return name if name in alike else alike[0] if len(alike) == 1 else None

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            doubtful = self.medium == "text" and not str(self.format.encoding).startswith("utf") and not name.isascii()
            doubt = f", read as {self.format.encoding} (--encoding says otherwise)" * doubtful
            raise DataError(f"There is no column {name!r} in {self.title}{doubt}; {suggest(name, self.names)}")
        return found

    def column(self, name: str) -> pa.ChunkedArray:
        return self.table.column(self.require(name))

    def cell(self, name: str, row: int | np.integer) -> str:
        """One cell, for a message."""
        value = self.column(name)[int(row)].as_py()
        return "" if value is None else str(value)[:40]

    def take(self, rows: Ints) -> "Source":
        lines = rows + self.lines if isinstance(self.lines, int) else self.lines[rows]
        return replace(self, table=self.table.take(rows), lines=lines)

    def noting(self, *notes: str) -> "Source":
        return replace(self, notes=(*self.notes, *notes))
