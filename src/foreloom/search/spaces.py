"""The settings that a search varies, and their ranges."""

from collections.abc import Mapping
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from foreloom.core.errors import SettingError
from foreloom.core.model import Spec
from foreloom.models.registry import configure, find

Space = dict[str, BaseDistribution]

_NOT_SEARCHABLE = ("loss", "preset")
"""The settings that cannot be searched, since they would change the loss by which trials are compared."""


def default_space(model: str | Spec) -> Space:
    """Return the ranges that `tune` searches unless it is given others. Settings that the spec fixes are left out."""
    spec = find(model)
    if not (ranges := spec.search_space()):
        raise SettingError(
            "nothing-to-tune",
            "{model} has nothing to tune; choose ridge, lightgbm or a network with `model`.",
            model=spec.label,
        )
    return {name: _distribution(name, given) for name, given in ranges.items() if name not in spec.settings()}


def read_space(spec: Spec, given: Mapping[str, Any] | None, *, lookback_fixed: bool = False) -> Space:
    """Parse a user's space, which replaces the default one unless it holds `inherit = true`."""
    space, entries = default_space(spec), _flattened(given or {})
    if lookback_fixed:
        space.pop("lookback", None)
    if given is not None and entries.pop("inherit", False) is not True:
        space = {}
    space |= {name: _distribution(name, value) for name, value in entries.items()}
    if not space:
        raise SettingError(
            "empty-space", "The search space is empty; give it a setting to vary, or fix fewer with `set`."
        )
    for name, distribution in space.items():
        if name.rpartition(".")[2] in _NOT_SEARCHABLE:
            raise SettingError(
                "not-searchable",
                "Trials with different values of {name!r} cannot be compared; fix it with `set`.",
                name=name,
            )
        for value in _extremes(distribution):
            configure([spec], {name: value})
    return dict(sorted(space.items()))


def _extremes(distribution: BaseDistribution) -> tuple[Any, ...]:
    if isinstance(distribution, CategoricalDistribution):
        return tuple(distribution.choices)
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    return distribution.low, distribution.high


def describe_range(distribution: BaseDistribution) -> str:
    """Return a range as text, such as "1 to 6", "0.001 to 0.1, log" or "[1, 2, 4]"."""
    if isinstance(distribution, CategoricalDistribution):
        return str(list(distribution.choices))
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    step = f", step {distribution.step}" if distribution.step not in (None, 1) else ""
    scale = ", log" if distribution.log else ""
    return f"{distribution.low} to {distribution.high}{scale}{step}"


def _flattened(space: Mapping[str, Any], scope: str = "") -> dict[str, Any]:
    """Return the space under dotted names, since TOML reads `ceemdan.trials = ...` as a table inside a table."""
    flat: dict[str, Any] = {}
    for name, value in space.items():
        nested = isinstance(value, Mapping) and not {"low", "high"} & set(value)
        flat |= _flattened(value, f"{scope}{name}.") if nested else {f"{scope}{name}".replace("-", "_"): value}
    return flat


def _distribution(name: str, given: Any) -> BaseDistribution:
    """Parse a list of choices, (low, high), (low, high, "log"), a table with those keys, or Optuna's own range."""
    try:
        if isinstance(given, BaseDistribution):
            return given
        if isinstance(given, list):
            return CategoricalDistribution(given)
        if isinstance(given, tuple) and given[2:] in ((), ("log",)):
            given = {"low": given[0], "high": given[1], "log": len(given) == 3}
        whole = all(isinstance(given[end], int) for end in ("low", "high"))
        return IntDistribution(**given) if whole else FloatDistribution(**given)
    except (TypeError, ValueError, LookupError):
        raise SettingError(
            "bad-range",
            "The range of {name!r} cannot be {given!r}; write a list of choices, or low and high with low the "
            "smaller, as in {{low = 0.001, high = 0.1, log = true}}.",
            name=name,
            given=given,
        ) from None


def default_values(spec: Spec, space: Space) -> dict[str, Any]:
    """Return the spec's or its preset's value of each setting in the space, where it has one that lies inside."""
    own = spec.with_defaults().settings(complete=True)
    own |= {name.rpartition(".")[2]: value for name, value in own.items()}

    def inside(value: Any, distribution: BaseDistribution) -> bool:
        ends = _extremes(distribution)
        if isinstance(distribution, CategoricalDistribution):
            return value in ends
        step = getattr(distribution, "step", None)
        return (
            isinstance(value, int | float) and ends[0] <= value <= ends[1] and not (step and (value - ends[0]) % step)
        )

    return {name: own[name] for name, distribution in space.items() if name in own and inside(own[name], distribution)}


def apply(spec: Spec, values: Mapping[str, Any]) -> Spec:
    """Return the spec at one point of a space. The width is rounded up to suit the number of heads."""
    return configure([spec], values)[0].nearest_valid()
