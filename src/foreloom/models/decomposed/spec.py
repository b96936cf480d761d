"""The prefixes, such as `ceemdan-`: a learned model that also reads causal components of the target."""

import weakref
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, InstanceOf, field_validator

from foreloom.core.arrays import State
from foreloom.core.errors import SettingError, suggest
from foreloom.core.model import Context, Cost, Fitted, Prediction, Progress, Spec, Workspace
from foreloom.core.notice import Notice
from foreloom.core.panel import Components, Origins, Panel
from foreloom.core.settings import OneOrMany
from foreloom.core.task import Task
from foreloom.core.training_history import History
from foreloom.decompose.methods import METHODS, Method
from foreloom.decompose.provider import Cache, CausalComponents, Recipe
from foreloom.models.decomposed.whole_series import WholeSeries
from foreloom.models.windowed import WindowedSpec

_WINDOW = 256
_OWN = ("window", "drop", "noise_seed")


class Decomposed(Spec):
    """A model that also reads components. The `methods` apply in turn, each to the previous one's fastest part."""

    name: ClassVar[str] = "decomposed"
    reads_inputs: ClassVar[bool] = True

    model: InstanceOf[WindowedSpec]
    methods: Annotated[tuple[InstanceOf[Method], ...], OneOrMany] = Field(min_length=1)
    window: int | None = Field(None, ge=4, le=65_536)
    """The number of steps that each decomposition sees. By default it is 256, or the look-back if that is longer."""
    drop: int = Field(0, ge=0)
    """The number of fastest components that are left out, and taken out of the target that the model reads."""
    noise_seed: int | None = Field(None, ge=0, lt=2**63)
    whole_series: InstanceOf[WholeSeries] | None = Field(None, exclude=True, repr=False)
    """The components that an audit puts in place of the causal ones. No option sets them, and no file holds them."""

    @field_validator("model", mode="before")
    @classmethod
    def _learned(cls, model: object) -> object:
        if isinstance(model, Spec) and not model.reads_components:
            raise SettingError(
                "no-components",
                "{model} cannot read components; put the prefix on ridge, lightgbm or a network.",
                model=model.label,
            )
        return model

    @field_validator("methods", mode="before")
    @classmethod
    def _by_name(cls, methods: object) -> object:
        listed = methods if isinstance(methods, list | tuple) else [methods]
        if unknown := [each for each in listed if isinstance(each, str) and each not in METHODS]:
            raise SettingError(
                "unknown-decomposition",
                "There is no decomposition {name!r}; {suggestion}",
                name=unknown[0],
                suggestion=suggest(unknown[0], METHODS),
            )
        return [METHODS[each]() if isinstance(each, str) else each for each in listed]

    @field_validator("methods")
    @classmethod
    def _distinct(cls, methods: tuple[Method, ...]) -> tuple[Method, ...]:
        if len({method.name for method in methods}) < len(methods):
            raise SettingError(
                "repeated-prefix", "A method can appear only once among a model's prefixes; remove the repeat."
            )
        return methods

    @property
    def label(self) -> str:
        return "-".join([*(method.name for method in self.methods), self.model.label])

    @property
    def innermost(self) -> Spec:
        return self.model

    @property
    def children(self) -> tuple[Spec, ...]:
        return (self.model,)

    def cost(self, task: Task) -> Cost:
        return self.model.cost(task)

    def unsuited(self, training: Panel) -> str | None:
        return self.model.unsuited(training)

    def paced(self, stated: Collection[str] = ()) -> Self:
        return self.replace(model=self.model.paced(stated))

    def search_space(self) -> dict[str, Any]:
        own = self.model.search_space()
        return own and own | {f"{self.methods[0].name}.drop": (0, 2)}

    def with_defaults(self) -> Self:
        return self.replace(model=self.model.with_defaults())

    def nearest_valid(self) -> Self:
        return self.replace(model=self.model.nearest_valid())

    def shortened(self, windows: int, rounds: int, task: Task) -> Self:
        return self.replace(model=self.model.shortened(windows, rounds, task))

    def with_whole_series(self, panel: Panel) -> Spec:
        return self.replace(whole_series=WholeSeries(panel))

    def export_refusal(self) -> Notice:
        template = (
            "{model} is a model that decomposes each window, which cannot be exported; fit `model={nearest}`{how}."
        )
        nearest, how = self.model.label, ", without the prefix"
        if self.model.export_refusal():
            nearest, how = "ridge", ", or a network such as tft"
        return Notice("not-exportable", template, model=self.label, nearest=nearest, how=how)

    def scopes(self) -> dict[str, tuple[str, ...]]:
        """Return the settings of each part. The wrapper's own go by the first method's name, as in `ceemdan.window`."""
        own = {method.name: tuple(type(method).model_fields) for method in self.methods}
        return own | {self.methods[0].name: own[self.methods[0].name] + _OWN} | self.model.scopes()

    def configured(self, changes: Mapping[str, Mapping[str, Any]]) -> Self:
        def of(method: Method, *, own: bool) -> dict[str, Any]:
            return {name: value for name, value in changes.get(method.name, {}).items() if (name in _OWN) == own}

        methods = [method.replace(**of(method, own=False)) for method in self.methods]
        return self.replace(model=self.model.configured(changes), methods=methods, **of(self.methods[0], own=True))

    def settings(self, *, complete: bool = False) -> dict[str, Any]:
        settings = self.model.settings(complete=complete)
        for name, part, fields in [(self.methods[0].name, self, set(_OWN)), *((m.name, m, None) for m in self.methods)]:
            values = part.model_dump(mode="json", include=fields, exclude_none=True, exclude_unset=not complete)
            settings |= {f"{name}.{key}": value for key, value in values.items()}
        return settings

    def fit(self, panel: Panel, task: Task, context: Context) -> Fitted:
        lookback = self.model.choose_lookback(context.plan.training(panel), task)
        window = self.window or max(_WINDOW, lookback)
        if window < lookback:
            raise SettingError(
                "short-window",
                "A window of {window} cannot supply components for a look-back of {lookback}; "
                "use `set=window={lookback}` or more, or `lookback={window}`.",
                window=window,
                lookback=lookback,
            )
        spec = self.replace(window=window, noise_seed=context.seed if self.noise_seed is None else self.noise_seed)
        recipe, cache = spec.recipe(), context.workspace.caches.setdefault(Cache, Cache())
        panel = replace(panel, components=spec.components(recipe, cache, context.progress))
        model = self.model.fit(panel, spec._task(task), context)
        return FittedDecomposed(spec.replace(model=model.spec), model, recipe, weakref.ref(cache), context.progress)

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        return FittedDecomposed(self, self.model.restore(state, self._task(task), device), self.recipe())

    def recipe(self) -> Recipe:
        """Return how each window is decomposed. The spec must have been fitted."""
        assert self.window is not None and self.noise_seed is not None
        return Recipe(self.methods, self.window, self.noise_seed)

    def components(self, recipe: Recipe, cache: Cache, progress: Callable[[Progress], None]) -> Components:
        if self.whole_series:
            return self.whole_series.components(recipe, self.drop)
        return CausalComponents(recipe, self.drop, cache, progress)

    def _task(self, task: Task) -> Task:
        names = self.recipe().names
        if self.drop >= len(names):
            raise SettingError(
                "all-components-dropped",
                "{model} has {count} components, so drop={drop} leaves none; lower it.",
                model=self.label,
                count=len(names),
                drop=self.drop,
            )
        return task.replace(components=names[self.drop :])


