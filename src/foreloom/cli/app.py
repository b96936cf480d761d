"""The program. Its commands import what they need only when they run, so that `--help` is quick."""

from typing import Annotated

import typer

import foreloom
from foreloom.cli.backtest import backtest
from foreloom.cli.decompose import audit, decompose
from foreloom.cli.explain import explain, export
from foreloom.cli.forecast import fit, forecast, future, predict
from foreloom.cli.inspect import inspect
from foreloom.cli.tune import tune

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (inspect, forecast, backtest, fit, future, predict, tune, decompose, audit, explain, export):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"foreloom {foreloom.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Forecasts with honest intervals, and the evidence that they beat the simple alternatives."""
