"""The commands `explain` and `export`, which work on a saved model."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import foreloom
from foreloom.cli.options import (
    DEVICE,
    READING,
    REPORT,
    TASK,
    Data,
    Saved,
    keywords,
    option,
    taking,
)
from foreloom.cli.terminal import session, show, tell


@taking(
    {
        "rows": option(str, "WHICH", "Test on the new rows, on the last ones after a refit, or on all. Default: auto."),
        "windows": option(int, "N", "How many windows to test on. Default: what the budget allows, up to 1,536."),
        "budget": option(float, "SECONDS", "The time for any refit and the tests. Default: 60, after a full refit."),
        "seed": TASK["seed"],
        "out": option(Path, "FILE", "Write the table here: .csv, .csv.gz, .parquet or .xlsx."),
        "figures": option(Path, "DIR", "Draw every figure into this folder."),
        "figure_format": REPORT["figure_format"],
    },
    READING,
    DEVICE,
)
def explain(
    model: Saved,
    data: Data,
    table: Annotated[
        Literal["importance", "influence", "selection", "attention", "lags", "regimes"],
        typer.Option(help="Which table to give. The last four are a TFT's."),
    ] = "importance",
    **options: Any,
) -> None:
    """Show what a saved model's forecasts depend on."""
    with session(prints_notes=False) as progress:
        fitted = foreloom.load(model, device=options.pop("device") or "auto")
        result = fitted.explain(data, **keywords(options), table=table, frame="arrow", progress=progress)
    tell(*result.notes)
    if not options["out"]:
        show(result.tables[table])


def export(
    model: Saved,
    onnx: Annotated[Path, typer.Option(metavar="FILE", help="Write the ONNX file here.", show_default=False)],
) -> None:
    """Write a saved network or ridge as one ONNX file."""
    with session():
        result = foreloom.load(model, device="cpu").export(onnx)
    tell(*result.lines())
