"""What a fit leaves when Ctrl-C stops it."""

import itertools
from pathlib import Path

from foreloom.api.model import Model


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a fit after it had a usable model. None of the files that it was to write has been touched."""

    def __init__(self, model: Model, save: Path | None) -> None:
        self.model = model
        """The best model so far."""
        self.path = None if save is None else _unused_name(save)
        """Where that model has been written, beside the path that the fit was to save to."""
        if self.path is None:
            super().__init__("The best model so far is this exception's attribute 'model'.")
        else:
            model.save(self.path)
            super().__init__(f"Nothing was replaced, and the best model so far is in {str(self.path)!r}.")


def _unused_name(path: Path) -> Path:
    marks = itertools.chain(["interrupted"], (f"interrupted-{number}" for number in itertools.count(2)))
    return next(name for mark in marks if not (name := path.with_name(f"{path.stem}.{mark}{path.suffix}")).exists())
