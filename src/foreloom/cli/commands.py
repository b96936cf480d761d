"""The forecasting commands. Each imports what it needs when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import foreloom
from foreloom.cli.app import app
from foreloom.cli.options import DEVICE, FITTING, FUTURE, OUTPUT, TASK, Data, keywords, option, taking
from foreloom.cli.terminal import session, show, tell

CUTOFFS = {
    "windows": option(int, "N", "How many rolling cutoffs. Default: enough for the last tenth of the data."),
    "step": option(int, "N", "Steps between cutoffs. Default: the horizon, or 1 with --split."),
    "split": option(str, "7:2:1", "Train, validate and test on these shares, scoring every test origin."),
    "refit": Annotated[bool | None, typer.Option("--refit/--no-refit", help="Fit again at every cutoff.")],
    "units": option(str, "UNITS", "original (default), or standardised by each series' training rows."),
}
POOL = {
    "workers": option(int, "N", "Fit in this many local processes, which share the cores."),
    "ray": option(str, "HOST:PORT", "Fit on this Ray cluster."),
}


@app.command()
@taking(TASK, FITTING, FUTURE, OUTPUT)
def forecast(data: Data, **options: Any) -> None:
    """Fit a model to a table and forecast its next steps."""
    from foreloom.api.fitting import fit_and_forecast

    with session() as progress:
        model, table = fit_and_forecast(data, keywords(options) | {"frame": "arrow", "progress": progress})
    tell(*model.notes)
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
    tell(*model.notes)


@app.command()
@taking({"horizon": option(int, "N", "Forecast fewer steps than the model was fitted for.")}, FUTURE, OUTPUT, DEVICE)
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by --save.", show_default=False)],
    data: Data,
    **options: Any,
) -> None:
    """Forecast with a saved model from the newest rows of a table."""
    with session():
        table = foreloom.load(model, device=options.pop("device") or "auto").predict(data, **options, frame="arrow")
    if not options["out"]:
        show(table)


@app.command()
@taking(
    TASK,
    OUTPUT,
    {
        "model": option(list[str], "NAME", "A model to test. Repeats. Naive and seasonal naive are always added."),
    },
    CUTOFFS,
    POOL,
)
def backtest(
    data: Data,
    by: Annotated[Literal["model", "step", "series"], typer.Option(help="What each row of scores is for.")] = "model",
    **options: Any,
) -> None:
    """Score models on past cutoffs, beside naive and seasonal naive. The scores go to stdout."""
    with session() as progress:
        result = foreloom.backtest(data, **keywords(options), frame="arrow", progress=progress)
    tell(*result.notes)
    show(getattr(result, "scores" if by == "model" else f"scores_by_{by}"), sideways=by == "model")
