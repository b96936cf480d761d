"""Training state on disk, so that a killed run carries on where it was."""

from dataclasses import dataclass
from pathlib import Path

from foreloom.core.arrays import nest, unnest
from foreloom.core.errors import FileError
from foreloom.core.storage import read_container, write_container
from foreloom.core.training_history import History
from foreloom.models.neural.training.learner import Learner
from foreloom.models.neural.training.schedule import Pacer

_KIND, _FORMAT = "checkpoint", 1


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    fingerprint: str
    """A digest of the data, the settings and the seed. Another run's checkpoint is neither resumed nor replaced."""

    def resume(self, learner: Learner, pacer: Pacer) -> History:
        """Load the saved state into `learner` and return the history so far, which is empty without a file."""
        if not self.path.exists():
            return History()
        content, arrays = read_container(self.path, _KIND, _FORMAT)
        if content["fingerprint"] != self.fingerprint:
            raise FileError(
                "other-checkpoint",
                "The checkpoint {path!r} is from a run with other data, settings or seed; "
                "delete it or choose another path.",
                path=str(self.path),
            )
        learner.load(arrays)
        pacer.step_seconds, pacer.check_seconds = content["pace"]
        return History.from_state(unnest("history", arrays))

    def save(self, learner: Learner, pacer: Pacer, history: History) -> None:
        arrays = learner.state() | nest("history", history.state())
        content = {"fingerprint": self.fingerprint, "pace": [pacer.step_seconds, pacer.check_seconds]}
        write_container(self.path, _KIND, _FORMAT, content, arrays)
