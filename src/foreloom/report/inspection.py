"""A series, its distribution and its autocorrelation, drawn as a figure or in text."""

from typing import TYPE_CHECKING

import numpy as np

from foreloom.core.arrays import Floats, group_mean
from foreloom.report.figures import COLOURS, new_figure, plain_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDTH, _HEIGHT = 72, 4
_BLOCKS = " ▁▂▃▄▅▆▇█"


def draw_series(title: str, times: np.ndarray, values: Floats, correlations: Floats, periods: list[int]) -> "Figure":
    figure, (line, histogram, lags) = new_figure(3)
    seen = values[~np.isnan(values)]
    line.plot(times, values, color=COLOURS[0], linewidth=0.6)
    far = np.abs(values - seen.mean()) > 3 * seen.std()
    line.plot(times[far], values[far], ".", color=COLOURS[1], markersize=3)
    line.set_title(plain_text(title) + ", with values beyond 3σ marked" * bool(far.any()), loc="left", fontsize=10)
    counts, edges = _histogram(seen)
    histogram.stairs(counts, edges, fill=True, color=COLOURS[0])
    histogram.set_title("Distribution", loc="left", fontsize=10)
    lags.fill_between(np.arange(len(correlations)), correlations, step="mid", color=COLOURS[0], linewidth=0)
    lags.axhspan(-1.96 / len(seen) ** 0.5, 1.96 / len(seen) ** 0.5, color=COLOURS[-1], alpha=0.2, linewidth=0)
    for period in (period for period in periods if period < len(correlations)):
        lags.axvline(period, color=COLOURS[1], linewidth=0.8)
    lags.set_title("Autocorrelation by lag, with the seasons and the 95% band of noise", loc="left", fontsize=10)
    return figure


def sketch_series(title: str, span: tuple[str, str], values: Floats, correlations: Floats) -> list[str]:
    counts, edges = _histogram(values[~np.isnan(values)])
    return [
        *_sketch(title, values, span),
        *_sketch("Distribution", counts.astype(np.float64), (f"{edges[0]:.4g}", f"{edges[-1]:.4g}"), 0.0),
        *_sketch("Autocorrelation", correlations, ("lag 0", str(len(correlations) - 1)), min(correlations.min(), 0.0)),
    ]


def _histogram(seen: Floats) -> tuple[np.ndarray, Floats]:
    """Each bin holds the same number of the values that a rounded reading can take, or it would look like a comb."""
    values, bins = np.unique(seen), _WIDTH if len(seen) > 500 else _WIDTH // 4
    grain = max(np.diff(values).min() if len(values) > 1 else 0.0, np.ptp(values) / 1e6, 1e-9 * abs(values[0])) or 1.0
    width = grain * np.ceil((np.ptp(values) / grain + 1) / bins)
    counts = np.bincount(((seen - values[0] + grain / 2) // width).astype(np.int64))[:bins]
    return counts, values[0] - grain / 2 + width * np.arange(len(counts) + 1)


def _sketch(title: str, values: Floats, ends: tuple[str, str], low: float | None = None) -> list[str]:
    """Columns of block characters, each the mean of its share of the values. A gap is left empty."""
    if len(values) > _WIDTH:
        values = group_mean(values, np.arange(len(values)) * _WIDTH // len(values), _WIDTH)
    values = values.repeat(_WIDTH // len(values))
    floor, low, high = low is None, np.nanmin(values) if low is None else low, np.nanmax(values)
    heights = np.nan_to_num(floor + np.ceil((values - low) / ((high - low) or 1) * (8 * _HEIGHT - floor)))
    marks = {_HEIGHT - 1: f"{high:.4g}", 0: f"{low:.4g}"}
    rows = [
        f"{marks.get(row, ''):>10} " + "".join(_BLOCKS[int(each)] for each in np.clip(heights - 8 * row, 0, 8))
        for row in reversed(range(_HEIGHT))
    ]
    return ["", title, *rows, f"{'':11}{ends[0]} {ends[1]:>{max(len(values) - len(ends[0]) - 1, 1)}}"]
