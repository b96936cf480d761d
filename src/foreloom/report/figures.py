"""The look that all figures share, and how they are saved."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from foreloom.core.errors import FileError
from foreloom.core.storage import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""


def new_figure(
    rows: int, columns: int = 1, *, row_height: float = 2.2, width: float = 10.0, share_x: bool = False
) -> tuple["Figure", list["Axes"]]:
    """A figure and its axes, row by row. Sizes are in inches."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, 0.6 + rows * row_height), layout="constrained")
    axes = list(figure.subplots(rows, columns, sharex=share_x, squeeze=False).flat)
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.tick_params(labelsize=8)
    return figure, axes


def plain_text(text: str) -> str:
    """Users' text as a label: dollar signs do not start a formula, and control characters are dropped."""
    return "".join(filter(str.isprintable, text)).replace("$", r"\$")


def check_figure_path(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in FIGURE_SUFFIXES:
        raise FileError(f"The ending of {str(path)!r} names no figure format; use one of {', '.join(FIGURE_SUFFIXES)}.")


def save_figure(figure: "Figure", path: Path) -> None:
    check_figure_path(path)
    with replacing(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("once", "Glyph .* missing from")
        figure.savefig(scratch, dpi=150)
