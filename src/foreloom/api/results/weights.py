"""A TFT's selection and attention weights as tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foreloom.api.jobs.request import Request
from foreloom.pipeline.forecaster import Forecaster
from foreloom.tables.write.results import join_columns, key_columns, to_frame


@dataclass(frozen=True)
class TFTWeights:
    """Selection weights are frames with one column for each input, summing to 1 in each row."""

    static: Any
    """One row for each series."""
    past: Any
    """One row for each series and step of the look-back."""
    future: Any
    """One row for each series and step of the horizon."""
    attention: np.ndarray
    """(series, horizon, look-back + horizon) How much each forecast step attended to each position."""


def tft_weights(forecaster: Forecaster, request: Request) -> TFTWeights:
    model, panel = forecaster.model.unwrap(forecaster.cleaner.cleaned(request.panel))
    selection, attention, present = model.attention(panel, request.origins)
    rows, lookback = request.rows, present.shape[1]
    first = request.panel.ticks_at(request.origins) + 1 - lookback

    def frame(keys: dict[str, Any], kind: str) -> Any:
        columns = {f"({name})" if name in keys else name: each.ravel() for name, each in selection[kind].items()}
        return to_frame(join_columns(keys, columns), rows.source.kind)

    return TFTWeights(
        static=frame(rows.index.columns, "static"),
        past=frame(key_columns(rows, request.origins.series, first, lookback), "past"),
        future=frame(request.keys(), "future"),
        attention=attention,
    )
