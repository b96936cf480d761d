"""The number of steps in each round of training, and the learning rate at each step."""

import math
import time
from dataclasses import dataclass

from foreloom.models.neural.training.settings import TrainingSettings

WARM_UP_STEPS = 30
_CHECK_SHARE = 0.2
"""Under a deadline, a round is merged into the next if validation would take more than this share of it."""


def rate_factor(settings: TrainingSettings, step: int, progress: float, warm_up: int) -> float:
    """Return the share of the learning rate to use at `step`, which is `progress` (0 to 1) of the way through."""
    if step < warm_up:
        return (step + 1) / warm_up
    if settings.schedule == "constant":
        return 1.0
    if settings.schedule == "cosine":
        return _cosine(progress)
    into, period, peak = float(step - warm_up), float(settings.restart_steps), 1.0
    while into >= period:
        into, period, peak = into - period, period * settings.restart_growth, peak * settings.restart_decay
    # The last cycle rarely ends with the run, so the final tenth is annealed whatever its phase.
    return peak * _cosine(into / period) * min(1.0, 10 * (1 - progress))


def _cosine(progress: float) -> float:
    return 0.5 * (1 + math.cos(math.pi * progress))


@dataclass
class Pacer:
    """Shares `steps` among a warm-up (round 0) and `rounds` more rounds, each ending in validation.

    Each round covers a fixed part of the schedule. Under a deadline it takes the steps that the measured
    pace allows, so the schedule always runs to its end, and the step counts are enough to repeat the run.
    """

    steps: int
    rounds: int
    deadline: float | None = None
    replay: tuple[int, ...] | None = None
    step_seconds: float = 0.0
    check_seconds: float = 0.0

    def __post_init__(self) -> None:
        self.warm_up = min(WARM_UP_STEPS, max(1, self.steps // 10))
        if self.replay is not None:
            self.deadline = None
        self._started = time.monotonic()

    def plan(self, index: int, taken: int) -> int | None:
        """Return the number of steps for round `index` after `taken` steps so far, or None when training is over."""
        if self.replay is not None:
            return self.replay[index] if index < len(self.replay) else None
        if index == 0:
            return self.warm_up
        if index > self.rounds:
            return None
        left = self.rounds + 1 - index
        steps = -(-(self.steps - taken) // left)
        if self.deadline is None or not self.step_seconds:
            return steps
        seconds = (self.deadline - time.monotonic()) / left
        if left > 1 and self.check_seconds > _CHECK_SHARE * seconds:
            return 0
        margin = 1.0 if left > 1 else 0.9  # The last round has no later one to make up for it.
        return max(0, min(steps, int((margin * seconds - self.check_seconds) / self.step_seconds)))

    def late(self, index: int) -> bool:
        """Return whether round `index` must end now. The warm-up may use a third of the time."""
        if self.deadline is None:
            return False
        return time.monotonic() > (self.deadline if index else self._started + (self.deadline - self._started) / 3)
