"""Forecasting with Chronos-2."""

import time
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from chronos import Chronos2Model
from transformers.utils import logging

from foreloom.core.arrays import Floats, Ints, State, nest, ratio
from foreloom.core.errors import FileError, SettingError
from foreloom.core.model import Context, Fitted, Prediction, ValidationForecasts
from foreloom.core.notice import Notice
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import training_origins
from foreloom.core.quantiles import interpolate, mean_of
from foreloom.core.task import Task
from foreloom.core.windows.batches import Batch, Windows
from foreloom.core.windows.framing import Framing
from foreloom.core.windows.scaling import Statistics
from foreloom.models.pretrained.chronos2_settings import Chronos2Settings
from foreloom.models.unread_inputs import note_unread
from foreloom.runtime.devices import find_device, has_bfloat16, seeded
from foreloom.runtime.heap import keeping_heap

_JUDGED, _FEWEST_JUDGED, _MOST_JUDGED = 128, 8, 10**6
_CHUNK_VALUES, _CHUNK_VARIATES = 24_000, 96
"""The model compares every variate of a call with every other, so calls are kept small."""
_RANKING_WINDOWS = 32
_PROBE_SHARE = 0.1
"""The most of its time that the model spends on measuring its own pace."""


@lru_cache(maxsize=1)
def _load(folder: Path, device: str) -> Chronos2Model:
    showing = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        with seeded(0):
            network = Chronos2Model.from_pretrained(folder, use_safetensors=True, attn_implementation="sdpa")
    except Exception as error:
        raise FileError(
            "damaged-weights",
            "{folder!r} holds no Chronos-2 model ({cause}); fetch it again.",
            folder=str(folder),
            cause=type(error).__name__,
        ) from None
    finally:
        if showing:
            logging.enable_progress_bar()
    return network.to(find_device(device), torch.float32).eval()


def _inputs(batch: Batch[np.ndarray], framing: Framing) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, L, ·) past-only and (N, L + H, ·) known inputs. A category becomes the target's mean under it."""
    target, seen, lookback = batch.past[..., 0], batch.past[..., 1], framing.lookback

    def encoded(codes: np.ndarray) -> np.ndarray:
        means = np.empty(codes.shape, dtype=np.float32)
        for j in range(codes.shape[2]):
            groups = np.unique(codes[..., j] * len(codes) + np.arange(len(codes))[:, None], return_inverse=True)[1]
            sums, counts = (
                np.bincount(groups[:, :lookback].ravel(), each.ravel(), groups.max() + 1)
                for each in (target * seen, seen)
            )
            means[..., j] = (sums / (counts + 1))[groups]
        return means

    once = framing.seasonal_channels + len(framing.absolute("known"))
    past = np.concatenate([batch.past[..., 2:], encoded(batch.past_codes)], axis=-1)
    return past, np.concatenate([batch.known[..., :once], encoded(batch.known_codes)], axis=-1)


def _choose_inputs(spec: Chronos2Settings, training: Panel, framing: Framing) -> tuple[Ints, Ints]:
    """Return the past-only and the known inputs whose values and changes follow the target's most closely."""
    origins = training_origins(training, framing.task.horizon).sample(_RANKING_WINDOWS)
    batch = Windows.of(training, framing).gather(origins)[0]
    parts = len(framing.task.components)

    def closeness(x: np.ndarray, y: np.ndarray) -> Floats:
        x, y = x - x.mean(axis=1, keepdims=True), y - y.mean(axis=1, keepdims=True)
        return ratio(np.abs((x * y).sum(axis=1)), np.sqrt((x**2).sum(axis=1) * (y**2).sum(axis=1)), 0.0).mean(axis=0)

    def best(values: np.ndarray, most: int) -> Ints:
        x, y = values[:, : framing.lookback], batch.past[..., :1]
        scores = closeness(x, y) + closeness(np.diff(x, axis=1, prepend=0), np.diff(y, axis=1, prepend=0))
        return np.sort(np.argsort(-scores, kind="stable")[:most])

    past, known = _inputs(batch, framing)
    chosen = np.concatenate([np.arange(parts), parts + best(past[..., parts:], spec.past_inputs)])
    return chosen, best(known, spec.known_inputs)


def _note_unread_inputs(model: "FittedChronos", context: Context) -> None:
    """Add notes on the inputs that the model leaves out. Their names are listed in the order of `_inputs`."""
    framing, name = model.framing, model.spec.name
    known, once = framing.channels("known"), framing.seasonal_channels + len(framing.absolute("known"))
    offered = {"past": framing.channels("past").names[2:], "known": known.reals[:once] + known.categories}
    for role, chosen in (("past", model.past), ("known", model.known)):
        reason = Notice(
            "input-limit",
            "it reads the {role} inputs that follow the target most, "
            "and `set=chronos2.{role}_inputs={count}` reads all",
            role=role,
            count=len(offered[role]),
        )
        unread = [each for j, each in enumerate(offered[role]) if j not in chosen]
        note_unread(context, name, framing.task, unread, reason)
    note_unread(context, name, framing.task, framing.channels("static").names, "it reads no static input")


