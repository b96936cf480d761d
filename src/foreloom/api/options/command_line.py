"""Keywords written out as a command line."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from typing import Any


def shell_line(words: Iterable[str]) -> str:
    """Join words into a line for this system's shell. On Windows, cmd and PowerShell both take double quotes."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(map(_quoted_for_windows, words))


def _quoted_for_windows(word: str) -> str:
    if re.fullmatch(r"[\w./\\:+-]+", word):
        return word
    # Backslashes are literal, except that those before a quote must be doubled.
    return '"' + re.sub(r'(\\*)("|$)', lambda found: 2 * found[1] + 2 * found[2], word) + '"'


def as_flag(name: str, value: str | None) -> str:
    """Spell one option of a notice as the command line takes it."""
    if value in ("True", "False"):
        return shell_line(as_arguments({name: value == "True"}))
    flag = f"--{name.replace('_', '-')}"
    return flag if value is None else shell_line([flag, value])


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
