"""A TFT's selection and attention weights as tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from foreloom.api.model import Request
from foreloom.core.errors import SettingError
from foreloom.core.model import Fitted
from foreloom.models.neural import FittedNetwork
from foreloom.networks.tft import TemporalFusionTransformer
from foreloom.tables.frames import join_columns, key_columns, to_frame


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


def tft_weights(fitted: Fitted, request: Request) -> TFTWeights:
    model, panel = fitted.unwrap(request.panel)
    if not (isinstance(model, FittedNetwork) and isinstance(model.network, TemporalFusionTransformer)):
        raise SettingError(
            f"Only a TFT has selection and attention weights, and this is {model.spec.label}; fit --model tft."
        )
    with torch.inference_mode():
        parts = [model.network.forecast_with_weights(batch)[1] for batch, _ in model.batches(panel, request.origins)]
    static, past, future, attention = (torch.cat(each).cpu().numpy() for each in zip(*parts, strict=True))
    framing, rows = model.framing, request.rows
    before, known = framing.channels("past"), framing.channels("known")
    first = request.panel.ticks_at(request.origins) + 1 - framing.lookback

    def frame(keys: dict[str, Any], names: tuple[str, ...], weights: np.ndarray) -> Any:
        columns: dict[str, np.ndarray] = {}
        for i, name in enumerate(names):  # An input that fills several channels gets their sum.
            name = f"({name})" if name in keys else name
            columns[name] = columns.get(name, 0.0) + weights[..., i].ravel().astype(np.float64)
        return to_frame(join_columns(keys, columns), rows.source.kind)

    past_names = before.reals + known.reals + before.categories + known.categories
    return TFTWeights(
        static=frame(rows.index.columns, framing.channels("static").names, static),
        past=frame(key_columns(rows, request.origins.series, first, framing.lookback), past_names, past),
        future=frame(request.keys(), known.names, future),
        attention=attention,
    )
