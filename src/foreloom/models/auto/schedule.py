"""The schedule on which `auto` spends its budget: it fits and scores each member in turn, then chooses weights."""

import time
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.core.errors import DataError
from foreloom.core.model import INTERRUPTED, Context, Cost, LeaderboardRow, Spec
from foreloom.core.notice import Notice
from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.models.auto import skip_reasons
from foreloom.models.auto.ensemble import Ensemble, Member, average, members_task
from foreloom.models.auto.lineup import cost_of, reason_against
from foreloom.models.auto.validation import Validation
from foreloom.models.baselines import baselines
from foreloom.models.failures import cause_of

_SELECTION_SHARE, _WORTH_SAVING = 0.02, 3.0
_WORTH_GOING_ON = 0.995
"""Networks are tried only if some cheaper member has at most this share of the baselines' loss."""


class ScoredMember(NamedTuple):
    """A fitted member with its (N, H, 1 + Q) validation forecasts, and the seconds that both took."""

    member: Member
    forecast: Floats
    seconds: float


@dataclass
class Schedule:
    """Fits the candidates in turn, each in its share of the time that is left."""

    candidates: tuple[Spec, ...]
    named: bool
    """Whether the user named the members, so that none is passed over as unsuited."""
    weighted: bool
    """Whether their weights are given too, so that every one of them must be fitted."""
    panel: Panel
    task: Task
    context: Context
    scored: list[ScoredMember] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason why each candidate that has no score was left out, by its label."""

    def __post_init__(self) -> None:
        self.validation = Validation(self.panel, self.task, self.context.plan)
        self._scored_baselines = {
            each: self._fit_and_score(each, self.context) for each in baselines(self.task.regression)
        }
        self.baselines = [each.forecast for each in self._scored_baselines.values() if each]

    def run(self) -> None:
        """Fit and score each candidate that suits the data and the time. One that fails is noted and left out."""
        waiting = list(self.candidates)
        if not self.named:
            training = self.context.plan.training(self.panel)
            reasons = {each.label: reason_against(each, training, self.validation.demand) for each in waiting}
            self.skipped = {label: reason for label, reason in reasons.items() if reason}
            waiting = [each for each in waiting if each.label not in self.skipped]
        while waiting:
            spec, seconds = waiting[0], self._allowance(waiting)
            try:
                if reason := self._reason_to_skip(spec, seconds):
                    self.skipped[spec.label] = reason
                else:
                    self._fit(spec, seconds)
            except KeyboardInterrupt:
                if not (self.context.keep_interrupted and self.scored) or self.weighted:
                    raise
                self.skipped |= {each.label: skip_reasons.INTERRUPTED for each in waiting}
                self.context.notes.append(INTERRUPTED)
                return
            except Exception as error:
                if self.weighted:
                    raise
                self.skipped[spec.label] = skip_reasons.FAILED
                template = "auto went on without {member}, which failed: {cause}"
                self.context.notes.append(Notice("member-failed", template, member=spec.label, cause=cause_of(error)))
            waiting.pop(0)

    def _cost(self, spec: Spec) -> Cost:
        return cost_of(spec, self.task, self.validation.demand)

    def _allowance(self, waiting: list[Spec]) -> float:
        """Return the next member's share of the seconds that will be left after refreshing the earlier ones."""
        reserved = np.array([each.member.refresh_seconds if self.context.plan.refresh else 0.0 for each in self.scored])
        if reserved.sum() > _WORTH_SAVING:  # A member with no weight so far will hardly gain any from more members.
            reserved *= self.validation.weights([each.forecast for each in self.scored]) > 0
        left, own = self.context.seconds_left() - reserved.sum(), self._cost(waiting[0])
        if not own.share or np.isinf(left):
            return left
        fair = left * own.share / sum(self._cost(each).share for each in waiting)
        return max(fair, min(own.least, left / 2 if len(waiting) > 1 else left))

    def _reason_to_skip(self, spec: Spec, seconds: float) -> str | None:
        if self.weighted or not self.scored:
            return None
        share, least, _, needs_signal = self._cost(spec)
        if seconds < (min(least, 0.0) if self.named else least):
            return skip_reasons.NO_TIME
        if self.named or not share:
            return None
        if any(not np.nansum(self.validation.losses(each.forecast)) for each in self.scored):
            return skip_reasons.NOTHING_TO_GAIN
        if needs_signal and len(self.scored) > len(self.baselines) + 1:
            shares = [max(self.validation.loss_ratio(each.forecast, b) for b in self.baselines) for each in self.scored]
            return skip_reasons.NOTHING_TO_GAIN if min(shares) > _WORTH_GOING_ON else None
        return None

    def _fit(self, spec: Spec, seconds: float) -> None:
        deadline = None if self.weighted or np.isinf(seconds) else time.monotonic() + seconds
        context = replace(self.context, deadline=deadline, checkpoint=None, keep_interrupted=False, notes=[])
        if member := (spec.baseline and self._scored_baselines.get(spec)) or self._fit_and_score(spec, context):
            self.scored.append(member)
        else:
            self.skipped[spec.label] = skip_reasons.TOO_SLOW

    def _fit_and_score(self, spec: Spec, context: Context) -> ScoredMember | None:
        started = time.monotonic()
        model = spec.fit(self.panel, self.task, context)
        if not self.named and spec.pretrained and model.most_validated < self.panel.count:
            return None  # One forecast would outlast its whole share.
        refresh = (time.monotonic() - started) * self._cost(spec).refresh
        return ScoredMember(*self.validation.score(model, refresh), time.monotonic() - started)

    def leaderboard_row(self, label: str, weight: float, forecast: Floats, seconds: float) -> LeaderboardRow:
        """Return a forecast's row of the leaderboard. A member scored on fewer origins is placed by its gain there."""
        share, made = self.validation.loss_ratio(forecast, self.baselines[0]), ~np.isnan(forecast[:, 0, 0])
        note = "" if made.all() else f"judged on {made.sum():,} of {len(made):,} windows"
        scored = self.validation.losses(self.baselines[0] if np.isfinite(share) else forecast)
        loss = float(np.nanmean(scored)) * (share if np.isfinite(share) else 1) if np.isfinite(scored).any() else None
        return LeaderboardRow(label, weight, loss, 1 - share if np.isfinite(share) else None, round(seconds, 2), note)


