# Written by tools/generate_options.py from the declarations in api/options. Do not edit.
# ruff: noqa: E501

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from datetime import time as TimeOfDay
from os import PathLike
from typing import Any, Literal, TypedDict

from numpy import datetime64
from optuna.samplers import BaseSampler

from foreloom.api.model import Model
from foreloom.core.model import Progress, Spec

class LaterTableKeywords(TypedDict, total=False):
    static_file: Any
    """A table of each series' attributes, joined on the ids."""
    sheet: str | int | None
    """A workbook's sheet, a zip's file or a JSON key, by name or by number from 1."""
    encoding: str | None
    """Such as gbk, cp1251 or shift-jis. Found if not given."""
    separator: str | None
    """What parts a text file's cells, such as ';' or tab. Found if not given."""
    header: bool | None
    """Whether a row names the columns."""
    decimal: Literal[".", ","] | None
    """'.' or ',', where numbers such as 1.234 leave it open."""
    missing: str | float | Sequence[str | float] | None
    """A number or word that means no reading. none: no codes."""
    date_order: Literal["ymd", "dmy", "mdy"] | None
    """dmy, mdy or ymd, where the dates leave it open."""
    duplicates: Literal["mean", "sum", "last", "drop", "spread"] | None
    """For rows of one time: their mean, sum or last, drop identical ones, or spread."""
    resumed: str | int | date | TimeOfDay | datetime64 | Sequence[str | int | date | TimeOfDay | datetime64] | None
    """The rows really go on at this time, after a long gap."""
    known_file: Any
    """A second table of known columns, joined on time at any step or zone."""

class UpdateKeywords(LaterTableKeywords, total=False):
    progress: Callable[[Progress], object] | None
    """A function that is called as the work goes on."""

class PlotKeywords(LaterTableKeywords, total=False):
    horizon: int | str | timedelta | None
    """Forecast fewer steps than the model was fitted for."""
    origin: str | int | date | TimeOfDay | datetime64 | None
    """When the forecast is issued: a time, a time of day, or now. It sees earlier rows."""
    max_age: int | str | timedelta | None
    """Refuse data that ends more steps, or longer (2h), before the origin or now."""
    total: str | Sequence[str] | None
    """Give sums: by day, week, month, a duration (15min, 10d) or horizon; by a column; or all."""
    lead_time: int | str | timedelta | None
    """Give each series' sum over its first steps: a number, a duration (10d) or a static column."""
    total_as: Literal["sum", "mean", "hours"] | None
    """What a total is: sum, mean, or hours to multiply each step by its length, as from kW to kWh. Default: sum."""

class SampleKeywords(PlotKeywords, total=False):
    out: str | PathLike[str] | None
    """Write the forecasts here: .csv, .csv.gz, .parquet or .xlsx."""
    frame: Literal["pandas", "polars", "arrow"] | None
    """The kind of frame to return. Default: the data's."""

class PredictKeywords(SampleKeywords, total=False):
    quantiles: str | float | Iterable[float] | None
    """The quantiles to forecast. Default: the fit's."""
    point: Literal["median", "mean"] | None
    """What the forecast column holds: median or mean. Default: the fit's."""
    above: float | Sequence[float] | None
    """Add a column with the chance of exceeding this value."""
    samples: int | None
    """Give this many joint sample paths, not quantiles."""
    progress: Callable[[Progress], object] | None
    """A function that is called as the work goes on."""
    seed: int | None
    """The seed of the paths, and so of totals. Default: the fit's."""
    update: bool | None
    """First learn from the new rows, and recalibrate."""
    save: str | PathLike[str] | None
    """Write the updated model here. It may be the one that was loaded."""

class FutureKeywords(LaterTableKeywords, total=False):
    horizon: int | str | timedelta | None
    """Forecast fewer steps than the model was fitted for."""
    origin: str | int | date | TimeOfDay | datetime64 | None
    """When the forecast is issued: a time, a time of day, or now. It sees earlier rows."""
    frame: Literal["pandas", "polars", "arrow"] | None
    """The kind of frame to return. Default: the data's."""
    shared: bool | None
    """Leave out the ids, for one plan for all series."""
    out: str | PathLike[str] | None
    """Write the table here: .csv, .parquet or .xlsx."""

