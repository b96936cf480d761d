"""Kinds of output file. A file is replaced only by another of its kind, so that a slip in a path destroys nothing."""

import mmap
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foreloom.core.errors import FileError
from foreloom.core.notice import Notice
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
        if self.suffixes and not path.name.lower().endswith(self.suffixes):
            reason = ", because its ending names no format; end it in {endings}."
            raise _cannot_write("unknown-ending", option, path, reason, endings=" or ".join(self.suffixes))
        _require_writable(path, path.resolve().parent, option)
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            state = "read-only" if path.is_file() else "not a file"
            raise _cannot_write(
                "unwritable", option, path, ", because it is {state}; choose another path.", state=state
            )
        if path.exists() and path.stat().st_size and not self._holds(path):
            reason = (
                ", because the file there is not {kind}, and would be lost; choose another path, or delete that file."
            )
            raise _cannot_write("foreign-file", option, path, reason, kind=self.description)
        return path

    def _holds(self, path: Path) -> bool:
        try:
            return self.recognises(path)
        except (OSError, ValueError):
            return False


class _Folder(FileKind):
    """A folder that files are written into. It is made if it does not exist."""

    def check(self, path: str | os.PathLike[str], option: str = "") -> Path:
        folder = Path(path).expanduser()
        if folder.exists() and not self.recognises(folder):
            raise _cannot_write("not-a-folder", option, folder, ", because it is not a folder; choose another path.")
        _require_writable(folder, folder if folder.exists() else folder.parent, option)
        return folder


def _require_writable(path: Path, folder: Path, option: str) -> None:
    """Refuse a path if no file can be made in this folder, which only an attempt shows on every system."""
    if not folder.is_dir():
        reason = ", because the folder {folder!r} does not exist; create it first."
        raise _cannot_write("no-folder", option, path, reason, folder=str(path.parent))
    try:  # The module tempfile would go on trying new names in a folder that Windows does not let it write to.
        (probe := scratch_beside(folder / "probe")).touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        reason = " ({cause}); choose another folder."
        raise _cannot_write("unwritable", option, path, reason, cause=error.strerror) from None


def marked_by(mark: bytes) -> Callable[[Path], bool]:
    """Return a test of whether a file holds these bytes anywhere."""

    def holds(path: Path) -> bool:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(mark) >= 0

    return holds


def _cannot_write(code: str, option: str, path: Path, reason: str, /, **fields: Any) -> FileError:
    """Return an error that names the path and its option, if it has one, and goes on with the template `reason`."""
    start = "Cannot write {path!r} for `{option}`" if option else "Cannot write {path!r}"
    return FileError(code, start + reason, option=option, path=str(path), **fields)


def refuse_replacing(outputs: Mapping[str, Path | None], inputs: Iterable[Any]) -> None:
    """Refuse paths, keyed by their options, that would replace an input or one another."""
    taken = {Path(path).expanduser(): "one of the inputs" for path in inputs if isinstance(path, str | os.PathLike)}
    for option, path in outputs.items():
        if path is None:
            continue
        for other, what in taken.items():
            if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
                raise _cannot_write(
                    "path-taken", option, path, ", because it is {what}; choose another path.", what=what
                )
        taken[path] = Notice("other-output", "also given as `{option}`", option=option)


FOLDER = _Folder("a folder", Path.is_dir)
MODEL = FileKind("a foreloom model", lambda path: container_kind(path) == "model")
CHECKPOINT = FileKind("a foreloom checkpoint", lambda path: container_kind(path) == "checkpoint")
STUDY = FileKind("a foreloom study", lambda path: True)  # It is only appended to, and opening it shows what it is.
ONNX = FileKind("an ONNX file that foreloom wrote", marked_by(b"\x0a\x08foreloom\x12"))  # The key of its metadata.
REPORT = FileKind("a foreloom report", marked_by(b'<meta name="generator" content="foreloom">'), (".html", ".htm"))
FIGURE = FileKind("a figure that matplotlib drew", marked_by(b"https://matplotlib.org"), (".png", ".svg", ".pdf"))
