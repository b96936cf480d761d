"""The commands `forecast`, `fit`, `future` and `predict`."""

from typing import Any

import typer

import foreloom
from foreloom.cli.options import Data, Saved, keywords, with_flags
from foreloom.cli.terminal import session, show, tell, tell_diagnoses
from foreloom.core.errors import listing
from foreloom.report.text import counted


@with_flags
def forecast(data: Data, **options: Any) -> None:
    """Fit a model to a table and forecast its next steps."""
    from foreloom.api.fit import fit_and_forecast

    with session() as progress:
        model, table = fit_and_forecast(data, keywords(options) | {"frame": "arrow", "progress": progress})
    _describe(model)
    if not options["out"]:
        show(table)


@with_flags
def fit(data: Data, **options: Any) -> None:
    """Fit a model to a table and save it."""
    from foreloom.api.fit import fit_model
    from foreloom.api.options.task import FitOptions

    with session() as progress:
        given = FitOptions.gather(keywords(options) | {"progress": progress}, data)
        if given.save is None:
            raise typer.BadParameter("say where to write the model.", param_hint="--save")
        model = fit_model(data, given)
    _describe(model)


def _describe(model: "foreloom.Model") -> None:
    """Print how the fit went: its notes, any ensemble's members and its diagnoses."""
    from foreloom.report.sections import members_table

    tell(*model.notes)
    if leaderboard_rows := model.forecaster.model.leaderboard_rows:
        tell(*members_table(leaderboard_rows).lines())
    tell_diagnoses(model.diagnoses)


@with_flags
def future(model: Saved, data: Data, **options: Any) -> None:
    """Write a table of the steps to forecast, to fill in.

    It has their ids, times and known columns. Give it to predict as --future.
    """
    with session(prints_notes=False):
        fitted = foreloom.load(model)
        table = fitted.future(data, **keywords(options), frame="arrow")
    if not options["out"]:
        show(table)
    elif planned := [each.name for each in fitted.schema.planned]:
        tell(f"Fill in {listing(planned, 12)} in its {counted(len(table), 'row')}, and give it to predict as --future.")


@with_flags
def predict(model: Saved, data: Data, **options: Any) -> None:
    """Forecast with a saved model from the newest rows of a table."""
    with session(prints_notes=False) as progress:
        fitted = foreloom.load(model, device=options.pop("device") or "auto")
        table = fitted.predict(data, **keywords(options), frame="arrow", progress=progress)
    if not options["out"]:
        show(table)
