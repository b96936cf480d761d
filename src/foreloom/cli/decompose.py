"""The commands `decompose` and `audit`."""

from typing import Any

import foreloom
from foreloom.cli.options import Data, keywords, with_flags
from foreloom.cli.terminal import session, show, show_aside, tell, tell_diagnoses


@with_flags
def decompose(data: Data, **options: Any) -> None:
    """Split a series into components.

    Their periods and shares of the variance are reported too. With --out, those go to stdout.
    """
    with session() as progress:
        result = foreloom.components(data, **keywords(options), frame="arrow", progress=progress)
    tell(*result.notes)
    if options["out"]:
        show(result.summary)
    else:
        show(result.table)
        show_aside(result.summary)


@with_flags
def audit(data: Data, **options: Any) -> None:
    """Look for leaks from the future.

    Shows how much a whole-series decomposition flatters a model, and checks the known columns.
    """
    with session() as progress:
        result = foreloom.audit(data, **keywords(options), frame="arrow", progress=progress)
    tell(*result.notes)
    show(result.scores, sideways=True)
    tell(*result.findings)
    tell_diagnoses(result.diagnoses)