def fit_chronos(given: Chronos2Settings, folder: Path, panel: Panel, task: Task, context: Context) -> "FittedChronos":
    network, training = _load(folder, context.device), context.plan.training(panel)
    limits = network.chronos_config
    if task.horizon > (longest := limits.max_output_patches * limits.output_patch_size):
        raise SettingError(
            "horizon-too-long",
            "chronos2 forecasts at most {longest:,} steps; shorten `horizon` or use another model.",
            longest=longest,
        )
    spec = given.replace(lookback=min(given.choose_lookback(training, task), limits.context_length))
    framing = spec.framing(task, Statistics.of(training, task))
    model = FittedChronos(spec, framing, network, *_choose_inputs(spec, training, framing))
    _note_unread_inputs(model, context)
    if spec.judged or context.deadline is None:
        return model
    probe = panel.last_observed().sample(model.chunk_size)
    model.validate(panel, probe[:1])  # The first call pays for reading the weights.
    each = _seconds_each(model, panel, probe[-1:])
    if len(probe := probe.sample(max(1, int(_PROBE_SHARE * context.seconds_left() / each)))) > 1:
        each = _seconds_each(model, panel, probe)
    judged = int(np.clip(0.9 * context.seconds_left() / each, _FEWEST_JUDGED, _MOST_JUDGED))
    return replace(model, spec=spec.replace(judged=judged))


def _seconds_each(model: "FittedChronos", panel: Panel, origins: Origins) -> float:
    started = time.monotonic()
    model.validate(panel, origins)
    return max(time.monotonic() - started, 1e-6) / len(origins)


def restore_chronos(spec: Chronos2Settings, folder: Path, state: State, task: Task, device: str) -> "FittedChronos":
    return FittedChronos(spec, spec.restore_framing(state, task), _load(folder, device), state["past"], state["known"])


@dataclass(eq=False)
class FittedChronos(Fitted):
    spec: Chronos2Settings
    framing: Framing
    network: Chronos2Model
    past: Ints
    known: Ints
    """The positions of the past-only and of the known inputs that the model reads."""

    @property
    def most_validated(self) -> int:
        return self.spec.judged or _JUDGED

    @property
    def chunk_size(self) -> int:
        return max(1, _CHUNK_VARIATES // (1 + len(self.past) + len(self.known)))

    def validate(self, panel: Panel, origins: Origins) -> ValidationForecasts:
        """Return held-out forecasts, in bfloat16 where the hardware has it.

        That precision is enough for validation, and affords several times as many origins.
        """
        with torch.autocast(self.network.device.type, torch.bfloat16, enabled=has_bfloat16(self.network.device)):
            return super().validate(panel, origins)

    @keeping_heap()
    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        panel, origins = self.framing.near(panel, origins)
        task, windows, parts = self.framing.task, Windows.of(panel, self.framing), []
        levels = np.array(self.network.chronos_config.quantiles)
        seen = min(self.framing.lookback, int(panel.lengths.max())) * (1 + len(self.past) + len(self.known))
        for chunk in windows.chunks(origins, max(1, min(self.chunk_size, _CHUNK_VALUES // seen))):
            batch, scale = windows.gather(chunk)
            values = np.sort(self._forward(batch, panel.around(chunk, np.arange(1, task.horizon + 1))[1]), axis=-1)
            parts.append(scale.level[:, None, None] + scale.scale[:, None, None] * values)
        values = np.concatenate(parts)
        point = mean_of(values, levels) if task.point == "mean" else interpolate(values, levels, (0.5,))[..., 0]
        return Prediction(point, interpolate(values, levels, task.quantiles))

    def _forward(self, batch: Batch[np.ndarray], supplied: np.ndarray) -> np.ndarray:
        """Return the (N, H, levels) scaled forecasts. `supplied` marks the steps whose known inputs are there."""
        (count, lookback), horizon = batch.present.shape, supplied.shape[1]
        past, known = _inputs(batch, self.framing)
        target = np.where(batch.past[..., 1:2] > 0, batch.past[..., :1], np.nan)
        context = np.concatenate([target, past[..., self.past], known[:, :lookback, self.known]], axis=-1)
        context[~batch.present] = np.nan
        context = context[:, -int(batch.present.sum(axis=1).max()) :]
        variates = context.shape[2]
        future = np.full((count, horizon, variates), np.nan, dtype=np.float32)
        future[..., 1 + len(self.past) :] = np.where(supplied[..., None], known[:, lookback:, self.known], np.nan)

        def stacked(values: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(values.swapaxes(1, 2).reshape(count * variates, -1).copy()).to(self.network.device)

        with torch.no_grad():
            output = self.network(
                context=stacked(context),
                future_covariates=stacked(future),
                group_ids=torch.arange(count, device=self.network.device).repeat_interleave(variates),
                num_output_patches=-(-horizon // self.network.chronos_config.output_patch_size),
            )
        return output.quantile_preds[::variates, :, :horizon].float().cpu().numpy().swapaxes(1, 2)

    def state(self) -> State:
        return {"past": self.past, "known": self.known} | nest("statistics", self.framing.statistics.state())