@dataclass(eq=False)
class FittedDecomposed(Fitted):
    spec: Decomposed
    model: Fitted
    recipe: Recipe
    cache: Callable[[], Cache | None] = lambda: None
    """The cache of the run that fitted the model, for as long as that run lasts."""
    progress: Callable[[Progress], None] = Context.progress

    @property
    def most_validated(self) -> int:
        return self.model.most_validated

    @property
    def centre(self) -> str:
        return self.model.centre

    @property
    def training(self) -> History | None:
        return self.model.training

    def sharing(self, workspace: Workspace) -> Fitted:
        cache = workspace.caches.setdefault(Cache, Cache())
        return replace(self, cache=lambda: cache, progress=Context.progress)

    def unwrap(self, panel: Panel) -> tuple[Fitted, Panel]:
        cache = self.cache()
        components = self.spec.components(self.recipe, cache or Cache(), self.progress if cache else Context.progress)
        return self.model, replace(panel, components=components)

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        return self.model.predict(self.unwrap(panel)[1], origins)

    def refresh(self, panel: Panel, context: Context) -> Fitted:
        model = self.model.refresh(self.unwrap(panel)[1], context)
        return replace(self, spec=self.spec.replace(model=model.spec), model=model)

    def state(self) -> State:
        return self.model.state()
