"""Mistakes a user can put right. Each message gives the cause and the fix."""

import difflib
import inspect
import warnings
from collections.abc import Iterable
from typing import Any

from foreloom.core.notice import Notice, cautions_in, joined


class ForeloomError(ValueError):
    """The base of every error that foreloom raises on purpose. The command line exits 2 on one.

    It is made as a `Notice` is, from a code, a template and its fields, or else from a notice or from plain text.
    """

    def __init__(self, code: str, template: str | None = None, /, **fields: Any) -> None:
        if template is not None:
            self.notice = Notice(code, template, **fields)
        else:
            self.notice = code if isinstance(code, Notice) else Notice("other", "{text}", text=code)
        super().__init__(self.notice)


class DataError(ForeloomError):
    """The data cannot be used as it stands."""


class SettingError(ForeloomError):
    """An option or a model's setting is unknown or out of range."""


class FileError(ForeloomError):
    """A file cannot be read or written, or is damaged."""


class ForeloomWarning(UserWarning):
    """The result is valid, but rests on something the user may not expect."""


class CautionWarning(ForeloomWarning):
    """Some of the user's values were dropped, replaced or guessed at. The result's `notes` say the same."""


def warn(notice: str, category: type[ForeloomWarning] = ForeloomWarning) -> None:
    """Give a warning that points at the line where the user called foreloom."""
    frame, level = inspect.currentframe(), 1
    while frame and str(frame.f_globals.get("__package__")).partition(".")[0] == "foreloom":
        frame, level = frame.f_back, level + 1
    warnings.warn(category(notice), stacklevel=level)


def warn_of_cautions(title: str, notes: Iterable[str]) -> None:
    """Give one warning for all the cautions among some notes on the table with this title, if there are any."""
    if cautions := cautions_in(notes):
        ending = "" if cautions[-1].endswith(".") else "."
        notice = Notice(
            "cautions", "In {title}: {cautions}{ending}", title=title, cautions=joined(cautions), ending=ending
        )
        warn(notice, CautionWarning)


def suggest(name: str, choices: Iterable[str]) -> str:
    """Return the closing clause for an unknown name, which offers the nearest choice or else lists the choices."""
    options = list(choices)
    folded = {option.strip().casefold(): option for option in options}
    wanted = name.strip().casefold()
    nearest = difflib.get_close_matches(wanted, folded, n=1) or [key for key in folded if wanted and wanted in key]
    if nearest:
        return f"did you mean {folded[nearest[0]]!r}?"
    return f"choose from {listing(options, most=20)}."


def listing(items: Iterable[object], most: int = 3) -> str:
    """Return the first few items, quoted, and a count of the rest."""
    every = list(items)
    shown = ", ".join(repr(item) for item in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"