class ExplainKeywords(UpdateKeywords, total=False):
    seed: int | None
    """The seed of every random choice. Default: 0."""
    figures: str | PathLike[str] | None
    """Save every figure in this folder."""
    figure_format: Literal["png", "svg", "pdf"] | None
    """The format of figures=: png, svg or pdf. Default: png."""
    frame: Literal["pandas", "polars", "arrow"] | None
    """The kind of frame to return. Default: the data's."""
    table: Literal["importance", "influence", "selection", "attention", "lags", "regimes"] | None
    """Which table to give: importance, influence, or a TFT's selection, attention, lags or regimes. Default: importance."""
    rows: Literal["auto", "new", "refit", "all"] | None
    """Test on the new rows, on the last ones after a refit, or on all. Default: auto."""
    windows: int | None
    """How many windows to test on. Default: what the budget allows, up to 1,536."""
    budget: float | None
    """The seconds for any refit and the tests. Default: 60, after a full refit."""
    out: str | PathLike[str] | None
    """Write the table here: .csv, .csv.gz, .parquet or .xlsx."""

class ModelBacktestKeywords(UpdateKeywords, total=False):
    origin: str | int | date | TimeOfDay | datetime64 | None
    """When the forecast is issued: a time, a time of day, or now. It sees earlier rows."""
    max_age: int | str | timedelta | None
    """Refuse data that ends more steps, or longer (2h), before the origin or now."""
    total: str | Sequence[str] | None
    """Give sums: by day, week, month, a duration (15min, 10d) or horizon; by a column; or all."""
    lead_time: int | str | timedelta | None
    """Give each series' sum over its first steps: a number, a duration (10d) or a static column."""
    total_as: Literal["sum", "mean", "hours"] | None
    """What a total is: sum, mean, or hours to multiply each step by its length, as from kW to kWh. Default: sum."""
    quantiles: str | float | Iterable[float] | None
    """The quantiles to forecast. Default: the fit's."""
    point: Literal["median", "mean"] | None
    """What the forecast column holds: median or mean. Default: the fit's."""
    config: str | PathLike[str] | Mapping[str, Any] | None
    """A TOML file of options. Those given here win."""
    frame: Literal["pandas", "polars", "arrow"] | None
    """The kind of frame to return. Default: the data's."""
    device: str | None
    """auto (a CUDA GPU if there is one), cpu, cuda:1, ... Default: auto."""
    figures: str | PathLike[str] | None
    """Save every figure in this folder."""
    figure_format: Literal["png", "svg", "pdf"] | None
    """The format of figures=: png, svg or pdf. Default: png."""
    report: str | PathLike[str] | None
    """Write the answer and its evidence here, as one page that opens offline."""
    windows: int | None
    """How many rolling cutoffs. Default: enough for the last tenth of the data."""
    step: int | str | timedelta | None
    """Steps, or a duration, between cutoffs. Default: the horizon, or 1 with split=."""
    units: Literal["original", "standardised"] | None
    """The errors' units: original, or standardised by each series' training rows. Default: original."""
    intervals: Literal["fixed", "adaptive"] | None
    """fixed, or adaptive to let them learn from each outcome. Default: fixed."""
    adaptive_rate: float | None
    """How fast adaptive intervals learn. Default: 0.005."""
    samples: int | None
    """Score this many sample paths too: CRPS, energy and variogram."""
    out: str | PathLike[str] | None
    """Write the forecasts here: .csv, .csv.gz, .parquet or .xlsx."""
    scores: str | PathLike[str] | None
    """Write the scores here: .csv, .xlsx, .md or .tex."""

class FeatureAuditKeywords(TypedDict, total=False):
    seed: int | None
    """The seed of every random choice. Default: 0."""
    time: str | None
    """The column that orders the rows, and that is never changed."""
    id: str | Sequence[str] | None
    """The columns that tell series apart, and that are never changed."""

