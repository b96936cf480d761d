"""The spec of Chronos-2, and where its files come from. Importing it imports neither PyTorch nor the extra."""

from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

from foreloom.core.arrays import State
from foreloom.core.errors import FileError, SettingError
from foreloom.core.model import Context, Cost, Fitted
from foreloom.core.notice import Notice
from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.models.pretrained.chronos2_settings import Chronos2Settings
from foreloom.models.registry import register

_FILES = ("config.json", "model.safetensors")


@register
class Chronos2(Chronos2Settings):
    """Amazon's pretrained model, as it is. Fitting only chooses its inputs."""

    name: ClassVar[str] = "chronos2"
    pretrained: ClassVar[bool] = True
    can_regress: ClassVar[bool] = False
    reads_later_steps: ClassVar[bool] = True
    sized_by_budget: ClassVar[tuple[str, ...]] = ("judged",)

    def cost(self, task: Task) -> Cost:
        return Cost(share=3.0, least=8.0)

    def unsuited(self, training: Panel) -> str | None:
        return None if find_spec("chronos") else "the 'pretrained' extra is not installed"

    def export_refusal(self) -> Notice:
        return Notice(
            "not-exportable",
            "chronos2 is a pretrained model, which cannot be exported; fit `model=patchtst`, the nearest network, or "
            "ridge if there is little data.",
        )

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
        """Return the folder of the model's files. Any not yet in the hub's cache are fetched, while a budget allows."""
        if not find_spec("chronos"):
            raise SettingError(
                "missing-extra",
                "chronos2 needs foreloom's 'pretrained' extra; install it with pip install '.[pretrained]'.",
            )
        if (local := Path(self.source).expanduser()).is_dir():
            if missing := [name for name in _FILES if not (local / name).is_file()]:
                raise FileError(
                    "incomplete-weights",
                    "The folder {folder!r} has no {name}; copy the whole model into it.",
                    folder=self.source,
                    name=missing[0],
                )
            return local.resolve()
        from foreloom.models.pretrained.hub import fetch

        seconds = None if not context or context.deadline is None else max(context.seconds_left(), 1.0)
        return fetch(self.source, self.revision, _FILES, seconds)
