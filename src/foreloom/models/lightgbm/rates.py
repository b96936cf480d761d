"""Trees with a count loss, which multiply each series' recent rate of demand and so never forecast below zero."""

from dataclasses import dataclass, replace
from typing import Any

import lightgbm
import numpy as np

from foreloom.core.arrays import Floats, Ints, State, nest, ratio, seen_mean
from foreloom.core.model import Context, Fitted, Prediction
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import refresh_origins, training_origins
from foreloom.core.task import Task
from foreloom.core.windows.batches import Windows
from foreloom.core.windows.framing import Framing
from foreloom.models.demand import POWERS, base_rates, recent_demand, require_counts
from foreloom.models.lightgbm import growing
from foreloom.models.lightgbm.features import MOST_LEVELS, TreeDesign
from foreloom.models.lightgbm.growing import Sample
from foreloom.models.lightgbm.settings import TreeSettings

_SPANS = (3, 7, 14, 28, 91, 364, 728)
_BOOSTING_SHARE, _SIZING_SHARE = 0.75, 0.6
"""The rows are sized for a part of the time, since a count needs more trees than a continuous target does."""
_LEAF_PENALTY, _LARGEST_LEAF = 300.0, 2.0
"""These hold back a leaf of nearly idle series in which one has a large sale. The penalty is in typical rows."""


def _demand_features(values: Floats, rates: Floats) -> Floats:
    """Return (N, ·) features of the `recent_demand`: its means against the rate, and how often and lately it sold."""
    sold, seen = values > 0, ~np.isnan(values)
    sales, count = sold.sum(axis=1), seen.sum(axis=1)
    idle = (seen & ~np.logical_or.accumulate(sold[:, ::-1], axis=1)[:, ::-1]).sum(axis=1)
    chance = ratio(sales, np.maximum(count - idle, 1), 0.0)
    levels = [*(seen_mean(values[:, -span:]) for span in _SPANS), ratio(np.nansum(values, axis=1), sales, 0.0)]
    return np.column_stack(
        [ratio(np.column_stack(levels), rates[:, None], 0.0), rates, count, idle, chance, idle * chance]
    )


class _Table:
    """A panel's windows as rows, each with the rate that its forecast is a multiple of."""

    def __init__(self, panel: Panel, framing: Framing) -> None:
        self.windows, self.design = Windows.of(panel, framing), TreeDesign(framing, MOST_LEVELS)

    def read(self, origins: Origins, steps: Ints) -> tuple[np.ndarray, Floats]:
        """Return the (N, S, ·) rows and the (N, S) rates."""
        panel, task = self.windows.panel, self.windows.framing.task
        batch, scale = self.windows.gather(origins)
        rates = base_rates(panel, origins, task, scale)
        base = ratio(rates - scale.level, scale.scale, 0.0)
        rows = self.design.rows(batch, steps, np.broadcast_to(base[:, None], steps.shape))
        if not task.regression:
            own = _demand_features(recent_demand(panel, origins), rates)[:, None].repeat(steps.shape[1], axis=1)
            rows = np.concatenate([rows, own.clip(max=1e30)], axis=-1, dtype=np.float32)
        return rows, np.broadcast_to(rates[:, None], steps.shape)

    def sample(
        self, origins: Origins, most: int, seed: int, power: float, trees: lightgbm.Booster | None = None
    ) -> Sample:
        """Return rows whose targets are multiples of their rate, or of what `trees` make of it.

        The weights make the loss of those multiples equal to that of the values, so that forecasts add up to them.
        """
        parts = []
        for chunk, steps, actual in growing.sampled_steps(self.windows, origins, most, seed):
            rows, rates = self.read(chunk, steps)
            if (usable := ~np.isnan(actual) & (rates > 0)).any():
                rows = rows[usable]
                expected = rates[usable] * (trees.predict(rows) if trees else 1.0)
                parts.append((rows, actual[usable].clip(0) / expected, expected ** (2 - power)))
        sample = Sample.joined(parts)
        return sample._replace(weights=sample.weights / sample.weights.mean()) if parts else sample


def _power(spec: TreeSettings) -> float:
    return POWERS[str(spec.objective)]


def _parameters(spec: TreeSettings, seed: int, sample: Sample) -> dict[str, Any]:
    loss = {"objective": spec.objective, "metric": spec.objective, "tweedie_variance_power": POWERS["tweedie"]}
    limits = {"lambda_l2": min(_LEAF_PENALTY, len(sample.targets) / 100), "max_delta_step": _LARGEST_LEAF}
    undamped = {"poisson_max_delta_step": 1e-3}  # With those limits, the usual damping would only double the trees.
    return growing.shared_parameters(spec, seed) | loss | limits | undamped


def fit_rate_trees(given: TreeSettings, panel: Panel, task: Task, context: Context) -> "FittedRateTrees":
    """Fit trees with the count loss that the spec names."""
    require_counts(panel, "objective", str(given.objective))
    training, boosting = context.plan.training(panel), context.share(_BOOSTING_SHARE)
    spec, framing = growing.framed(given, training, task, context.share(_SIZING_SHARE))
    assert spec.rows
    table, held = _Table(training, framing), context.plan.validation(panel, task.horizon)
    sample = table.sample(training_origins(training, task.horizon), spec.rows, context.seed, _power(spec))
    check = _Table(panel, framing).sample(held, spec.rows // 4 + 1, 0, _power(spec))
    spec = growing.with_leaf_rows(spec, sample)
    if not sample.targets.any():
        return FittedRateTrees(spec, framing, {})
    check = check if check.targets.any() else Sample.joined([])  # LightGBM refuses targets that are all zero.
    spec, trees = growing.main_trees(
        spec, _parameters(spec, context.seed, sample), table.design, sample, check, boosting
    )
    return FittedRateTrees(spec, framing, {"centre": trees})


def restore_rate_trees(spec: TreeSettings, state: State, task: Task) -> "FittedRateTrees":
    return FittedRateTrees(spec, spec.restore_framing(state, task), growing.boosters_in(state, "centre", "recent"))


@dataclass(eq=False)
class FittedRateTrees(Fitted):
    spec: TreeSettings
    framing: Framing
    boosters: dict[str, lightgbm.Booster]
    """The booster "centre", and "recent" after a refresh. It is empty if training saw no sale follow another."""

    @property
    def centre(self) -> str:
        return "mean"

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        panel, origins = self.framing.near(panel, origins)
        table, parts = _Table(panel, self.framing), []
        for chunk, steps in growing.every_step(table.windows, origins):
            rows, means = table.read(chunk, steps)
            for each in self.boosters.values():
                means = means * np.reshape(each.predict(rows.reshape(steps.size, -1)), steps.shape)
            parts.append(means)
        return Prediction(np.concatenate(parts))

    def refresh(self, panel: Panel, context: Context) -> Fitted:
        """Add trees grown on rows of which half come from the validation period, in place of an earlier refresh's."""
        spec, task = self.spec, self.framing.task
        if not self.boosters or not len(origins := refresh_origins(panel, context.plan, task.horizon)):
            return self
        assert spec.rows
        table = _Table(panel, self.framing)
        left = table.sample(origins, spec.rows // 2 + 1, context.seed, _power(spec), self.boosters["centre"])
        if not left.targets.any():
            return self
        spec, recent = growing.recent_trees(spec, _parameters(spec, context.seed, left), table.design, left, context)
        return replace(self, spec=spec, boosters=self.boosters | {"recent": recent})

    def state(self) -> State:
        return growing.texts_of(self.boosters) | nest("statistics", self.framing.statistics.state())
