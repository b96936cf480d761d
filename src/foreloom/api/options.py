"""The keywords of the verbs. Each mirrors a command-line option and a line of a config file."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date, time, timedelta
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from foreloom.api.report_options import ReportOptions
from foreloom.core.errors import FileError, SettingError, suggest
from foreloom.core.model import Progress, Spec
from foreloom.core.settings import CommaSeparated, Names, OneOrMany, Settings
from foreloom.core.storage import replacing
from foreloom.core.task import MAX_HORIZON, MAX_LOOKBACK, Cleaning, Metric
from foreloom.models.labels import Labelled, read_label
from foreloom.tables.dates import DateOrder
from foreloom.tables.durations import parse_duration
from foreloom.tables.keys import Named
from foreloom.tables.reading import Aggregate, Duplicates, Gaps, Reading, TimeFormat
from foreloom.tables.roles import Roles
from foreloom.tables.source import DecimalMark, Format, FrameKind
from foreloom.tables.zones import check_zone

INPUT_FILES = ("static_file", "known_file")

OutputPath = Annotated[Path, AfterValidator(Path.expanduser)]


def _check_model(model: object) -> object:
    model = read_label(model) if isinstance(model, str) else model
    if not isinstance(model.model if isinstance(model, Labelled) else model, str | Spec):
        raise SettingError(f"{model!r} is not a model; pass a name such as 'tft', or a spec such as fl.models.TFT().")
    return model


Model = Annotated[Any, BeforeValidator(_check_model)]


def _labelled(models: object) -> object:
    """A mapping gives each model a label."""
    if isinstance(models, Mapping):
        return [Labelled(str(label), model) for label, model in models.items()]
    return [models] if isinstance(models, Labelled) else models


def _length(least: int, most: int) -> BeforeValidator:
    """A number of steps, or a duration, which only the table's calendar can turn into one."""

    def check(value: object, about: ValidationInfo) -> int | str:
        if isinstance(value, timedelta):
            value = f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if not (isinstance(value, Integral) or re.fullmatch(r"\s*[+-]?\d{1,18}\s*", str(value))):
            parse_duration(str(value), str(about.field_name))
            return str(value).strip()
        if not least <= (steps := int(str(value)) if not isinstance(value, bool) else -1) <= most:
            raise SettingError(
                f"The option {about.field_name!r} cannot be {value}: it should be from {least} to {most:,} steps."
            )
        return steps

    return BeforeValidator(check)


def _as_written(moment: object) -> object:
    """TOML reads an unquoted time as a date."""
    return str(moment) if isinstance(moment, date | time) or type(moment).__name__ == "datetime64" else moment


Horizon = Annotated[int | str, _length(0, MAX_HORIZON)]
Length = Annotated[int | str, _length(1, 10**9)]
Age = Annotated[int | str, _length(0, 10**9)]
Moment = Annotated[str, BeforeValidator(_as_written)]
Total = Annotated[tuple[str, ...], OneOrMany]


class TableOptions(Settings):
    """What every verb that reads a table takes. docs/data.md describes each."""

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
    def _title(cls) -> str:
        return "option"

    @classmethod
    def gather(cls, keywords: Mapping[str, Any]) -> Self:
        """From a verb's keywords, laid over those of the `config` among them. None counts as not given.

        A fit's or a search's config serves the other verbs too, which pass over the parts they have no use for.
        """
        given = cls._respelled({name: value for name, value in keywords.items() if value is not None})
        config = cls._respelled(read_config(given.pop("config", {})))
        unused = {"space", *Options.model_fields, "model"} - set(cls.model_fields)
        values = {name: value for name, value in config.items() if name not in unused} | given
        if "set" in cls.model_fields:
            values["set"] = _flattened(config.get("set", {})) | _flattened(given.get("set", {}))
        return cls(**values)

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


_RESTATABLE = ("sheet", "encoding", "separator", "header", "decimal", "missing", "date_order", "duplicates")


def restated(saved: Reading, keywords: Mapping[str, Any]) -> Reading:
    """A model's reading, changed in the ways that a later file may differ from the first."""
    if unknown := [name for name in keywords if name not in _RESTATABLE]:
        raise SettingError(f"A forecast from a model has no option {unknown[0]!r}; {suggest(unknown[0], _RESTATABLE)}")
    changes = TableOptions(**keywords).model_dump(include=set(keywords))
    format = {name: changes.pop(name) for name in Format.model_fields if name in changes}
    if "sheet" in format or "encoding" in format:
        format = {"sheet": None, "encoding": None, "remembered": False} | format
    missing = (*saved.missing, *changes.pop("missing", ()))
    return saved.replace(format=saved.format.replace(**format), missing=missing, **changes)


def _each_once(steps: object) -> object:
    """Repeated options and lists with commas, as one list."""
    listed = [steps] if isinstance(steps, str) else steps
    if not isinstance(listed, list | tuple):
        return steps
    return list(dict.fromkeys(filter(None, (step.strip() for each in listed for step in str(each).split(",")))))


