"""What a user is told of the inputs that a model does not read."""

from collections.abc import Sequence

from foreloom.core.errors import listing
from foreloom.core.model import Context
from foreloom.core.notice import Notice
from foreloom.core.task import Task


def tell_unread(context: Context, model: str, task: Task, names: Sequence[str], reason: str) -> None:
    """Add a note on those of the `names` that are the user's own columns, and not ids or calendar inputs."""
    if own := [column.name for column in task.columns if column.source == "table" and column.name in names]:
        told = "{model} does not use {columns}, as {reason}."
        context.notes.append(Notice("unread-inputs", told, model=model, columns=listing(own, 6), reason=reason))
