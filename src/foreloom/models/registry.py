"""Models by name, and settings by name."""

from collections.abc import Mapping, Sequence
from typing import Any

from foreloom.core.errors import SettingError, suggest
from foreloom.core.model import Spec
from foreloom.models.auto import Auto
from foreloom.models.baselines import Naive, SeasonalNaive
from foreloom.models.networks import GRU, LSTM, TFT, CNNTransformer, Transformer, TransformerLSTM
from foreloom.models.ridge import Ridge

_SPECS: tuple[type[Spec], ...] = (
    Auto,
    Naive,
    SeasonalNaive,
    Ridge,
    LSTM,
    GRU,
    Transformer,
    TransformerLSTM,
    CNNTransformer,
    TFT,
)
MODELS = {spec.name: spec for spec in _SPECS}


def find(model: str | Spec) -> Spec:
    """The spec that a name stands for, with its default settings."""
    if isinstance(model, Spec):
        return model
    name = model.strip().lower()
    if name not in MODELS:
        raise SettingError(f"There is no model {model!r}; {suggest(name, MODELS)}")
    return MODELS[name]()


def configure(models: Sequence[str | Spec], settings: Mapping[str, Any]) -> list[Spec]:
    """Apply `--set`. `width` goes to every model that has it, and `tft.width` to the TFT alone, where it wins."""
    specs = [find(model) for model in models]
    changes: list[dict[str, Any]] = [{} for _ in specs]
    for key in sorted(settings, key=lambda key: "." in key):
        scope, _, name = key.replace("-", "_").rpartition(".")
        scope = scope.replace("_", "-")
        scoped = [i for i, spec in enumerate(specs) if scope in ("", spec.name)]
        if not scoped:
            names = dict.fromkeys(spec.name for spec in specs)
            raise SettingError(f"The setting {key!r} is for a model that is not in this run; {suggest(scope, names)}")
        takers = [i for i in scoped if name in type(specs[i]).model_fields]
        if not takers:
            raise _unknown_setting(name, [specs[i] for i in scoped])
        for i in takers:
            changes[i][name] = settings[key]
    return [spec.replace(**change) for spec, change in zip(specs, changes, strict=True)]


def _unknown_setting(name: str, specs: list[Spec]) -> SettingError:
    offered = dict.fromkeys(field for spec in specs for field in type(spec).model_fields)
    owners = " or ".join(dict.fromkeys(spec.name for spec in specs))
    fix = suggest(name, offered) if offered else "remove it, or choose a --model that has it."
    return SettingError(f"There is no setting {name!r} for {owners}; {fix}")


def describe(spec: Spec, *, complete: bool = False) -> tuple[str, dict[str, Any]]:
    """The name and settings that `configure` turns back into `spec`. `complete` keeps the defaults too."""
    return spec.label, spec.model_dump(mode="json", exclude_none=True, exclude_unset=not complete)
