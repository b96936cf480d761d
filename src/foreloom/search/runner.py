"""A search: many short trials, of which the hopeless stop early, and then the best few in full.

One coordinator owns the study and hands out self-contained requests, so workers need neither it nor each other.
"""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from foreloom.core.model import Progress, Spec
from foreloom.models.registry import configure
from foreloom.runtime.pool import Pool
from foreloom.search.spaces import Space, apply, default_values
from foreloom.search.trial import Outcome, Problem, TrialRequest, run_trial

FINALISTS = 3
_SURVIVORS = {1: 1 / 3, 2: 1 / 2, 4: 1 / 2}
"""The share of the trials that go on from each of these rounds, among those that reach it."""
_FEWEST_TO_PRUNE = 4
_MOST_STARTS = 4
"""A trial that has been running at this many deaths of the whole search is taken to be their cause."""
_STATES = {"finished": TrialState.COMPLETE, "stopped": TrialState.PRUNED, "failed": TrialState.FAIL}


def outcome_of(trial: FrozenTrial) -> Outcome | None:
    return Outcome(**trial.user_attrs["outcome"]) if "outcome" in trial.user_attrs else None


def _share_of_time(deadline: float | None, parts: int = 1) -> float | None:
    """Return one of so many equal parts of the seconds before the deadline, or None if there is no deadline."""
    return None if deadline is None else max(deadline - time.monotonic(), 0.0) / parts


