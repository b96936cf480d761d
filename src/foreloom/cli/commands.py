"""The forecasting commands. Each imports what it needs when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import foreloom
from foreloom.cli.app import app
from foreloom.cli.options import (
    DEVICE,
    FITTING,
    FUTURE,
    ISSUING,
    ORIGIN,
    OUTPUT,
    READING,
    SCORES,
    TASK,
    Data,
    keywords,
    option,
    taking,
)
from foreloom.cli.reporting import REPORT, tell_diagnoses
from foreloom.cli.terminal import session, show, show_aside, tell

Saved = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by --save.", show_default=False)]

CUTOFFS = {
    "windows": option(int, "N", "How many rolling cutoffs. Default: enough for the last tenth of the data."),
    "step": option(str, "N", "Steps, or a duration, between cutoffs. Default: the horizon, or 1 with --split."),
    "split": option(str, "7:2:1", "Train, validate and test on these shares, scoring every test origin."),
    "refit": Annotated[bool | None, typer.Option("--refit/--no-refit", help="Fit again at every cutoff.")],
    "units": option(str, "UNITS", "original (default), or standardised by each series' training rows."),
}
PREDICTING = {
    "horizon": option(str, "N", "Forecast fewer steps than the model was fitted for."),
    "update": Annotated[bool | None, typer.Option("--update", help="First learn from the new rows, and recalibrate.")],
    "save": option(Path, "MODEL", "Write the updated model here. It may be the one that was loaded."),
}
INTERVALS = {
    "intervals": option(str, "KIND", "fixed (default), or adaptive to let them learn from each outcome."),
    "adaptive_rate": option(float, "RATE", "How fast adaptive intervals learn. Default: 0.005."),
}
POOL = {
    "workers": option(int, "N", "Fit in this many local processes, which share the cores."),
    "ray": option(str, "HOST:PORT", "Fit on this Ray cluster."),
}


@app.command()
@taking(TASK, FITTING, FUTURE, OUTPUT, REPORT)
def forecast(data: Data, **options: Any) -> None:
    """Fit a model to a table and forecast its next steps."""
    from foreloom.api.fitting import fit_and_forecast

    with session() as progress:
        model, table = fit_and_forecast(data, keywords(options) | {"frame": "arrow", "progress": progress})
    _describe(model)
    if not options["out"]:
        show(table)


@app.command()
@taking(TASK, FITTING)
def fit(data: Data, **options: Any) -> None:
    """Fit a model to a table and save it."""
    if options["save"] is None:
        raise typer.BadParameter("say where to write the model.", param_hint="--save")
    with session() as progress:
        model = foreloom.fit(data, **keywords(options), progress=progress)
    _describe(model)


def _describe(model: "foreloom.Model") -> None:
    tell(*model.notes)
    if (leaderboard := model.leaderboard_table()) is not None:
        show_aside(leaderboard)
    tell_diagnoses(model.diagnoses)


@app.command()
@taking(
    {"horizon": PREDICTING["horizon"], "out": option(Path, "FILE", "Write the table here: .csv, .parquet or .xlsx.")},
    ORIGIN,
    READING,
)
def future(
    model: Saved,
    data: Data,
    shared: Annotated[bool, typer.Option("--shared", help="Leave out the ids, for one plan for all series.")] = False,
    **options: Any,
) -> None:
    """Write the table of ids, times and known columns to fill in and give to predict as --future."""
    with session():
        table = foreloom.load(model).future(data, shared=shared, **options, frame="arrow")
    if not options["out"]:
        show(table)


@app.command()
@taking(PREDICTING, ISSUING, FUTURE, OUTPUT, DEVICE)
def predict(model: Saved, data: Data, **options: Any) -> None:
    """Forecast with a saved model from the newest rows of a table."""
    with session() as progress:
        fitted = foreloom.load(model, device=options.pop("device") or "auto")
        table = fitted.predict(data, **options, frame="arrow", progress=progress)
    if not options["out"]:
        show(table)


@app.command()
@taking(
    TASK,
    OUTPUT,
    {
        "model": option(
            list[str], "[LABEL=]NAME", "A model to test. Repeats. Naive and seasonal naive are always added."
        ),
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
