"""What every model is: a spec that fits, a fitted form that predicts, and the context of a run."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from foreloom.core.arrays import Floats, State
from foreloom.core.errors import SettingError
from foreloom.core.notice import Notice
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import Plan
from foreloom.core.settings import Settings
from foreloom.core.task import Task
from foreloom.core.training_history import History

if TYPE_CHECKING:
    from foreloom.core.windows.batches_graph import ModelGraph


class Prediction(NamedTuple):
    """A prediction holds the forecasts of H steps from N origins, in the target's units."""

    point: Floats
    """The (N, H) point forecasts."""
    quantiles: Floats | None = None
    """The (N, H, Q) quantiles at the task's levels, or None from a model that leaves its intervals to calibration."""

    @classmethod
    def mean(cls, several: Sequence["Prediction"]) -> "Prediction":
        """Return the mean of several predictions, which must all have quantiles."""
        return cls(*(np.mean(parts, axis=0) for parts in zip(*several, strict=True)))

    def steps(self, start: int, stop: int | None = None) -> "Prediction":
        """Return the forecasts of this slice of the steps."""
        return Prediction(self.point[:, start:stop], None if self.quantiles is None else self.quantiles[:, start:stop])


class Progress(NamedTuple):
    """A long job reports how far it has come with one of these."""

    label: str
    fraction: float
    loss: float | None = None
    """The best validation loss so far, where there is one."""
    round: int | None = None
    """The round of training that has just been validated, in the one report that follows it."""


class ValidationForecasts(NamedTuple):
    """These are validation forecasts: those of rows that the model had not learned from."""

    origins: Origins
    prediction: Prediction


class LeaderboardRow(NamedTuple):
    """This is one row of an ensemble's leaderboard. The figures of a member that was not fitted are None."""

    model: str
    weight: float | None = None
    loss: float | None = None
    gain: float | None = None
    """The share of seasonal naive's validation loss that it saves."""
    seconds: float | None = None
    note: str = ""


INTERRUPTED = Notice("interrupted", "The fit was interrupted, so this is the best model that it had by then.")


class Attention(NamedTuple):
    """These weights show what a model selected and attended to, in N windows of L past and H future steps."""

    selection: dict[str, dict[str, np.ndarray]]
    """Each input's weights are (N,) under "static", (N, L) under "past" and (N, H) under "future"."""
    attention: np.ndarray
    """These (N, H, L + H) weights say how much each forecast step attended to each position."""
    present: np.ndarray
    """This (N, L) mask is false on the padding before a short series."""


def _silent(report: Progress) -> None:
    """Ignore a report of progress."""


