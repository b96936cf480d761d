"""A user's file or frame as one Arrow table, and where each row of it came from."""

import unicodedata
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Ints
from foreloom.core.errors import DataError, suggest
from foreloom.core.notice import Caution
from foreloom.core.settings import Settings

FrameKind = Literal["pandas", "polars", "arrow"]
DecimalMark = Literal[".", ","]
_LEGACY_ENCODINGS = (
    "gbk", "big5", "cp932", "euc_jp", "cp949", "cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256",
    "cp1257", "cp874", "iso8859_2", "koi8_r", "cp866", "cp850", "mac_roman",
)  # fmt: skip
"""The encodings that an error may suggest for a column whose name came out garbled."""


class Format(Settings):
    """What is known of a file before it is opened. A field that is None is left for the file to show."""

    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    header: bool | None = None
    decimal: DecimalMark | None = None
    remembered: bool = False
    """Whether the fields come from an earlier file, which this one need not resemble."""
    stated: tuple[str, ...] = ()
    """The names of the fields that the user gave in this call."""
    secondary: bool = False
    """Whether this is a future, known or static table. The user's options describe the data rather than it."""
    first_separator: str | None = None
    """The separator of the first file that a model read."""
    sizes: tuple[tuple[str, float, float], ...] = ()
    """The columns of numbers in that file, each with its smallest and largest sampled magnitude other than zero."""

    def binds(self, answer: str) -> bool:
        """Return whether a field was given for this very file, and so holds whatever the file shows."""
        given = getattr(self, answer) is not None and (not self.remembered or answer in self.stated)
        return given and not self.secondary

    def find_sheet(self, names: list[str], title: str) -> str | None:
        """Return the sheet, the file in an archive or the JSON key that `sheet` gives by name or by number from 1."""
        if self.sheet is None:
            return None
        choices = {str(i): name for i, name in enumerate(names, 1)} | {folded(name): name for name in names}
        if folded(self.sheet) not in choices and self.binds("sheet"):
            template = "There is no sheet {sheet!r} in {title}; {suggestion}"
            raise DataError("no-sheet", template, sheet=self.sheet, title=title, suggestion=suggest(self.sheet, names))
        return choices.get(folded(self.sheet))

    def restating(self, **answers: Any) -> Self:
        """Return a model's format with the fields that the user gives for a later file, which may be none."""
        return self.replace(**answers, stated=tuple(answers))

    def for_secondary(self, *, only_stated: bool = False) -> "Format":
        """Return what this format suggests about another table of the same call."""
        kept = [name for name in ("encoding", "decimal") if not only_stated or name in self.stated]
        answers = self.model_dump(include={*kept, "stated", "first_separator", "sizes"})
        return Format(**answers, remembered=True, secondary=True)


class OpenQuestion(DataError):
    """The table leaves a choice to the user. `answer` holds the likeliest options, with which `inspect` goes on."""

    def __init__(self, code: str, template: str, /, *, answer: dict[str, Any], **fields: Any) -> None:
        super().__init__(code, template, **fields)
        self.answer = answer


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """Return a name without the differences that people do not see or mean: letter case, spacing and width."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_row_label(name: str) -> bool:
    """Return whether a column is the nameless index that a frame was saved with."""
    return not name.strip() or name.startswith(("Unnamed: ", "__index_level_"))


@dataclass(frozen=True, eq=False)
class Source:
    """A table as it was opened, with what messages need in order to point at its rows."""

    table: pa.Table
    kind: FrameKind
    """The kind of frame in which results are returned."""
    title: str
    """The name of the table in messages."""
    lines: Ints | int = 1
    """(rows,) The line or row number that the user sees for each row, or the first where they are consecutive."""
    medium: Literal["frame", "text", "sheet"] = "frame"
    format: Format = field(default_factory=Format)
    separator: str | None = None
    notes: tuple[str, ...] = ()
    """The notices on what was out of the ordinary in reading the table. Each is a clause."""
    joined: tuple[str, ...] = ()
    """The columns that came from a static file."""
    spanning: tuple[str, ...] = ()
    """The columns of a wide table that describe a whole row of times, as a day's total does."""
    ids: tuple[str, ...] = ()
    """The columns that tell series apart, where the file's format says so. Such a format gives the values no name."""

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
        """Return where the user will find a row, such as "line 12"."""
        number = row + self.lines if isinstance(self.lines, int) else self.lines[row]
        return f"{'line' if self.medium == 'text' else 'row'} {number:,}"

    def find(self, name: str) -> str | None:
        """Return the column with this name, or else the only one that differs from it in letter case or padding."""
        alike = self._spellings.get(folded(name), [])
        return name if name in alike else alike[0] if len(alike) == 1 else None

    def require(self, name: str) -> str:
        """Return a column's name as `find` does, or refuse a name that the table lacks."""
        if (found := self.find(name)) is not None:
            return found
        template, used = "There is no column {column!r} in {title}; {suggestion}", self.format.encoding or "utf-8"
        right = None
        if not used.startswith("utf") and not name.isascii():
            template = (
                "There is no column {column!r} in {title}, read as {used} (`encoding` says otherwise); {suggestion}"
            )
            if right := next((each for each in _LEGACY_ENCODINGS if self._has_garbled(name, each, used)), None):
                template = (
                    "There is no column {column!r} in {title}, read as {used}; give `encoding={right}`, which has it."
                )
        fields = {"column": name, "title": self.title, "used": used, "right": right}
        raise DataError("no-column", template, suggestion=suggest(name, self.names), **fields)

    def _has_garbled(self, name: str, encoding: str, used: str) -> bool:
        """Return whether some column is called what `name` becomes when written in one encoding and read in another."""
        try:
            return self.find(name.encode(encoding).decode(used)) is not None
        except (UnicodeError, LookupError):
            return False

    def column(self, name: str) -> pa.ChunkedArray:
        return self.table.column(self.require(name))

    def cell(self, name: str, row: int | np.integer) -> str:
        """Return the start of one cell as text, for a message."""
        value = self.column(name)[int(row)].as_py()
        return "" if value is None else str(value)[:40]

    def locate(self, name: str, row: int | np.integer) -> dict[str, str]:
        """Return the fields `cell`, `place` and `title`, with which a message points at one cell."""
        return {"cell": self.cell(name, row), "place": self.place(row), "title": self.title}

    def take(self, rows: Ints) -> "Source":
        """Return the table with only these rows, each of which keeps its line number."""
        lines = rows + self.lines if isinstance(self.lines, int) else self.lines[rows]
        return replace(self, table=self.table.take(rows), lines=lines)

    def noting(self, *notes: str) -> "Source":
        """Return the table with more notes."""
        return replace(self, notes=(*self.notes, *notes))


def cautions_about(source: Source) -> list[Caution]:
    """Return a secondary table's cautions, worded so that they can stand among the notes on the data."""
    # The option that would name another encoding describes the data, and not this table.
    guess = "encoding {encoding}, which is a guess (save it as UTF-8)"
    cautions = [note for note in source.notes if isinstance(note, Caution)]
    cautions = [
        Caution(note.code, guess, **note.fields) if note.code == "encoding-guessed" else note for note in cautions
    ]
    return [Caution(note.code, "in {title}, {note}", title=source.title, note=note) for note in cautions]
