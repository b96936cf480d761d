"""The check that a file can be written, before the work that fills it."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from foreloom.core.errors import FileError
from foreloom.tables.workbook_writing import check_workbook

_SUFFIXES = (".csv", ".csv.gz", ".parquet", ".xlsx")
TYPESET = (".md", ".tex")
"""What a table of scores may also be."""


def _cannot(option: str, path: Path) -> str:
    return f"Cannot write --{option.replace('_', '-')} {str(path)!r}"


def refuse_replacing(outputs: Mapping[str, Path | None], inputs: Iterable[Any]) -> None:
    """Refuse paths, keyed by their options, that would replace an input or one another."""
    taken = {Path(path).expanduser(): "one of the inputs" for path in inputs if isinstance(path, str | os.PathLike)}
    for option, path in outputs.items():
        if path is None:
            continue
        for other, what in taken.items():
            if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
                raise FileError(f"{_cannot(option, path)}, because it is {what}; choose another path.")
        taken[path] = f"also given as --{option}"


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Any], tables: Iterable[str] = ()) -> None:
    """Refuse those paths, and any that cannot be written."""
    refuse_replacing(outputs, inputs)
    for option, path in outputs.items():
        if path is None:
            continue
        said = _cannot(option, path)
        suffixes = (*_SUFFIXES, *TYPESET) if option == "scores" else _SUFFIXES
        if option in tables and not path.name.lower().endswith(suffixes):
            raise FileError(f"{said}, because its ending names no format; use one of {', '.join(suffixes)}.")
        if not path.resolve().parent.is_dir():
            raise FileError(f"{said}, because the folder {str(path.parent)!r} does not exist; create it first.")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise FileError(
                f"{said}, because it is {'read-only' if path.is_file() else 'not a file'}; choose another path."
            )
        check_length(path if option in tables else None, 0)
        try:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise FileError(f"{said} ({error.strerror}); choose another folder.") from None


def check_length(path: Path | None, rows: int) -> None:
    """Refuse to put a table of this many rows at `path`, if it is a workbook that cannot take it."""
    if path is not None and path.suffix.lower() == ".xlsx":
        check_workbook(path, rows)
