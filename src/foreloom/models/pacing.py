"""A fitted model's spec, freed to follow a clock again."""

from collections.abc import Collection
from typing import Any

from foreloom.core.model import Spec
from foreloom.models.registry import configure


def paced(spec: Spec, stated: Collection[str] = ()) -> Spec:
    """What a fit recorded so that it repeats exactly becomes a ceiling, or is chosen afresh, so a deadline holds.

    The sizes that are among the `stated` settings are the user's own, and stay.
    """
    changes: dict[str, Any] = {}
    for key, value in spec.settings().items():
        name = key.rpartition(".")[2]
        scope = key.removesuffix(name)
        if name == "steps_taken":
            changes[f"{scope}max_steps"] = max(sum(value), 1)
        elif name == "trees_taken":
            changes[f"{scope}max_trees"] = value
        if name.endswith("_taken") or (name in ("weights", "windows", "rows", "judged") and key not in stated):
            changes[key] = None
    return configure([spec], changes)[0]