class TableKeywords(TypedDict, total=False):
    target: str | Sequence[str] | None
    """The column to forecast. Several give one series each; '*' gives all."""
    time: str | Sequence[str] | None
    """The time column, or a date and an hour. Found if not given. time='none' takes the rows' order."""
    id: str | Sequence[str] | None
    """The column that tells series apart. Several make a compound key."""
    known: str | Sequence[str] | None
    """An input known in advance."""
    past: str | Sequence[str] | None
    """A past-only input; "" for none. Default: the other number columns."""
    static: str | Sequence[str] | None
    """An input that is constant in each series."""
    categorical: str | Sequence[str] | None
    """An input whose numbers are codes."""
    open: str | None
    """A 1/0 column. Closed and absent rows are not learned or scored, and forecast as 0."""
    static_file: Any
    """A table of each series' attributes, joined on the ids."""
    sheet: str | int | None
    """A workbook's sheet, a zip's file or a JSON key, by name or by number from 1."""
    encoding: str | None
    """Such as gbk, cp1251 or shift-jis. Found if not given."""
    separator: str | None
    """What parts a text file's cells, such as ';' or tab. Found if not given."""
    header: bool | None
    """Whether a row names the columns."""
    decimal: Literal[".", ","] | None
    """'.' or ',', where numbers such as 1.234 leave it open."""
    missing: str | float | Sequence[str | float] | None
    """A number or word that means no reading. none: no codes."""
    date_order: Literal["ymd", "dmy", "mdy"] | None
    """dmy, mdy or ymd, where the dates leave it open."""
    duplicates: Literal["mean", "sum", "last", "drop", "spread"] | None
    """For rows of one time: their mean, sum or last, drop identical ones, or spread."""
    resumed: str | int | date | TimeOfDay | datetime64 | Sequence[str | int | date | TimeOfDay | datetime64] | None
    """The rows really go on at this time, after a long gap."""
    frame: Literal["pandas", "polars", "arrow"] | None
    """The kind of frame to return. Default: the data's."""
    config: str | PathLike[str] | Mapping[str, Any] | None
    """A TOML file of options. Those given here win."""
    time_format: (
        Literal[
            "number",
            "digits",
            "yymmdd",
            "ddmmyyyy",
            "mmddyyyy",
            "yyyyddd",
            "yyyyq",
            "years",
            "mid-months",
            "decimal-years",
            "excel",
            "epoch-s",
            "epoch-ms",
            "epoch-us",
            "epoch-ns",
            "iso-weeks",
            "mmwr-weeks",
            "sunday-weeks",
            "monday-weeks",
            "jan1-sunday-weeks",
            "jan1-monday-weeks",
        ]
        | None
    )
    """What a time's numbers are: number, digits, excel, epoch-s, ...; or, for a year and a week, iso-weeks, mmwr-weeks, sunday-weeks or monday-weeks."""
    timezone: str | None
    """The zone of the times, such as Europe/Berlin."""
    freq: str | None
    """The step, such as 15min, 1h, 1d, B, 1w or 1mo. Inferred if not given."""
    aggregate: Literal["mean", "sum", "last", "min", "max"] | None
    """Resample to freq= by the mean, sum, last, min or max."""
    gaps: Literal["interpolate", "carry", "zero"] | None
    """interpolate (default), carry, or zero where absent rows mean none."""
    closed: str | None
    """An exchange (XNYS) or country whose holidays have no rows, or none."""
    holidays: str | None
    """Add the public holidays of, say, US or DE-BY as inputs."""
    season: int | str | timedelta | Sequence[int | str | timedelta] | None
    """Seasonal periods, in steps or as 1d,1w. Default: from the step."""

class InspectKeywords(TableKeywords, total=False):
    figures: str | PathLike[str] | None
    """Save every figure in this folder."""
    figure_format: Literal["png", "svg", "pdf"] | None
    """The format of figures=: png, svg or pdf. Default: png."""
    report: str | PathLike[str] | None
    """Write the answer and its evidence here, as one page that opens offline."""
    horizon: int | str | timedelta | None
    """The horizon of the suggested command. Default: one season."""
    out: str | PathLike[str] | None
    """Write each series' span, gaps and outliers here."""
    figure: str | PathLike[str] | None
    """Draw the series, its distribution and autocorrelation: .png, .svg or .pdf."""

class DecomposeKeywords(TableKeywords, total=False):
    figures: str | PathLike[str] | None
    """Save every figure in this folder."""
    figure_format: Literal["png", "svg", "pdf"] | None
    """The format of figures=: png, svg or pdf. Default: png."""
    report: str | PathLike[str] | None
    """Write the answer and its evidence here, as one page that opens offline."""
    seed: int | None
    """The seed of every random choice. Default: 0."""
    progress: Callable[[Progress], object] | None
    """A function that is called as the work goes on."""
    method: str | None
    """ceemdan, eemd, emd or vmd. Default: ceemdan."""
    causal: int | None
    """Decompose afresh the window that ends at each step, seeing nothing later."""
    set: Mapping[str, Any] | None
    """A setting of the method, such as set={'trials': 20} or set={'modes': 5}."""
    workers: int | None
    """How many threads. Default: one for each core."""
    out: str | PathLike[str] | None
    """Write the components here."""
    figure: str | PathLike[str] | None
    """Draw the first series' components here: .png, .svg or .pdf."""

