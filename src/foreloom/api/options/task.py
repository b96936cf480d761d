"""The options of the verbs that fit a model: `fit`, `forecast`, `backtest` and `audit`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from foreloom.api.options.base import Option
from foreloom.api.options.config import CONFIG
from foreloom.api.options.report import ReportOptions
from foreloom.api.options.shared import (
    MOST_SAMPLES,
    ConfigOption,
    DeviceOption,
    DistributionOptions,
    ForecastFileOptions,
    FrameOption,
    IssuingOptions,
    ProgressOption,
    SeedOption,
    StatisticOptions,
)
from foreloom.api.options.table import LaterTableOptions, TableOptions
from foreloom.api.options.values import Accepts, Horizon, Length, Levels, Lookback, Moment, OutputPath, TimeZone
from foreloom.core.errors import SettingError
from foreloom.core.file_kinds import CHECKPOINT, MODEL
from foreloom.core.model import Spec
from foreloom.core.notice import Notice
from foreloom.core.settings import CommaSeparated
from foreloom.core.task import Cleaning, Metric
from foreloom.models.labels import Labelled, read_label
from foreloom.tables.panel.roles import Roles
from foreloom.tables.write.table_kinds import BACKTEST_FORECASTS, SCORES


def _check_model(model: object) -> object:
    model = read_label(model) if isinstance(model, str) else model
    if not isinstance(model.model if isinstance(model, Labelled) else model, str | Spec):
        template = "{model!r} is not a model; pass a name such as 'tft', or a spec such as fl.models.TFT()."
        raise SettingError("not-a-model", template, model=model)
    return model


def _labelled(models: object) -> object:
    """Turn a mapping of labels to models into a list."""
    if isinstance(models, Mapping):
        return [Labelled(str(label), model) for label, model in models.items()]
    return [models] if isinstance(models, Labelled) else models


def _each_once(steps: object) -> object:
    """Turn repeated options and lists with commas into one list."""
    listed = [steps] if isinstance(steps, str) else steps
    if not isinstance(listed, list | tuple):
        return steps
    return list(dict.fromkeys(filter(None, (step.strip() for each in listed for step in str(each).split(",")))))


def _split_colons(value: object) -> object:
    return value.split(":") if isinstance(value, str) else value


Model = Annotated[Any, BeforeValidator(_check_model), Accepts("str | Spec")]
_Models = Annotated[
    tuple[Model, ...],
    CommaSeparated,
    BeforeValidator(_labelled),
    Accepts("str | Spec | Sequence[str | Spec] | Mapping[str, str | Spec]"),
]
Split = Annotated[
    tuple[Annotated[float, Field(gt=0)], ...], BeforeValidator(_split_colons), Accepts("str | Sequence[float]")
]
_TaskHorizon = Annotated[
    Horizon, Option("How many steps to forecast, or how long (1d, 6w). 0: regression. Required.", "N")
]


class Options(DeviceOption, ProgressOption, SeedOption, IssuingOptions, TableOptions, LaterTableOptions):
    """The options of every verb that reads a table and fits a model."""

    horizon: _TaskHorizon
    gap: Annotated[
        Horizon, Option("Steps, or a duration (14h), between the origin and the first that is delivered.", "N")
    ] = 0
    issued: Annotated[
        str | None, Option("The known file's column of issue times. Only issues up to a cutoff are used.", "COL")
    ] = None
    known_timezone: Annotated[
        TimeZone | None, Option("The zone of the known file's times, if they name none. Default: the data's.", "ZONE")
    ] = None
    min: Annotated[float | None, Option("The lowest value that a forecast or quantile may take.", "VALUE")] = None
    max: Annotated[
        float | None, Option("The highest such value. Errors are then also given as a share of it.", "VALUE")
    ] = None
    metric: Annotated[
        Metric | None, Option("What auto and tune minimise: mae, rmse, mape, wape, mase, rmsse, sql, wql, ...", "NAME")
    ] = None
    quantiles: Annotated[Levels, Option("The quantiles to forecast.", "Q,Q", flag="text")] = (0.1, 0.5, 0.9)
    point: Annotated[
        Literal["median", "mean"],
        Option("What the forecast column holds: median, or mean, which slow sellers and hierarchies get.", "KIND"),
    ] = "median"
    hierarchy: Annotated[
        str | None,
        Field(min_length=1),
        Option(
            "Forecast every level so that they add up, as in 'state/region * purpose': / nests and * crosses.",
            "GROUPS",
            hidden_in=("tune", "audit"),
        ),
    ] = None
    lookback: Annotated[
        Lookback | None, Option("How many past steps a model reads, or how long. Default: from the data.", "N")
    ] = None
    clean: Annotated[
        tuple[Cleaning, ...],
        BeforeValidator(_each_once),
        Accepts("str | Sequence[str]"),
        Option("Applied to inputs only: zeros, clip, log or difference.", "STEP"),
    ] = ()
    budget: Annotated[
        float | None, Field(gt=0), Option("The seconds that each fit may take.", "SECONDS", saved=False)
    ] = None
    seeds: Annotated[
        int, Field(ge=1, le=100), Option("Fit with this many seeds, and give the mean and spread.", "N")
    ] = 1
    set: Annotated[
        dict[str, Any],
        Option("A model's setting, such as `set=width=64` or `set=tft.width=64`.", "NAME=VALUE", saved=False),
    ] = Field(default_factory=dict)
    tuned_until: Annotated[
        Moment | None, Option("The last time that the search which chose these settings saw.", flag="none")
    ] = None

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if "log" in self.clean and self.point == "mean":
            template = "A forecast made on logarithms is a median, not a mean; drop `point=mean` or the log."
            raise SettingError("mean-of-logarithms", template)
        if self.min is not None and self.max is not None and self.min >= self.max:
            template = "`min={min:g}` is not below `max={max:g}`; check the two bounds."
            raise SettingError("crossed-bounds", template, min=self.min, max=self.max)
        if self.known_file is None and (self.issued or self.known_timezone):
            template = "`{option}` describes a second table; give that with `known_file`."
            raise SettingError("no-known-file", template, option="issued" if self.issued else "known_timezone")
        names = ("gap", "hierarchy", "origin", "max_age", "total", "lead_time")
        ahead = [self._mention(name) for name in names if getattr(self, name)]
        if "difference" in self.clean:
            ahead.append(Notice("option", "`clean=difference`"))
        if self.regression and ahead:
            template = "`horizon=0` estimates each row by itself, so {option} means nothing; leave it out."
            raise SettingError("not-for-regression", template, option=ahead[0])
        return self

    @property
    def regression(self) -> bool:
        """Whether each row's target is estimated from that row's own inputs."""
        return self.horizon == 0

    @property
    def roles(self) -> Roles:
        return replace(super().roles, same_row=self.regression)

    def repeatable(self) -> dict[str, Any]:
        """Return the options that were given and that a model keeps, as a config holds them. A frame is not kept."""
        saved = {name for name, option in Options.declared().items() if option.saved and not option.reads}
        files = {name: getattr(self, name) for name in SAVED_FILES}
        paths = {name: str(file) for name, file in files.items() if isinstance(file, str | os.PathLike)}
        return self.model_dump(mode="json", include=self.model_fields_set & saved) | paths


SAVED_FILES = tuple(name for name, option in Options.declared().items() if option.saved and option.reads)
"""The names of the options that a model keeps and that hold the path of a table."""


class FitOptions(Options):
    """The options of `fit`."""

    model: Annotated[Model, Option("auto, ridge, tft, transformer-lstm, cnn-transformer, ...", "NAME")] = "auto"
    save: Annotated[OutputPath | None, Option("Write the fitted model here.", "MODEL", writes=MODEL)] = None
    save_config: Annotated[
        OutputPath | None, Option("Write the TOML config that repeats this fit.", "FILE", writes=CONFIG)
    ] = None
    checkpoint: Annotated[
        OutputPath | None,
        Option("Keep a network's training state here, and resume from it.", "FILE", writes=CHECKPOINT),
    ] = None


class ForecastOptions(ReportOptions, DistributionOptions, ForecastFileOptions, FitOptions):
    """The options of `forecast`."""


class ScoringOptions(ReportOptions):
    """Where a backtest's cutoffs lie, how its forecasts are scored, and where the results are written."""

    windows: Annotated[
        int | None,
        Field(ge=1),
        Option("How many rolling cutoffs. Default: enough for the last tenth of the data.", "N", hidden_in=("tune",)),
    ] = None
    step: Annotated[
        Length | None, Option("Steps, or a duration, between cutoffs. Default: the horizon, or 1 with `split`.", "N")
    ] = None
    units: Annotated[
        Literal["original", "standardised"],
        Option("The errors' units: original, or standardised by each series' training rows.", "UNITS"),
    ] = "original"
    intervals: Annotated[
        Literal["fixed", "adaptive"],
        Option("fixed, or adaptive to let them learn from each outcome.", "KIND", hidden_in=("tune", "audit")),
    ] = "fixed"
    adaptive_rate: Annotated[
        float, Field(gt=0, le=1), Option("How fast adaptive intervals learn.", "RATE", hidden_in=("tune", "audit"))
    ] = 0.005
    samples: Annotated[
        int | None,
        Field(ge=2, le=MOST_SAMPLES),
        Option("Score this many sample paths too: CRPS, energy and variogram.", "N", hidden_in=("tune", "audit")),
    ] = None
    out: Annotated[
        OutputPath | None,
        Option(
            "Write the forecasts here: .csv, .csv.gz, .parquet or .xlsx.",
            "FILE",
            writes=BACKTEST_FORECASTS,
            hidden_in=("audit",),
        ),
    ] = None
    scores: Annotated[
        OutputPath | None,
        Option("Write the scores here: .csv, .xlsx, .md or .tex.", "FILE", writes=SCORES, hidden_in=("audit",)),
    ] = None