@dataclass(eq=False)
class Workspace:
    """A workspace holds the results that the fits of one run share, and lasts as long as that run."""

    caches: dict[Hashable, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Context:
    """A context gives a fit its plan, seed, device and time, and takes its progress and notes."""

    plan: Plan
    seed: int = 0
    device: str = "auto"
    deadline: float | None = None
    """The time by which the fit must end, in seconds on the clock of `time.monotonic`."""
    checkpoint: Path | None = None
    keep_interrupted: bool = False
    """Whether Ctrl-C ends training with the best model so far, and a note of it, rather than ending the run."""
    progress: Callable[[Progress], None] = _silent
    workspace: Workspace = field(default_factory=Workspace)
    notes: list[str] = field(default_factory=list)
    """The notices that the models have for the user."""

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C has cut a fit short."""
        return INTERRUPTED in self.notes

    def seconds_left(self) -> float:
        return math.inf if self.deadline is None else self.deadline - time.monotonic()

    def rough_seconds(self) -> float:
        """Return the seconds left, rounded to a power of √2 so that what is sized from them seldom changes."""
        left = max(self.seconds_left(), 1e-3)
        return left if math.isinf(left) else 2 ** (round(2 * math.log2(left)) / 2)

    def share(self, fraction: float) -> Self:
        """Return the same context with only a part of the remaining time."""
        if self.deadline is None:
            return self
        now = time.monotonic()
        return replace(self, deadline=now + fraction * (self.deadline - now))


class Cost(NamedTuple):
    """A cost is what a model asks of the time that `auto` shares among its members."""

    share: float = 1.0
    """Its claim on the time, against the other members' claims. It is 0 for a model that takes next to none."""
    least: float = 0.0
    """The seconds below which it is not worth starting."""
    refresh: float = 0.0
    """How long it takes to learn from the newest rows, as a share of its fit."""
    needs_signal: bool = False
    """Whether it is worth trying only once a cheaper member has beaten the baselines."""


class Spec(Settings, ABC):
    """A spec is a frozen value that says what to fit, and describes that model to the rest of foreloom.

    A model needs only `name`, `fit` and `restore`. Everything else has a default that suits a simple one.
    """

    name: ClassVar[str]
    default_budget: ClassVar[float | None] = None
    """The seconds that a fit may take when the user has not said."""
    baseline: ClassVar[bool] = False
    """Whether other models are measured against it. A backtest never cleans its inputs."""
    pretrained: ClassVar[bool] = False
    """Whether its cost lies in each forecast rather than in the fit."""
    reads_inputs: ClassVar[bool] = False
    """Whether it reads any column beside the target."""
    reads_components: ClassVar[bool] = False
    """Whether it can take a prefix such as `ceemdan-`."""
    reads_later_steps: ClassVar[bool] = False
    """Whether a step's forecast may depend on the known columns of later steps."""
    can_regress: ClassVar[bool] = False
    """Whether it can estimate a target without seeing that target's past."""
    has_attention: ClassVar[bool] = False
    """Whether its fitted form has selection and attention weights to show."""
    ranges: ClassVar[Mapping[str, Any]] = {}
    """What `tune` searches by default: for each setting, a list of choices, (low, high) or (low, high, "log")."""
    work_done: ClassVar[Mapping[str, str | None]] = {}
    """The settings in which a fit records its work, so that it repeats, each with the setting that limits that work."""
    sized_by_budget: ClassVar[tuple[str, ...]] = ()
    """The settings that a fit chooses from the time that it has, unless the user gives them."""
    code_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that hold Python code, which no file can store."""

    @property
    def label(self) -> str:
        """The name that selects this model."""
        return self.name

    @property
    def innermost(self) -> "Spec":
        """The model itself, without any prefix."""
        return self

    @property
    def children(self) -> "tuple[Spec, ...]":
        """The models that this one is made of."""
        return ()

    @property
    def replayed(self) -> bool:
        """Whether the work of an earlier fit is written into it, so that no clock decides how long it trains."""
        return any(getattr(self, name) for name in self.work_done) or any(each.replayed for each in self.children)

    @property
    def can_give_mean(self) -> bool:
        """Whether it can be fitted so that its point forecast is the mean."""
        return all(each.can_give_mean for each in self.children)

    def cost(self, task: Task) -> Cost:
        return Cost()

    def unsuited(self, training: Panel) -> str | None:
        """Return the reason why `auto` should not try it on this data, if there is one."""
        return None

    def for_regression(self) -> Self:
        """Return the spec that a regression fits, or raise a `SettingError` if this model cannot estimate one."""
        if not self.can_regress:
            plain = self.innermost.label if self.innermost.can_regress else "auto, ridge, lightgbm, a network or mean"
            template = "{model} works from the target's past, which `horizon=0` hides; use {others}."
            raise SettingError("no-regression", template, model=self.label, others=plain)
        return self

    def paced(self, stated: Collection[str] = ()) -> Self:
        """Return a fitted spec that follows a clock again: its recorded work becomes a ceiling, or is chosen afresh.

        The `stated` settings are the user's own, and stay.
        """
        changes: dict[str, Any] = {name: None for name in self.sized_by_budget if name not in stated}
        for name, limit in self.work_done.items():
            if limit and (work := getattr(self, name)) is not None:
                changes[limit] = max(int(np.sum(work)), 1)
        return self.replace(**changes, **dict.fromkeys(self.work_done))

    def search_space(self) -> dict[str, Any]:
        """Return the ranges that `tune` searches by default, under the names that `settings` uses."""
        return dict(self.ranges)

    def with_defaults(self) -> Self:
        """Return the spec with the values written in that it would take from a preset."""
        return self

    def nearest_valid(self) -> Self:
        """Return the spec with any settings adjusted that a search has drawn apart but that must suit each other."""
        return self

    def shortened(self, windows: int, rounds: int, task: Task) -> Self:
        """Return the spec for a short trial that learns from about so many windows, in so many rounds."""
        return self

    def with_whole_series(self, panel: Panel) -> "Spec | None":
        """Return the form of this model that decomposes all of the panel and so sees the future, if it has one."""
        return None

    def export_refusal(self) -> Notice | None:
        """Return why this model cannot be exported, with the nearest one that can; or None if `Fitted.graph` works."""
        template = (
            "{model} is a model that cannot be exported; fit `model=ridge`, which reads the last values and earlier "
            "seasons."
        )
        return Notice("not-exportable", template, model=self.label)

    @classmethod
    def _title(cls) -> str:
        return f"{cls.name} setting"

    def scopes(self) -> dict[str, tuple[str, ...]]:
        """Return the names of each part's settings, under the name that addresses that part in the option `set`."""
        return {self.name: tuple(type(self).model_fields)}

    def assembled(self, settings: Mapping[str, Any]) -> Self:
        """Return a copy with those of the user's settings applied that decide which parts there are."""
        return self

    def configured(self, changes: Mapping[str, Mapping[str, Any]]) -> Self:
        """Return a copy with some settings changed, given by scope."""
        return self.replace(**changes.get(self.name, {}))

    def settings(self, *, complete: bool = False) -> dict[str, Any]:
        """Return the settings that were given, or with `complete` all that have a value, as `set` takes them."""
        return self.model_dump(mode="json", exclude_none=True, exclude_unset=not complete)

    @abstractmethod
    def fit(self, panel: Panel, task: Task, context: Context) -> "Fitted":
        """Learn from the plan's training rows. Its validation rows may only stop training or choose settings."""

    @abstractmethod
    def restore(self, state: State, task: Task, device: str) -> "Fitted":
        """Rebuild a fitted model from its `spec` (this one) and its `state`."""


class Fitted(ABC):
    """A fitted model can forecast. It is never changed, so threads may share it."""

    spec: Spec
    """The spec has every choice of the fit written in, so that fitting it again repeats this model."""

    @property
    def centre(self) -> str:
        """What the point forecast estimates, "median" or "mean", in a model that gives no quantiles."""
        return "median"

    @property
    def most_validated(self) -> int:
        """The number of held-out forecasts that are worth making to calibrate it, which is fewer if each is costly."""
        return 2048

    @property
    def tracking_model(self) -> "Fitted | None":
        """The cheap stand-in whose latest errors steer this model's intervals, or None if they stay as calibrated."""
        return None

    @property
    def training(self) -> History | None:
        """The record of its training in rounds, if it was trained so."""
        return None

    @property
    def leaderboard_rows(self) -> tuple[LeaderboardRow, ...]:
        """The leaderboard of an ensemble, with its own row first and then those of its members."""
        return ()

    @abstractmethod
    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        """Forecast from each origin, seeing only known columns after it."""

    def members(self) -> "list[tuple[float, Fitted]]":
        """Return the models whose forecasts it averages, the heaviest first, each with its share of the weight."""
        return [(1.0, self)]

    def sharing(self, workspace: Workspace) -> "Fitted":
        """Return the same model, keeping in a workspace what it would otherwise work out for each forecast anew."""
        return self

    def attention(self, panel: Panel, origins: Origins) -> Attention:
        """Return the weights behind the forecasts from these origins, if the spec says that it `has_attention`."""
        template = "Only a TFT has selection and attention weights, and this is {model}; fit `model=tft`."
        raise SettingError("no-attention", template, model=self.spec.label)

    def graph(self) -> "ModelGraph":
        """Return the exportable form of this model. The spec of a model that has one gives no `export_refusal`."""
        template = "{model} has no exportable form; fit `model=ridge`, or give its fitted class a method graph()."
        raise SettingError("not-exportable", template, model=self.spec.label)

    def validate(self, panel: Panel, origins: Origins) -> ValidationForecasts:
        """Return forecasts from as many of these held-out origins as are worth their cost."""
        origins = origins.sample(self.most_validated)
        return ValidationForecasts(origins, self.predict(panel, origins))

    def unwrap(self, panel: Panel) -> tuple["Fitted", Panel]:
        """Return the model without any prefix, and the panel as that model reads it."""
        return self, panel

    def refresh(self, panel: Panel, context: Context) -> "Fitted":
        """Return a model that has also learned from the plan's validation rows."""
        return self

    def state(self) -> State:
        """Return the arrays from which the spec's `restore` rebuilds this model."""
        return {}
