"""Files written whole or not at all, and the checksummed container that models and checkpoints use."""

import errno
import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, cast

import numpy as np

from foreloom.core.arrays import State
from foreloom.core.errors import FileError

_finished: ContextVar[list[tuple[Path, Path]] | None] = ContextVar("finished", default=None)
"""Inside `all_or_none`, each scratch file that has been written, and the path that it is for."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report the system's refusal to write a file as a `FileError`."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "free some space, or choose a path on another disk" if full else "choose another path"
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise FileError(
            "unwritable", "Cannot write {path!r} ({cause}); {fix}.", path=str(path), cause=cause, fix=fix
        ) from None


def scratch_beside(path: Path) -> Path:
    """Return a hidden name that nothing else uses, in the folder of the file that `path` leads to."""
    return path.resolve().with_name(f".foreloom-{secrets.token_hex(6)}{path.suffix}")


@contextmanager
def all_or_none() -> Iterator[None]:
    """Keep back the files that the block writes until it ends, so that Ctrl-C inside it replaces none of them.

    An error in writing one of them does not cost the user those that were finished.
    """
    if _finished.get() is not None:
        yield
        return
    token = _finished.set(finished := list[tuple[Path, Path]]())
    try:
        try:
            yield
        except Exception:
            _put_in_place(finished)
            raise
        _put_in_place(finished)
    finally:
        _finished.reset(token)
        for scratch, _ in finished:
            scratch.unlink(missing_ok=True)


def _put_in_place(finished: list[tuple[Path, Path]]) -> None:
    for scratch, path in finished:
        with writing(path):
            target = path.resolve()  # A link keeps pointing at the new file.
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    scratch = scratch_beside(path)
    with all_or_none(), writing(path):
        try:
            yield scratch
            with scratch.open("r+b") as file:  # A network disk may say only now that it is full.
                os.fsync(file)
        except BaseException:
            scratch.unlink(missing_ok=True)
            raise
        cast(list[tuple[Path, Path]], _finished.get()).append((scratch, path))


def digest(text: str, arrays: Mapping[str, np.ndarray]) -> str:
    """Return a checksum of some text and of the names, shapes, types and bytes of some arrays."""
    total = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        total.update(f"{name}{array.shape}{array.dtype}".encode())
        total.update(array.tobytes())
    return total.hexdigest()


def write_container(path: Path, kind: str, version: int, content: dict[str, Any], arrays: State) -> None:
    """Store JSON and arrays as one safetensors file."""
    import safetensors.numpy

    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"kind": kind, "format": version, "content": content, "sha256": digest(json.dumps(content), arrays)}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, {"foreloom": json.dumps(header)}))


def container_kind(path: Path) -> str | None:
    """Return what a container's header says that it holds, even if the rest of the file is damaged."""
    with path.open("rb") as file:
        found = re.search(rb'"foreloom":"\{\\"kind\\": \\"(\w+)', file.read(256)[8:])
    return found[1].decode() if found else None


def read_container(path: Path, kind: str, version: int) -> tuple[dict[str, Any], State]:
    """Read what `write_container` wrote, after checking that it is whole."""
    import safetensors

    fields = {"path": str(path), "kind": kind}
    if not path.is_file():
        raise FileError("no-file", "There is no {kind} file {path!r}; check the path.", **fields)
    try:
        with safetensors.safe_open(path, "np") as file:
            header = json.loads(file.metadata()["foreloom"])
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 - not a dict
        newer = header["format"] > version
        whole = header["kind"] == kind and header["sha256"] == digest(json.dumps(header["content"]), arrays)
        # An empty array takes no room in the file, however long it says that its other sides are.
        whole &= max((side for array in arrays.values() for side in array.shape), default=0) <= path.stat().st_size
    except PermissionError:
        template = "There is no permission to read {path!r}; change its mode or its owner."
        raise FileError("unreadable", template, **fields) from None
    except (safetensors.SafetensorError, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        newer = whole = False
    if newer:
        template = "{path!r} was saved by a newer foreloom (format {format}); upgrade foreloom."
        raise FileError("newer-format", template, format=header["format"], **fields)
    if not whole:
        template = "{path!r} is damaged or is not a foreloom {kind}; copy it again or make a new one."
        raise FileError("damaged", template, **fields)
    return header["content"], arrays
