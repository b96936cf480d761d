"""The options that say how a table is read."""

import re
from typing import Annotated, Any, Self

from pydantic import field_validator, model_validator

from foreloom.api.options.base import Keywords, Option
from foreloom.api.options.shared import ConfigOption, FrameOption
from foreloom.api.options.values import Accepts, Length, MissingValues, Moments, TimeZone
from foreloom.core.errors import SettingError
from foreloom.core.settings import CommaSeparated, Names
from foreloom.tables.panel.roles import Roles
from foreloom.tables.parse.times.text_dates import DateOrder
from foreloom.tables.schema.keys import Named
from foreloom.tables.schema.read_options import Aggregate, Duplicates, Gaps, Reading, TimeFormat
from foreloom.tables.source import DecimalMark, Format

_NO_INPUTS = ("decompose",)
"""The commands that read only a table's target."""


class ColumnOptions(Keywords):
    """The role of each of a table's columns."""

    target: Annotated[Names, Option("The column to forecast. Several give one series each; '*' gives all.", "COL")] = ()
    time: Annotated[
        Names,
        Option("The time column, or a date and an hour. Found if not given. `time=none` takes the rows' order.", "COL"),
    ] = ()
    id: Annotated[Names, Option("The column that tells series apart. Several make a compound key.", "COL")] = ()
    known: Annotated[Names, Option("An input known in advance.", "COL", hidden_in=_NO_INPUTS)] = ()
    past: Annotated[
        Names | None,
        Option('A past-only input; "" for none. Default: the other number columns.', "COL", hidden_in=_NO_INPUTS),
    ] = None
    static: Annotated[
        Names | None, Option("An input that is constant in each series.", "COL", hidden_in=_NO_INPUTS)
    ] = None
    categorical: Annotated[Names, Option("An input whose numbers are codes.", "COL", hidden_in=_NO_INPUTS)] = ()
    open: Annotated[
        str | None, Option("A 1/0 column. Closed and absent rows are not learned or scored, and forecast as 0.", "COL")
    ] = None

    @field_validator("known", "past", "static")
    @classmethod
    def _without_blanks(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        """Drop blank names, because an empty string is how a command line says "none"."""
        return None if names is None else tuple(filter(None, names))


class ReadingOptions(Keywords):
    """How a file is read. A saved model reads later files as it did the first, unless these options are restated."""

    static_file: Annotated[
        Any, Option("A table of each series' attributes, joined on the ids.", "FILE", reads=True)
    ] = None
    sheet: Annotated[
        str | None,
        Accepts("str | int"),
        Option("A workbook's sheet, a zip's file or a JSON key, by name or by number from 1.", "NAME"),
    ] = None
    encoding: Annotated[str | None, Option("Such as gbk, cp1251 or shift-jis. Found if not given.", "NAME")] = None
    separator: Annotated[
        str | None, Option("What parts a text file's cells, such as ';' or tab. Found if not given.", "CHAR")
    ] = None
    header: Annotated[bool | None, Option("Whether a row names the columns.", flag="negatable")] = None
    decimal: Annotated[DecimalMark | None, Option("'.' or ',', where numbers such as 1.234 leave it open.", "MARK")] = (
        None
    )
    missing: Annotated[
        MissingValues, Option("A number or word that means no reading. none: no codes.", "[COL=]VALUE")
    ] = ()
    date_order: Annotated[DateOrder | None, Option("dmy, mdy or ymd, where the dates leave it open.", "ORDER")] = None
    duplicates: Annotated[
        Duplicates | None,
        Option("For rows of one time: their mean, sum or last, drop identical ones, or spread.", "HOW"),
    ] = None
    resumed: Annotated[Moments, Option("The rows really go on at this time, after a long gap.", "TIME")] = ()

    @field_validator("separator")
    @classmethod
    def _one_character(cls, text: str | None) -> str | None:
        text = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(text), text)
        if text is not None and (len(text) != 1 or not text.isascii() or text in '"\r\n'):
            template = "The separator cannot be {text!r}; give one character, such as ';', or tab or space."
            raise SettingError("bad-separator", template, text=text)
        return text

    @field_validator("missing")
    @classmethod
    def _one_value_each(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        """Split an entry such as -200,-999, which lists two codes, but not -99,9, which has a decimal comma."""
        lists = [
            entry.split(",") if re.fullmatch(r"-?[\d.]+(, ?(-[\d.]+|[\d.]{3,}))+", entry) else [entry]
            for entry in entries
        ]
        return tuple(value.strip() for values in lists for value in values)

    def restated(self, saved: Reading) -> Reading:
        """Return a model's way of reading, changed where these options say that a later file differs from the first."""
        given = {name: value for name, value in self.given(ReadingOptions).items() if value is not None}
        format = {name: value for name, value in given.items() if name in Format.model_fields}
        changes = {name: value for name, value in given.items() if name in Reading.model_fields}
        changes |= {"missing": saved.missing + self.missing, "resumed": saved.resumed + self.resumed}
        return saved.replace(format=saved.format.restating(**format), **changes)


class LaterTableOptions(ReadingOptions):
    """How a file is read for a model, which may also have a second table of known columns."""

    known_file: Annotated[
        Any,
        Option(
            "A second table of known columns, joined on time at any step or zone.",
            "FILE",
            reads=True,
            hidden_in=("future", "explain"),
        ),
    ] = None


class TableOptions(ConfigOption, FrameOption, ReadingOptions, ColumnOptions):
    """The options of every verb that reads a table for the first time."""

    time_format: Annotated[
        TimeFormat | None,
        Option(
            "What a time's numbers are: number, digits, excel, epoch-s, ...; or, for a year and a week, iso-weeks, "
            "mmwr-weeks, sunday-weeks or monday-weeks.",
            "KIND",
        ),
    ] = None
    timezone: Annotated[TimeZone | None, Option("The zone of the times, such as Europe/Berlin.", "ZONE")] = None
    freq: Annotated[
        str | None, Option("The step, such as 15min, 1h, 1d, B, 1w or 1mo. Inferred if not given.", "STEP")
    ] = None
    aggregate: Annotated[Aggregate | None, Option("Resample to `freq` by the mean, sum, last, min or max.", "HOW")] = (
        None
    )
    gaps: Annotated[
        Gaps | None, Option("interpolate (default), carry, or zero where absent rows mean none.", "HOW")
    ] = None
    closed: Annotated[
        str | None, Option("An exchange (XNYS) or country whose holidays have no rows, or none.", "PLACE")
    ] = None
    holidays: Annotated[
        str | None, Option("Add the public holidays of, say, US or DE-BY as inputs.", "COUNTRY", hidden_in=_NO_INPUTS)
    ] = None
    season: Annotated[
        Annotated[tuple[Length, ...], CommaSeparated] | None,
        Option(
            "Seasonal periods, in steps or as 1d,1w. Default: from the step.",
            "N[,N]",
            flag="text",
            hidden_in=_NO_INPUTS,
        ),
    ] = None

    @model_validator(mode="after")
    def _check_resampling(self) -> Self:
        if self.aggregate and not self.freq:
            raise SettingError("no-step", "`aggregate` needs the step to resample to; add one such as `freq=1h`.")
        if self.open and self.gaps == "zero":
            template = "`open` reads absent rows as closed, and `gaps=zero` as zeros; give one of them."
            raise SettingError("open-with-zero-gaps", template)
        return self

    @property
    def reading(self) -> Reading:
        """The choices that turn the file into rows."""
        format = Format(**self.model_dump(include=set(Format.model_fields)))
        return Reading(format=format, **self.model_dump(include=set(Reading.model_fields)))

    @property
    def named(self) -> Named:
        """The columns that the user has named."""
        inputs = (*(name for name, _ in self.roles.stated()), *filter(None, [self.open]))
        return Named(self.target, self.time, self.id, inputs)

    @property
    def roles(self) -> Roles:
        """The roles that the user has given to the inputs."""
        return Roles(self.known, self.past, self.static, self.categorical, self.holidays)
