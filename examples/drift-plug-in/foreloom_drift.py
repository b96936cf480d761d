"""An example of a model that another package adds to foreloom. docs/plug-ins.md goes through it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foreloom.models import Fitted, Prediction, Spec


class Drift(Spec):
    """The last value, plus the series' mean change of a step in training, which fades by `damping` at each step."""

    name: ClassVar[str] = "drift"
    ranges: ClassVar[dict] = {"damping": (0.5, 1.0)}

    damping: float = 0.9

    def fit(self, panel, task, context):
        training = context.plan.training(panel)
        ends = training.last_observed()
        starts = training.offsets[ends.series]
        slopes = np.zeros(panel.identities.max() + 1)  # Place 0 is for a series that training never met.
        slopes[training.identities[ends.series]] = (training.target[ends.rows] - training.target[starts]) / np.maximum(
            ends.rows - starts, 1
        )
        return self.restore({"slopes": slopes}, task, context.device)

    def restore(self, state, task, device):
        return Line(self, state["slopes"], task.horizon)


@dataclass(eq=False)
class Line(Fitted):
    spec: Drift
    slopes: np.ndarray
    horizon: int

    def predict(self, panel, origins):
        steps = np.cumsum(self.spec.damping ** np.arange(self.horizon))
        slopes = self.slopes[panel.identities[origins.series], None]
        return Prediction(panel.filled[origins.rows, None] + slopes * steps)

    def state(self):
        return {"slopes": self.slopes}