@dataclass
class Search:
    """A study in progress, with the pool that trains its trials."""

    study: optuna.Study
    spec: Spec
    space: Space
    problem: Problem
    pool: Pool
    full_trials: bool
    """Whether to train every trial in full and stop none."""
    progress: Callable[[Progress], None]
    _running: dict["Future[Outcome]", tuple[TrialRequest, list[Any]]] = field(default_factory=dict)
    """Each request that is running, with the trials or the trial numbers that wait for its outcome."""
    _retried: set["Future[Outcome]"] = field(default_factory=set)

    @property
    def trials(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False)

    def explore(self, trials: int, deadline: float | None) -> None:
        """Bring the study to `trials` ended trials, or as near as the deadline allows. The first has the defaults."""
        if not self.trials:
            self.study.enqueue_trial(default_values(self.spec, self.space))
        for trial in self._open_trials(trials, deadline):
            self._start(trial, deadline)
            while len(self._running) >= self.pool.size:
                self._end_some(trials)
        while self._running:
            self._end_some(trials)

    def _open_trials(self, trials: int, deadline: float | None) -> Iterator[optuna.Trial]:
        """Yield the trials that a killed search left running, under their own numbers, and then new ones."""
        for stale in self.study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            yield optuna.Trial(self.study, stale._trial_id)
        while (begun := sum(trial.state != TrialState.WAITING for trial in self.trials)) < trials:
            if begun and deadline is not None and time.monotonic() > deadline:
                return
            yield self.study.ask()

    def _start(self, trial: optuna.Trial, deadline: float | None) -> None:
        names = self.space if trial.number else default_values(self.spec, self.space)
        values = {name: _suggest(trial, name, self.space) for name in names}
        spec = apply(self.spec, values) if trial.number else self.spec
        starts = trial.user_attrs.get("starts", 0) + 1
        trial.set_user_attr("starts", starts)
        trial.set_user_attr("settings", spec.settings())
        key = json.dumps(spec.settings(complete=True), sort_keys=True)
        trial.set_user_attr("key", key)
        if earlier := next((t for t in self.trials if t.user_attrs.get("key") == key and outcome_of(t)), None):
            self._end(trial, Outcome(**earlier.user_attrs["outcome"]), earlier.number)
        elif starts > _MOST_STARTS:
            self._end(trial, Outcome("failed", reason="The search died each time that this trial ran."), trial.number)
        elif duplicates := next((w for _, w in self._running.values() if w[0].user_attrs["key"] == key), None):
            duplicates.append(trial)
        else:
            loss_limits = {} if self.full_trials or not trial.number else self._loss_limits()
            self._submit(TrialRequest(self._shortened(spec), loss_limits, _share_of_time(deadline)), [trial])

    def _shortened(self, spec: Spec) -> Spec:
        return spec if self.full_trials else self.problem.shortened(spec)

    def spec_of(self, number: int) -> Spec:
        return configure([self.spec], self.trials[number].user_attrs["settings"])[0]

    def _loss_limits(self) -> dict[int, float]:
        """Return the validation loss that a trial must reach to go on, for each round that enough trials have ended."""
        curves = [dict(outcome.curve) for outcome in map(outcome_of, self.trials) if outcome]
        reached = {index: [curve[index] for curve in curves if index in curve] for index in _SURVIVORS}
        return {
            index: float(np.quantile(losses, _SURVIVORS[index]))
            for index, losses in reached.items()
            if len(losses) >= _FEWEST_TO_PRUNE
        }

    def _submit(self, request: TrialRequest, waiting: list[Any]) -> "Future[Outcome]":
        future = self.pool.submit(run_trial, request)
        self._running[future] = (request, waiting)
        return future

    def _finished(self) -> Iterator[tuple[Outcome, list[Any]]]:
        """Wait for at least one request, and yield those that are done. One whose worker died is tried once more."""
        for future in wait(self._running, return_when=FIRST_COMPLETED).done:
            request, waiting = self._running.pop(future)
            if not isinstance(future.exception(), self.pool.lost):
                yield future.result(), waiting
            elif future in self._retried:
                yield Outcome("failed", reason="Its worker died twice, probably for lack of memory."), waiting
            else:
                self._retried.add(self._submit(request, waiting))

    def _end_some(self, trials: int) -> None:
        for outcome, waiting in self._finished():
            for trial in waiting:
                self._end(trial, outcome, waiting[0].number)
        losses = [
            trial.value for trial in self.trials if trial.value is not None and trial.state == TrialState.COMPLETE
        ]
        ended = sum(trial.state.is_finished() for trial in self.trials)
        self.progress(Progress(f"trial {ended} of {trials}", ended / trials, min(losses, default=None)))

    def _end(self, trial: optuna.Trial, outcome: Outcome, trained_as: int) -> None:
        """Store a trial's outcome and close it. That is one write, so a trial killed after it need only be closed."""
        if trained_as != trial.number:
            trial.set_user_attr("repeats", trained_as)
        trial.set_user_attr("outcome", asdict(outcome))
        for index, loss in outcome.curve:
            if index not in self.trials[trial.number].intermediate_values:
                trial.report(loss, index)
        self.study.tell(trial, outcome.loss, _STATES[outcome.state])

    def decide(self, deadline: float | None) -> dict[int, Outcome]:
        """Train the best few trials and the defaults in full, and return each one's outcome by trial number."""
        finished = [t for t in self.trials if t.state == TrialState.COMPLETE and "repeats" not in t.user_attrs]
        best = sorted(finished, key=lambda trial: (trial.value, trial.number))[:FINALISTS]
        finalists = {trial.number: trial for trial in (*best, self.trials[0])}
        if self._shortened(self.spec) == self.spec:
            return {number: outcome for number, trial in finalists.items() if (outcome := outcome_of(trial))}

        def store() -> None:
            for outcome, (number,) in self._finished():
                self.study.set_user_attr(f"full {number}", asdict(outcome))

        due = [number for number in finalists if f"full {number}" not in self.study.user_attrs]
        for done, number in enumerate(due):
            self.progress(Progress("training the best in full", done / len(due)))
            waves = -(-(len(due) - done) // self.pool.size)
            self._submit(TrialRequest(self.spec_of(number), seconds=_share_of_time(deadline, waves)), [number])
            while len(self._running) >= self.pool.size:
                store()
        while self._running:
            store()
        return {number: Outcome(**self.study.user_attrs[f"full {number}"]) for number in finalists}


def _suggest(trial: optuna.Trial, name: str, space: Space) -> Any:
    kind = space[name]
    if isinstance(kind, CategoricalDistribution):
        return trial.suggest_categorical(name, kind.choices)
    if isinstance(kind, IntDistribution):
        return trial.suggest_int(name, kind.low, kind.high, step=kind.step, log=kind.log)
    assert isinstance(kind, FloatDistribution)
    return trial.suggest_float(name, kind.low, kind.high, step=kind.step, log=kind.log)
