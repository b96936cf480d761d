"""Sampling rows from windows and growing trees on them, whatever their loss."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import lightgbm
import numpy as np

from foreloom.core.arrays import Floats, Ints, State
from foreloom.core.model import Context, Progress
from foreloom.core.notice import Notice
from foreloom.core.panel import Origins, Panel
from foreloom.core.task import Task
from foreloom.core.windows.batches import Windows
from foreloom.core.windows.framing import Framing
from foreloom.core.windows.scaling import Statistics
from foreloom.models.lightgbm.features import MOST_LEVELS, TreeDesign
from foreloom.models.lightgbm.saved_trees import checked_trees
from foreloom.models.lightgbm.settings import TreeSettings
from foreloom.models.unread_inputs import note_unread

_MOST_ROWS, _FEWEST_ROWS, _CELLS_A_SECOND = 200_000, 2_000, 1_000_000
_MOST_CELLS, _GATHERED_PER_ROW = 25_000_000, 500
_FEWEST_STEPS = 4
"""The fewest steps that are sampled from each window, if the horizon has as many."""
_PATIENCE = 40
_REFRESH_SHARE = 0.25


class Sample(NamedTuple):
    rows: np.ndarray
    targets: Floats
    weights: Floats

    @classmethod
    def joined(cls, parts: list[tuple[np.ndarray, Floats, Floats]]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True))) if parts else cls(*np.empty((3, 0)))


def framed(given: TreeSettings, training: Panel, task: Task, context: Context) -> tuple[TreeSettings, Framing]:
    """Return the spec with its look-back and rows chosen, and its framing. The inputs that it leaves are noted."""
    spec = given.replace(lookback=given.choose_lookback(training, task))
    framing = spec.framing(task, Statistics.of(training, task))
    reason = Notice("too-many-labels", "it reads a category only up to {most} labels", most=MOST_LEVELS - 1)
    note_unread(context, spec.name, task, [each.name for each in task.columns if each.levels > MOST_LEVELS], reason)
    return spec.replace(rows=spec.rows or _affordable_rows(framing, context)), framing


def _affordable_rows(framing: Framing, context: Context) -> int:
    features = 50 + 4 * framing.cells // (framing.lookback + framing.task.horizon)
    cells = min(_MOST_CELLS, context.rough_seconds() * _CELLS_A_SECOND)
    return int(np.clip(cells / features, _FEWEST_ROWS, _MOST_ROWS))


def sampled_steps(windows: Windows, origins: Origins, most: int, seed: int) -> Iterator[tuple[Origins, Ints, Floats]]:
    """Yield about `most` pairs of a window and a step in chunks: the origins, and the (N, S) steps and their values."""
    horizon, rng = windows.framing.task.horizon, np.random.default_rng(seed)
    affordable = most * _GATHERED_PER_ROW // windows.framing.cells
    origins = origins.sample(max(1, min(most // min(horizon, _FEWEST_STEPS), affordable)))
    count = min(horizon, max(1, most // max(len(origins), 1)))
    for chunk in windows.chunks(origins, max(1, 20_000 // count)):
        steps = ((np.arange(count) + rng.random((len(chunk), 1))) * horizon / count).astype(np.int64)
        yield chunk, steps, np.take_along_axis(windows.panel.actuals(chunk, horizon), steps, axis=1)


def every_step(windows: Windows, origins: Origins) -> Iterator[tuple[Origins, Ints]]:
    """Yield the origins in chunks, each with the (N, H) steps of the whole horizon."""
    horizon = windows.framing.task.horizon
    for chunk in windows.chunks(origins, max(1, 50_000 // horizon)):
        yield chunk, np.tile(np.arange(horizon), (len(chunk), 1))


def with_leaf_rows(spec: TreeSettings, sample: Sample) -> TreeSettings:
    return spec.replace(leaf_rows=spec.leaf_rows or int(np.clip(len(sample.targets) // 50, 5, 100)))


def shared_parameters(spec: TreeSettings, seed: int) -> dict[str, Any]:
    """Return LightGBM's parameters, but for those of the loss."""
    return {
        "learning_rate": spec.learning_rate,
        "num_leaves": spec.leaves,
        "min_data_in_leaf": spec.leaf_rows,
        "feature_fraction": spec.feature_share,
        "max_bin": 63,
        "bin_construct_sample_cnt": 20_000,
        "feature_pre_filter": False,
        "seed": seed % 2**31,
        "deterministic": True,
        "force_col_wise": True,
        "verbose": -1,
    }


def dataset(sample: Sample, design: TreeDesign, **more: Any) -> lightgbm.Dataset:
    return lightgbm.Dataset(
        sample.rows, sample.targets, weight=sample.weights, categorical_feature=design.categorical, **more
    )


def main_trees(
    spec: TreeSettings, parameters: dict[str, Any], design: TreeDesign, sample: Sample, check: Sample, context: Context
) -> tuple[TreeSettings, lightgbm.Booster]:
    """Return the trees that did best on the held-out `check`, and the spec with their number written in."""
    data = dataset(sample, design, params=parameters)
    booster = lightgbm.Booster(parameters, data)
    if validated := bool(len(check.targets)) and not spec.trees_taken:
        booster.add_valid(dataset(check, design, params=parameters, reference=data), "validation")
    count = _grow(booster, spec.max_trees, spec.trees_taken, context, validated)
    template = "{model} kept {trees:,} trees, grown on {rows:,} rows."
    context.notes.append(Notice("trees-grown", template, model=spec.label, trees=count, rows=len(sample.targets)))
    return spec.replace(trees_taken=count), kept(booster, count)


def recent_trees(
    spec: TreeSettings, parameters: dict[str, Any], design: TreeDesign, left: Sample, context: Context
) -> tuple[TreeSettings, lightgbm.Booster]:
    """Return a few trees for what the main ones have left, and the spec with their number written in."""
    assert spec.trees_taken
    booster = lightgbm.Booster(parameters, dataset(left, design, params=parameters))
    count = _grow(booster, max(1, round(_REFRESH_SHARE * spec.trees_taken)), spec.refresh_trees_taken, context)
    return spec.replace(refresh_trees_taken=count), kept(booster)


def _grow(booster: lightgbm.Booster, most: int, replay: int | None, context: Context, validated: bool = False) -> int:
    """Add trees until validation stops gaining or time is up, and return how many are worth keeping."""
    best, best_loss, most = 1, np.inf, replay or most
    for count in range(1, most + 1):
        booster.update()
        loss = booster.eval_valid()[0][2] if validated else -count
        if loss < best_loss:
            best, best_loss = count, loss
        context.progress(Progress("lightgbm", count / most, best_loss if validated else None))
        if not replay and (count - best >= _PATIENCE or context.seconds_left() <= 0):
            break
    return best


def kept(booster: lightgbm.Booster, count: int = 0) -> lightgbm.Booster:
    """Return the first trees, without the training rows that the booster holds on to."""
    return lightgbm.Booster(model_str=booster.model_to_string(num_iteration=count))


def texts_of(boosters: dict[str, lightgbm.Booster]) -> State:
    return {name: np.frombuffer(each.model_to_string().encode(), np.uint8) for name, each in boosters.items()}


def boosters_in(state: State, *names: str) -> dict[str, lightgbm.Booster]:
    """Return those of these boosters that a file holds, once their text has been checked."""
    texts = {name: checked_trees(state[name].tobytes().decode()) for name in names if name in state}
    return {name: lightgbm.Booster(model_str=text) for name, text in texts.items()}
