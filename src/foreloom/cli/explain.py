"""The commands `explain` and `export`, which work on a saved model."""

from pathlib import Path
from typing import Annotated, Any

import typer

import foreloom
from foreloom.cli.options import Data, Saved, keywords, with_flags
from foreloom.cli.terminal import session, show, tell


@with_flags
def explain(model: Saved, data: Data, **options: Any) -> None:
    """Show what a saved model's forecasts depend on."""
    with session(prints_notes=False) as progress:
        fitted = foreloom.load(model, device=options.pop("device") or "auto")
        result = fitted.explain(data, **keywords(options), frame="arrow", progress=progress)
    tell(*result.notes)
    if not options["out"]:
        show(result.tables[options["table"] or "importance"])


def export(
    model: Saved,
    onnx: Annotated[Path, typer.Option(metavar="FILE", help="Write the ONNX file here.", show_default=False)],
) -> None:
    """Write a saved network or ridge as one ONNX file."""
    with session():
        result = foreloom.load(model, device="cpu").export(onnx)
    tell(*result.lines())
