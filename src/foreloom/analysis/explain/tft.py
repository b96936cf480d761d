"""The three readings of a TFT in Lim et al. (2021): what it selects, where it attends, and when that changes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from foreloom.analysis.explain.attention import by_lag, period_of, regime_distances, regime_thresholds
from foreloom.core.arrays import Floats
from foreloom.core.model import Fitted
from foreloom.core.panel import Origins, Panel
from foreloom.tables.rows.rows import Rows
from foreloom.tables.write.results import KeyColumns, join_columns

_MOST_WEIGHTS, _FEWEST_WINDOWS = 20_000_000, 16
_REGIME_SERIES, _REGIME_WINDOWS = 8, 100
"""Regimes are traced in at most so many series, and in fewer if each would get less than so many windows."""


@dataclass(frozen=True, eq=False)
class TFTSummary:
    selection: pa.Table
    attention: Floats
    lags: pa.Table
    period: int | None
    regimes: pa.Table
    traced: Origins
    """The origin of each row of `regimes`."""


def _summary(values: np.ndarray) -> dict[str, np.ndarray]:
    """Return the mean, the median and the outer deciles of each column."""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9], axis=0)
    return {"mean": values.mean(axis=0), "p10": low, "p50": middle, "p90": high}


def _full(panel: Panel, origins: Origins, lookback: int) -> Origins:
    """Return the origins with a whole look-back, or all if there are none.

    Padding draws no attention, which would read as a pattern.
    """
    whole = origins.rows - panel.offsets[origins.series] >= lookback - 1
    return origins[whole] if whole.any() else origins


def _traced(panel: Panel, lookback: int, horizon: int, most: int) -> Origins:
    """Return at most `most` origins from the whole history of the largest series."""
    origins = _full(panel, panel.origins(np.flatnonzero(panel.observed)), lookback)
    ahead = origins.rows + horizon < panel.offsets[origins.series + 1]
    origins = origins[ahead] if ahead.any() else origins
    sizes = np.bincount(origins.series, np.abs(panel.target[origins.rows]) + 1e-12)
    largest = np.argsort(-sizes, kind="stable")[: np.clip(most // _REGIME_WINDOWS, 1, _REGIME_SERIES)]
    return origins[np.isin(origins.series, largest)].sample(most)


def summarise_tft(model: Fitted, panel: Panel, origins: Origins, rows: Rows) -> TFTSummary:
    """Summarise a TFT's selection and attention weights. `model` and `panel` are what `Fitted.unwrap` returns."""
    first = model.attention(panel, origins[:1])
    horizon, lookback = first.attention.shape[1], first.present.shape[1]
    cells = first.attention.size + sum(each.size for kind in first.selection.values() for each in kind.values())
    most = max(min(model.most_validated, _MOST_WEIGHTS // cells), _FEWEST_WINDOWS)
    selection, attention, present = model.attention(panel, _full(panel, origins, lookback).sample(most))
    tables = []
    for kind, weights in selection.items():
        if weights:
            values = np.column_stack([each[present] if kind == "past" else each.ravel() for each in weights.values()])
            table = join_columns({"kind": [kind] * len(weights), "input": list(weights)}, _summary(values))
            tables.append(table.sort_by([("mean", "descending")]))
    lags = _summary(by_lag(attention))

    traced = _traced(panel, lookback, horizon, most)
    distances = regime_distances(model.attention(panel, traced).attention, traced.series)
    thresholds = regime_thresholds(distances, traced.series)
    ids = {name: column.take(traced.series) for name, column in rows.index.columns.items()}
    found = {
        "cutoff": rows.times(traced.series, panel.ticks_at(traced)),
        "distance": distances,
        "threshold": thresholds,
        "unusual": distances > thresholds,
    }
    return TFTSummary(
        selection=pa.concat_tables(tables),
        attention=attention.mean(axis=0, dtype=np.float64),
        lags=join_columns({"lag": np.arange(1, lookback + 1)}, lags),
        period=period_of(lags["mean"]),
        regimes=join_columns(KeyColumns(ids), found),
        traced=traced,
    )
