"""What a fit leaves behind for its report. It is small, and travels back from a worker."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from foreloom.core.arrays import Floats, group_mean
from foreloom.core.model import Fitted, LeaderboardRow, Spec
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan
from foreloom.core.training_history import History
from foreloom.pipeline.forecaster import Forecaster
from foreloom.stats.intervals import effective_windows


class Network(NamedTuple):
    """A trained network, alone or as a member of an ensemble."""

    label: str
    spec: Any
    """The network's spec, without any prefix."""
    history: History
    weight: float


@dataclass(frozen=True, eq=False)
class FitRecord:
    """What one fit chose, and how it did on its validation rows."""

    name: str
    """The model's own name, whatever its label."""
    settings: dict[str, object]
    """The settings, with every choice that fitting made."""
    leaderboard_rows: tuple[LeaderboardRow, ...]
    networks: tuple[Network, ...]
    replayed: bool
    """Whether its step counts were given, so that no clock set them."""
    training_values: int
    """The number of observed values that the model was trained on."""
    validation_errors: Floats
    """Each series' mean absolute error on the validation rows, or NaN for a series without any."""
    validation_windows: float
    """The number of independent windows that those errors rest on."""

    @classmethod
    def of(cls, given: Spec, model: Forecaster, panel: Panel, plan: Plan) -> Self:
        """Return the record of a model that was just fitted to this panel from the `given` spec."""
        assert model.validation is not None
        origins, prediction = model.validation
        errors = np.abs(panel.actuals(origins, model.task.horizon) - prediction.point)[:, model.task.gap :]
        return cls(
            model.spec.label,
            model.spec.settings(),
            model.model.leaderboard_rows,
            tuple(networks_in(model.model)),
            given.replayed,
            int(np.count_nonzero(panel.observed & (panel.ticks <= plan.train_end))),
            group_mean(errors.ravel(), origins.series.repeat(errors.shape[1]), panel.count),
            effective_windows(panel, origins, model.task.delivered),
        )

    @classmethod
    def of_earlier(cls, model: Forecaster, series: int) -> Self:
        """Return the record of a fit from before this run, which says nothing of its training or validation."""
        spec, unknown = model.spec, np.full(series, np.nan)
        return cls(spec.label, spec.settings(), model.model.leaderboard_rows, (), True, model.seen_values, unknown, 0.0)


def networks_in(model: Fitted) -> Iterator[Network]:
    """Yield each trained network among a model's members."""
    for weight, member in model.members():
        if member.training:
            yield Network(member.spec.label, member.spec.innermost, member.training, weight)
