"""One training of one setting, wherever it runs."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from foreloom.core.errors import SettingError
from foreloom.core.model import Context, Progress, Spec, ValidationForecasts, Workspace
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan, training_origins
from foreloom.core.task import Task
from foreloom.models.failures import cause_of
from foreloom.pipeline.steps.cleaning import Cleaner
from foreloom.pipeline.steps.step import Forecasts, Limits
from foreloom.stats.intervals import Intervals
from foreloom.stats.losses import LossKind, aim, cell_losses, scored

_VALIDATION_WINDOWS = 4096
_SHORT_ROUNDS = 8
_FEWEST_SHORT_WINDOWS, _MOST_SHORT_WINDOWS = 6_400, 25_600


@dataclass(frozen=True, eq=False)
class Problem:
    """The data and the task that all trials share. The panel ends before the test period, so no trial can see that."""

    panel: Panel
    task: Task
    plan: Plan
    seed: int
    device: str
    workspace: Workspace = field(default_factory=Workspace)

    def shortened(self, spec: Spec) -> Spec:
        """Return the spec with a short training, on the same number of windows whatever its batch size."""
        return spec.shortened(self._short_windows, _SHORT_ROUNDS, self.task)

    @cached_property
    def _short_windows(self) -> int:
        """The number of windows in a short training, which is about one pass over them, within limits."""
        windows = len(training_origins(self.plan.training(self.panel), self.task.horizon))
        return min(max(windows, _FEWEST_SHORT_WINDOWS), _MOST_SHORT_WINDOWS)

    def fitness(self, spec: Spec, context: Context) -> float:
        """Fit a spec, and return its loss on the validation windows, which are the same for every model.

        Unless the task has a metric, it is in units of each series' deviation: the quantile loss for a model with
        quantiles, and else the error that its point forecast aims at.
        """
        panel, task = self.panel, self.task
        origins = self.plan.validation(panel, task.horizon).sample(_VALIDATION_WINDOWS)
        cleaner = Cleaner.of(panel, task)
        model = spec.fit(cleaner.cleaned(panel), cleaner.inner_task, context)
        prediction = Forecasts.at(panel, origins).through(cleaner.around(model)).prediction
        centre = cleaner.centre(model)
        actual, units = scored(panel, origins, task)
        kind: LossKind = "quantile"
        if task.metric:
            kind = aim(task)
        elif prediction.quantiles is None:
            kind = "squared" if centre == "mean" else "absolute"
        if kind == "quantile" and prediction.quantiles is None:
            intervals = Intervals.of(ValidationForecasts(origins, prediction), centre, panel, task)
            prediction = intervals.apply(prediction, panel, origins, task)
        bounds = np.array([-np.inf if task.min is None else task.min, np.inf if task.max is None else task.max])
        losses = cell_losses(kind, Limits(*bounds[:, None, None]).clip(prediction), actual, units, task.quantiles)
        return float(losses[~np.isnan(actual)].mean())


@dataclass(frozen=True)
class TrialRequest:
    """One spec for a worker to train, with the limits on its loss and its time."""

    spec: Spec
    loss_limits: Mapping[int, float] = field(default_factory=dict)
    """The validation loss that the trial must have reached to go on, for each round that has such a limit."""
    seconds: float | None = None


@dataclass(frozen=True)
class Outcome:
    """The result of one trial, as the study stores it."""

    state: Literal["finished", "stopped", "failed"]
    loss: float | None = None
    """The loss on the validation windows, if the trial finished."""
    curve: tuple[tuple[int, float], ...] = ()
    """The best validation loss after each round."""
    seconds: float = 0.0
    reason: str = ""


class _Pruned(Exception):
    """Raised from a progress report, to end a trial whose loss is above the limit for that round."""


def run_trial(problem: Problem, request: TrialRequest) -> Outcome:
    """Train and score one spec. A setting that cannot be built, diverges or runs out of memory fails only its trial."""
    started, curve = time.monotonic(), []

    def watch(report: Progress) -> None:
        if report.round is not None and report.loss is not None:
            curve.append((report.round, report.loss))
            if report.loss > request.loss_limits.get(report.round, np.inf):
                raise _Pruned

    def ended(state: Literal["finished", "stopped", "failed"], loss: float | None = None, reason: str = "") -> Outcome:
        return Outcome(state, loss, tuple(curve), time.monotonic() - started, reason)

    deadline = None if request.seconds is None else started + request.seconds
    context = Context(
        problem.plan,
        problem.seed,
        problem.device,
        deadline,
        progress=watch,
        workspace=problem.workspace,
    )
    try:
        loss = problem.fitness(request.spec, context)
    except _Pruned:
        return ended("stopped")
    except (SettingError, MemoryError, RuntimeError) as error:  # PyTorch reports a lack of memory as RuntimeError.
        return ended("failed", reason=cause_of(error))
    if not np.isfinite(loss):
        return ended("failed", reason="The validation loss is not finite.")
    return ended("finished", loss)
