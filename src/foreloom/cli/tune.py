"""The command `tune`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import foreloom
from foreloom.cli.options import (
    CUTOFFS,
    POOL,
    REPORT,
    SCORES,
    TASK,
    Data,
    keywords,
    option,
    taking,
)
from foreloom.cli.terminal import session, show, tell, tell_diagnoses


@taking(
    TASK,
    {
        "model": option(str, "NAME", "ridge, lightgbm or a network, with any prefix. Default: transformer-lstm."),
        "trials": option(int, "N", "How many trials the study should hold in all. Default: 372."),
        "study": option(Path, "FILE", "Keep every trial here. The same command resumes from it."),
        "sampler": option(str, "NAME", "goose (default), goose-published, goose-article, tpe, cmaes or random."),
        "population": option(int, "N", "How many geese. Default: 12."),
        "stages": option(int, "N", "2 (default) ends GOOSE's search near the best point; 1 does not."),
        "full_trials": Annotated[bool | None, typer.Option("--full-trials", help="Train every trial in full.")],
        "budget": option(float, "SECONDS", "The time that the whole search may take."),
        "split": option(str, "7:2:1", "The shares that train, validate and test."),
        "step": CUTOFFS["step"],
        "units": CUTOFFS["units"],
        "save_config": option(Path, "FILE", "Write the best settings here, for --config."),
        "save": option(Path, "MODEL", "Write the best settings' model here, fitted to all the data."),
        "out": option(Path, "FILE", "Write the table of trials here."),
        "figure": option(Path, "FILE", "Draw convergence and importance here: .png, .svg or .pdf."),
    },
    SCORES,
    POOL,
    REPORT,
)
def tune(data: Data, **options: Any) -> None:
    """Search for a model's best settings. Their scores on a test period go to stdout."""
    with session() as progress:
        result = foreloom.tune(data, **keywords(options), frame="arrow", progress=progress)
    tell(*result.notes)
    tell_diagnoses(result.diagnoses)
    show(result.scores, sideways=True)
