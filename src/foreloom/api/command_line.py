"""Keywords written out as a command line."""

import os
from collections.abc import Mapping
from typing import Any


def as_path(data: Any) -> str:
    """A frame has none, and leaves a place for one."""
    return os.fspath(data) if isinstance(data, str | os.PathLike) else "FILE"


def as_arguments(options: Mapping[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            words.append(flag if value else f"--no-{name}")
        elif value is not None:
            words += [word for each in _values(name, value) for word in (flag, str(each))]
    return words


def _values(name: str, value: Any) -> tuple[Any, ...]:
    """One for each time that the option is given."""
    if name == "static_file":
        return (as_path(value),)
    if not isinstance(value, tuple):
        return (value,)
    if name == "season" and value:
        return (",".join(map(str, value)),)
    return ("",) if not value and name in ("past", "static") else value
