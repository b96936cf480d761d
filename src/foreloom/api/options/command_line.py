"""Keywords written out as the arguments of a command."""

import os
from collections.abc import Mapping
from typing import Any

from foreloom.report.command_line import as_flag


def as_path(data: Any) -> str:
    """Return a table's path, or a placeholder for a frame, which has none."""
    return os.fspath(data) if isinstance(data, str | os.PathLike) else "FILE"


def as_arguments(options: Mapping[str, Any]) -> list[str]:
    """Return the words that give these options to a command."""
    words = []
    for name, value in options.items():
        if isinstance(value, bool):
            words.append(as_flag(name, str(value)))
        elif value is not None:
            words += [word for each in _values(name, value) for word in (as_flag(name), str(each))]
    return words


def _values(name: str, value: Any) -> tuple[Any, ...]:
    """Return one value for each time that the option's flag must be given."""
    if name == "static_file":
        return (as_path(value),)
    if not isinstance(value, tuple):
        return (value,)
    if name == "season" and value:
        return (",".join(map(str, value)),)
    return ("",) if not value and name in ("past", "static") else value