class TaskKeywords(TableKeywords, total=False):
    known_file: Any
    """A second table of known columns, joined on time at any step or zone."""
    origin: str | int | date | TimeOfDay | datetime64 | None
    """When the forecast is issued: a time, a time of day, or now. It sees earlier rows."""
    max_age: int | str | timedelta | None
    """Refuse data that ends more steps, or longer (2h), before the origin or now."""
    total: str | Sequence[str] | None
    """Give sums: by day, week, month, a duration (15min, 10d) or horizon; by a column; or all."""
    lead_time: int | str | timedelta | None
    """Give each series' sum over its first steps: a number, a duration (10d) or a static column."""
    total_as: Literal["sum", "mean", "hours"] | None
    """What a total is: sum, mean, or hours to multiply each step by its length, as from kW to kWh. Default: sum."""
    seed: int | None
    """The seed of every random choice. Default: 0."""
    progress: Callable[[Progress], object] | None
    """A function that is called as the work goes on."""
    device: str | None
    """auto (a CUDA GPU if there is one), cpu, cuda:1, ... Default: auto."""
    horizon: int | str | timedelta | None
    """How many steps to forecast, or how long (1d, 6w). 0: regression. Required."""
    gap: int | str | timedelta | None
    """Steps, or a duration (14h), between the origin and the first that is delivered. Default: 0."""
    issued: str | None
    """The known file's column of issue times. Only issues up to a cutoff are used."""
    known_timezone: str | None
    """The zone of the known file's times, if they name none. Default: the data's."""
    min: float | None
    """The lowest value that a forecast or quantile may take."""
    max: float | None
    """The highest such value. Errors are then also given as a share of it."""
    metric: Literal["mae", "mse", "rmse", "r2", "mape", "wape", "mase", "rmsse", "sql", "wql"] | None
    """What auto and tune minimise: mae, rmse, mape, wape, mase, rmsse, sql, wql, ..."""
    quantiles: str | float | Iterable[float] | None
    """The quantiles to forecast. Default: 0.1,0.5,0.9."""
    point: Literal["median", "mean"] | None
    """What the forecast column holds: median, or mean, which slow sellers and hierarchies get. Default: median."""
    hierarchy: str | None
    """Forecast every level so that they add up, as in 'state/region * purpose': / nests and * crosses."""
    lookback: int | str | timedelta | None
    """How many past steps a model reads, or how long. Default: from the data."""
    clean: str | Sequence[str] | None
    """Applied to inputs only: zeros, clip, log or difference."""
    budget: float | None
    """The seconds that each fit may take."""
    seeds: int | None
    """Fit with this many seeds, and give the mean and spread. Default: 1."""
    set: Mapping[str, Any] | None
    """A model's setting, such as set={'width': 64} or set={'tft.width': 64}."""
    tuned_until: str | int | date | TimeOfDay | datetime64 | None
    """The last time that the search which chose these settings saw."""

class FitKeywords(TaskKeywords, total=False):
    model: str | Spec | None
    """auto, ridge, tft, transformer-lstm, cnn-transformer, ... Default: auto."""
    save: str | PathLike[str] | None
    """Write the fitted model here."""
    save_config: str | PathLike[str] | None
    """Write the TOML config that repeats this fit."""
    checkpoint: str | PathLike[str] | None
    """Keep a network's training state here, and resume from it."""

class ForecastKeywords(FitKeywords, total=False):
    future: Any
    """Times and known columns of the steps to forecast; ids and scenario if wanted."""
    out: str | PathLike[str] | None
    """Write the forecasts here: .csv, .csv.gz, .parquet or .xlsx."""
    above: float | Sequence[float] | None
    """Add a column with the chance of exceeding this value."""
    samples: int | None
    """Give this many joint sample paths, not quantiles."""
    figures: str | PathLike[str] | None
    """Save every figure in this folder."""
    figure_format: Literal["png", "svg", "pdf"] | None
    """The format of figures=: png, svg or pdf. Default: png."""
    report: str | PathLike[str] | None
    """Write the answer and its evidence here, as one page that opens offline."""

