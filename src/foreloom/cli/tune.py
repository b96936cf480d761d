"""The command `tune`."""

from typing import Any

import foreloom
from foreloom.cli.options import Data, keywords, with_flags
from foreloom.cli.terminal import session, show, tell, tell_diagnoses


@with_flags
def tune(data: Data, **options: Any) -> None:
    """Search for a model's best settings. Their scores on a test period go to stdout."""
    with session() as progress:
        result = foreloom.tune(data, **keywords(options), frame="arrow", progress=progress)
    tell(*result.notes)
    tell_diagnoses(result.diagnoses)
    show(result.scores, sideways=True)
