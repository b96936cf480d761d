"""The notes that tell a user which inputs a model does not read."""

from collections.abc import Sequence

import numpy as np

from foreloom.core.errors import listing
from foreloom.core.model import Context, Spec
from foreloom.core.notice import Notice
from foreloom.core.panel import Panel
from foreloom.core.task import Task


def note_unread(context: Context, model: str, task: Task, names: Sequence[str], reason: str) -> None:
    """Add a note on those of the `names` that are the user's own columns, and not ids or calendar inputs."""
    if own := [column.name for column in task.columns if column.source == "table" and column.name in names]:
        template = "{model} does not use {columns}, as {reason}."
        context.notes.append(Notice("unread-inputs", template, model=model, columns=listing(own, 6), reason=reason))


def note_unused_inputs(context: Context, spec: Spec, task: Task, history: Panel) -> None:
    """Add a note on the known columns that cannot move the forecast, as the model reads none or they never vary."""
    known = {
        each.name: history.columns[i] for i, each in enumerate(task.columns) if each.role == "known" and i != task.open
    }
    if spec.reads_inputs:
        steady = [name for name, values in known.items() if np.fmin.reduce(values) == np.fmax.reduce(values)]
        note_unread(context, spec.label, task, steady, "the history holds no change to learn from")
    else:
        note_unread(context, spec.label, task, list(known), "it reads only the target")
