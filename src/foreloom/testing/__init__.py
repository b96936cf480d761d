"""The contract suite, for the authors of other models. It needs no test framework."""

import tempfile
import warnings
from collections.abc import Collection
from contextlib import chdir

from foreloom.core.errors import ForeloomWarning, SettingError, suggest
from foreloom.core.model import Spec
from foreloom.models.plug_ins import parts_of
from foreloom.models.registry import register
from foreloom.testing.contract import CHECKS, Subject

__all__ = ["check_model"]


def check_model(spec: Spec, *, skip: Collection[str] = ()) -> None:
    """Hold a model to the promises that the built-in ones keep, and raise an `AssertionError` that lists each failure.

    The model is fitted a few dozen times to small tables, so give it settings under which a fit takes a moment. Its
    class is registered. `skip` names checks to leave out, as a failure's message names them.
    """
    if unknown := [name for name in skip if name not in CHECKS]:
        raise SettingError(
            "no-check", "There is no check {name!r}; {fix}", name=unknown[0], fix=suggest(unknown[0], CHECKS)
        )
    for part in parts_of(spec):
        register(type(part))
    subject, failures = Subject(spec), {}
    for name in (name for name in CHECKS if name not in skip):
        with tempfile.TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings():
            warnings.simplefilter("ignore", ForeloomWarning)
            try:
                CHECKS[name](subject)
            except Exception as error:
                error.add_note(f"This is the check {name!r}.")
                failures[name] = error
    if failures:
        lines = [
            f"  {name}: {' '.join(str(error).split())[:200] or type(error).__name__}"
            for name, error in failures.items()
        ]
        summary = "\n".join([f"{spec.label} fails {len(failures)} of {len(CHECKS)} checks:", *lines])
        raise AssertionError(summary) from ExceptionGroup("The failed checks", list(failures.values()))
