"""The parts of a fitted model, which the verbs work on. Users hold its subclass `Model`."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from foreloom.api.jobs.kinds import TaskKind, task_kind
from foreloom.api.jobs.later_tables import TableReader
from foreloom.api.options.fitted import check_saved
from foreloom.api.options.task import SAVED_FILES
from foreloom.core.errors import DataError, warn
from foreloom.core.file_kinds import MODEL
from foreloom.core.model import Spec
from foreloom.core.notice import Notice
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan
from foreloom.core.task import Task
from foreloom.report.held_out import HeldOut
from foreloom.stats.intervals import validation_origins
from foreloom.store.model_file import SavedModel, read_model, refusing_unreadable, write_model


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel(SavedModel):
    """All that a model's file holds, with where the model is and what its fit left behind."""

    device: str
    """The device that the model was fitted on or loaded to."""
    path: Path | None = None
    """The file that the model was loaded from."""
    held_out: HeldOut | None = None
    """The fit's validation rows. A model that was loaded or updated has none."""

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str, factory: Callable[..., Any] | None = None) -> Self:
        """Read a model that `save` wrote."""
        file = Path(path).expanduser()
        saved = read_model(file, SAVED_FILES, device, factory)
        with refusing_unreadable(file):
            check_saved(saved.options)
        return cls(**vars(saved), device=device, path=file)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one safetensors file. It holds arrays and JSON, and no code."""
        write_model(self, MODEL.check(path), SAVED_FILES)

    @property
    def spec(self) -> Spec:
        """The model's settings, with every choice that fitting made."""
        return self.forecaster.spec

    @property
    def task(self) -> Task:
        """What the model forecasts, and from which inputs."""
        return self.forecaster.task

    @property
    def kind(self) -> TaskKind:
        """The kind of task that the model was fitted for."""
        return task_kind(self.task.regression)

    @property
    def reader(self) -> TableReader:
        """The reader of later tables, which reads them as the fit's was read."""
        return TableReader(self.schema, self.task, self.kind, self.options, self.layout)

    def with_copula(self, history: Panel) -> Self:
        """Return a model that can draw paths. One whose file has no copula measures it on a table's latest rows."""
        forecaster, task = self.forecaster, self.task
        if forecaster.errors is not None:
            return self
        history = forecaster.measured(history)
        try:
            held = Plan.default(history, task.horizon).validation(history, task.horizon)
        except DataError:
            held = history.last_observed()[:0]
        if not len(held):
            template = (
                "This model's file does not say how its errors move together, and the table is too short to show it, "
                "so paths and totals rest on a guess; give more history, or fit the model again."
            )
            warn(Notice("totals-uncalibrated", template))
            return self
        errors = forecaster.cleaner.validate(forecaster.model, history, validation_origins(history, held, task))
        return replace(self, forecaster=forecaster.with_errors(errors, history))
