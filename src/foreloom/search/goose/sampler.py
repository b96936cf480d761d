"""The Optuna interface: settings, and one stored plan for each trial."""

import numbers
import threading
import zlib
from typing import Any, Literal, get_args

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial

from foreloom.core.errors import SettingError, suggest
from foreloom.search.goose.axes import NumberAxis, draw_axis
from foreloom.search.goose.flock import Flock
from foreloom.search.goose.history import PLAN, Space, read_history, read_space, settled, tabulate
from foreloom.search.goose.proposal import Proposer
from foreloom.search.goose.stages import Schedule

Rules = Literal["repaired", "published", "article"]


class GooseSampler(BaseSampler):
    """GOOSE search for any single-objective Optuna study.

    A trial's parameters depend only on the settings, the trial's number and the stored trials, so a resumed study
    continues as if it had never stopped, and parallel workers can share one seed.

    Args:
        trials: The size of the whole study, over which the steps shrink. Past it, the last stage repeats.
        population: The number of geese.
        seed: The source of all randomness.
        rules: "repaired", the authors' code as "published", or the simplified rules of the "article".
        stages: 2 keeps the last third of the search within 30% of each range of the best point; 1 does not.
    """

    def __init__(
        self, trials: int = 372, population: int = 12, seed: int = 0, rules: Rules = "repaired", stages: int = 2
    ) -> None:
        if rules not in get_args(Rules):
            raise SettingError(
                "unknown-rules",
                "GOOSE has no rules named {rules!r}: {suggestion}",
                rules=rules,
                suggestion=suggest(str(rules), get_args(Rules)),
            )
        if isinstance(stages, bool) or stages not in (1, 2):
            raise SettingError(
                "bad-stages",
                "GOOSE cannot run stages={stages!r}. Use 2 (coarse, then fine) or 1 (coarse only).",
                stages=stages,
            )
        self.trials = _whole_number("trials", trials, least=1)
        self.population = _whole_number("population", population, least=2)
        self.seed = _whole_number("seed", seed, least=0)
        self.rules = rules
        self.stages = int(stages)
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.__getstate__().items())
        return f"{type(self).__name__}({settings})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        # Parameters move together all the same, through the plan. Only `sample_independent` is told the range that
        # a trial really asks for, which may be new, or depend on another parameter.
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """Take the value from the trial's plan. If the plan did not foresee this request, plan the rest afresh."""
        if len(study.directions) > 1:
            raise SettingError(
                "several-objectives",
                "GOOSE follows one best trial, but this study has {count} objectives. "
                "Combine them into one number, or use optuna.samplers.NSGAIISampler.",
                count=len(study.directions),
            )
        value, fingerprint = trial.system_attrs.get(PLAN, {}).get(param_name, (None, None))
        if fingerprint != _fingerprint(param_distribution):
            # Under the lock, each thread sees the others' plans and so does not repeat them.
            with self._lock:
                plan = self._plan(study, trial, {**trial.distributions, param_name: param_distribution})
                study._storage.set_trial_system_attr(trial._trial_id, PLAN, plan)
            value, _ = plan[param_name]
        return param_distribution.to_external_repr(value)

    def _plan(self, study: Study, trial: FrozenTrial, asked: Space) -> dict[str, list[float]]:
        # Called on the class, because Hyperband hands over a study whose own method shows only one bracket.
        trials = Study.get_trials(study, deepcopy=False)
        space = read_space(trials, asked)
        history = read_history(trials, space, trial.number, maximise=study.direction == StudyDirection.MAXIMIZE)
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(trial.number, len(asked))))
        axes = [draw_axis(distribution, rng) for distribution in space.values()]
        flock = Flock(
            schedule=Schedule(self.trials, self.population, self.stages),
            seed=self.seed,
            number=trial.number,
            points=np.column_stack([axis.encode(column) for axis, column in zip(axes, history.values.T, strict=True)]),
            ranking=history.ranking,
            spans=np.array([axis.span for axis in axes]),
            ordered=np.array([isinstance(axis, NumberAxis) for axis in axes]),
        )
        values = Proposer(axes, history, flock, tabulate([settled(trial)], space)[0], rng).propose(self.rules)
        return {name: [value, _fingerprint(space[name])] for name, value in zip(space, values.tolist(), strict=True)}


def _fingerprint(distribution: BaseDistribution) -> int:
    return zlib.crc32(repr(distribution).encode())


def _whole_number(name: str, value: object, *, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise SettingError(
            "not-a-whole-number",
            "GOOSE cannot use {name}={value!r}. Give a whole number, {least} or more.",
            name=name,
            value=value,
            least=least,
        )
    return int(value)