class BacktestKeywords(TaskKeywords, total=False):
    figures: str | PathLike[str] | None
    """Save every figure in this folder."""
    figure_format: Literal["png", "svg", "pdf"] | None
    """The format of figures=: png, svg or pdf. Default: png."""
    report: str | PathLike[str] | None
    """Write the answer and its evidence here, as one page that opens offline."""
    windows: int | None
    """How many rolling cutoffs. Default: enough for the last tenth of the data."""
    step: int | str | timedelta | None
    """Steps, or a duration, between cutoffs. Default: the horizon, or 1 with split=."""
    units: Literal["original", "standardised"] | None
    """The errors' units: original, or standardised by each series' training rows. Default: original."""
    intervals: Literal["fixed", "adaptive"] | None
    """fixed, or adaptive to let them learn from each outcome. Default: fixed."""
    adaptive_rate: float | None
    """How fast adaptive intervals learn. Default: 0.005."""
    samples: int | None
    """Score this many sample paths too: CRPS, energy and variogram."""
    out: str | PathLike[str] | None
    """Write the forecasts here: .csv, .csv.gz, .parquet or .xlsx."""
    scores: str | PathLike[str] | None
    """Write the scores here: .csv, .xlsx, .md or .tex."""
    model: str | Spec | Sequence[str | Spec] | Mapping[str, str | Spec] | None
    """A model to test. Naive and seasonal naive are always added. Default: auto."""
    models: str | Spec | Sequence[str | Spec] | Mapping[str, str | Spec] | None
    """A model to test. Naive and seasonal naive are always added. Default: auto."""
    split: str | Sequence[float] | None
    """Train, validate and test on these shares, scoring every test origin."""
    refit: bool | None
    """Fit again at every cutoff."""
    workers: int | None
    """Fit in this many local processes, which share the cores."""
    ray: str | None
    """Fit on this Ray cluster."""
    fitted: Model | str | PathLike[str] | None
    """Test this saved model as it is, on the rows that are new to it."""

class AuditKeywords(TaskKeywords, total=False):
    figures: str | PathLike[str] | None
    """Save every figure in this folder."""
    figure_format: Literal["png", "svg", "pdf"] | None
    """The format of figures=: png, svg or pdf. Default: png."""
    report: str | PathLike[str] | None
    """Write the answer and its evidence here, as one page that opens offline."""
    windows: int | None
    """How many rolling cutoffs. Default: enough for the last tenth of the data."""
    step: int | str | timedelta | None
    """Steps, or a duration, between cutoffs. Default: the horizon, or 1 with split=."""
    units: Literal["original", "standardised"] | None
    """The errors' units: original, or standardised by each series' training rows. Default: original."""
    intervals: Literal["fixed", "adaptive"] | None
    """fixed, or adaptive to let them learn from each outcome. Default: fixed."""
    adaptive_rate: float | None
    """How fast adaptive intervals learn. Default: 0.005."""
    samples: int | None
    """Score this many sample paths too: CRPS, energy and variogram."""
    out: str | PathLike[str] | None
    """Write the forecasts here: .csv, .csv.gz, .parquet or .xlsx."""
    scores: str | PathLike[str] | None
    """Write the scores here: .csv, .xlsx, .md or .tex."""
    model: str | Spec | None
    """A model with a prefix. Default: ceemdan-ridge."""
    models: str | Spec | None
    """A model with a prefix. Default: ceemdan-ridge."""
    split: str | Sequence[float] | None
    """Train, validate and test on these shares, scoring every test origin."""
    refit: bool | None
    """Fit again at every cutoff."""
    workers: int | None
    """Fit in this many local processes, which share the cores."""
    ray: str | None
    """Fit on this Ray cluster."""

