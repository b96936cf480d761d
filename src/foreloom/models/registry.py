"""Models by name, and settings by name."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from foreloom.core.errors import SettingError, suggest
from foreloom.core.model import Spec
from foreloom.core.notice import Notice
from foreloom.decompose.methods import METHODS
from foreloom.models.decomposed.spec import Decomposed
from foreloom.models.labels import Labelled

ENTRY_POINTS = "foreloom.models"
"""The group in which a package lists its specs, each under the name of its model."""

KINDS: dict[str, type[Spec]] = {}
"""Every spec that has been registered, by its name."""

Kind = TypeVar("Kind", bound=type[Spec])
Choice = str | Spec | Labelled


def register(kind: Kind) -> Kind:
    """Let a spec's name select it in every verb, among `auto`'s members and in files. It can be a decorator."""
    if not (isinstance(kind, type) and issubclass(kind, Spec) and "name" in vars(kind)):
        template = "{kind!r} cannot be registered; pass a subclass of fl.models.Spec that has a name of its own."
        raise SettingError("not-a-spec", template, kind=kind)
    if not re.fullmatch(r"[a-z][a-z0-9-]*", kind.name) or kind.name.partition("-")[0] in METHODS:
        template = "A model cannot be named {name!r}; use small letters, digits and hyphens, and no prefix such as emd."
        raise SettingError("model-name", template, name=kind.name)
    taken = KINDS.get(kind.name, kind)
    if (taken.__module__, taken.__qualname__) != (kind.__module__, kind.__qualname__):  # A notebook redefines classes.
        template = "The name {name!r} belongs to {owner} already; give the model another."
        raise SettingError("model-name", template, name=kind.name, owner=taken.__qualname__)
    KINDS[kind.name] = kind
    return kind


def kind_named(name: str) -> type[Spec] | None:
    """Return the spec with this name. An installed package's is imported only now, when it is asked for."""
    if name not in KINDS:
        from importlib.metadata import entry_points

        for entry in entry_points(group=ENTRY_POINTS, name=name):
            try:
                register(entry.load())
            except (ImportError, AttributeError) as error:
                template = (
                    "The model {name!r} is installed but cannot be imported ({cause}); install its package again."
                )
                raise SettingError("broken-plug-in", template, name=name, cause=str(error)) from error
    return KINDS.get(name)


def model_names() -> list[str]:
    """Return the names that select a model by themselves, which those of installed packages are among."""
    from importlib.metadata import entry_points

    own = [name for name, kind in KINDS.items() if not kind.code_settings]
    return list(dict.fromkeys([*own, *(entry.name for entry in entry_points(group=ENTRY_POINTS))]))


def find(model: Choice) -> Spec:
    """Return the spec that a name stands for, with its default settings."""
    model = model.model if isinstance(model, Labelled) else model
    if isinstance(model, Spec):
        return model
    name, methods = model.strip().lower(), []
    while (prefix := name.partition("-")[0]) in METHODS:
        methods.append(METHODS[prefix]())
        name = name[len(prefix) + 1 :]
    if methods and not name:
        raise SettingError(
            "bare-prefix",
            "{given!r} is a prefix and needs a model after it, as in '{prefix}-ridge'.",
            given=model,
            prefix=methods[0].name,
        )
    if (kind := kind_named(name)) is None:
        raise SettingError("no-model", "There is no model {name!r}; {fix}", name=name, fix=suggest(name, model_names()))
    return Decomposed(model=kind(), methods=methods) if methods else kind()


def labels_of(models: Sequence[Choice]) -> list[str]:
    """Return each model's label, or else its name, numbered from the second of the same name on."""
    seen = Counter(model.label for model in models if isinstance(model, Labelled))
    if twice := [label for label, count in seen.items() if count > 1]:
        raise SettingError("label-twice", "Two models are labelled {label!r}; give each its own label.", label=twice[0])

    def numbered(name: str) -> str:
        seen[name] += 1
        return name if seen[name] == 1 else f"{name} {seen[name]}"

    return [model.label if isinstance(model, Labelled) else numbered(find(model).label) for model in models]


def configure(models: Sequence[Choice], settings: Mapping[str, Any]) -> list[Spec]:
    """Apply the option `set`. `width` goes to every part that has it, and `tft.width` to the TFT alone, where it wins.

    `small.width` goes to the model labelled small, and wins over both.
    """
    scopes = [f"{model.label}." if isinstance(model, Labelled) else None for model in models]
    own = [{key: value for key, value in settings.items() if scope and key.startswith(scope)} for scope in scopes]
    specs = _configure(models, {key: value for key, value in settings.items() if not any(key in each for each in own)})
    return [
        _configure([spec], {key.removeprefix(scope): value for key, value in changes.items()})[0] if scope else spec
        for spec, scope, changes in zip(specs, scopes, own, strict=True)
    ]


def _configure(models: Sequence[Choice], settings: Mapping[str, Any]) -> list[Spec]:
    specs = [find(model).assembled(settings) for model in models]
    changes: list[dict[str, dict[str, Any]]] = [{} for _ in specs]
    parts = [(i, part, names) for i, spec in enumerate(specs) for part, names in spec.scopes().items()]
    for key in sorted(settings, key=lambda key: key.rfind(".")):  # The longer scope is the narrower, and wins.
        scope, _, name = key.replace("-", "_").rpartition(".")
        scope = scope.replace("_", "-")
        scoped = [(i, part, names) for i, part, names in parts if scope in ("", part, specs[i].label)]
        if not scoped:
            fix = suggest(scope, dict.fromkeys(part for _, part, _ in parts))
            raise SettingError(
                "setting-scope", "The setting {key!r} is for a model that is not in this run; {fix}", key=key, fix=fix
            )
        if not (takers := [(i, part) for i, part, names in scoped if name in names]):
            offered = dict.fromkeys(each for _, _, names in scoped for each in names)
            fix = suggest(name, offered) if offered else Notice("remove", "remove it, or choose a `model` that has it.")
            owners = " or ".join(dict.fromkeys(part for _, part, names in scoped if names or not offered))
            raise SettingError(
                "no-setting", "There is no setting {name!r} for {owners}; {fix}", name=name, owners=owners, fix=fix
            )
        for i, part in takers:
            changes[i].setdefault(part, {})[name] = settings[key]
    return [spec.configured(change) for spec, change in zip(specs, changes, strict=True)]


def describe(spec: Spec, *, complete: bool = False) -> tuple[str, dict[str, Any]]:
    """Return the name and settings that `configure` turns back into `spec`. `complete` keeps the defaults too."""
    return spec.label, spec.settings(complete=complete)
