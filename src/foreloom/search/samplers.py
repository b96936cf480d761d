"""Samplers by name."""

from optuna.samplers import BaseSampler, CmaEsSampler, RandomSampler, TPESampler

from foreloom.core.errors import SettingError, suggest
from foreloom.search.goose.sampler import GooseSampler

_OTHERS = {"tpe": TPESampler, "cmaes": CmaEsSampler, "random": RandomSampler}
NAMES = ("goose", "goose-published", "goose-article", *_OTHERS)


def make_sampler(name: str, trials: int, seed: int, population: int, stages: int, done: int = 0) -> BaseSampler:
    """Return the named sampler for a study that already holds `done` trials.

    Optuna's samplers get a new seed then, as they would otherwise repeat those trials.
    """
    if name not in NAMES:
        raise SettingError(
            "unknown-sampler", "There is no sampler {name!r}; {suggestion}", name=name, suggestion=suggest(name, NAMES)
        )
    if name in _OTHERS:
        return _OTHERS[name](seed=(seed + 1_000_003 * done) % 2**32)
    rules = name.partition("-")[2] or "repaired"
    return GooseSampler(trials, population, seed, rules, stages)  # type: ignore[arg-type]
