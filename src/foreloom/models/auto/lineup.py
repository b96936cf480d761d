"""The models that `auto` considers unless it is given its members."""

from foreloom.core.model import Spec
from foreloom.core.panel import Panel
from foreloom.models.baselines import Naive, SeasonalNaive
from foreloom.models.lightgbm.spec import LightGBM
from foreloom.models.linear.ridge import Ridge
from foreloom.models.neural.comparators import DLinear
from foreloom.models.neural.networks import TFT, TransformerLSTM
from foreloom.models.pretrained.chronos2 import Chronos2
from foreloom.models.statistical.ets import ETS
from foreloom.models.statistical.intermittent import TSB, Croston
from foreloom.models.statistical.theta import Theta


def candidates() -> tuple[Spec, ...]:
    """Return the candidates, cheapest first.

    The trees come early, as they are so often the best that a short budget must reach them.
    """
    networks = (DLinear(head_layers=2), TFT(), TransformerLSTM())
    quick = (SeasonalNaive(), Naive(), TSB(), Croston(), Ridge())
    return (*quick, LightGBM(), Theta(), ETS(), Chronos2(past_inputs=0), *networks)


def reason_against(spec: Spec, training: Panel, demand: bool) -> str | None:
    """Return why a candidate does not suit a table, which may be one of intermittent `demand`, if it does not."""
    if spec.name in (TSB.name, Croston.name) and not demand:
        return "for intermittent demand"
    return spec.unsuited(training)
