"""The options of `tune`."""

from typing import Annotated, Any

from optuna.samplers import BaseSampler
from pydantic import Field, InstanceOf

from foreloom.api.options.base import Option
from foreloom.api.options.config import CONFIG
from foreloom.api.options.task import BacktestOptions, Model, Split
from foreloom.api.options.values import Accepts, OutputPath
from foreloom.core.file_kinds import FIGURE, MODEL, STUDY
from foreloom.tables.write.table_kinds import TRIALS


class TuneOptions(BacktestOptions):
    """The options of `tune`."""

    models: Annotated[Model, Option("ridge, lightgbm or a network, with any prefix.", "NAME", alias="model")] = (
        "transformer-lstm"
    )
    trials: Annotated[int, Field(ge=1, le=10_000), Option("How many trials the study should hold in all.", "N")] = 372
    study: Annotated[
        OutputPath | None, Option("Keep every trial here. The same search resumes from it.", "FILE", writes=STUDY)
    ] = None
    sampler: Annotated[
        str | InstanceOf[BaseSampler],
        Field(union_mode="left_to_right"),
        Accepts("str | BaseSampler"),
        Option("goose, goose-published, goose-article, tpe, cmaes or random.", "NAME"),
    ] = "goose"
    population: Annotated[int, Field(ge=2), Option("How many geese.", "N")] = 12
    stages: Annotated[int, Field(ge=1, le=2), Option("2 ends GOOSE's search near the best point; 1 does not.", "N")] = 2
    space: Annotated[dict[str, Any] | None, Option("The settings to vary, with their ranges.", flag="none")] = None
    full_trials: Annotated[bool, Option("Train every trial in full.")] = False
    budget: Annotated[float | None, Field(gt=0), Option("The seconds that the whole search may take.", "SECONDS")] = (
        None
    )
    split: Annotated[
        Split | None, Option("The shares that train, validate and test. Default: 7:2:1.", "7:2:1", flag="text")
    ] = None
    out: Annotated[OutputPath | None, Option("Write the table of trials here.", "FILE", writes=TRIALS)] = None
    save: Annotated[
        OutputPath | None, Option("Write the best settings' model here, fitted to all the data.", "MODEL", writes=MODEL)
    ] = None
    save_config: Annotated[
        OutputPath | None, Option("Write the best settings here, for `config`.", "FILE", writes=CONFIG)
    ] = None
    figure: Annotated[
        OutputPath | None, Option("Draw convergence and importance here: .png, .svg or .pdf.", "FILE", writes=FIGURE)
    ] = None
