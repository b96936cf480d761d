"""The spec of Chronos-2, and where its files come from. Importing it imports neither PyTorch nor the extra."""

from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import Field

from foreloom.core.arrays import State
from foreloom.core.errors import FileError, SettingError
from foreloom.core.model import Context, Fitted
from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.models.windowed import WindowedSpec

_FILES = ("config.json", "model.safetensors")


def is_installed() -> bool:
    return find_spec("chronos") is not None


class Chronos2(WindowedSpec):
    """Amazon's pretrained model, as it is. Fitting only chooses its inputs."""

    name: ClassVar[str] = "chronos2"
    pretrained: ClassVar[bool] = True

    source: str = "amazon/chronos-2"
    """A name on the Hugging Face hub, or a folder that holds config.json and model.safetensors."""
    revision: str | None = None
    """Of a model on the hub. A fit records the commit that it used."""
    seasonal_inputs: bool = False
    calendar_inputs: bool = False
    known_inputs: int = Field(8, ge=0)
    """At most how many known columns it reads: those that follow the target most. Each costs as much as the target."""
    past_inputs: int = Field(4, ge=0)
    judged: int | None = Field(None, ge=1)
    """How many held-out forecasts calibrate it. By default as many as a budget allows, or 128."""

    def choose_lookback(self, training: Panel, task: Task) -> int:
        return self.lookback or task.lookback or int(np.clip(2 * training.lengths.max(), 512, 2048))

    def fit(self, panel: Panel, task: Task, context: Context) -> Fitted:
        folder = self.folder(context)
        from foreloom.models.pretrained.chronos2_forecasts import fit_chronos

        hub = folder.parent.name == "snapshots" and not Path(self.source).expanduser().is_dir()
        spec = self.replace(revision=folder.name) if hub else self.replace(source=str(folder))
        return fit_chronos(spec, folder, panel, task, context)

    def restore(self, state: State, task: Task, device: str) -> Fitted:
        folder = self.folder(None)
        from foreloom.models.pretrained.chronos2_forecasts import restore_chronos

        return restore_chronos(self, folder, state, task, device)

    def folder(self, context: Context | None) -> Path:
        """Where the files are. Those not yet in the hub's cache are fetched, for as long as a budget allows."""
        if not is_installed():
            raise SettingError(
                "chronos2 needs foreloom's 'pretrained' extra; install it with pip install '.[pretrained]'."
            )
        if (local := Path(self.source).expanduser()).is_dir():
            if missing := [name for name in _FILES if not (local / name).is_file()]:
                raise FileError(f"The folder {self.source!r} has no {missing[0]}; copy the whole model into it.")
            return local.resolve()
        from foreloom.models.pretrained.hub import fetch

        seconds = None if not context or context.deadline is None else max(context.seconds_left(), 1.0)
        return fetch(self.source, self.revision, _FILES, seconds)
