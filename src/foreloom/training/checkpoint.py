"""Training state on disk, so that a killed run carries on where it was."""

from dataclasses import dataclass
from pathlib import Path

from foreloom.core.arrays import nest, unnest
from foreloom.core.errors import FileError
from foreloom.core.storage import read_container, write_container
from foreloom.training.history import History
from foreloom.training.learner import Learner

_KIND, _FORMAT = "checkpoint", 1


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    fingerprint: str
    """Of the data, settings and seed. Another run's checkpoint is neither resumed nor replaced."""

    def resume(self, learner: Learner) -> History:
        """Load the saved state into `learner` and return the history so far, which is empty without a file."""
        if not self.path.exists():
            return History()
        content, arrays = read_container(self.path, _KIND, _FORMAT)
        if content["fingerprint"] != self.fingerprint:
            raise FileError(
                f"The checkpoint {str(self.path)!r} is from a run with other data, settings or seed; "
                "delete it or choose another path."
            )
        learner.load(arrays)
        return History.from_state(unnest("history", arrays))

    def save(self, learner: Learner, history: History) -> None:
        arrays = learner.state() | nest("history", history.state())
        write_container(self.path, _KIND, _FORMAT, {"fingerprint": self.fingerprint}, arrays)
