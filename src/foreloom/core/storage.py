"""Files written whole or not at all, and the checksummed container that models and checkpoints use."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from foreloom.core.arrays import State
from foreloom.core.errors import FileError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = path.resolve()  # A link keeps pointing at the new file.
    scratch = target.with_name(f".foreloom-{secrets.token_hex(6)}{target.suffix}")
    try:
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise FileError(f"Cannot write {str(path)!r} ({error.strerror or error}); choose another path.") from None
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
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"kind": kind, "format": version, "content": content, "sha256": digest(json.dumps(content), arrays)}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, {"foreloom": json.dumps(header)}))


def read_container(path: Path, kind: str, version: int) -> tuple[dict[str, Any], State]:
    """Read what `write_container` wrote, after checking that it is whole."""
    name = repr(str(path))
    if not path.is_file():
        raise FileError(f"There is no {kind} file {name}; check the path.")
    try:
        with safetensors.safe_open(path, "np") as file:
            header = json.loads(file.metadata()["foreloom"])
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 - not a dict
        newer = header["format"] > version
        whole = header["kind"] == kind and header["sha256"] == digest(json.dumps(header["content"]), arrays)
    except (safetensors.SafetensorError, OSError, ValueError, KeyError, TypeError, RecursionError):
        newer = whole = False
    if newer:
        raise FileError(f"{name} was saved by a newer foreloom (format {header['format']}); upgrade foreloom.")
    if not whole:
        raise FileError(f"{name} is damaged or is not a foreloom {kind}; copy it again or make a new one.")
    return header["content"], arrays