class TuneKeywords(TableKeywords, total=False):
    known_file: Any
    """A second table of known columns, joined on time at any step or zone."""
    origin: str | int | date | TimeOfDay | datetime64 | None
    """When the forecast is issued: a time, a time of day, or now. It sees earlier rows."""
    max_age: int | str | timedelta | None
    """Refuse data that ends more steps, or longer (2h), before the origin or now."""
    total: str | Sequence[str] | None
    """Give sums: by day, week, month, a duration (15min, 10d) or horizon; by a column; or all."""
    lead_time: int | str | timedelta | None
    """Give each series' sum over its first steps: a number, a duration (10d) or a static column."""
    total_as: Literal["sum", "mean", "hours"] | None
    """What a total is: sum, mean, or hours to multiply each step by its length, as from kW to kWh. Default: sum."""
    seed: int | None
    """The seed of every random choice. Default: 0."""
    progress: Callable[[Progress], object] | None
    """A function that is called as the work goes on."""
    device: str | None
    """auto (a CUDA GPU if there is one), cpu, cuda:1, ... Default: auto."""
    horizon: int | str | timedelta | None
    """How many steps to forecast, or how long (1d, 6w). 0: regression. Required."""
    gap: int | str | timedelta | None
    """Steps, or a duration (14h), between the origin and the first that is delivered. Default: 0."""
    issued: str | None
    """The known file's column of issue times. Only issues up to a cutoff are used."""
    known_timezone: str | None
    """The zone of the known file's times, if they name none. Default: the data's."""
    min: float | None
    """The lowest value that a forecast or quantile may take."""
    max: float | None
    """The highest such value. Errors are then also given as a share of it."""
    metric: Literal["mae", "mse", "rmse", "r2", "mape", "wape", "mase", "rmsse", "sql", "wql"] | None
    """What auto and tune minimise: mae, rmse, mape, wape, mase, rmsse, sql, wql, ..."""
    quantiles: str | float | Iterable[float] | None
    """The quantiles to forecast. Default: 0.1,0.5,0.9."""
    point: Literal["median", "mean"] | None
    """What the forecast column holds: median, or mean, which slow sellers and hierarchies get. Default: median."""
    hierarchy: str | None
    """Forecast every level so that they add up, as in 'state/region * purpose': / nests and * crosses."""
    lookback: int | str | timedelta | None
    """How many past steps a model reads, or how long. Default: from the data."""
    clean: str | Sequence[str] | None
    """Applied to inputs only: zeros, clip, log or difference."""
    budget: float | None
    """The seconds that the whole search may take."""
    seeds: int | None
    """Fit with this many seeds, and give the mean and spread. Default: 1."""
    set: Mapping[str, Any] | None
    """A model's setting, such as set={'width': 64} or set={'tft.width': 64}."""
    tuned_until: str | int | date | TimeOfDay | datetime64 | None
    """The last time that the search which chose these settings saw."""
    figures: str | PathLike[str] | None
    """Save every figure in this folder."""
    figure_format: Literal["png", "svg", "pdf"] | None
    """The format of figures=: png, svg or pdf. Default: png."""
    report: str | PathLike[str] | None
    """Write the answer and its evidence here, as one page that opens offline."""
    windows: int | None
    """How many rolling cutoffs. Default: enough for the last tenth of the data."""
    step: int | str | timedelta | None
    """Steps, or a duration, between cutoffs. Default: the horizon, or 1 with split=."""
    units: Literal["original", "standardised"] | None
    """The errors' units: original, or standardised by each series' training rows. Default: original."""
    intervals: Literal["fixed", "adaptive"] | None
    """fixed, or adaptive to let them learn from each outcome. Default: fixed."""
    adaptive_rate: float | None
    """How fast adaptive intervals learn. Default: 0.005."""
    samples: int | None
    """Score this many sample paths too: CRPS, energy and variogram."""
    out: str | PathLike[str] | None
    """Write the table of trials here."""
    scores: str | PathLike[str] | None
    """Write the scores here: .csv, .xlsx, .md or .tex."""
    model: str | Spec | None
    """ridge, lightgbm or a network, with any prefix. Default: transformer-lstm."""
    models: str | Spec | None
    """ridge, lightgbm or a network, with any prefix. Default: transformer-lstm."""
    split: str | Sequence[float] | None
    """The shares that train, validate and test. Default: 7:2:1."""
    refit: bool | None
    """Fit again at every cutoff."""
    workers: int | None
    """Fit in this many local processes, which share the cores."""
    ray: str | None
    """Fit on this Ray cluster."""
    trials: int | None
    """How many trials the study should hold in all. Default: 372."""
    study: str | PathLike[str] | None
    """Keep every trial here. The same search resumes from it."""
    sampler: str | BaseSampler | None
    """goose, goose-published, goose-article, tpe, cmaes or random. Default: goose."""
    population: int | None
    """How many geese. Default: 12."""
    stages: int | None
    """2 ends GOOSE's search near the best point; 1 does not. Default: 2."""
    space: Mapping[str, Any] | None
    """The settings to vary, with their ranges."""
    full_trials: bool | None
    """Train every trial in full."""
    save: str | PathLike[str] | None
    """Write the best settings' model here, fitted to all the data."""
    save_config: str | PathLike[str] | None
    """Write the best settings here, for config=."""
    figure: str | PathLike[str] | None
    """Draw convergence and importance here: .png, .svg or .pdf."""
