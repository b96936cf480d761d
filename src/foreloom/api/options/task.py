"""The keywords of the verbs that fit. Each mirrors a command-line option and a line of a config file."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from foreloom.api.options.base import INPUT_FILES, Age, Horizon, Length, Moment, OutputPath, Seed, Total, length
from foreloom.api.options.config import CONFIG
from foreloom.api.options.report import ReportOptions
from foreloom.api.options.table import TableOptions
from foreloom.core.errors import SettingError
from foreloom.core.file_kinds import CHECKPOINT, MODEL
from foreloom.core.model import Progress, Spec
from foreloom.core.settings import CommaSeparated
from foreloom.core.task import MAX_LOOKBACK, Cleaning, Metric
from foreloom.models.labels import Labelled, read_label
from foreloom.tables.calendar.zones import check_zone
from foreloom.tables.panel.roles import Roles
from foreloom.tables.write.table_kinds import BACKTEST_FORECASTS, FORECASTS, SCORES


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
    lookback: Annotated[int | str, length(1, MAX_LOOKBACK)] | None = None
    clean: Annotated[tuple[Cleaning, ...], BeforeValidator(_each_once)] = ()
    budget: float | None = Field(None, gt=0)
    seed: Seed = 0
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
    save: Annotated[OutputPath | None, MODEL] = None
    save_config: Annotated[OutputPath | None, CONFIG] = None
    checkpoint: Annotated[OutputPath | None, CHECKPOINT] = None


class ForecastOptions(FitOptions, ReportOptions):
    future: Any = None
    out: Annotated[OutputPath | None, FORECASTS] = None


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
    out: Annotated[OutputPath | None, BACKTEST_FORECASTS] = None
    scores: Annotated[OutputPath | None, SCORES] = None
    workers: int | None = Field(None, ge=1)
    ray: str | None = None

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
