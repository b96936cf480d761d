"""What a search is given, and what it gives back."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import pyarrow as pa
from optuna.samplers import BaseSampler
from pydantic import Field, InstanceOf

from foreloom.api.backtesting import PooledOptions
from foreloom.api.fitting import Fit
from foreloom.api.job import Job
from foreloom.api.model import Model
from foreloom.api.options import FitOptions, Options, OutputPath
from foreloom.core.model import Spec
from foreloom.tables.frames import join_columns, to_frame
from foreloom.tables.roles import infer_schema

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EXPLORING, DECIDING, TESTING = 0.55, 0.75, 0.87
"""The shares of a budget by which each phase ends. What is left fits the model that is saved."""


class TuneOptions(PooledOptions):
    models: Any = "transformer-lstm"
    trials: int = Field(372, ge=1, le=10_000)
    study: OutputPath | None = None
    sampler: Annotated[str | InstanceOf[BaseSampler], Field(union_mode="left_to_right")] = "goose"
    population: int = Field(12, ge=2)
    stages: int = Field(2, ge=1, le=2)
    space: dict[str, Any] | None = None
    full_trials: bool = False
    save: OutputPath | None = None
    save_config: OutputPath | None = None
    figure: OutputPath | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """What a search found. Tables are frames of the kind given."""

    spec: Spec
    """The model with its best settings."""
    loss: float
    """Their validation loss, trained in full."""
    config: dict[str, Any]
    """Keywords for `fit`, `forecast` and `backtest`. `tuned_until` among them is the last time that the search saw."""
    importance: dict[str, float]
    """Each setting's share in telling good trials from bad."""
    notes: list[str]
    _scores: pa.Table
    _trials: dict[str, Any]
    _job: Job[TuneOptions]
    _deadline: float | None

    def __repr__(self) -> str:
        return "\n".join(self.notes)

    @cached_property
    def scores(self) -> Any:
        """On the test period: the tuned model, the untuned one and the baselines."""
        return to_frame(self._scores, self._job.frame)

    @cached_property
    def trials(self) -> Any:
        """Each trial's outcome, loss, time and settings. The column `best` is the convergence curve."""
        return to_frame(join_columns(self._trials), self._job.frame)

    @cached_property
    def model(self) -> Model:
        """The best settings, fitted to all the data when first asked for."""
        given = self._job.options
        budget = given.budget and (seconds_left(self._deadline) if given.save else (1 - TESTING) * given.budget)
        shared = {name: getattr(given, name) for name in given.model_fields_set & set(Options.model_fields)}
        options = FitOptions(**shared | {"set": {}, "budget": budget, "tuned_until": self.config["tuned_until"]})
        job = Job(self._job.rows, options)
        return Fit(options, self.spec, job, infer_schema(job.rows, options.roles)).run()

    def plot(self) -> "Figure":
        """The convergence curve and the settings' importance."""
        from foreloom.report.search import draw_search

        return draw_search(self._trials, self.importance)


def seconds_left(deadline: float | None, fits: int = 1) -> float | None:
    """The seconds for each of the fits that must be done by the deadline."""
    return None if deadline is None else max(deadline - time.monotonic(), 0.01) / fits
