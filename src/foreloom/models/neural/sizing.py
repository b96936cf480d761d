"""The length of a network's training, the size of its batches, and the limits on its own size."""

import math

from foreloom.core.errors import SettingError
from foreloom.core.model import Context
from foreloom.core.notice import Notice
from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.core.windows.framing import Framing
from foreloom.models.neural.settings import NetworkSettings
from foreloom.runtime.devices import find_device, has_bfloat16

_FEWEST_JUDGED, _MOST_JUDGED, _JUDGED_NUMBERS = 64, 1536, 400_000_000
_MOST_BATCH_NUMBERS, _MOST_WEIGHTS = 2**31, 500_000_000
_CHUNK_NUMBERS = 2**24
_ROUNDS = 20
_PASSES = 20
"""The number of passes over the windows at which training stops by default."""
_FEWEST_STEPS, _MOST_STEPS, _MOST_BUDGETED_STEPS = 300, 3000, 100_000
"""The bounds on the default number of steps. A budget lifts the upper one, since the clock then bounds the run."""


def chunk_size(spec: NetworkSettings, framing: Framing) -> int:
    """Return how many windows go through the network at once when it is not learning."""
    return min(256, _CHUNK_NUMBERS // spec.footprint(framing))


def validation_windows(spec: NetworkSettings, framing: Framing) -> int:
    """Return how many held-out windows validate a network. A costly one gets fewer, or they would outlast training."""
    return min(max(_JUDGED_NUMBERS // spec.footprint(framing), _FEWEST_JUDGED), _MOST_JUDGED)


def refuse_oversize(spec: NetworkSettings, framing: Framing) -> None:
    if 12 * spec.width**2 * spec.layers > _MOST_WEIGHTS:
        raise SettingError(
            "too-many-weights",
            "{layers} layers of width {width} are too many weights to train; lower either.",
            layers=spec.layers,
            width=spec.width,
        )
    if (fitting := _MOST_BATCH_NUMBERS // spec.footprint(framing)) < spec.batch_size:
        raise SettingError(
            "batch-too-large",
            "A batch of {size} windows of {lookback:,} + {horizon:,} steps would take {model} over 8 GB; "
            "{fix}shorten `lookback` or `horizon`.",
            size=spec.batch_size,
            lookback=framing.lookback,
            horizon=framing.task.horizon,
            model=spec.label,
            fix=Notice("smaller-batch", "use `set=batch_size={size}`, or ", size=fitting) if fitting else "",
        )


def sized(spec: NetworkSettings, training: Panel, task: Task, context: Context, windows: int) -> NetworkSettings:
    """Return the spec with its look-back, steps, rounds and precision chosen wherever they were left open."""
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
