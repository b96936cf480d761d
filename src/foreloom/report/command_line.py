"""Options and commands, spelled as a shell takes them."""

import re
import shlex
import sys
from collections.abc import Iterable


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


def as_flag(name: str, value: str | tuple[str, ...] | None = None) -> str:
    """Spell an option, and its value if it has one, as the command line takes them."""
    name = name.replace("_", "-")
    if isinstance(value, tuple):
        return shell_line(word for each in value for word in (f"--{name}", each))
    if value == "False":
        return f"--no-{name}"
    if value is None or value == "True":
        return f"--{name}"
    return shell_line([f"--{name}", value])
