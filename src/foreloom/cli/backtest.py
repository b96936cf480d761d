"""The command `backtest`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import foreloom
from foreloom.cli.options import CUTOFFS, OUTPUT, POOL, REPORT, SCORES, TASK, Data, keywords, option, taking
from foreloom.cli.terminal import session, show, tell, tell_diagnoses

INTERVALS = {
    "intervals": option(str, "KIND", "fixed (default), or adaptive to let them learn from each outcome."),
    "adaptive_rate": option(float, "RATE", "How fast adaptive intervals learn. Default: 0.005."),
}


@taking(
    TASK,
    OUTPUT,
    {
        "model": option(
            list[str], "[LABEL=]NAME", "A model to test. Repeats. Naive and seasonal naive are always added."
        ),
        "fitted": option(Path, "MODEL", "Test this saved model as it is, on the rows that are new to it."),
    },
    SCORES,
    CUTOFFS,
    INTERVALS,
    POOL,
    REPORT,
)
def backtest(
    data: Data,
    by: Annotated[
        Literal["model", "step", "series", "pair"], typer.Option(help="What each row is for. pair: the comparisons.")
    ] = "model",
    **options: Any,
) -> None:
    """Score models on past cutoffs, beside naive and seasonal naive. The scores go to stdout."""
    with session() as progress:
        result = foreloom.backtest(data, **keywords(options), frame="arrow", progress=progress)
    tell(*result.notes, *result.verdicts)
    tell_diagnoses(result.diagnoses)
    table = {"model": "scores", "pair": "comparisons"}.get(by, f"scores_by_{by}")
    show(getattr(result, table), sideways=by == "model")