class Options(TableOptions):
    """What every verb that reads a table and fits a model takes. docs/reference.md describes each."""

    horizon: Horizon
    gap: Horizon = 0
    origin: Moment | None = None
    max_age: Age | None = None
    known_file: Any = None
    issued: str | None = None
    known_timezone: Annotated[str, AfterValidator(check_zone)] | None = None
    min: float | None = None
    max: float | None = None
    metric: Metric | None = None
    total: Total = ()
    seeds: int = Field(1, ge=1, le=100)
    quantiles: Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], CommaSeparated] = Field(
        (0.1, 0.5, 0.9), min_length=1, max_length=199
    )
    point: Literal["median", "mean"] = "median"
    lookback: Annotated[int | str, _length(1, MAX_LOOKBACK)] | None = None
    clean: Annotated[tuple[Cleaning, ...], BeforeValidator(_each_once)] = ()
    budget: float | None = Field(None, gt=0)
    seed: int = Field(0, ge=0, lt=2**63)
    device: str = "auto"
    set: dict[str, Any] = Field(default_factory=dict)
    tuned_until: Moment | None = None
    """The last time that the search which chose these settings saw."""
    progress: Callable[[Progress], None] | None = None

    @field_validator("quantiles")
    @classmethod
    def _ascending(cls, levels: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted({round(level, 10) for level in levels}))

    @model_validator(mode="after")
    def _log_keeps_medians(self) -> Self:
        if "log" in self.clean and self.point == "mean":
            raise SettingError("A forecast made on logarithms is a median, not a mean; drop --point mean or the log.")
        return self

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise SettingError(f"--min {self.min:g} is not below --max {self.max:g}; check the two bounds.")
        if self.known_file is None and (self.issued or self.known_timezone):
            option = "--issued" if self.issued else "--known-timezone"
            raise SettingError(f"{option} describes a second table; give that with --known-file.")
        ahead = {f"--{name.replace('_', '-')}": getattr(self, name) for name in ("gap", "origin", "max_age", "total")}
        ahead["--clean difference"] = "difference" in self.clean
        if self.regression and (given := [option for option, value in ahead.items() if value]):
            raise SettingError(f"--horizon 0 estimates each row by itself, so {given[0]} means nothing; leave it out.")
        return self

    @property
    def regression(self) -> bool:
        return self.horizon == 0

    @property
    def roles(self) -> Roles:
        return replace(super().roles, same_row=self.regression)

    def repeatable(self) -> dict[str, Any]:
        """The options that were given and that decide a fit's result, as a config holds them."""
        passing = {"budget", "device", "set", "frame", "progress", *INPUT_FILES}
        given = self.model_dump(mode="json", include=self.model_fields_set & set(Options.model_fields) - passing)
        files = {name: getattr(self, name) for name in INPUT_FILES}
        return given | {name: str(file) for name, file in files.items() if isinstance(file, str | os.PathLike)}


class FitOptions(Options):
    model: Model = "auto"
    save: OutputPath | None = None
    save_config: OutputPath | None = None
    checkpoint: OutputPath | None = None


class ForecastOptions(FitOptions, ReportOptions):
    future: Any = None
    out: OutputPath | None = None


def _split_colons(value: object) -> object:
    return value.split(":") if isinstance(value, str) else value


class BacktestOptions(Options, ReportOptions):
    models: Annotated[tuple[Model, ...], CommaSeparated, BeforeValidator(_labelled)] = ("auto",)
    windows: int | None = Field(None, ge=1)
    step: Length | None = None
    split: Annotated[tuple[Annotated[float, Field(gt=0)], ...], BeforeValidator(_split_colons)] | None = None
    refit: bool = False
    units: Literal["original", "standardised"] = "original"
    intervals: Literal["fixed", "adaptive"] = "fixed"
    adaptive_rate: float = Field(0.005, gt=0, le=1)
    out: OutputPath | None = None
    scores: OutputPath | None = None

    @field_validator("split")
    @classmethod
    def _two_or_three(cls, shares: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if shares is not None and len(shares) not in (2, 3):
            raise SettingError(f"A split has two or three parts, not {len(shares)}; write it as 9:1 or 7:2:1.")
        return shares

    @classmethod
    def _respelled(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """A fit's config names one `model`, and serves a backtest too."""
        return {"models" if name == "model" else name: value for name, value in super()._respelled(values).items()}


def _flattened(settings: object, scope: str = "") -> dict[str, Any]:
    """TOML reads `tft.width = 64` as a table inside a table."""
    if not isinstance(settings, Mapping):
        raise SettingError(f"The option 'set' cannot be {settings!r}; pass names and values, such as {{'width': 64}}.")
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= _flattened(value, f"{scope}{name}.") if isinstance(value, Mapping) else {f"{scope}{name}": value}
    return flat


def write_config(config: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    import tomli_w

    with replacing(Path(path).expanduser()) as scratch:
        scratch.write_text(tomli_w.dumps(config), encoding="utf-8")


def read_config(config: Mapping[str, Any] | str | os.PathLike[str]) -> dict[str, Any]:
    if isinstance(config, Mapping):
        return dict(config)
    try:
        return tomllib.loads(Path(config).expanduser().read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise FileError(f"Cannot read the config {str(config)!r} ({reason}); check the path and the TOML.") from None
