"""Files written whole or not at all, and the checksummed container that models and checkpoints use."""

import errno
import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from foreloom.core.arrays import State
from foreloom.core.errors import FileError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report the system's refusal to write a file as a `FileError`."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "free some space, or choose a path on another disk" if full else "choose another path"
        raise FileError(
            f"Cannot write {str(path)!r} ({os.strerror(error.errno) if error.errno else error}); {fix}."
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = path.resolve()  # A link keeps pointing at the new file.
    scratch = target.with_name(f".foreloom-{secrets.token_hex(6)}{target.suffix}")
    with writing(path):
        try:
            yield scratch
            with scratch.open("r+b") as file:  # A network disk may say only now that it is full.
                os.fsync(file)
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def digest(text: str, arrays: Mapping[str, np.ndarray]) -> str:
    """A checksum of some text and of the names, shapes, types and bytes of some arrays."""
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


def read_container(path: Path, kind: str, version: int) -> tuple[dict[str, Any], State]:
    """Read what `write_container` wrote, after checking that it is whole."""
    import safetensors

    name = repr(str(path))
    if not path.is_file():
        raise FileError(f"There is no {kind} file {name}; check the path.")
    try:
        with safetensors.safe_open(path, "np") as file:
            header = json.loads(file.metadata()["foreloom"])
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 - not a dict
        newer = header["format"] > version
        whole = header["kind"] == kind and header["sha256"] == digest(json.dumps(header["content"]), arrays)
        # An empty array takes no room in the file, however long it says that its other sides are.
        whole &= max((side for array in arrays.values() for side in array.shape), default=0) <= path.stat().st_size
    except PermissionError:
        raise FileError(f"There is no permission to read {name}; change its mode or its owner.") from None
    except (safetensors.SafetensorError, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        newer = whole = False
    if newer:
        raise FileError(f"{name} was saved by a newer foreloom (format {header['format']}); upgrade foreloom.")
    if not whole:
        raise FileError(f"{name} is damaged or is not a foreloom {kind}; copy it again or make a new one.")
    return header["content"], arrays