class BacktestOptions(ScoringOptions, Options):
    """The options of a backtest that fits its models."""

    models: Annotated[
        _Models, Option("A model to test. Naive and seasonal naive are always added.", "[LABEL=]NAME", alias="model")
    ] = ("auto",)
    split: Annotated[
        Split | None,
        Option("Train, validate and test on these shares, scoring every test origin.", "7:2:1", flag="text"),
    ] = None
    refit: Annotated[bool, Option("Fit again at every cutoff.", flag="negatable", hidden_in=("tune",))] = False
    workers: Annotated[
        int | None,
        Field(ge=1),
        Option("Fit in this many local processes, which share the cores.", "N", hidden_in=("audit",)),
    ] = None
    ray: Annotated[str | None, Option("Fit on this Ray cluster.", "HOST:PORT", hidden_in=("audit",))] = None

    @field_validator("split")
    @classmethod
    def _two_or_three(cls, shares: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if shares is not None and len(shares) not in (2, 3):
            template = "A split has two or three parts, not {count}; write it as 9:1 or 7:2:1."
            raise SettingError("bad-split", template, count=len(shares))
        return shares


class FittedOptions(BacktestOptions):
    """The options of the verb `backtest`, which may be given a model that is fitted already."""

    horizon: _TaskHorizon = Field(default_factory=lambda: 1)
    """The model's own horizon replaces this placeholder, which a factory keeps out of the help."""
    fitted: Annotated[
        Any,
        Accepts("Model | str | PathLike[str]"),
        Option("Test this saved model as it is, on the rows that are new to it.", "MODEL", reads=True),
    ] = None


class ModelBacktestOptions(
    ScoringOptions,
    DeviceOption,
    ProgressOption,
    FrameOption,
    ConfigOption,
    StatisticOptions,
    IssuingOptions,
    LaterTableOptions,
):
    """The options that apply to a backtest of a fitted model. The model settles all the others."""


def gather_backtest(keywords: Mapping[str, Any], data: Any) -> BacktestOptions:
    """Return the options of the verb `backtest`, which are `FittedOptions` if they name a fitted model."""
    values = FittedOptions.merge(keywords)
    if "fitted" not in values:
        return BacktestOptions.gather(values, data, keywords.get("config"))
    options = FittedOptions.gather(values, data, keywords.get("config"))
    settled = options.model_fields_set - {"fitted", *ModelBacktestOptions.model_fields}
    if not options.set:
        settled.discard("set")
    if settled:
        template = "A model given as `fitted` is tested as it is, so {option} does not apply; leave it out."
        raise SettingError("settled-by-model", template, option=options._mention(min(settled)))
    return options


class AuditOptions(BacktestOptions):
    """The options of an `audit` of a table."""

    models: Annotated[
        _Models,
        Accepts("str | Spec"),
        Option("A model with a prefix. Default: ceemdan-ridge.", "NAME", alias="model", flag="text"),
    ] = ()

    @classmethod
    def gather(cls, keywords: Mapping[str, Any], *inputs: Any) -> Self:
        options = super().gather(keywords, *inputs)
        if len(options.models) > 1 or options.out:
            template = "audit takes one `model` and writes no forecasts; use backtest for those."
            raise SettingError("not-for-audit", template)
        return options.replace(models=options.models or ("ridge" if options.regression else "ceemdan-ridge"))
