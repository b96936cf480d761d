"""The validation rows on which `auto`'s members are scored and weighted."""

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.core.model import Fitted, Prediction
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan
from foreloom.core.task import Task
from foreloom.models.auto.blending import pruned, steady_weights
from foreloom.models.auto.ensemble import Member, aligned_forecasts, average
from foreloom.models.demand import demand_units, wants_mean_demand
from foreloom.stats.intervals import Intervals, effective_windows, validation_origins
from foreloom.stats.losses import aim, cell_losses, scored

_MOST_NUMBERS = 40_000
"""The most numbers from one member's forecasts in the sample on which the weights are chosen."""
_ENOUGH_ORIGINS = 400
"""A member judged on fewer is weighed against the blend of the others, so that they keep all their evidence."""


class Validation:
    """Scores forecasts on the validation origins, and chooses their weights.

    Each forecast is an (N, H, 1 + Q) array over the same origins, with NaN where a costly member made none.
    """

    def __init__(self, panel: Panel, task: Task, plan: Plan) -> None:
        self.panel, self.task = panel, task
        self.origins = validation_origins(panel, plan.validation(panel, task.horizon), task)
        self.actual, self.units = scored(panel, self.origins, task)
        self.demand = wants_mean_demand(panel, task)
        if self.demand and task.metric is None:
            self.units = np.broadcast_to(demand_units(panel, self.origins), self.actual.shape)

    def score(self, model: Fitted, refresh_seconds: float = 0.0) -> tuple[Member, Floats]:
        """Calibrate a fitted model on the validation origins, and return it as a member with its forecasts."""
        judged = model.validate(self.panel, self.origins)
        if not np.isfinite(judged.prediction.point).all():
            raise FloatingPointError("its forecasts are not finite")
        member = Member(model, Intervals.of(judged, model.centre, self.panel, self.task), refresh_seconds)
        return member, aligned_forecasts(member, judged, self.panel, self.origins, self.task)

    def losses(self, forecast: Floats) -> Floats:
        """Return the (N, H) losses of a forecast, with NaN where it or the observation is missing."""
        return self._losses(forecast, self.actual, self.units)

    def _losses(self, forecast: Floats, actual: Floats, units: Floats) -> Floats:
        prediction = Prediction(forecast[..., 0], forecast[..., 1:])
        return cell_losses(aim(self.task), prediction, actual, units, self.task.quantiles)

    def loss_ratio(self, forecast: Floats, reference: Floats) -> float:
        """Return the ratio of one forecast's loss to another's, where both were made. It is 1 if they are equal."""
        own, other = self.losses(forecast), self.losses(reference)
        both = ~np.isnan(own + other)
        loss, reference_loss = float(own[both].sum()), float(other[both].sum())
        if loss == reference_loss:
            return 1.0
        return loss / reference_loss if reference_loss else np.inf

    def weights(self, forecasts: list[Floats]) -> Floats:
        """Return the (members,) weights of the forecasts' average, which are zero for members that add too little."""
        counts = np.array([np.count_nonzero(~np.isnan(each[:, 0, 0])) for each in forecasts])
        full = counts >= min(_ENOUGH_ORIGINS, counts.max())
        weights = np.zeros(len(forecasts))
        weights[full] = self._select([forecasts[i] for i in np.flatnonzero(full)])
        for i in sorted(np.flatnonzero(~full), key=lambda i: -counts[i]):
            rest, own = self._select([average(forecasts, weights), forecasts[i]])
            weights *= rest
            weights[i] = own
        return pruned(weights)

    def _select(self, forecasts: list[Floats]) -> Floats:
        usable = ~np.isnan(self.actual + sum(each[..., 0] for each in forecasts)) & np.isfinite(self.units)
        window, step = np.nonzero(usable)
        if not len(window):
            return np.eye(len(forecasts))[0]
        windows = effective_windows(self.panel, self.origins[np.unique(window)], self.task.horizon)
        if self.demand:  # Only the means are judged, and sales are so noisy that this takes all the cells it can get.
            forecasts = [each[..., :1] for each in forecasts]
        cells = np.random.default_rng(0).permutation(len(window))[: _MOST_NUMBERS // forecasts[0].shape[2]]
        at = window[cells], step[cells]
        errors = np.array([(each[at] - self.actual[at][:, None]) / self.units[at][:, None] for each in forecasts])
        zeros, times = np.zeros(len(cells)), self.panel.ticks_at(self.origins)[at[0]] + at[1]
        return steady_weights(errors, lambda blend: self._losses(blend, zeros, zeros + 1), times, windows)
