"""Which models `auto` considers, when each suits the data, and what it costs."""

from typing import NamedTuple

import numpy as np

from foreloom.core.model import Spec
from foreloom.core.panel import Panel
from foreloom.models.baselines import Naive, SeasonalNaive
from foreloom.models.lightgbm.spec import LightGBM
from foreloom.models.linear.ridge import Ridge
from foreloom.models.neural.comparators import DLinear
from foreloom.models.neural.networks import TFT, TransformerLSTM
from foreloom.models.neural.spec import NeuralSpec
from foreloom.models.pretrained.chronos2 import Chronos2, is_installed
from foreloom.models.statistical.smoothing import ETS, Smoothing, Theta

_LONGEST_SHORT_SERIES = 1000
_FEWEST_FOR_TREES, _FEWEST_FOR_NETWORKS = 200, 1000


class Cost(NamedTuple):
    share: float
    """Its claim on the time, against the other members'. 0 for one that takes next to none."""
    least: float
    """The seconds below which it is not worth starting."""
    refresh: float
    """How long it takes to learn from the newest rows, as a share of its fit."""


def candidates() -> tuple[Spec, ...]:
    """Cheapest first, but for the trees: they are so often the best that a short budget must reach them."""
    networks = (DLinear(head_layers=2), TFT(), TransformerLSTM())
    return (SeasonalNaive(), Naive(), Ridge(), LightGBM(), Theta(), ETS(), Chronos2(past_inputs=0), *networks)


def cost(spec: Spec, horizon: int) -> Cost:
    match spec.innermost:
        case TFT():
            return Cost(3.5, max(4.0, 0.4 * horizon), 0.22)
        case NeuralSpec():
            return Cost(1.7, 3.0, 0.22)
        case Chronos2():
            return Cost(3.0, 8.0, 0.0)
        case LightGBM():
            return Cost(2.5, 0.5, 0.3)
        case Smoothing():
            return Cost(0.3, 0.3, 0.0)
        case Ridge():
            return Cost(0.7, 0.0, 0.7)
    return Cost(0.0, -np.inf, 0.0)


def unsuited(spec: Spec, training: Panel) -> str | None:
    """Why a candidate is left out, if it is."""
    values = int(training.observed.sum())
    match spec.innermost:
        case Smoothing() if np.median(training.lengths[training.lengths > 0]) > _LONGEST_SHORT_SERIES:
            return "for short series"
        case LightGBM() if values < _FEWEST_FOR_TREES:
            return "too little data"
        case NeuralSpec() if values < _FEWEST_FOR_NETWORKS:
            return "too little data"
        case Chronos2() if not is_installed():
            return "the 'pretrained' extra is not installed"
    return None
