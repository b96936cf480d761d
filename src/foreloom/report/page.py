"""A report: what it holds, and its forms as one HTML file, a folder of figures and a notebook's output."""

import html
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import pyarrow as pa

from foreloom.core.file_kinds import REPORT
from foreloom.core.notice import Notice, worded
from foreloom.core.storage import replacing
from foreloom.report.charts.chart import Chart, save_charts
from foreloom.report.command_line import as_flag
from foreloom.report.text import cell, printable, shortened, text_width

if TYPE_CHECKING:
    from jinja2 import Environment

    from foreloom.report.diagnosis import Diagnosis

_LONGEST_CELL = 400
_UNBROKEN = re.compile(r"(--[a-z][a-z-]{0,20}|\d{4}-\d\d-\d\d)")
"""This matches options and dates, which should not wrap at their hyphens."""


class Fact(NamedTuple):
    """A figure that heads the page."""

    label: str
    value: str
    note: str = ""


class Table(NamedTuple):
    """A table whose cells have been written as text."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool] = ()
    """Whether each column is set to the right."""
    note: str = ""
    folded: bool = False

    @classmethod
    def of(
        cls,
        title: str,
        table: pa.Table,
        formats: Mapping[str, Callable[[Any], str]] | None = None,
        *,
        note: str = "",
        most: int = 60,
        folded: bool = False,
    ) -> Self:
        """Return the first rows of a table. `formats` says how to write the columns that need more than `cell`."""
        columns = [
            [shortened((formats or {}).get(name, _written)(value), _LONGEST_CELL) for value in column.to_pylist()]
            for name, column in zip(table.column_names, table[:most].columns, strict=True)
        ]
        numeric = [pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in table.schema.types]
        note = f"The first {most:,} of {len(table):,} rows. {note}".strip() if len(table) > most else note
        return cls(title, table.column_names, list(zip(*columns, strict=True)), numeric, note, folded)

    def lines(self) -> list[str]:
        """Return the table as a terminal shows it."""
        grid = [[printable(each) for each in row] for row in (self.header, *self.rows)]
        widths = [max(map(text_width, column)) for column in zip(*grid, strict=True)]

        def padded(text: str, width: int, numeric: bool) -> str:
            space = " " * (width - text_width(text))
            return space + text if numeric else text + space

        return ["  ".join(map(padded, row, widths, self.numeric)).rstrip() for row in grid]


def _written(value: object) -> str:
    return cell(value) if isinstance(value, str) else cell(value).removesuffix(" 00:00:00")


class Code(NamedTuple):
    """Text to copy, such as a command or a config file."""

    title: str
    text: str
    folded: bool = False


class Terms(NamedTuple):
    """A list of names, each with a line of text."""

    entries: Mapping[str, str]


class Notes(NamedTuple):
    """A list of sentences."""

    lines: Sequence[str]


Block = Chart | Table | Code | Terms | Notes | str


class Section(NamedTuple):
    """A heading and the blocks under it. A section without blocks is left out of the page."""

    title: str
    blocks: Sequence[Block]

    def laid_out(self) -> list[Block]:
        """Return the blocks. Charts of one plot go two to a row, and one without a partner takes the full width."""
        blocks: list[Block] = []
        for half, run in groupby(self.blocks, lambda each: isinstance(each, Chart) and len(each.plots) == 1):
            *paired, last = run
            alone = half and len(paired) % 2 == 0
            blocks += [*paired, replace(last, stacked=True) if alone and isinstance(last, Chart) else last]
        return blocks


@dataclass(frozen=True)
class Summary:
    """The answer, which heads the page and is all that a terminal or a notebook shows."""

    kind: str
    title: str
    answer: Sequence[str]
    facts: Sequence[Fact] = ()
    diagnoses: Sequence["Diagnosis"] | None = None
    """The faults that were found, or None where no check applies."""
    table: Table | None = None
    """A table that is shown beside the answer wherever the page's own sections are not."""

    def lines(self) -> list[str]:
        """Return the summary as a terminal shows it."""
        sentences = [*self.answer, *map(repr, self.diagnoses or ())]
        return [*(self.table.lines() if self.table else ()), *map(printable, sentences)]

    def html(self) -> str:
        """Return the summary as a notebook shows it."""
        return _templates().get_template("notebook.html").render(summary=self)


class Summarised(ABC):
    """A result that shows its answer in a notebook."""

    @abstractmethod
    def _answer(self) -> Summary: ...

    def _repr_html_(self) -> str:
        return self._answer().html()


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """One page, which can be saved as HTML or as a folder of figures."""

    summary: Summary
    source: str
    """The line that says which data was read."""
    sections: Sequence[Section]

    def __repr__(self) -> str:
        return "\n".join(self.summary.lines())

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{html.escape(self.html())}" style="width:100%;height:48rem;border:0"></iframe>'

    @property
    def charts(self) -> dict[str, Chart]:
        """The page's charts, by their names."""
        return {block.name: block for section in self.sections for block in section.blocks if isinstance(block, Chart)}

    def html(self) -> str:
        """Return one page with no script, which asks for nothing from anywhere."""
        sections = [section for section in self.sections if section.blocks]
        return (
            _templates().get_template("page.html").render(summary=self.summary, source=self.source, sections=sections)
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page as one HTML file."""
        with replacing(REPORT.check(path)) as scratch:
            scratch.write_text(self.html(), encoding="utf-8")

    def save_figures(self, folder: str | os.PathLike[str], format: str = "png") -> list[Path]:
        """Write each chart under its name, as "png", "svg" or "pdf". The folder is made if need be."""
        return save_charts(self.charts.values(), folder, format)


def _shown(value: object) -> object:
    """Return a value as a page shows it. Its readers use either front end, so options are spelled as flags."""
    return printable(worded(value, as_flag)) if type(value) is str or isinstance(value, Notice) else value


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("foreloom.report"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["around_unbroken"] = lambda text: _UNBROKEN.split(worded(text, as_flag))
    return environment
