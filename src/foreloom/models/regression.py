"""Which models can estimate a target without seeing its past."""

from foreloom.core.errors import SettingError
from foreloom.core.model import Spec
from foreloom.models.auto.spec import Auto
from foreloom.models.baselines import Mean
from foreloom.models.windowed import WindowedSpec


def _can_regress(spec: Spec) -> bool:
    return isinstance(spec, Mean | WindowedSpec) and not spec.pretrained


def for_regression(spec: Spec) -> Spec:
    """The spec as `--horizon 0` fits it: `auto` keeps the candidates that read other columns, and adds the mean."""
    if isinstance(spec, Auto) and not spec.members:
        learned = [each for each in spec.candidates if _can_regress(each) and not isinstance(each, Mean)]
        return spec.replace(candidates=[Mean(), *learned])
    for each in spec.pool if isinstance(spec, Auto) else [spec]:
        if not _can_regress(each):
            plain = each.innermost.label if _can_regress(each.innermost) else "auto, ridge, lightgbm, a network or mean"
            raise SettingError(f"{each.label} works from the target's past, which --horizon 0 hides; use {plain}.")
    return spec
