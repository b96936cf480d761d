"""Mistakes a user can put right. Each message gives the cause and the fix."""

import difflib
from collections.abc import Iterable


class ForeloomError(ValueError):
    """Base of every error that foreloom raises on purpose. The command line exits 2 on one."""


class DataError(ForeloomError):
    """The data cannot be used as it stands."""


class SettingError(ForeloomError):
    """An option or a model's setting is unknown or out of range."""


class FileError(ForeloomError):
    """A file cannot be read or written, or is damaged."""


class ForeloomWarning(UserWarning):
    """The result is valid, but rests on something the user may not expect."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """The closing clause for an unknown name: the nearest choice, or else the choices."""
    options = list(choices)
    folded = {option.strip().casefold(): option for option in options}
    wanted = name.strip().casefold()
    nearest = difflib.get_close_matches(wanted, folded, n=1) or [key for key in folded if wanted and wanted in key]
    if nearest:
        return f"did you mean {folded[nearest[0]]!r}?"
    return f"choose from {listing(options, most=20)}."


def listing(items: Iterable[object], most: int = 3) -> str:
    """The first few items, quoted, and a count of the rest."""
    every = list(items)
    shown = ", ".join(repr(item) for item in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"
