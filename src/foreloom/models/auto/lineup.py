"""The models that `auto` considers unless it is given its members."""

from foreloom.core.model import Cost, Spec
from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.models.baselines import Naive, SeasonalNaive
from foreloom.models.lightgbm.spec import LightGBM
from foreloom.models.linear.ridge import Ridge
from foreloom.models.neural.comparators import DLinear
from foreloom.models.neural.networks import TFT, TransformerLSTM
from foreloom.models.pretrained.chronos2 import Chronos2
from foreloom.models.statistical.ets import ETS
from foreloom.models.statistical.intermittent import TSB, Croston
from foreloom.models.statistical.theta import Theta

_TREES_FOR_DEMAND = Cost(share=7.5, least=0.5, refresh=0.5)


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


def cost_of(spec: Spec, task: Task, demand: bool) -> Cost:
    """Return a member's claim on the time. Sales are so noisy that the trees gain most from learning from more rows."""
    return _TREES_FOR_DEMAND if demand and spec.name == LightGBM.name else spec.cost(task)
