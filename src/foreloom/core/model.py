"""What every model is: a spec that fits, a fitted form that predicts, and what a run lends them."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from foreloom.core.arrays import Floats, State
from foreloom.core.notice import Notice
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import Plan
from foreloom.core.settings import Settings
from foreloom.core.task import Task


class Prediction(NamedTuple):
    """Forecasts in the target's units."""

    point: Floats
    """(N, H)"""
    quantiles: Floats | None = None
    """(N, H, Q) at the task's levels; None from a model that leaves its intervals to calibration."""

    @classmethod
    def mean(cls, several: Sequence["Prediction"]) -> "Prediction":
        """Of predictions that all have quantiles."""
        return cls(*(np.mean(parts, axis=0) for parts in zip(*several, strict=True)))

    def steps(self, start: int, stop: int | None = None) -> "Prediction":
        return Prediction(self.point[:, start:stop], None if self.quantiles is None else self.quantiles[:, start:stop])


class Progress(NamedTuple):
    """One report from a long job."""

    label: str
    fraction: float
    loss: float | None = None
    """The best validation loss so far, where there is one."""
    round: int | None = None
    """The round of training that has just been validated, in the one report that follows it."""


class Judged(NamedTuple):
    """Forecasts of rows that the model had not learned from."""

    origins: Origins
    prediction: Prediction


class Standing(NamedTuple):
    """One line of an ensemble's leaderboard. The figures of a member that was not fitted are None."""

    model: str
    weight: float | None = None
    loss: float | None = None
    gain: float | None = None
    """The share of seasonal naive's validation loss that it saves."""
    seconds: float | None = None
    note: str = ""


INTERRUPTED = Notice("interrupted", "The fit was interrupted, so this is the best model that it had by then.")


def _silent(report: Progress) -> None:
    """The default for progress reports."""


@dataclass(eq=False)
class Workspace:
    """Results that the fits of one run share. It goes when the run does."""

    shelves: dict[Hashable, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Context:
    """What one run lends a fit."""

    plan: Plan
    seed: int = 0
    device: str = "auto"
    deadline: float | None = None
    """On the clock of `time.monotonic`."""
    checkpoint: Path | None = None
    keep_interrupted: bool = False
    """Whether Ctrl-C ends training with the best model so far, and a note of it, rather than ending the run."""
    progress: Callable[[Progress], None] = _silent
    workspace: Workspace = field(default_factory=Workspace)
    notes: list[str] = field(default_factory=list)
    """Things a model found worth telling the user."""

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C has cut a fit short."""
        return INTERRUPTED in self.notes

    def seconds_left(self) -> float:
        return math.inf if self.deadline is None else self.deadline - time.monotonic()

    def rough_seconds(self) -> float:
        """The time left, rounded to a power of √2, so that what is sized from it seldom changes from run to run."""
        left = max(self.seconds_left(), 1e-3)
        return left if math.isinf(left) else 2 ** (round(2 * math.log2(left)) / 2)

    def share(self, fraction: float) -> Self:
        """The same context with only a part of the remaining time."""
        if self.deadline is None:
            return self
        now = time.monotonic()
        return replace(self, deadline=now + fraction * (self.deadline - now))


class Spec(Settings, ABC):
    """A frozen value that says what to fit."""

    name: ClassVar[str]
    default_budget: ClassVar[float | None] = None
    """The seconds that a fit may take when the user has not said."""
    pretrained: ClassVar[bool] = False
    """Whether its cost lies in each forecast rather than in the fit."""
    reads_inputs: ClassVar[bool] = True
    """Whether it reads any column beside the target."""

    @property
    def label(self) -> str:
        """The name that selects this model."""
        return self.name

    @property
    def innermost(self) -> "Spec":
        """The model inside any wrappers."""
        return self

    @classmethod
    def _title(cls) -> str:
        return f"{cls.name} setting"

    def scopes(self) -> dict[str, tuple[str, ...]]:
        """The names of the settings of each part, under the name that addresses that part in `--set`."""
        return {self.name: tuple(type(self).model_fields)}

    def assembled(self, settings: Mapping[str, Any]) -> Self:
        """A copy with those of the `--set` settings applied that decide which parts there are."""
        return self

    def configured(self, changes: Mapping[str, Mapping[str, Any]]) -> Self:
        """A copy with some settings changed, given by scope."""
        return self.replace(**changes.get(self.name, {}))

    def settings(self, *, complete: bool = False) -> dict[str, Any]:
        """The settings that were given, or with `complete` all that have a value, as `--set` takes them."""
        return self.model_dump(mode="json", exclude_none=True, exclude_unset=not complete)

    @abstractmethod
    def fit(self, panel: Panel, task: Task, context: Context) -> "Fitted":
        """Learn from the plan's training rows. Its validation rows may only stop training or choose settings."""

    @abstractmethod
    def restore(self, state: State, task: Task, device: str) -> "Fitted":
        """Rebuild a fitted model from its `spec` (this one) and its `state`."""


class Fitted(ABC):
    """A model that can forecast. It is never changed, so threads may share it."""

    spec: Spec
    """With every choice that fitting made written in, so that fitting it again repeats this model."""

    @property
    def centre(self) -> str:
        """What the point forecast estimates, "median" or "mean", in a model that gives no quantiles."""
        return "median"

    @property
    def most_judged(self) -> int:
        """How many held-out forecasts are worth making to calibrate it: fewer where each is costly."""
        return 2048

    @property
    def quick_form(self) -> "Fitted | None":
        """A cheap stand-in whose latest errors steer this model's intervals; None if they stay as calibrated."""
        return None

    @property
    def standings(self) -> tuple[Standing, ...]:
        """How the members of an ensemble did, itself first."""
        return ()

    @abstractmethod
    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        """Forecast from each origin, seeing only known columns after it."""

    def judge(self, panel: Panel, origins: Origins) -> Judged:
        """Forecasts from as many of these held-out origins as are worth their cost."""
        origins = origins.sample(self.most_judged)
        return Judged(origins, self.predict(panel, origins))

    def unwrap(self, panel: Panel) -> tuple["Fitted", Panel]:
        """The innermost model, and the panel as that model sees it."""
        return self, panel

    def refresh(self, panel: Panel, context: Context) -> "Fitted":
        """A model that has also learned from the plan's validation rows."""
        return self

    def state(self) -> State:
        return {}
