"""The keywords that say how a table is read. docs/data.md describes each."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, field_validator, model_validator

from foreloom.api.options.base import Keywords, Length, Moment
from foreloom.api.options.config import flattened, read_config
from foreloom.core.errors import SettingError, suggest
from foreloom.core.settings import CommaSeparated, Names
from foreloom.tables.calendar.zones import check_zone
from foreloom.tables.panel.roles import Roles
from foreloom.tables.parse.times.text_dates import DateOrder
from foreloom.tables.schema.keys import Named
from foreloom.tables.schema.read_options import Aggregate, Duplicates, Gaps, Reading, TimeFormat
from foreloom.tables.source import DecimalMark, Format, FrameKind


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


class TableOptions(Keywords):
    """What every verb that reads a table takes."""

    target: Names = ()
    time: Names = ()
    id: Names = ()
    known: Names = ()
    past: Names | None = None
    static: Names | None = None
    categorical: Names = ()
    static_file: Any = None
    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    header: bool | None = None
    decimal: DecimalMark | None = None
    missing: Names = ()
    date_order: DateOrder | None = None
    time_format: TimeFormat | None = None
    timezone: Annotated[str, AfterValidator(check_zone)] | None = None
    duplicates: Duplicates | None = None
    resumed: Annotated[tuple[Moment, ...], BeforeValidator(_as_list)] = ()
    freq: str | None = None
    aggregate: Aggregate | None = None
    gaps: Gaps | None = None
    closed: str | None = None
    open: str | None = None
    holidays: str | None = None
    season: Annotated[tuple[Length, ...], CommaSeparated] | None = None
    frame: FrameKind | None = None

    @field_validator("known", "past", "static")
    @classmethod
    def _without_blanks(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        """`--past ""` is how a command line says "none"."""
        return None if names is None else tuple(filter(None, names))

    @field_validator("separator")
    @classmethod
    def _one_character(cls, text: str | None) -> str | None:
        text = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(text), text)
        if text is not None and (len(text) != 1 or not text.isascii() or text in '"\r\n'):
            raise SettingError(f"The separator cannot be {text!r}; give one character, such as ';', or tab or space.")
        return text

    @field_validator("missing")
    @classmethod
    def _one_value_each(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        """-200,-999 lists two codes, where -99,9 is one."""
        lists = [
            entry.split(",") if re.fullmatch(r"-?[\d.]+(, ?(-[\d.]+|[\d.]{3,}))+", entry) else [entry]
            for entry in entries
        ]
        return tuple(value.strip() for values in lists for value in values)

    @model_validator(mode="after")
    def _with_a_step(self) -> Self:
        if self.aggregate and not self.freq:
            raise SettingError("--aggregate needs the step to resample to; add one such as --freq 1h.")
        if self.open and self.gaps == "zero":
            raise SettingError("--open reads absent rows as closed, and --gaps zero as zeros; give one of them.")
        return self

    @classmethod
    def gather(cls, keywords: Mapping[str, Any], data: Any = None) -> Self:
        """From a verb's keywords, laid over those of the `config` among them. None counts as not given.

        No output among them may replace `data`.
        """
        given = cls._respelled({name: value for name, value in keywords.items() if value is not None})
        config = cls._respelled(read_config(given.pop("config", {})))
        unused = _for_other_verbs() - set(cls.model_fields) if config else set()
        values = {name: value for name, value in config.items() if name not in unused} | given
        if "set" in cls.model_fields:
            values["set"] = flattened(config.get("set", {})) | flattened(given.get("set", {}))
        options = cls(**values)
        options.check_paths(data, keywords.get("config"))
        return options

    @classmethod
    def _respelled(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name.replace("-", "_"): value for name, value in values.items()}

    @property
    def reading(self) -> Reading:
        format = Format(**self.model_dump(include=set(Format.model_fields)))
        return Reading(format=format, **self.model_dump(include=set(Reading.model_fields)))

    @property
    def named(self) -> Named:
        inputs = (*(name for name, _ in self.roles.stated()), *filter(None, [self.open]))
        return Named(self.target, self.time, self.id, inputs)

    @property
    def roles(self) -> Roles:
        return Roles(self.known, self.past, self.static, self.categorical, self.holidays)


def _for_other_verbs() -> set[str]:
    """A fit's or a search's config serves every verb, which passes over the parts that it has no use for."""
    from foreloom.api.options.task import Options

    return {"space", "model", *Options.model_fields}


RESTATABLE = ("sheet", "encoding", "separator", "header", "decimal", "missing", "date_order", "duplicates", "resumed")


def restated(saved: Reading, keywords: Mapping[str, Any]) -> Reading:
    """A model's reading, changed in the ways that a later file may differ from the first."""
    if unknown := [name for name in keywords if name not in RESTATABLE]:
        raise SettingError(f"A forecast from a model has no option {unknown[0]!r}; {suggest(unknown[0], RESTATABLE)}")
    changes = TableOptions(**keywords).model_dump(include=set(keywords))
    format = {name: changes.pop(name) for name in Format.model_fields if name in changes}
    missing = (*saved.missing, *changes.pop("missing", ()))
    resumed = (*saved.resumed, *changes.pop("resumed", ()))
    return saved.replace(format=saved.format.restating(**format), missing=missing, resumed=resumed, **changes)
