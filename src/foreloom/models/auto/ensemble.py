"""A weighted average of fitted models, quantile by quantile."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Floats, State, nest, packed, unnest, unpacked
from foreloom.core.model import Context, Fitted, LeaderboardRow, Prediction, Spec, ValidationForecasts, Workspace
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task
from foreloom.stats.intervals import Intervals


def members_task(task: Task) -> Task:
    """Return the task with the median among its quantiles, since the members' medians make the point forecast."""
    return task.replace(quantiles=tuple(sorted({*task.quantiles, 0.5})))


class Member(NamedTuple):
    """A fitted model in an ensemble."""

    model: Fitted
    intervals: Intervals
    """The calibration that gives quantiles to a model that has none, so that there is something to average."""
    refresh_seconds: float = 0.0

    def complete(self, prediction: Prediction, panel: Panel, origins: Origins, task: Task) -> Floats:
        """Return the (N, H, 1 + Q) point forecast and quantiles of one of the member's predictions."""
        point, quantiles = self.intervals.apply(prediction, panel, origins, task)
        assert quantiles is not None
        if task.point == "median":
            point = quantiles[..., task.quantiles.index(0.5)]
        return np.concatenate([point[..., None], quantiles], axis=-1)


def average(forecasts: list[Floats], weights: Floats) -> Floats:
    """Return the weighted mean of (N, H, ·) forecasts. Where a member has NaN, the others share its weight."""
    anchor = forecasts[0]
    for each in forecasts[1:]:
        anchor = np.where(np.isnan(anchor), each, anchor)
    # Taken as differences, members that agree give exactly their common value.
    total = sum(weight * np.nan_to_num(each - anchor) for weight, each in zip(weights, forecasts, strict=True))
    share = sum(weight * ~np.isnan(each) for weight, each in zip(weights, forecasts, strict=True))
    return anchor + total / np.maximum(share, 1e-12)


@dataclass(eq=False)
class Ensemble(Fitted):
    """The fitted form of `auto`: the members that have any weight, and the leaderboard of all that it considered."""

    spec: Spec
    task: Task
    kept: list[Member]
    weights: Floats
    leaderboard: tuple[LeaderboardRow, ...]
    validated: tuple[Origins, Floats] | None = field(default=None, repr=False)
    """The validation origins and the ensemble's forecasts of them, kept from the fit. A refresh drops them."""

    @property
    def leaderboard_rows(self) -> tuple[LeaderboardRow, ...]:
        return self.leaderboard

    @cached_property
    def tracking_model(self) -> Fitted | None:
        quick = [i for i, each in enumerate(self.kept) if not each.model.spec.innermost.pretrained]
        if not quick:
            return None
        return Ensemble(self.spec, self.task, [self.kept[i] for i in quick], self.weights[quick], self.leaderboard)

    def members(self) -> list[tuple[float, Fitted]]:
        shares = self.weights / self.weights.sum()
        return [(float(shares[i]), self.kept[i].model) for i in np.argsort(-shares, kind="stable")]

    def sharing(self, workspace: Workspace) -> Fitted:
        return replace(self, kept=[each._replace(model=each.model.sharing(workspace)) for each in self.kept])

    def _prediction(self, values: Floats) -> Prediction:
        levels = members_task(self.task).quantiles
        quantiles = values[..., [1 + levels.index(level) for level in self.task.quantiles]]
        return Prediction(values[..., 0], np.maximum.accumulate(quantiles, axis=-1))

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        task = members_task(self.task)
        forecasts = [each.complete(each.model.predict(panel, origins), panel, origins, task) for each in self.kept]
        return self._prediction(average(forecasts, self.weights))

    def validate(self, panel: Panel, origins: Origins) -> ValidationForecasts:
        """Return held-out forecasts. A costly member forecasts the origins that it can afford, and the others all."""
        if self.validated and np.array_equal(self.validated[0].rows, origins.rows):
            values = self.validated[1]
        else:
            task = members_task(self.task)
            forecasts = [
                aligned_forecasts(each, each.model.validate(panel, origins), panel, origins, task) for each in self.kept
            ]
            values = average(forecasts, self.weights)
        made = ~np.isnan(values[:, 0, 0])
        return ValidationForecasts(origins[made], self._prediction(values[made]))

    def refresh(self, panel: Panel, context: Context) -> Fitted:
        members = []
        for i, member in enumerate(self.kept):
            share = (member.refresh_seconds + 1e-3) / sum(each.refresh_seconds + 1e-3 for each in self.kept[i:])
            members.append(member._replace(model=member.model.refresh(panel, context.share(share))))
        spec = self.spec.replace(members=[each.model.spec for each in members])
        return replace(self, spec=spec, kept=members, validated=None)

    def state(self) -> State:
        state = {"board": packed(self.leaderboard)}
        for i, member in enumerate(self.kept):
            state |= nest(f"{i}/model", member.model.state()) | nest(f"{i}/intervals", member.intervals.state())
        return state

    @classmethod
    def restore(cls, spec: Spec, weights: tuple[float, ...], state: State, task: Task, device: str) -> "Ensemble":
        members = [
            Member(
                each.restore(unnest(f"{i}/model", state), members_task(task), device),
                Intervals.restore(unnest(f"{i}/intervals", state)),
            )
            for i, each in enumerate(spec.children)
        ]
        return cls(
            spec, task, members, np.array(weights), tuple(LeaderboardRow(*each) for each in unpacked(state["board"]))
        )


def aligned_forecasts(
    member: Member, judged: ValidationForecasts, panel: Panel, origins: Origins, task: Task
) -> Floats:
    """Return a member's (N, H, 1 + Q) held-out forecasts in their places among `origins`, with NaN at the others."""
    values = np.full((len(origins), task.horizon, 1 + len(task.quantiles)), np.nan)
    places = np.searchsorted(origins.rows, judged.origins.rows)
    values[places] = member.complete(judged.prediction, panel, judged.origins, task)
    return values
