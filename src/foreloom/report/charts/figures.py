"""The look that all figures share, and how they are saved."""

import io
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.core.errors import warn
from foreloom.core.file_kinds import FIGURE
from foreloom.core.notice import Notice
from foreloom.core.storage import replacing
from foreloom.report.text import printable, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure
    from matplotlib.text import Text

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
"""This is Okabe and Ito's palette, which colour-blind readers can tell apart."""
INK, GREY, FAINT = COLOURS[-1], "#7A7F87", "#E6E8EB"
TYPE_SIZE = 8.5

_CJK_FONTS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC", "Microsoft YaHei", "SimHei",
    "PingFang SC", "Hiragino Sans GB", "Arial Unicode MS", "WenQuanYi Zen Hei", "WenQuanYi Micro Hei", "Malgun Gothic",
)  # fmt: skip
_DATES: dict[str, Any] = {
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"],
    "zero_formats": ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"],
    "offset_formats": ["", "%Y", "%Y", "%Y", "%d %b %Y", "%d %b %Y %H:%M"],
}
_BUCKETS = 900
_SAVING = threading.Lock()
"""How text is stored is one of matplotlib's global settings, so it is changed for one save at a time."""


def new_figure(rows: int, columns: int, *, row_height: float, width: float) -> tuple["Figure", list["Axes"]]:
    """Return a figure and its axes, row by row. Sizes are in inches."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, 0.6 + rows * row_height), layout="constrained")
    return figure, [styled(each) for each in figure.subplots(rows, columns, squeeze=False).flat]


def styled(axes: "Axes") -> "Axes":
    """Give axes the look that all figures share, and return them."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set(color=GREY, linewidth=0.6)
    axes.tick_params(labelsize=TYPE_SIZE - 0.5, color=GREY, labelcolor=INK, length=2.5, width=0.6)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set(fontsize=TYPE_SIZE, color=INK)
        axis.get_offset_text().set(fontsize=TYPE_SIZE - 0.5, color=INK)
    return axes


def label_axes(axes: "Axes", x: str, y: str, *, shares: str = "", grid: str = "y") -> None:
    """Name the axes and give them few, round ticks. `shares` holds "x" or "y" for those that read as percentages."""
    from matplotlib import dates, ticker

    axes.set(xlabel=plain_text(x, 52), ylabel=plain_text(y, 30))
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        found = axis.get_major_locator()
        if isinstance(found, dates.AutoDateLocator):
            axis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=6))
            axis.set_major_formatter(dates.ConciseDateFormatter(locator, **_DATES))
        elif isinstance(found, ticker.AutoLocator):
            axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=3))
            axis.set_major_formatter(ticker.FuncFormatter(partial(_tick_label, axis, name in shares)))
        if name in grid:
            axis.grid(color=FAINT, linewidth=0.6)


def _tick_label(axis: "Axis", share: bool, value: float, position: int) -> str:
    """Write a tick's value in full, with no offset to add."""
    value = 0.0 if abs(value) < 1e-9 * np.ptp(axis.get_view_interval()) else value  # Rounding misses zero.
    return ("−" if value < 0 else "") + (f"{100 * abs(value):,.10g}%" if share else f"{abs(value):,.13g}")


def name_rows(axes: "Axes", names: Sequence[str]) -> None:
    """Label one row for each name, from the top down."""
    axes.set_yticks(range(len(names)), [plain_text(name, 28) for name in names])
    axes.set_ylim(max(len(names), 1) - 0.4, -0.6)


def rows_height(count: int) -> float:
    """Return the height in inches of a plot with this many named rows."""
    return max(1.3, 0.7 + 0.24 * count)


def thinned(x: np.ndarray, y: Floats) -> tuple[np.ndarray, Floats]:
    """Reduce a long line to the lowest and highest point of each short stretch, which looks the same when drawn."""
    if (size := len(y) // _BUCKETS + 1) <= 3:
        return x, y
    stretches = np.pad(y, (0, -len(y) % size), constant_values=np.nan).reshape(-1, size)
    blank = np.isnan(stretches)
    ends = np.where(blank, np.inf, stretches).argmin(axis=1), np.where(blank, -np.inf, stretches).argmax(axis=1)
    kept = np.unique(np.r_[0, (np.array(ends) + size * np.arange(len(stretches))).ravel(), len(y) - 1])
    return x[kept], y[kept]


def draw_line(axes: "Axes", x: np.ndarray, y: Floats, colour: str, **style: Any) -> None:
    """Draw a line. A value with a gap on either side is drawn as a dot, as no line would show it."""
    x, y = thinned(x, y)
    axes.plot(x, y, color=colour, **style)
    if (alone := isolated(y)).any():
        axes.plot(x[alone], y[alone], ".", color=colour, markersize=4, zorder=style.get("zorder", 2))


def isolated(values: Floats) -> np.ndarray:
    """Mark the values that have a gap or an end on both sides."""
    seen = np.pad(~np.isnan(values), 1)
    return seen[1:-1] & ~seen[:-2] & ~seen[2:]


def plain_text(text: str, width: int = 90) -> str:
    """Return users' text as a label, in which no dollar sign starts a formula and control characters show."""
    return shortened(printable(text), width).replace("$", r"\$")


@cache
def _fallback_fonts() -> list[str]:
    """Return the installed CJK fonts. matplotlib keeps its first list of fonts, so newer ones are added to it."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    for path in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError):  # It cannot read every kind.
            fontManager.addfont(path)
    return [name for name in _CJK_FONTS if name in fontManager.get_font_names()]


def with_fallback_fonts(figure: "Figure") -> "Figure":
    """Let text that the usual font cannot spell draw on the Chinese, Japanese and Korean fonts that are installed."""
    for text in _cjk_texts(figure):
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *_fallback_fonts()])))
    return figure


def _cjk_texts(figure: "Figure") -> list["Text"]:
    from matplotlib.text import Text

    return [text for text in figure.findobj(Text) if max(text.get_text(), default="") >= "\u2e80"]


def save_figure(figure: "Figure", path: Path) -> None:
    """Write a figure in the format that the path's ending names."""
    FIGURE.check(path)
    drawn = io.BytesIO()  # On a full disk, matplotlib's PDF writer hides the cause behind an error of its own.
    complete = render(with_fallback_fonts(figure), drawn, kind := path.suffix.lower()[1:])
    with replacing(path) as scratch:
        scratch.write_bytes(drawn.getbuffer())
    if not complete and kind != "svg":
        template = (
            "Some characters in {name!r} are drawn as boxes, as no installed font has them; "
            "install one such as Noto Sans CJK, or save the figure as SVG."
        )
        warn(Notice("glyphs-missing", template, name=path.name))


def render(figure: "Figure", target: IO[Any], kind: str, salt: str = "foreloom") -> bool:
    """Write a figure whose text stays text, and say whether the fonts had every character.

    A PNG has 300 dots an inch, and a PDF embeds TrueType fonts, as journals ask. `salt` sets an SVG's ids apart.
    """
    from matplotlib import rc_context

    # Most CJK fonts are not TrueType, and matplotlib would embed them as if they were.
    font_type = 3 if kind == "pdf" and _cjk_texts(figure) else 42
    settings: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": salt, "pdf.fonttype": font_type}
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    with _SAVING, rc_context(settings), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing from")
        figure.savefig(target, format=kind, dpi=300, metadata=undated)
    return not any("missing from" in str(each.message) for each in caught)
