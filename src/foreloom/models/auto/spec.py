"""The default model: an ensemble of the members that suit the data and the time."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, InstanceOf, model_validator

from foreloom.core.arrays import State
from foreloom.core.errors import SettingError
from foreloom.core.model import Context, Fitted, Spec
from foreloom.core.notice import Notice
from foreloom.core.panel import Panel
from foreloom.core.settings import CommaSeparated
from foreloom.core.task import Task
from foreloom.models.auto.ensemble import Ensemble
from foreloom.models.auto.lineup import candidates
from foreloom.models.auto.schedule import fit_ensemble
from foreloom.models.baselines import baselines
from foreloom.models.registry import find, register


def _as_spec(member: object) -> object:
    spec = find(member) if isinstance(member, str) else member
    if isinstance(spec, Auto):
        raise SettingError("nested-auto", "auto cannot be one of its own members; name other models.")
    return spec


Members = Annotated[tuple[Annotated[InstanceOf[Spec], BeforeValidator(_as_spec)], ...], CommaSeparated]


@register
class Auto(Spec):
    """Fits members from the cheapest up while the budget lasts, and averages those that help on validation."""

    name: ClassVar[str] = "auto"
    default_budget: ClassVar[float | None] = 60.0
    reads_inputs: ClassVar[bool] = True
    can_regress: ClassVar[bool] = True

    members: Members | None = Field(None, min_length=1, max_length=32)
    """The members' names or specs. By default they are the candidates that suit the data."""
    weights: Annotated[tuple[Annotated[float, Field(gt=0)], ...], CommaSeparated] | None = None
    """The weight of each of `members`. If they are given, every member is fitted and none is dropped."""
    candidates: Members = Field(default_factory=lambda: candidates(), repr=False)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        labels = [member.label for member in self.members or ()]
        if repeated := [label for label in labels if labels.count(label) > 1]:
            raise SettingError(
                "repeated-member", "auto has {model} twice among its members; name each model once.", model=repeated[0]
            )
        if self.weights is not None and len(self.weights) != len(labels):
            raise SettingError(
                "weights-for-members",
                "auto has {members} named members and {weights} weights; give one each.",
                members=len(labels),
                weights=len(self.weights),
            )
        return self

    @property
    def children(self) -> tuple[Spec, ...]:
        return self.members or self.candidates

    def for_regression(self) -> Self:
        """Return the spec for a regression.

        Named members must all be able to regress. Of the candidates, those that can are kept, after the mean.
        """
        if self.members:
            return self.replace(members=[each.for_regression() for each in self.members])
        learned = [each for each in self.candidates if each.can_regress and not each.baseline]
        return self.replace(candidates=[*baselines(regression=True), *learned])

    def paced(self, stated: Collection[str] = ()) -> Self:
        members = [each.paced({name.removeprefix(f"{each.label}.") for name in stated}) for each in self.children]
        return self.replace(members=members, weights=None)

    def export_refusal(self) -> Notice:
        template = "auto is an ensemble, which cannot be exported; fit `model={nearest}`{which}."
        for _, member in sorted(zip(self.weights or (), self.children, strict=False), key=lambda pair: -pair[0]):
            if not member.innermost.export_refusal():
                which = ", its heaviest member that exports"
                return Notice("not-exportable", template, nearest=member.innermost.label, which=which)
        return Notice("not-exportable", template, nearest="ridge", which=", or a network such as tft")

    def assembled(self, settings: Mapping[str, Any]) -> Self:
        given = [settings[key] for key in ("members", "auto.members") if key in settings]
        return self.replace(members=given[-1], weights=None) if given else self

    def scopes(self) -> dict[str, tuple[str, ...]]:
        """Return the settings of each part. A member goes by its name, and its prefix as in `ceemdan-ridge.ceemdan`."""
        parts = {_scope(each, part): names for each in self.children for part, names in each.scopes().items()}
        return {self.name: ("members", "weights")} | parts

    def configured(self, changes: Mapping[str, Mapping[str, Any]]) -> Self:
        if not changes:
            return self
        configured = [
            each.configured({part: changes.get(_scope(each, part), {}) for part in each.scopes()})
            for each in self.children
        ]
        own = {name: value for name, value in changes.get(self.name, {}).items() if name != "members"}
        return self.replace(**own, **{"members" if self.members else "candidates": configured})

    def settings(self, *, complete: bool = False) -> dict[str, Any]:
        settings: dict[str, Any] = {"members": [each.label for each in self.members]} if self.members else {}
        settings |= {"weights": list(self.weights)} if self.weights else {}
        for each in self.children:
            settings |= {f"{each.label}.{name}": value for name, value in each.settings(complete=complete).items()}
        return settings

    def fit(self, panel: Panel, task: Task, context: Context) -> Fitted:
        return fit_ensemble(self, bool(self.members), self.weights, panel, task, context)

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        assert self.weights
        return Ensemble.restore(self, self.weights, state, task, device)


def _scope(member: Spec, part: str) -> str:
    return member.label if part == member.innermost.name else f"{member.label}.{part}"
