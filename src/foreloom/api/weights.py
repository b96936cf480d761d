"""A TFT's selection and attention weights as tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foreloom.api.jobs.request import Request
from foreloom.pipeline.forecaster import Forecaster
from foreloom.tables.write.results import KeyColumns, join_columns, key_columns, to_frame


@dataclass(frozen=True)
class TFTWeights:
    """A TFT's weights for one forecast. Selection weights are frames whose inputs' columns sum to 1 in each row."""

    static: Any
    """The selection weights of the static inputs, with one row for each series."""
    past: Any
    """The selection weights of the past inputs, with one row for each series and step of the look-back."""
    future: Any
    """The selection weights of the known inputs, with one row for each series and step of the horizon."""
    attention: np.ndarray
    """The attention of each forecast step to each position, of shape (series, horizon, look-back + horizon)."""


def tft_weights(forecaster: Forecaster, request: Request) -> TFTWeights:
    """Return the weights behind the forecast for one request."""
    model, panel = forecaster.model.unwrap(forecaster.cleaner.cleaned(request.panel))
    selection, attention, present = model.attention(panel, request.origins)
    rows, lookback = request.rows, present.shape[1]
    first = request.panel.ticks_at(request.origins) + 1 - lookback

    def frame(keys: dict[str, Any], kind: str) -> Any:
        columns = {name: each.ravel() for name, each in selection[kind].items()}
        return to_frame(join_columns(KeyColumns(keys), columns), rows.source.kind)

    return TFTWeights(
        static=frame(rows.index.columns, "static"),
        past=frame(key_columns(rows, request.origins.series, first, lookback), "past"),
        future=frame(request.keys(), "future"),
        attention=attention,
    )
