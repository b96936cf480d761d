"""Fitting a network, and forecasting with it."""

import copy
import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from foreloom.core.arrays import State, nest, unnest
from foreloom.core.errors import SettingError
from foreloom.core.model import Context, Fitted, Prediction
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import recent_heavy, training_origins
from foreloom.core.quantiles import mean_of
from foreloom.core.scaling import Scale, Statistics, error_units
from foreloom.core.storage import digest
from foreloom.core.task import Task
from foreloom.core.windows import Batch, Framing, Windows
from foreloom.models.custom import Custom
from foreloom.models.neural_spec import NeuralSpec
from foreloom.networks.allowance import Allowance
from foreloom.networks.shape import Shape
from foreloom.training.checkpoint import Checkpoint
from foreloom.training.devices import find_device, has_bfloat16, seeded
from foreloom.training.feed import Feed, to_device
from foreloom.training.heap import keeping_heap
from foreloom.training.history import History
from foreloom.training.learner import Learner
from foreloom.training.loop import Training
from foreloom.training.schedule import Pacer

_FEWEST_JUDGED, _MOST_JUDGED, _JUDGED_NUMBERS = 64, 1536, 400_000_000
_MOST_BATCH_NUMBERS, _MOST_WEIGHTS = 2**31, 500_000_000
_CHUNK_NUMBERS = 2**24
_ROUNDS, _REFRESH_ROUNDS = 20, 4
_PASSES = 20
"""By default, training stops at this many passes over the windows..."""
_FEWEST_STEPS, _MOST_STEPS, _MOST_BUDGETED_STEPS = 300, 3000, 100_000
"""...held between these step counts. A budget lifts the upper one, since the clock then bounds the run."""
_REFRESH_RATE = 0.3
_MEAN_LEVELS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
"""The quantiles that a mean is integrated from."""


def output_levels(spec: NeuralSpec, task: Task) -> tuple[float, ...]:
    if spec.loss != "quantile":
        return (0.5,)
    return tuple(sorted({*task.quantiles, *(_MEAN_LEVELS if task.point == "mean" else (0.5,))}))


def _build(spec: NeuralSpec, framing: Framing, seed: int) -> nn.Module:
    task, (past, known, static) = framing.task, (framing.channels(role) for role in ("past", "known", "static"))
    with seeded(seed):
        return spec.build(
            Shape(framing.lookback, task.horizon, output_levels(spec, task), past, known, static, task.regression)
        )


