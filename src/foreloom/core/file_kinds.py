"""Kinds of output file. A file is replaced only by another of its kind, so that a slip in a path destroys nothing."""

import mmap
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foreloom.core.errors import FileError
from foreloom.core.storage import container_kind, scratch_beside


@dataclass(frozen=True)
class FileKind:
    """One kind of file that foreloom writes."""

    description: str
    """What a message calls such a file, with its article."""
    recognises: Callable[[Path], bool]
    """Whether an existing file is of this kind. An `OSError` or a `ValueError` from it counts as no."""
    suffixes: tuple[str, ...] = ()
    """The endings that name its formats. With none, any name serves."""

    def check(self, path: str | os.PathLike[str], option: str = "") -> Path:
        """Return the path if a file of this kind can be written there, and otherwise raise a `FileError`."""
        path = Path(path).expanduser()
        said = _cannot(option, path)
        if self.suffixes and not path.name.lower().endswith(self.suffixes):
            raise FileError(f"{said}, because its ending names no format; end it in {' or '.join(self.suffixes)}.")
        require_writable(path, path.resolve().parent, option)
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            reason = "read-only" if path.is_file() else "not a file"
            raise FileError(f"{said}, because it is {reason}; choose another path.")
        if path.exists() and path.stat().st_size and not self._holds(path):
            raise FileError(
                f"{said}, because the file there is not {self.description}, and would be lost; "
                "choose another path, or delete that file."
            )
        return path

    def _holds(self, path: Path) -> bool:
        try:
            return self.recognises(path)
        except (OSError, ValueError):
            return False


def require_writable(path: Path, folder: Path, option: str) -> None:
    """Refuse a path if no file can be made in this folder, which only an attempt shows on every system."""
    if not folder.is_dir():
        raise FileError(
            f"{_cannot(option, path)}, because the folder {str(path.parent)!r} does not exist; create it first."
        )
    try:  # The module tempfile would go on trying new names in a folder that Windows does not let it write to.
        (probe := scratch_beside(folder / "probe")).touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise FileError(f"{_cannot(option, path)} ({error.strerror}); choose another folder.") from None


def marked_by(mark: bytes) -> Callable[[Path], bool]:
    """Return a test of whether a file holds these bytes anywhere."""

    def holds(path: Path) -> bool:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(mark) >= 0

    return holds


def _cannot(option: str, path: Path) -> str:
    flag = f"--{option.replace('_', '-')} " if option else ""
    return f"Cannot write {flag}{str(path)!r}"


def refuse_replacing(outputs: Mapping[str, Path | None], inputs: Iterable[Any]) -> None:
    """Refuse paths, keyed by their options, that would replace an input or one another."""
    taken = {Path(path).expanduser(): "one of the inputs" for path in inputs if isinstance(path, str | os.PathLike)}
    for option, path in outputs.items():
        if path is None:
            continue
        for other, what in taken.items():
            if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
                raise FileError(f"{_cannot(option, path)}, because it is {what}; choose another path.")
        taken[path] = f"also given as --{option.replace('_', '-')}"


MODEL = FileKind("a foreloom model", lambda path: container_kind(path) == "model")
CHECKPOINT = FileKind("a foreloom checkpoint", lambda path: container_kind(path) == "checkpoint")
STUDY = FileKind("a foreloom study", lambda path: True)  # It is only appended to, and opening it shows what it is.
ONNX = FileKind("an ONNX file that foreloom wrote", marked_by(b"\x0a\x08foreloom\x12"))  # The key of its metadata.
REPORT = FileKind("a foreloom report", marked_by(b'<meta name="generator" content="foreloom">'), (".html", ".htm"))
FIGURE = FileKind("a figure that matplotlib drew", marked_by(b"https://matplotlib.org"), (".png", ".svg", ".pdf"))
