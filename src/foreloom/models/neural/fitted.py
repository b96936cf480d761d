"""Fitting a network, and forecasting with it."""

import copy
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np
import torch
from torch import Tensor, nn

from foreloom.core.arrays import State, nest, unnest
from foreloom.core.errors import SettingError
from foreloom.core.model import Attention, Context, Fitted, Prediction
from foreloom.core.notice import Notice
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import refresh_origins, training_origins
from foreloom.core.quantiles import mean_of
from foreloom.core.storage import digest
from foreloom.core.task import Task
from foreloom.core.training_history import History
from foreloom.core.windows.batches import Batch, Windows
from foreloom.core.windows.framing import Framing
from foreloom.core.windows.scaling import Scale, Statistics, error_units
from foreloom.models.demand import POWERS, base_rates, require_counts, wants_mean_demand
from foreloom.models.neural.blocks.allowance import Allowance
from foreloom.models.neural.blocks.shape import Shape
from foreloom.models.neural.modules.tft import TemporalFusionTransformer
from foreloom.models.neural.settings import NetworkSettings
from foreloom.models.neural.sizing import chunk_size, refuse_oversize, sized, validation_windows
from foreloom.models.neural.training.checkpoint import Checkpoint
from foreloom.models.neural.training.feed import CountFeed, Feed, to_device
from foreloom.models.neural.training.learner import Learner
from foreloom.models.neural.training.loop import Training
from foreloom.models.neural.training.losses import multiples
from foreloom.models.neural.training.schedule import Pacer
from foreloom.runtime.devices import exact_cudnn, find_device, seeded
from foreloom.runtime.heap import keeping_heap

if TYPE_CHECKING:
    from foreloom.core.windows.batches_graph import ModelGraph

_REFRESH_RATE, _REFRESH_ROUNDS = 0.3, 4
_MEAN_LEVELS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
"""A mean is integrated from the quantiles at these levels."""


def output_levels(spec: NetworkSettings, task: Task) -> tuple[float, ...]:
    """Return the ascending levels of a network's outputs. One that learns no quantiles has a single output."""
    if spec.loss != "quantile":
        return (0.5,)
    return tuple(sorted({*task.quantiles, *(_MEAN_LEVELS if task.point == "mean" else (0.5,))}))


def _build(spec: NetworkSettings, framing: Framing, seed: int) -> nn.Module:
    task, (past, known, static) = framing.task, (framing.channels(role) for role in ("past", "known", "static"))
    with seeded(seed):
        return spec.build(
            Shape(framing.lookback, task.horizon, output_levels(spec, task), past, known, static, task.regression)
        )


def _feed(spec: NetworkSettings, panel: Panel, framing: Framing, origins: Origins, device: torch.device) -> Feed:
    windows, random_lengths = Windows.of(panel, framing), getattr(spec, "random_lengths", False)
    if spec.loss not in POWERS:
        return Feed(windows, origins, error_units(panel), device, random_lengths)
    unit = np.abs(framing.statistics.fixed_moments()[0]).mean() or 1.0  # One for all, so that the forecasts add up.
    return CountFeed(windows, origins, np.full(panel.count, unit), device, random_lengths)


