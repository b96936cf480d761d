"""The study file: an Optuna journal with one writer, safe against being killed at any moment."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from foreloom.core.errors import FileError
from foreloom.core.storage import writing

NAME, FORMAT = "foreloom", 1
_OPENING = b'{"op_code":'


class _NoLock:
    """A stand-in for the journal's own lock, which would outlive a kill and is not needed in a locked study."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        """Do nothing, since no lock was taken."""


class _Journal(JournalFileBackend):
    def __init__(self, path: Path) -> None:
        self.path = path
        super().__init__(str(path), lock_obj=_NoLock())  # type: ignore[arg-type]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        with writing(self.path):
            super().append_logs(logs)


@contextmanager
def open_study(path: Path | None, identity: Mapping[str, Any]) -> Iterator[optuna.Study]:
    """Create or resume a study, in memory without a path. `identity` names all that its trials depend on."""
    logger = logging.getLogger("optuna")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        if path is None:
            yield _checked(optuna.create_study(study_name=NAME), identity, "")
            return
        with ExitStack() as held:
            with writing(path):
                held.enter_context(_locked(path))
                _repair(path)
                study = _load(path)
            yield _checked(study, identity, str(path))
    finally:
        logger.setLevel(level)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Hold a study's lock, which the system drops if its holder dies."""
    target = path.resolve()
    marker = target.with_name(f".{target.name}.lock")
    try:
        held = FileLock(marker).acquire(timeout=0)
    except Timeout:
        raise FileError(
            "study-in-use",
            "Another search is using the study {path!r}; wait for it, or add `workers` to it.",
            path=str(path),
        ) from None
    try:
        with held:
            yield
    finally:
        with suppress(OSError):  # Windows refuses if another search has just opened it.
            marker.unlink()


def _repair(path: Path) -> None:
    """Cut off a half-written last line, which would corrupt the next one. Any other kind of file is left alone."""
    if not path.exists():
        return
    with path.open("r+b") as file:
        opening = file.readline(4096)
        ours = f'"{NAME}"'.encode() in opening or not opening.endswith(b"\n")
        if not (ours and _OPENING.startswith(opening[: len(_OPENING)])):
            raise FileError(
                "not-a-study", "{path!r} exists and is not a foreloom study; choose another path.", path=str(path)
            )
        file.truncate((opening + file.read()).rfind(b"\n") + 1)


def _load(path: Path) -> optuna.Study:
    try:
        storage = JournalStorage(_Journal(path))
        if optuna.get_all_study_names(storage):
            return optuna.load_study(study_name=NAME, storage=storage)
        return optuna.create_study(study_name=NAME, storage=storage)
    except FileError:
        raise
    except (ValueError, KeyError, TypeError, AssertionError):
        raise FileError(
            "damaged-study", "The study {path!r} is damaged; restore it, or choose another path.", path=str(path)
        ) from None


def _checked(study: optuna.Study, identity: Mapping[str, Any], name: str) -> optuna.Study:
    wanted = json.loads(json.dumps(identity))
    if (stored := study.user_attrs.get(NAME)) is None:
        study.set_user_attr(NAME, {"format": FORMAT, "identity": wanted})
    elif stored["format"] > FORMAT:
        raise FileError(
            "newer-study",
            "The study {path!r} was made by a newer foreloom (format {format}); upgrade.",
            path=name,
            format=stored["format"],
        )
    elif difference := next(_differences(stored["identity"], wanted), None):
        raise FileError(
            "other-study",
            "The study {path!r} was made with {difference}; repeat its options, or choose another path.",
            path=name,
            difference=difference,
        )
    return study


def _differences(stored: Mapping[str, Any], wanted: Mapping[str, Any], scope: str = "") -> Iterator[str]:
    for name in {**wanted, **stored}:
        old, new = stored.get(name), wanted.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(old, new, f"{scope}{name} ")
        elif old != new:
            shown = ["not set" if value is None else value for value in (old, new)]
            yield "other data" if name == "data" else f"{scope}{name} {shown[0]} (now {shown[1]})"
