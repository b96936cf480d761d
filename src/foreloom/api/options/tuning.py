"""What a search is given, and how it divides its budget."""

import time
from typing import Annotated, Any

from optuna.samplers import BaseSampler
from pydantic import Field, InstanceOf

from foreloom.api.options.base import OutputPath
from foreloom.api.options.config import CONFIG
from foreloom.api.options.task import BacktestOptions, Model
from foreloom.core.file_kinds import FIGURE, MODEL, STUDY
from foreloom.tables.write.table_kinds import TRIALS

EXPLORING, DECIDING, TESTING = 0.55, 0.75, 0.87
"""The shares of a budget by which each phase ends. What is left fits the model that is saved."""


class TuneOptions(BacktestOptions):
    models: Model = "transformer-lstm"
    trials: int = Field(372, ge=1, le=10_000)
    study: Annotated[OutputPath | None, STUDY] = None
    sampler: Annotated[str | InstanceOf[BaseSampler], Field(union_mode="left_to_right")] = "goose"
    population: int = Field(12, ge=2)
    stages: int = Field(2, ge=1, le=2)
    space: dict[str, Any] | None = None
    full_trials: bool = False
    out: Annotated[OutputPath | None, TRIALS] = None
    save: Annotated[OutputPath | None, MODEL] = None
    save_config: Annotated[OutputPath | None, CONFIG] = None
    figure: Annotated[OutputPath | None, FIGURE] = None


def seconds_left(deadline: float | None, fits: int = 1) -> float | None:
    """The seconds for each of the fits that must be done by the deadline."""
    return None if deadline is None else max(deadline - time.monotonic(), 0.01) / fits