def fit_network(given: NetworkSettings, panel: Panel, task: Task, context: Context) -> "FittedNetwork":
    """Train a new network on the plan's training rows, and keep the weights that did best on its validation rows."""
    if task.point == "mean" and given.loss == "mae":
        raise SettingError(
            "loss-for-mean", "The loss 'mae' learns the median, not the mean; use loss=mse or drop `point=mean`."
        )
    if "loss" not in given.model_fields_set and wants_mean_demand(panel, task):
        given = given.replace(loss="poisson")  # A few quantiles would miss the rare sales that make up the mean.
    if given.loss in POWERS:
        require_counts(panel, "loss", given.loss)
    training, device = context.plan.training(panel), find_device(context.device)
    origins = training_origins(training, task.horizon)
    spec = sized(given, training, task, context, len(origins))
    assert spec.max_steps and spec.rounds
    framing = spec.framing(task, Statistics.of(training, task))
    refuse_oversize(spec, framing)
    network = _build(spec, framing, context.seed).to(device)
    held_out = context.plan.validation(panel, task.horizon).sample(validation_windows(spec, framing))
    checkpoint = None
    if context.checkpoint:
        data = {"target": panel.target, "offsets": panel.offsets} | {str(i): c for i, c in enumerate(panel.columns)}
        if panel.components:
            data["components"] = panel.components.gather(panel, panel.last_observed()[:1], framing.lookback)
        checkpoint = Checkpoint(context.checkpoint, digest(f"{spec!r}{task!r}{context.plan}{context.seed}", data))
    refreshing = spec.refresh if context.plan.refresh else 0.0
    validation = _feed(spec, panel, framing, held_out, device).everything(chunk_size(spec, framing))
    feed = _feed(spec, training, framing, origins, device)
    del training
    run = Training(
        label=spec.label,
        learner=Learner(network, spec, output_levels(spec, task)),
        feed=feed,
        validation=validation,
        pacer=Pacer(spec.max_steps, spec.rounds, context.share(1 / (1 + refreshing)).deadline, spec.steps_taken),
        context=context,
        checkpoint=checkpoint,
    )
    with exact_cudnn(device):
        history = run.run()
    context.notes.append(_describe(spec, history))
    spec = spec.replace(steps_taken=history.steps)
    if history.outcome == "interrupted":
        spec = spec.replace(refresh_steps_taken=())
    return FittedNetwork(spec, framing, network.eval(), history)


def _describe(spec: NetworkSettings, history: History) -> Notice:
    template = "{model} trained for {steps:,} steps ({outcome}) and kept the weights of step {best:,}"
    if history.recoveries:
        template += "; a non-finite loss made it go back and lower the learning rate {recoveries} time(s)"
    return Notice(
        "network-trained",
        template + ".",
        model=spec.label,
        steps=sum(history.steps),
        outcome=history.outcome,
        best=history.steps_to_best,
        recoveries=history.recoveries,
    )


def restore_network(spec: NetworkSettings, state: State, task: Task, device: str) -> "FittedNetwork":
    """Rebuild a fitted network from its saved arrays."""
    framing = spec.restore_framing(state, task)
    refuse_oversize(spec, framing)
    weights = {name: torch.from_numpy(array) for name, array in unnest("network", state).items()}
    # A file's settings may not build far more than its arrays fill. What a user's factory builds is the user's affair.
    allowance = Allowance(2 * sum(each.numel() for each in weights.values()) + 2**16)
    with nullcontext() if spec.code_settings else allowance:
        network = _build(spec, framing, 0)
    network.load_state_dict(weights)
    return FittedNetwork(
        spec, framing, network.to(find_device(device)).eval(), History.from_state(unnest("history", state))
    )


