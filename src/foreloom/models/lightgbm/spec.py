"""The spec of gradient-boosted trees. Importing it does not import LightGBM."""

from collections.abc import Mapping
from typing import Any, ClassVar

from foreloom.core.arrays import State
from foreloom.core.model import Context, Cost, Fitted
from foreloom.core.notice import Notice
from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.models.demand import wants_mean_demand
from foreloom.models.lightgbm.settings import TreeSettings
from foreloom.models.registry import register
from foreloom.runtime.openmp import load_lightgbm

_FEWEST_VALUES = 200


@register
class LightGBM(TreeSettings):
    """One model for all series and steps, and a second, small one for the size of its errors."""

    name: ClassVar[str] = "lightgbm"
    ranges: ClassVar[Mapping[str, Any]] = {
        "learning_rate": (0.02, 0.3, "log"),
        "leaves": (8, 255, "log"),
        "leaf_rows": (5, 1000, "log"),
        "feature_share": (0.15, 1.0),
    }
    work_done: ClassVar[Mapping[str, str | None]] = {"trees_taken": "max_trees", "refresh_trees_taken": None}
    sized_by_budget: ClassVar[tuple[str, ...]] = ("rows",)

    def cost(self, task: Task) -> Cost:
        return Cost(share=2.5, least=0.5, refresh=0.3)

    def unsuited(self, training: Panel) -> str | None:
        return "too little data" if training.observed.sum() < _FEWEST_VALUES else None

    def export_refusal(self) -> Notice:
        return Notice(
            "not-exportable",
            "lightgbm is a model of trees, which cannot be exported; fit `model=tft`, which also learns nonlinear "
            "effects of inputs, or ridge.",
        )

    def fit(self, panel: Panel, task: Task, context: Context) -> Fitted:
        load_lightgbm()
        from foreloom.models.lightgbm.boosting import fit_trees
        from foreloom.models.lightgbm.rates import fit_rate_trees

        if self.objective or wants_mean_demand(panel, task):
            return fit_rate_trees(self.replace(objective=self.objective or "poisson"), panel, task, context)
        return fit_trees(self, panel, task, context)

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        load_lightgbm()
        from foreloom.models.lightgbm.boosting import restore_trees
        from foreloom.models.lightgbm.rates import restore_rate_trees

        return (restore_rate_trees if self.objective else restore_trees)(self, state, task)
