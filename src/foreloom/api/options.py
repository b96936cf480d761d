"""The keywords of the verbs. Each mirrors a command-line option and a line of a config file."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from foreloom.core.errors import FileError, SettingError, suggest
from foreloom.core.model import Progress, Spec
from foreloom.core.settings import CommaSeparated, Names, Settings
from foreloom.core.storage import replacing
from foreloom.core.task import MAX_HORIZON, MAX_LOOKBACK, Cleaning
from foreloom.tables.dates import DateOrder
from foreloom.tables.keys import Named
from foreloom.tables.reading import Aggregate, Duplicates, Gaps, Reading, TimeFormat
from foreloom.tables.roles import Roles
from foreloom.tables.source import DecimalMark, Format, FrameKind
from foreloom.tables.zones import check_zone

OutputPath = Annotated[Path, AfterValidator(Path.expanduser)]


def _check_model(model: object) -> object:
    if not isinstance(model, str | Spec):
        raise SettingError(f"{model!r} is not a model; pass a name such as 'tft', or a spec such as fl.models.TFT().")
    return model


Model = Annotated[Any, BeforeValidator(_check_model)]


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
    holidays: str | None = None
    season: Annotated[tuple[Annotated[int, Field(ge=1, le=10**9)], ...], CommaSeparated] | None = None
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
        return Named(self.target, self.time, self.id, tuple(name for name, _ in self.roles.stated()))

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

    horizon: int = Field(ge=1, le=MAX_HORIZON)
    quantiles: Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], CommaSeparated] = Field(
        (0.1, 0.5, 0.9), min_length=1, max_length=199
    )
    point: Literal["median", "mean"] = "median"
    lookback: int | None = Field(None, ge=1, le=MAX_LOOKBACK)
    clean: Annotated[tuple[Cleaning, ...], BeforeValidator(_each_once)] = ()
    budget: float | None = Field(None, gt=0)
    seed: int = Field(0, ge=0, lt=2**63)
    device: str = "auto"
    set: dict[str, Any] = Field(default_factory=dict)
    tuned_until: str | None = None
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

    @field_validator("tuned_until", mode="before")
    @classmethod
    def _as_written(cls, time: object) -> object:
        """TOML reads an unquoted time as a date."""
        return str(time) if isinstance(time, date) else time

    def repeatable(self) -> dict[str, Any]:
        """The options that were given and that decide a fit's result, as a config holds them."""
        passing = {"budget", "device", "set", "frame", "progress", "static_file"}
        given = self.model_dump(mode="json", include=self.model_fields_set & set(Options.model_fields) - passing)
        is_file = isinstance(self.static_file, str | os.PathLike)
        return given | ({"static_file": str(self.static_file)} if is_file else {})


class FitOptions(Options):
    model: Model = "auto"
    save: OutputPath | None = None
    save_config: OutputPath | None = None
    checkpoint: OutputPath | None = None


class ForecastOptions(FitOptions):
    future: Any = None
    out: OutputPath | None = None


def _split_colons(value: object) -> object:
    return value.split(":") if isinstance(value, str) else value


class BacktestOptions(Options):
    models: Annotated[tuple[Model, ...], CommaSeparated] = ("auto",)
    windows: int | None = Field(None, ge=1)
    step: int | None = Field(None, ge=1, le=10**9)
    split: Annotated[tuple[Annotated[float, Field(gt=0)], ...], BeforeValidator(_split_colons)] | None = None
    refit: bool = False
    units: Literal["original", "standardised"] = "original"
    intervals: Literal["fixed", "adaptive"] = "fixed"
    adaptive_rate: float = Field(0.005, gt=0, le=1)
    out: OutputPath | None = None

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
