"""Training in rounds, each ending in validation.

A round's batches and dropout masks depend only on the seed and the round's number. So a run can resume at
any round, and the steps taken in each are all that is needed to repeat one that ran against the clock.
"""

import math
import time
from dataclasses import dataclass

import numpy as np

from foreloom.core.errors import SettingError
from foreloom.core.model import INTERRUPTED, Context, Progress
from foreloom.core.training_history import History
from foreloom.models.neural.blocks.dropout import seed_dropout
from foreloom.models.neural.training.checkpoint import Checkpoint
from foreloom.models.neural.training.feed import Example, Feed
from foreloom.models.neural.training.learner import Learner
from foreloom.models.neural.training.schedule import Pacer, rate_factor
from foreloom.runtime.heap import keeping_heap

_MOST_RECOVERIES = 8
_RECOVERY_CUT = 0.2
"""The factor on the learning rate after each non-finite loss."""


@dataclass
class Training:
    """One training run. Without validation examples, the latest weights count as the best."""

    label: str
    learner: Learner
    feed: Feed
    validation: list[Example]
    pacer: Pacer
    context: Context
    checkpoint: Checkpoint | None = None

    @keeping_heap()
    def run(self) -> History:
        """Train, and leave the best weights in the network."""
        history = self.checkpoint.resume(self.learner, self.pacer) if self.checkpoint else History()
        try:
            while history.outcome is None:
                self._round(history)
                if self.checkpoint and history.outcome != "out of time":
                    self.checkpoint.save(self.learner, self.pacer, history)
        except KeyboardInterrupt:
            if not self.context.keep_interrupted or (self.validation and history.best_round < 0):
                raise
            history.outcome = "interrupted"
            self.context.notes.append(INTERRUPTED)
        if self.validation and history.best_round < 0:
            raise self._diverged()
        self.learner.restore()
        return history

    def _round(self, history: History) -> None:
        planned = self.pacer.plan(len(history.steps), sum(history.steps))
        if planned is None:
            history.outcome = "finished"
        elif planned == 0:
            history.add(0)
        elif (losses := self._steps(history, planned)) is None:
            history.outcome = "out of time"
        else:
            self._validate(history, len(losses) if math.isfinite(losses[-1]) else planned, float(np.mean(losses)))

    def _steps(self, history: History, planned: int) -> list[float] | None:
        """Train for a round, and return each step's loss up to the first non-finite one, or None if time ran out."""
        index, taken, settings = len(history.steps), sum(history.steps), self.learner.settings
        rng = np.random.default_rng([self.context.seed, len(self.feed.origins), index])
        seed_dropout(self.learner.network, int(rng.integers(2**63)))
        done = max((i for i, steps in enumerate(history.steps) if steps), default=0)  # Empty rounds join this one.
        peak = settings.learning_rate * _RECOVERY_CUT**history.recoveries
        examples, losses, clock = self.feed.stream(settings.batch_size, rng), [], [time.monotonic()]
        for step in range(planned):
            progress = (done + (index - done) * step / planned) / self.pacer.rounds
            rate = peak * rate_factor(settings, taken + step, progress, self.pacer.warm_up)
            losses.append(self.learner.step(next(examples), rate, taken + step))
            clock.append(time.monotonic())
            best = history.best_loss
            self.context.progress(Progress(self.label, progress, best if math.isfinite(best) else None))
            if not math.isfinite(losses[-1]):
                break
            if step + 1 < planned and self.pacer.late(index):
                if index:
                    return None
                break  # The warm-up's rates do not depend on its length, so it can be cut and still repeated.
        durations = np.diff(clock)
        self.pacer.step_seconds = float(durations.mean() if index else np.median(durations))
        return losses

    def _validate(self, history: History, steps: int, training_loss: float) -> None:
        """Validate a round and record it. A non-finite loss sends training back to the best weights."""
        started = time.monotonic()
        loss = self.learner.validate(self.validation) if self.validation and math.isfinite(training_loss) else None
        self.pacer.check_seconds = time.monotonic() - started
        if not math.isfinite(training_loss + (loss or 0.0)):
            history.add(steps)
            history.recoveries += 1
            if history.recoveries > _MOST_RECOVERIES:
                raise self._diverged()
            self.learner.restore()
            return
        if loss is None or loss < history.best_loss:
            self.learner.keep()
            history.best_round = len(history.steps)
        history.add(steps, training_loss, loss)
        if loss is not None:
            index = len(history.steps) - 1
            self.context.progress(Progress(self.label, index / self.pacer.rounds, history.best_loss, index))
        if history.rounds_since_best >= self.learner.settings.patience:
            history.outcome = "stopped early"

    def _diverged(self) -> SettingError:
        rate = self.learner.settings.learning_rate
        return SettingError(
            "diverged",
            "The loss of {model} kept becoming NaN or infinite with learning_rate={rate:g}; "
            "try `set=learning_rate={lower:g}`.",
            model=self.label,
            rate=rate,
            lower=min(rate / 10, 1e-3),
        )
