"""The table of a study's trials, and the importance of each setting."""

import math
import warnings
from typing import Any

import numpy as np
import optuna
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from optuna.trial import FrozenTrial

from foreloom.search.runner import outcome_of
from foreloom.search.spaces import Space
from foreloom.search.trial import Outcome

_FEWEST_FOR_IMPORTANCE = 8


def trial_columns(trials: list[FrozenTrial], space: Space, finals: dict[int, Outcome]) -> dict[str, Any]:
    """Return the columns of a table with one row for each ended trial. `best` is the convergence curve."""
    ended = [(trial, outcome) for trial in trials if (outcome := outcome_of(trial))]
    losses = np.array([outcome.loss for _, outcome in ended], dtype=np.float64)

    def values(name: str) -> list[Any]:
        column = [trial.user_attrs["settings"].get(name, trial.params.get(name)) for trial, _ in ended]
        mixed = len({isinstance(value, str) for value in column if value is not None}) > 1
        return [None if value is None else str(value) for value in column] if mixed else column

    return {
        "trial": [trial.number for trial, _ in ended],
        "outcome": [outcome.state for _, outcome in ended],
        "loss": losses,
        "best": np.fmin.accumulate(losses),
        "full_loss": np.array(
            [finals[t.number].loss if t.number in finals else None for t, _ in ended], dtype=np.float64
        ),
        "seconds": [0.0 if "repeats" in trial.user_attrs else outcome.seconds for trial, outcome in ended],
        **{name: values(name) for name in space},
        "reason": [outcome.reason for _, outcome in ended],
    }


def importance(trials: list[FrozenTrial], space: Space) -> dict[str, float]:
    """Return each setting's share in telling the best trials from the rest (PED-ANOVA), most important first.

    Stopped trials are evidence too: they rank below finished ones, by how far they got. Empty with too few trials.
    """

    def rank_key(outcome: Outcome) -> tuple[float, float]:
        if outcome.loss is not None:
            return -math.inf, outcome.loss
        return (-outcome.curve[-1][0], outcome.curve[-1][1]) if outcome.state == "stopped" else (math.inf, 0.0)

    usable = [(rank_key(o), t.number, t) for t in trials if (o := outcome_of(t)) and set(t.params) == set(space)]
    if len(usable) < _FEWEST_FOR_IMPORTANCE:
        return {}
    ranked = optuna.create_study()
    for rank, (*_, trial) in enumerate(sorted(usable)):
        ranked.add_trial(optuna.trial.create_trial(params=trial.params, distributions=space, value=float(rank)))
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        evaluator = PedAnovaImportanceEvaluator(target_quantile=max(0.1, 4 / len(usable)))
        return {name: float(share) for name, share in get_param_importances(ranked, evaluator=evaluator).items()}
