"""A study's stored trials as arrays. The sampler has no other memory."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from foreloom.core.arrays import Bools, Floats, Ints

PLAN = "goose:plan"  # A trial's system attribute: {name: [internal value, fingerprint of its distribution]}.

Space = Mapping[str, BaseDistribution]


@dataclass(frozen=True, slots=True, eq=False)
class History:
    """The parameters and the ranking of N trials, indexed by number, with D parameters in all."""

    values: Floats  # (N, D), NaN where a trial lacks the parameter.
    whole: Bools  # (N,) Whether what a trial lacks is inactive in it, rather than not asked for yet.
    ranking: Ints  # The numbers of the finished trials, best first.


def read_space(trials: Sequence[FrozenTrial], current: Space) -> Space:
    """Return every parameter that can vary, with its latest distribution, in an order that no storage affects."""
    latest = {name: each for trial in trials for name, each in trial.distributions.items()} | dict(current)
    return {name: latest[name] for name in sorted(latest) if not latest[name].single()}


def read_history(trials: Sequence[FrozenTrial], space: Space, current: int, *, maximise: bool) -> History:
    """Return the trials as the one numbered `current` sees them, with its own row blank."""
    params = [trial.params for trial in trials]
    params[current] = {}
    whole = np.ones(len(trials), dtype=np.bool_)
    ended = (TrialState.COMPLETE, TrialState.PRUNED)
    doubtful = [trial for trial in trials if trial.state not in ended and trial.number != current]
    # A running or failed trial has asked for all its parameters if it has the same ones as a trial that ended well.
    shapes = {frozenset(trial.params) for trial in trials if trial.state in ended and trial.params} if doubtful else ()
    for trial in doubtful:
        if frozenset(trial.params) not in shapes:
            whole[trial.number] = False
            params[trial.number] = _planned(trial, space) | settled(trial)
    return History(tabulate(params, space), whole, _rank(trials, maximise=maximise))


def settled(trial: FrozenTrial) -> dict[str, Any]:
    """Return the parameters that a trial has been given, or was enqueued with."""
    return {**trial.system_attrs.get("fixed_params", {}), **trial.params}


def tabulate(params: Sequence[Mapping[str, Any]], space: Space) -> Floats:
    """Return the (N, D) internal values of N sets of parameters, with NaN for those that a set lacks."""
    return np.column_stack([_column(params, name, distribution) for name, distribution in space.items()])


def _column(params: Sequence[Mapping[str, Any]], name: str, distribution: BaseDistribution) -> Floats:
    if not isinstance(distribution, CategoricalDistribution):
        try:
            return np.array([row.get(name, math.nan) for row in params], dtype=np.float64)
        except (TypeError, ValueError):
            pass  # Someone enqueued a value that is not a number: take the values one by one.
    return np.array([_internal(row[name], distribution) if name in row else math.nan for row in params], np.float64)


def _internal(value: object, distribution: BaseDistribution) -> float:
    try:
        return distribution.to_internal_repr(value)
    except ValueError:
        return math.nan  # An invalid enqueued value fails its own trial and no other.


def _planned(trial: FrozenTrial, space: Space) -> dict[str, Any]:
    plan = trial.system_attrs.get(PLAN, {})
    return {name: space[name].to_external_repr(value) for name, (value, _) in plan.items() if name in space}


def _rank(trials: Sequence[FrozenTrial], *, maximise: bool) -> Ints:
    """Return the numbers of the finished trials, best first.

    A pruned trial's value comes from a shorter run, and an infinitely bad one gives no direction, so neither is ranked.
    """
    values = np.array([trial.values[0] if trial.state == TrialState.COMPLETE else math.nan for trial in trials])
    losses = -values if maximise else values
    ranked = np.flatnonzero(losses < math.inf)
    return ranked[np.argsort(losses[ranked], kind="stable")]
