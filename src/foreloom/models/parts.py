"""The models inside a fitted model's wrappers and ensembles."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from foreloom.core.model import Context, Fitted, Prediction
from foreloom.core.panel import Origins, Panel
from foreloom.decompose.provider import Cache
from foreloom.models.auto.ensemble import Ensemble
from foreloom.models.decomposed.spec import FittedDecomposed
from foreloom.pipeline.cleaning import Cleaned
from foreloom.pipeline.forecaster import Forecaster


def members_of(model: Fitted) -> list[Fitted]:
    """An ensemble's members with the heaviest first, or else the model alone. Each keeps its cleaning and prefix."""
    match model:
        case Forecaster():
            return members_of(model.model)
        case Cleaned():
            return [replace(model, model=each) for each in members_of(model.model)]
        case Ensemble():
            ranked = sorted(zip(model.spec.weights or (), model.members, strict=True), key=lambda pair: -pair[0])
            return [member.model for _, member in ranked]
    return [model]


@dataclass(eq=False)
class _Untracked(Fitted):
    model: Fitted

    def __post_init__(self) -> None:
        self.spec = self.model.spec

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        return self.model.predict(panel, origins)


def for_probing(forecaster: Forecaster, cache: Callable[[], Cache]) -> Forecaster:
    """To be asked again and again with altered inputs. Its intervals do not adapt to the errors that those cause."""
    return replace(forecaster, model=_Untracked(remembering(forecaster.model, cache)))


def remembering(model: Fitted, cache: Callable[[], Cache]) -> Fitted:
    """The same model, which decomposes each window once however often it is asked for a forecast from it."""
    match model:
        case Cleaned():
            return replace(model, model=remembering(model.model, cache))
        case Ensemble():
            return replace(
                model, members=[each._replace(model=remembering(each.model, cache)) for each in model.members]
            )
        case FittedDecomposed():
            return replace(model, cache=cache, progress=Context.progress)
    return model