def fit_ensemble(
    auto: Spec, named: bool, given: tuple[float, ...] | None, panel: Panel, task: Task, context: Context
) -> Ensemble:
    """Fit `auto`'s members, and return their ensemble with the `given` weights or else those that validate best."""
    started = time.monotonic()
    schedule = Schedule(
        auto.children, named, bool(given), panel, members_task(task), context.share(1 - _SELECTION_SHARE)
    )
    schedule.run()
    if not (scored := schedule.scored):
        raise DataError("no-members", "None of auto's members could be fitted. {failure}", failure=context.notes[-1])
    forecasts = [each.forecast for each in scored]
    weights = np.array(given) if given else schedule.validation.weights(forecasts)
    kept = np.flatnonzero(weights)
    members, blend = [scored[i].member for i in kept], average([forecasts[i] for i in kept], weights[kept])
    rows = [
        schedule.leaderboard_row(
            each.member.model.spec.label, float(weight / weights.sum()), each.forecast, each.seconds
        )
        for each, weight in zip(scored, weights, strict=True)
    ]
    leaderboard = (
        schedule.leaderboard_row(auto.label, 1.0, blend, time.monotonic() - started),
        *sorted(rows, key=lambda row: row.loss or 0.0),
        *(LeaderboardRow(label, note=reason) for label, reason in schedule.skipped.items()),
    )
    context.notes.append(_describe(leaderboard, task, [each.model.spec for each in members]))
    chosen: dict[str, Any] = {"members": [each.model.spec for each in members], "weights": weights[kept].tolist()}
    return Ensemble(
        type(auto)(**chosen), task, members, weights[kept], leaderboard, (schedule.validation.origins, blend)
    )


def _describe(leaderboard: tuple[LeaderboardRow, ...], task: Task, used_specs: list[Spec]) -> Notice:
    """Return the note that gives the ensemble's members, their weights and its gain on the main baseline."""
    whole, *rows = leaderboard
    used = sorted((row for row in rows if row.weight), key=lambda row: -(row.weight or 0))
    names = {spec.label: f"the pretrained {spec.label}" for spec in used_specs if spec.pretrained}
    members = ", ".join(f"{names.get(row.model, row.model)} ({row.weight:.0%})" for row in used)
    if whole.gain is None:
        return Notice("members-used", "auto uses {members}.", members=members)
    return Notice(
        "members-used",
        "auto uses {members}; its validation loss is {difference:.0%} {side} {baseline}'s.",
        members=members,
        difference=abs(whole.gain),
        side="below" if whole.gain >= 0 else "above",
        baseline="the mean" if task.regression else "seasonal naive",
    )
