"""The command `backtest`."""

from typing import Annotated, Any, Literal

import typer

import foreloom
from foreloom.cli.options import Data, keywords, with_flags
from foreloom.cli.terminal import session, show, tell, tell_diagnoses


@with_flags
def backtest(
    data: Data,
    by: Annotated[
        Literal["model", "step", "series", "level", "pair"],
        typer.Option(help="What each row is for. level: of a hierarchy. pair: the comparisons."),
    ] = "model",
    **options: Any,
) -> None:
    """Score models on past cutoffs, beside naive and seasonal naive. The scores go to stdout."""
    with session() as progress:
        result = foreloom.backtest(data, **keywords(options), frame="arrow", progress=progress)
    tell(*result.notes, *result.verdicts)
    tell_diagnoses(result.diagnoses)
    table = {"model": "scores", "pair": "comparisons"}.get(by, f"scores_by_{by}")
    if (scores := getattr(result, table)) is None:
        tell("There is no --hierarchy, and so only one level; these are the scores of each model.")
    show(result.scores if scores is None else scores, sideways=by == "model")