@dataclass(eq=False)
class FittedNetwork(Fitted):
    spec: NetworkSettings
    framing: Framing
    network: nn.Module
    history: History

    @property
    def centre(self) -> str:
        return "mean" if self.spec.loss in ("mse", "huber", *POWERS) else "median"

    @property
    def most_validated(self) -> int:
        return validation_windows(self.spec, self.framing)

    @property
    def training(self) -> History:
        return self.history

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def batches(self, panel: Panel, origins: Origins) -> Iterator[tuple[Batch[Tensor], Scale]]:
        """Yield the windows at these origins in batches on the network's device, each with its scale."""
        panel, origins = self.framing.near(panel, origins)
        windows = Windows.of(panel, self.framing)
        for chunk in windows.chunks(origins, chunk_size(self.spec, self.framing)):
            batch, scale = windows.gather(chunk)
            yield to_device(batch, self.device), scale

    def _predict_counts(self, panel: Panel, origins: Origins) -> Prediction:
        start, parts = 0, []
        with torch.inference_mode(), keeping_heap(), exact_cudnn(self.device):
            for batch, scale in self.batches(panel, origins):
                chunk, start = origins[start : start + len(scale.level)], start + len(scale.level)
                rates = base_rates(panel, chunk, self.framing.task, scale)
                parts.append(rates[:, None] * multiples(self.network(batch)[..., 0]).cpu().numpy())
        return Prediction(np.concatenate(parts))

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        if self.spec.loss in POWERS:
            return self._predict_counts(panel, origins)
        with torch.inference_mode(), keeping_heap(), exact_cudnn(self.device):
            values = np.concatenate([
                scale.level[:, None, None] + scale.scale[:, None, None] * self.network(batch).cpu().numpy()
                for batch, scale in self.batches(panel, origins)
            ])  # fmt: skip
        if self.spec.loss != "quantile":
            return Prediction(values[..., 0])
        values = np.maximum.accumulate(values, axis=-1)  # Rounding can cross two quantiles that all but touch.
        return Prediction(*self._read(values))

    def _read(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the point forecast and the task's quantiles, from the quantiles at the `output_levels`."""
        task, levels = self.framing.task, np.array(output_levels(self.spec, self.framing.task))
        point = mean_of(values, levels) if task.point == "mean" else values[..., np.searchsorted(levels, 0.5)]
        return point, values[..., np.searchsorted(levels, task.quantiles)]

    def graph(self) -> "ModelGraph":
        from foreloom.models.neural.fitted_graph import count_graph, network_graph

        if self.spec.loss in POWERS:
            return count_graph(self.framing, self.network)
        if self.spec.loss != "quantile":
            return network_graph(self.framing, self.network)
        identity = np.eye(len(output_levels(self.spec, self.framing.task)))
        return network_graph(self.framing, self.network, self._read(identity))  # Reading is linear.

    def attention(self, panel: Panel, origins: Origins) -> Attention:
        if not self.spec.has_attention:
            return super().attention(panel, origins)
        network = cast(TemporalFusionTransformer, self.network)
        with torch.inference_mode(), exact_cudnn(self.device):
            batches = (batch for batch, _ in self.batches(panel, origins))
            parts = [(*network.forecast_with_weights(batch)[1], batch.present) for batch in batches]
        static, past, future, attention, present = (torch.cat(each).cpu().numpy() for each in zip(*parts, strict=True))
        before, known = self.framing.channels("past"), self.framing.channels("known")

        def named(names: tuple[str, ...], weights: np.ndarray) -> dict[str, np.ndarray]:
            found: dict[str, np.ndarray] = {}
            for i, name in enumerate(names):  # An input that fills several channels gets their sum.
                found[name] = found.get(name, 0.0) + weights[..., i].astype(np.float64)
            return found

        selection = {
            "static": named(self.framing.channels("static").names, static),
            "past": named(before.reals + known.reals + before.categories + known.categories, past),
            "future": named(known.names, future),
        }
        return Attention(selection, attention, present)

    def refresh(self, panel: Panel, context: Context) -> Fitted:
        """Return the network after a short, gentle second run, in which half the windows are of validation rows."""
        spec, task = self.spec, self.framing.task
        steps = round(spec.refresh * self.history.steps_to_best)
        if not steps or not len(origins := refresh_origins(panel, context.plan, task.horizon)):
            return self
        # A copy's recurrent weights lie apart, and `to` puts them back in the one block that cuDNN needs.
        network = copy.deepcopy(self.network).to(self.device)
        gentle = spec.replace(learning_rate=spec.learning_rate * _REFRESH_RATE, schedule="cosine")
        run = Training(
            label=f"{spec.label}, newest rows",
            learner=Learner(network, gentle, output_levels(spec, task)),
            feed=_feed(spec, panel, self.framing, origins, self.device),
            validation=[],
            pacer=Pacer(steps, _REFRESH_ROUNDS, context.deadline, spec.refresh_steps_taken),
            context=context,
        )
        with exact_cudnn(self.device):
            history = run.run()
        return replace(self, spec=spec.replace(refresh_steps_taken=history.steps), network=network.eval())

    def state(self) -> State:
        weights = {name: tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()}
        statistics = self.framing.statistics.state()
        return nest("network", weights) | nest("statistics", statistics) | nest("history", self.history.state())
