"""The options of a fitted model's methods."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from foreloom.api.options.base import Keywords, Option
from foreloom.api.options.report import FigureOptions
from foreloom.api.options.shared import (
    DistributionOptions,
    ForecastFileOptions,
    FrameOption,
    IssuingOptions,
    OriginOption,
    ProgressOption,
    SeedOption,
    StatisticOptions,
)
from foreloom.api.options.table import LaterTableOptions
from foreloom.api.options.values import Horizon, OutputPath
from foreloom.core.errors import SettingError
from foreloom.core.file_kinds import MODEL
from foreloom.tables.write.table_kinds import EXPLANATION, FORECASTS

_FUTURE_TABLE = replace(FORECASTS, recognises=lambda path: True)
"""Only the new table shows whether an old one has been filled in, so that is checked once the new one is made."""


class _ShorterHorizon(Keywords):
    horizon: Annotated[Horizon | None, Option("Forecast fewer steps than the model was fitted for.", "N")] = None


class RequestOptions(IssuingOptions, _ShorterHorizon):
    """The options that may differ from one forecast of a model to the next."""


class UpdateOptions(ProgressOption, LaterTableOptions):
    """The options of `Model.update`."""


class PlotOptions(LaterTableOptions, RequestOptions):
    """The options of `Model.plot` and `Model.report`: what to read, and what to forecast."""


class SampleOptions(FrameOption, ForecastFileOptions, PlotOptions):
    """The options of `Model.sample`."""


class PredictOptions(ProgressOption, DistributionOptions, StatisticOptions, SampleOptions):
    """The options of `Model.predict`."""

    seed: Annotated[
        int | None, Field(ge=0, lt=2**63), Option("The seed of the paths, and so of totals. Default: the fit's.", "N")
    ] = None
    update: Annotated[bool, Option("First learn from the new rows, and recalibrate.")] = False
    save: Annotated[
        OutputPath | None,
        Option("Write the updated model here. It may be the one that was loaded.", "MODEL", writes=MODEL),
    ] = None

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        self._refuse_beside_samples("quantiles", "point")
        if self.save and not self.update:
            template = "`save` keeps an updated model, and this one would not change; add `update=True`."
            raise SettingError("nothing-to-save", template)
        return self


class FutureOptions(FrameOption, LaterTableOptions, OriginOption, _ShorterHorizon):
    """The options of `Model.future`."""

    shared: Annotated[bool, Option("Leave out the ids, for one plan for all series.")] = False
    out: Annotated[
        OutputPath | None, Option("Write the table here: .csv, .parquet or .xlsx.", "FILE", writes=_FUTURE_TABLE)
    ] = None


class ExplainOptions(ProgressOption, FrameOption, FigureOptions, SeedOption, LaterTableOptions):
    """The options of `Model.explain`."""

    table: Annotated[
        Literal["importance", "influence", "selection", "attention", "lags", "regimes"],
        Option("Which table to give: importance, influence, or a TFT's selection, attention, lags or regimes.", "NAME"),
    ] = "importance"
    rows: Annotated[
        Literal["auto", "new", "refit", "all"],
        Option("Test on the new rows, on the last ones after a refit, or on all.", "WHICH"),
    ] = "auto"
    windows: Annotated[
        int | None,
        Field(ge=3, le=100_000),
        Option("How many windows to test on. Default: what the budget allows, up to 1,536.", "N"),
    ] = None
    budget: Annotated[
        float | None,
        Field(gt=0),
        Option("The seconds for any refit and the tests. Default: 60, after a full refit.", "SECONDS"),
    ] = None
    out: Annotated[
        OutputPath | None, Option("Write the table here: .csv, .csv.gz, .parquet or .xlsx.", "FILE", writes=EXPLANATION)
    ] = None


def check_saved(options: Mapping[str, Any]) -> None:
    """Refuse the options in a model's file, if one that a loaded model acts on is malformed."""
    RequestOptions(**{name: value for name, value in options.items() if name in RequestOptions.model_fields})
    # The model reads these as they were saved, so it is not enough that validation could convert them.
    for name, kind in {"seed": int, "known_file": str, "total": list, "hierarchy": str}.items():
        if not isinstance(options.get(name, kind()), kind):
            raise SettingError("malformed-option", "its option {name!r} is malformed", name=name)
