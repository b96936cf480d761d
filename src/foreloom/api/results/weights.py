"""A TFT's selection and attention weights as tables."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from foreloom.api.jobs.request import Request
from foreloom.core.errors import SettingError
from foreloom.core.model import Fitted
from foreloom.core.panel import Origins, Panel
from foreloom.models.neural.fitted import FittedNetwork
from foreloom.models.neural.modules.tft import TemporalFusionTransformer
from foreloom.runtime.devices import exact_cudnn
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


class Weighed(NamedTuple):
    selection: dict[str, dict[str, np.ndarray]]
    """For "static", "past" and "future", each input's (N,), (N, L) or (N, H) weights."""
    attention: np.ndarray
    present: np.ndarray
    """(N, L) False on the padding before a short series."""


def weigh(model: Fitted, panel: Panel, origins: Origins) -> Weighed:
    """`model` and `panel` are what `Fitted.unwrap` returns."""
    if not (isinstance(model, FittedNetwork) and isinstance(model.network, TemporalFusionTransformer)):
        raise SettingError(
            f"Only a TFT has selection and attention weights, and this is {model.spec.label}; fit --model tft."
        )
    with torch.inference_mode(), exact_cudnn(model.device):
        batches = (batch for batch, _ in model.batches(panel, origins))
        parts = [(*model.network.forecast_with_weights(batch)[1], batch.present) for batch in batches]
    static, past, future, attention, present = (torch.cat(each).cpu().numpy() for each in zip(*parts, strict=True))
    before, known = model.framing.channels("past"), model.framing.channels("known")

    def named(names: tuple[str, ...], weights: np.ndarray) -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {}
        for i, name in enumerate(names):  # An input that fills several channels gets their sum.
            found[name] = found.get(name, 0.0) + weights[..., i].astype(np.float64)
        return found

    selection = {
        "static": named(model.framing.channels("static").names, static),
        "past": named(before.reals + known.reals + before.categories + known.categories, past),
        "future": named(known.names, future),
    }
    return Weighed(selection, attention, present)


def tft_weights(fitted: Fitted, request: Request) -> TFTWeights:
    selection, attention, present = weigh(*fitted.unwrap(request.panel), request.origins)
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
