"""A chart is described once, and laid out either as one figure or as the panels of a page."""

import io
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from foreloom.core.errors import FileError
from foreloom.core.file_kinds import FIGURE
from foreloom.core.storage import all_or_none
from foreloom.report.charts.figures import (
    INK,
    TYPE_SIZE,
    new_figure,
    plain_text,
    render,
    save_figure,
    styled,
    with_fallback_fonts,
)
from foreloom.report.text import text_width

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Mark = Literal["solid", "dashed", "dotted", "dashdot", "band", "dot"]
BAND_OPACITY = 0.2
_PAPER, _WIDE, _NARROW = 7.2, 8.6, 4.15
"""These are the widths in inches of two columns of a journal, the page, and half the page or a whole phone."""
_ADDED_HEIGHT = 0.25


class Key(NamedTuple):
    """One entry of a legend."""

    label: str
    colour: str
    mark: Mark = "solid"


class Plot(NamedTuple):
    """One pair of axes."""

    title: str
    draw: Callable[["Axes"], None]
    height: float = 2.2
    aside: str = ""


@dataclass(frozen=True, eq=False)
class Chart:
    """One or more plots, with a legend and a caption."""

    name: str
    """The stem of the chart's file."""
    plots: list[Plot]
    keys: tuple[Key, ...] = ()
    caption: str = ""
    stacked: bool = False
    """Whether each plot takes the full width, rather than half of it."""

    def figure(self) -> "Figure":
        """Return the chart as one matplotlib figure."""
        columns = 1 if self.stacked else min(len(self.plots), 2)
        figure, every = new_figure(
            -(-len(self.plots) // columns),
            columns,
            row_height=max(plot.height for plot in self.plots) + (0.0 if self.stacked else _ADDED_HEIGHT),
            width=_PAPER if self.stacked or columns > 1 else _NARROW,
        )
        for plot, axes in zip(self.plots, every, strict=False):
            plot.draw(axes)
            title = plain_text(plot.title, 76 if self.stacked else 44)
            axes.set_title(title, loc="left", fontsize=TYPE_SIZE + 0.5, color=INK, pad=4)
            if plot.aside:
                axes.set_title(plot.aside, loc="right", fontsize=TYPE_SIZE - 1, color=INK, pad=4)
        for spare in every[len(self.plots) :]:
            spare.remove()
        if self.keys:
            figure.legend(
                [_handle(key) for key in self.keys],
                [plain_text(key.label, 36) for key in self.keys],
                loc="outside lower center",
                ncols=max(
                    1, int(figure.get_figwidth() / (0.6 + 0.062 * max(text_width(key.label) for key in self.keys)))
                ),
                frameon=False,
                fontsize=TYPE_SIZE - 0.5,
            )
        return with_fallback_fonts(figure)

    def is_wide(self, position: int) -> bool:
        """Say whether a plot takes a row of the page to itself, as the first of an odd number does."""
        return self.stacked or (position == 0 and len(self.plots) % 2 == 1 and len(self.plots) > 1)

    def drawings(self) -> list[dict[str, str]]:
        """Return each plot as SVG, by the screens that it is for. A full-width one is laid out again for a phone."""
        from matplotlib.figure import Figure

        figures = [Figure() for _ in self.plots]
        for plot, figure in zip(self.plots, figures, strict=True):
            plot.draw(styled(figure.add_subplot()))
        lefts = [_left_margin(figure.axes[0]) for figure in figures]
        drawings: list[dict[str, str]] = [{} for _ in figures]
        for i, (plot, figure) in enumerate(zip(self.plots, figures, strict=True)):
            left, bottom = max(lefts) if self.stacked else lefts[i], 0.42 if figure.axes[0].get_xlabel() else 0.08
            for screen, width in ({"wide": _WIDE, "narrow": _NARROW} if self.is_wide(i) else {"any": _NARROW}).items():
                figure.set_size_inches(width, plot.height)
                figure.subplots_adjust(left / width, bottom / plot.height, 1 - 0.2 / width, 1 - 0.08 / plot.height)
                render(figure, text := io.StringIO(), "svg", salt=f"{self.name} {i} {screen}")
                drawings[i][screen] = _inline(text.getvalue())
        return drawings


def save_charts(charts: Iterable[Chart], folder: str | os.PathLike[str], format: str) -> list[Path]:
    """Write each chart under its name into a folder, which is made if need be, and return the paths."""
    folder = Path(folder).expanduser()
    if f".{format}".lower() not in FIGURE.suffixes:
        raise FileError(
            "figure-format",
            "The ending {ending!r} names no figure format; use one of {endings}.",
            ending=format,
            endings=", ".join(FIGURE.suffixes),
        )
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise FileError(
            "folder-not-made",
            "Cannot make the folder {path!r} ({cause}); choose another.",
            path=str(folder),
            cause=error.strerror,
        ) from None
    paths = {folder / f"{chart.name}.{format}": chart for chart in charts}
    for path in paths:
        FIGURE.check(path)
    with all_or_none():
        for path, chart in paths.items():
            save_figure(chart.figure(), path)
    return list(paths)


def _handle(key: Key) -> "Artist":
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    if key.mark == "band":
        return Patch(color=key.colour, alpha=BAND_OPACITY, linewidth=0)
    if key.mark == "dot":
        return Line2D([], [], color=key.colour, marker="o", markersize=4, linestyle="")
    return Line2D([], [], color=key.colour, linestyle=key.mark, linewidth=1.4)


def _left_margin(axes: "Axes") -> float:
    """Estimate the margin in inches from the labels' lengths. Measuring them would double the time to draw."""
    labels = axes.yaxis.get_major_formatter().format_ticks(list(axes.yaxis.get_majorticklocs()))
    return max(0.12 + 0.066 * max(map(text_width, labels), default=0) + (0.2 if axes.get_ylabel() else 0.0), 0.55)


def _inline(svg: str) -> str:
    """Drop from an SVG what a page does not need: the prologue, fonts' names, ids and digits beyond hundredths."""
    svg = re.sub(r"<metadata>.*?</metadata>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)

    def trimmed(tag: re.Match[str]) -> str:
        short = re.sub(r"(\.\d\d)\d+", r"\1", tag[0]).replace(" \n", " ")
        return re.sub(r' xmlns(:\w+)?="[^"]*"|font-family: [^;"]*;? ?', "", short)

    return re.sub(r"<[^>]+>", trimmed, svg)