def _chunk_size(spec: NeuralSpec, framing: Framing) -> int:
    """How many windows go through the network at once when it is not learning."""
    return min(256, _CHUNK_NUMBERS // spec.footprint(framing))


def _judged_windows(spec: NeuralSpec, framing: Framing) -> int:
    """How many held-out windows judge a network: fewer for a costly one, or judging would outlast training."""
    return min(max(_JUDGED_NUMBERS // spec.footprint(framing), _FEWEST_JUDGED), _MOST_JUDGED)


def _refuse_oversize(spec: NeuralSpec, framing: Framing) -> None:
    if 12 * spec.width**2 * spec.layers > _MOST_WEIGHTS:
        raise SettingError(f"{spec.layers} layers of width {spec.width} are too many weights to train; lower either.")
    if (fitting := _MOST_BATCH_NUMBERS // spec.footprint(framing)) < spec.batch_size:
        fix = f"use --set batch_size={fitting}, or " if fitting else ""
        raise SettingError(
            f"A batch of {spec.batch_size} windows of {framing.lookback:,} + {framing.task.horizon:,} steps would take "
            f"{spec.label} over 8 GB; {fix}shorten --lookback or --horizon."
        )


def _sized(spec: NeuralSpec, training: Panel, task: Task, context: Context, windows: int) -> NeuralSpec:
    """The spec with every open choice made."""
    pass_steps = math.ceil(windows / spec.batch_size)
    most = _MOST_STEPS if context.deadline is None else _MOST_BUDGETED_STEPS
    steps = spec.epochs * pass_steps if spec.epochs else min(max(_PASSES * pass_steps, _FEWEST_STEPS), most)
    steps = spec.max_steps or steps
    gains = spec.width >= spec.bfloat16_width and has_bfloat16(find_device(context.device))
    fastest = "bfloat16" if gains else "float32"
    return spec.replace(
        lookback=spec.choose_lookback(training, task),
        max_steps=steps,
        rounds=spec.rounds or max(1, min(spec.epochs or _ROUNDS, steps // 10)),
        precision=fastest if spec.precision == "auto" else spec.precision,
    )


def _feed(spec: NeuralSpec, panel: Panel, framing: Framing, origins: Origins, device: torch.device) -> Feed:
    return Feed(Windows(panel, framing), origins, error_units(panel), device, getattr(spec, "random_lengths", False))


def fit_network(given: NeuralSpec, panel: Panel, task: Task, context: Context) -> "FittedNetwork":
    if task.point == "mean" and given.loss == "mae":
        raise SettingError("The loss 'mae' learns the median, not the mean; use loss=mse or drop --point mean.")
    training, device = context.plan.training(panel), find_device(context.device)
    origins = training_origins(training, task.horizon)
    spec = _sized(given, training, task, context, len(origins))
    assert spec.max_steps and spec.rounds
    framing = spec.framing(task, Statistics.of(training, task))
    _refuse_oversize(spec, framing)
    network = _build(spec, framing, context.seed).to(device)
    judged = context.plan.validation(panel, task.horizon).sample(_judged_windows(spec, framing))
    checkpoint = None
    if context.checkpoint:
        data = {"target": panel.target, "offsets": panel.offsets} | {str(i): c for i, c in enumerate(panel.columns)}
        if panel.components:
            data["components"] = panel.components.gather(panel, panel.last_observed()[:1], framing.lookback)
        checkpoint = Checkpoint(context.checkpoint, digest(f"{spec!r}{task!r}{context.plan}{context.seed}", data))
    refreshing = spec.refresh if context.plan.refresh else 0.0
    validation = _feed(spec, panel, framing, judged, device).everything(_chunk_size(spec, framing))
    feed = _feed(spec, training, framing, origins, device)
    del training
    history = Training(
        label=spec.label,
        learner=Learner(network, spec, output_levels(spec, task)),
        feed=feed,
        validation=validation,
        pacer=Pacer(spec.max_steps, spec.rounds, context.share(1 / (1 + refreshing)).deadline, spec.steps_taken),
        context=context,
        checkpoint=checkpoint,
    ).run()
    context.notes.append(_describe(spec, history))
    spec = spec.replace(steps_taken=history.steps)
    if history.outcome == "interrupted":
        spec = spec.replace(refresh_steps_taken=())
    return FittedNetwork(spec, framing, network.eval(), history)


def _describe(spec: NeuralSpec, history: History) -> str:
    text = f"{spec.label} trained for {sum(history.steps):,} steps ({history.outcome})"
    text += f" and kept the weights of step {history.steps_to_best:,}"
    if history.recoveries:
        text += f"; a non-finite loss made it go back and lower the learning rate {history.recoveries} time(s)"
    return text + "."


def restore_network(spec: NeuralSpec, state: State, task: Task, device: str) -> "FittedNetwork":
    framing = spec.restore_framing(state, task)
    _refuse_oversize(spec, framing)
    weights = {name: torch.from_numpy(array) for name, array in unnest("network", state).items()}
    # A file's settings may not build far more than its arrays fill. What a user's factory builds is the user's affair.
    allowance = Allowance(2 * sum(each.numel() for each in weights.values()) + 2**16)
    with nullcontext() if isinstance(spec, Custom) else allowance:
        network = _build(spec, framing, 0)
    network.load_state_dict(weights)
    return FittedNetwork(
        spec, framing, network.to(find_device(device)).eval(), History.from_state(unnest("history", state))
    )


@dataclass(eq=False)
class FittedNetwork(Fitted):
    spec: NeuralSpec
    framing: Framing
    network: nn.Module
    history: History

    @property
    def centre(self) -> str:
        return "mean" if self.spec.loss in ("mse", "huber") else "median"

    @property
    def most_judged(self) -> int:
        return _judged_windows(self.spec, self.framing)

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def batches(self, panel: Panel, origins: Origins) -> Iterator[tuple[Batch[Tensor], Scale]]:
        panel, origins = self.framing.near(panel, origins)
        windows = Windows(panel, self.framing)
        for chunk in windows.chunks(origins, _chunk_size(self.spec, self.framing)):
            batch, scale = windows.gather(chunk)
            yield to_device(batch, self.device), scale

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        task = self.framing.task
        with torch.inference_mode(), keeping_heap():
            values = np.concatenate([
                scale.level[:, None, None] + scale.scale[:, None, None] * self.network(batch).cpu().numpy()
                for batch, scale in self.batches(panel, origins)
            ])  # fmt: skip
        if self.spec.loss != "quantile":
            return Prediction(values[..., 0])
        levels = np.array(output_levels(self.spec, task))
        values = np.maximum.accumulate(values, axis=-1)  # Rounding can cross two quantiles that all but touch.
        point = mean_of(values, levels) if task.point == "mean" else values[..., np.searchsorted(levels, 0.5)]
        return Prediction(point, values[..., np.searchsorted(levels, task.quantiles)])

    def refresh(self, panel: Panel, context: Context) -> Fitted:
        """A short, gentle second run in which half of the windows come from the validation rows."""
        spec, task = self.spec, self.framing.task
        steps = round(spec.refresh * self.history.steps_to_best)
        if not steps or not len(origins := recent_heavy(panel, context.plan, task.horizon)):
            return self
        network = copy.deepcopy(self.network)
        gentle = spec.replace(learning_rate=spec.learning_rate * _REFRESH_RATE, schedule="cosine")
        history = Training(
            label=f"{spec.label}, newest rows",
            learner=Learner(network, gentle, output_levels(spec, task)),
            feed=_feed(spec, panel, self.framing, origins, self.device),
            validation=[],
            pacer=Pacer(steps, _REFRESH_ROUNDS, context.deadline, spec.refresh_steps_taken),
            context=context,
        ).run()
        return replace(self, spec=spec.replace(refresh_steps_taken=history.steps), network=network.eval())

    def state(self) -> State:
        weights = {name: tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()}
        statistics = self.framing.statistics.state()
        return nest("network", weights) | nest("statistics", statistics) | nest("history", self.history.state())
