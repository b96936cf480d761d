"""The commands `forecast`, `fit`, `future` and `predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import foreloom
from foreloom.cli.options import (
    DEVICE,
    FITTING,
    FUTURE,
    ISSUING,
    ORIGIN,
    OUTPUT,
    READING,
    REPORT,
    TASK,
    Data,
    Saved,
    keywords,
    option,
    taking,
)
from foreloom.cli.terminal import session, show, tell, tell_diagnoses
from foreloom.core.errors import listing
from foreloom.report.text import counted

PREDICTING = {
    "horizon": option(str, "N", "Forecast fewer steps than the model was fitted for."),
    "update": Annotated[bool | None, typer.Option("--update", help="First learn from the new rows, and recalibrate.")],
    "save": option(Path, "MODEL", "Write the updated model here. It may be the one that was loaded."),
}


@taking(TASK, FITTING, FUTURE, OUTPUT, REPORT)
def forecast(data: Data, **options: Any) -> None:
    """Fit a model to a table and forecast its next steps."""
    from foreloom.api.fit import fit_and_forecast

    with session() as progress:
        model, table = fit_and_forecast(data, keywords(options) | {"frame": "arrow", "progress": progress})
    _describe(model)
    if not options["out"]:
        show(table)


@taking(TASK, FITTING)
def fit(data: Data, **options: Any) -> None:
    """Fit a model to a table and save it."""
    from foreloom.api.options.config import read_config

    with session() as progress:
        if options["save"] is None and "save" not in read_config(options["config"] or {}):
            raise typer.BadParameter("say where to write the model.", param_hint="--save")
        model = foreloom.fit(data, **keywords(options), progress=progress)
    _describe(model)


def _describe(model: "foreloom.Model") -> None:
    from foreloom.report.sections import members_table

    tell(*model.notes)
    if standings := model.forecaster.model.standings:
        tell(*members_table(standings).lines())
    tell_diagnoses(model.diagnoses)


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
    """Write a table of the steps to forecast, to fill in.

    It has their ids, times and known columns. Give it to predict as --future.
    """
    with session(prints_notes=False):
        fitted = foreloom.load(model)
        table = fitted.future(data, shared=shared, **options, frame="arrow")
    if not options["out"]:
        show(table)
    elif planned := [each.name for each in fitted.schema.planned]:
        tell(f"Fill in {listing(planned, 12)} in its {counted(len(table), 'row')}, and give it to predict as --future.")


@taking(PREDICTING, ISSUING, FUTURE, OUTPUT, DEVICE)
def predict(model: Saved, data: Data, **options: Any) -> None:
    """Forecast with a saved model from the newest rows of a table."""
    with session(prints_notes=False) as progress:
        fitted = foreloom.load(model, device=options.pop("device") or "auto")
        table = fitted.predict(data, **options, frame="arrow", progress=progress)
    if not options["out"]:
        show(table)
