"""Small groups of options that unlike verbs share."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from foreloom.api.options.base import Keywords, Option
from foreloom.api.options.values import Accepts, Age, LeadTime, Levels, Moment, OutputPath
from foreloom.core.errors import SettingError
from foreloom.core.model import Progress
from foreloom.core.settings import Names, OneOrMany
from foreloom.tables.source import FrameKind
from foreloom.tables.write.table_kinds import FORECASTS

MOST_SAMPLES = 100_000


class ConfigOption(Keywords):
    """The option `config`. Its value is always None, because `gather` replaces it with the options that it holds."""

    config: Annotated[
        Any,
        Accepts("str | PathLike[str] | Mapping[str, Any]"),
        Option("A TOML file of options. Those given here win.", "FILE", reads=True, saved=False),
    ] = None


class FrameOption(Keywords):
    """The option `frame`."""

    frame: Annotated[
        FrameKind | None,
        Option("The kind of frame to return. Default: the data's.", flag="none", saved=False, reported=False),
    ] = None


class ProgressOption(Keywords):
    """The option `progress`."""

    progress: Annotated[
        Callable[[Progress], None] | None,
        Accepts("Callable[[Progress], object]"),
        Option("A function that is called as the work goes on.", flag="none", saved=False, reported=False),
    ] = None


class SeedOption(Keywords):
    """The option `seed`."""

    seed: Annotated[int, Field(ge=0, lt=2**63), Option("The seed of every random choice.", "N")] = 0


class DeviceOption(Keywords):
    """The option `device`."""

    device: Annotated[str, Option("auto (a CUDA GPU if there is one), cpu, cuda:1, ...", "NAME", saved=False)] = "auto"


class OriginOption(Keywords):
    """The option `origin`."""

    origin: Annotated[
        Moment | None,
        Option("When the forecast is issued: a time, a time of day, or now. It sees earlier rows.", "TIME"),
    ] = None


class IssuingOptions(OriginOption):
    """How a forecast is issued. A model keeps these options, and each later forecast may restate them."""

    max_age: Annotated[
        Age | None, Option("Refuse data that ends more steps, or longer (2h), before the origin or now.", "N")
    ] = None
    total: Annotated[
        Names,
        Option("Give sums: by day, week, month, a duration (15min, 10d) or horizon; by a column; or all.", "BY"),
    ] = ()
    lead_time: Annotated[
        LeadTime | None,
        Option("Give each series' sum over its first steps: a number, a duration (10d) or a static column.", "N"),
    ] = None
    total_as: Annotated[
        Literal["sum", "mean", "hours"],
        Option("What a total is: sum, mean, or hours to multiply each step by its length, as from kW to kWh.", "KIND"),
    ] = "sum"


class StatisticOptions(Keywords):
    """The statistics that a model which is fitted already is to give."""

    quantiles: Annotated[
        Levels | None, Option("The quantiles to forecast. Default: the fit's.", "Q,Q", flag="text")
    ] = None
    point: Annotated[
        Literal["median", "mean"] | None,
        Option("What the forecast column holds: median or mean. Default: the fit's.", "KIND"),
    ] = None


class DistributionOptions(Keywords):
    """What a forecast gives of its distribution, beside quantiles or in their place."""

    above: Annotated[
        tuple[float, ...],
        OneOrMany,
        Field(max_length=199),
        Option("Add a column with the chance of exceeding this value.", "VALUE"),
    ] = ()
    samples: Annotated[
        int | None, Field(ge=1, le=MOST_SAMPLES), Option("Give this many joint sample paths, not quantiles.", "N")
    ] = None

    def _refuse_beside_samples(self, *names: str) -> None:
        for name in names:
            if self.samples and getattr(self, name):
                template = "`samples` gives paths, which have no use for {option}; leave out one of the two."
                raise SettingError("not-for-samples", template, option=self._mention(name))

    @model_validator(mode="after")
    def _paths_or_chances(self) -> Self:
        self._refuse_beside_samples("above")
        return self


class ForecastFileOptions(Keywords):
    """The tables that a forecast reads and writes, beside the data."""

    future: Annotated[
        Any, Option("Times and known columns of the steps to forecast; ids and scenario if wanted.", "FILE", reads=True)
    ] = None
    out: Annotated[
        OutputPath | None,
        Option("Write the forecasts here: .csv, .csv.gz, .parquet or .xlsx.", "FILE", writes=FORECASTS),
    ] = None
