"""The commands `decompose` and `audit`."""

from pathlib import Path
from typing import Any

import foreloom
from foreloom.cli.options import (
    CUTOFFS,
    REPORT,
    TABLE,
    TASK,
    Data,
    keywords,
    option,
    taking,
)
from foreloom.cli.terminal import session, show, show_aside, tell, tell_diagnoses

_FORECASTING_ONLY = ("known", "past", "static", "categorical", "holidays", "season")


@taking(
    {
        "method": option(str, "NAME", "ceemdan (default), eemd, emd or vmd."),
        "causal": option(int, "WINDOW", "Decompose afresh the window that ends at each step, seeing nothing later."),
        "set": option(list[str], "NAME=VALUE", "A setting of the method, such as trials=20 or modes=5. Repeats."),
        "seed": TASK["seed"],
        "workers": option(int, "N", "Threads. Default: one for each core."),
        "out": option(Path, "FILE", "Write the components here. Their periods and shares then go to stdout."),
        "figure": option(Path, "FILE", "Draw the first series' components here: .png, .svg or .pdf."),
    },
    {name: kind for name, kind in TABLE.items() if name not in _FORECASTING_ONLY},
    REPORT,
)
def decompose(data: Data, **options: Any) -> None:
    """Split a series into components.

    Their periods and shares of the variance are reported too.
    """
    with session() as progress:
        result = foreloom.components(data, **keywords(options), frame="arrow", progress=progress)
    tell(*result.notes)
    if options["out"]:
        show(result.summary)
    else:
        show(result.table)
        show_aside(result.summary)


@taking(TASK, {"model": option(str, "NAME", "A model with a prefix. Default: ceemdan-ridge.")}, CUTOFFS, REPORT)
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
