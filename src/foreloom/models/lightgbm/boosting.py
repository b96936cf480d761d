"""Fitting boosted trees, and forecasting with them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from foreloom.core.arrays import Floats, Ints, State, nest
from foreloom.core.model import Context, Fitted, Prediction, Progress
from foreloom.core.notice import Notice
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import refresh_origins, training_origins
from foreloom.core.task import Task
from foreloom.core.windows.batches import Windows
from foreloom.core.windows.framing import Framing
from foreloom.core.windows.scaling import Statistics, error_units
from foreloom.models.lightgbm.features import MOST_ID_LEVELS, MOST_LEVELS, TreeDesign
from foreloom.models.lightgbm.saved_trees import checked_trees
from foreloom.models.lightgbm.settings import TreeSettings
from foreloom.models.unread_inputs import note_unread

_MOST_ROWS, _FEWEST_ROWS, _CELLS_A_SECOND = 200_000, 2_000, 1_000_000
_MOST_CELLS, _GATHERED_PER_ROW = 25_000_000, 500
_FEWEST_STEPS = 4
"""The fewest steps that are sampled from each window, if the horizon has as many."""
_PATIENCE, _SIZE_TREES, _SIZE_ROWS = 40, 60, 60_000
_BOOSTING_SHARE = 0.62
"""The share of the time that grows the main trees. The rest is for the errors' sizes and the newest rows."""
_REFRESH_SHARE = 0.25
_BASE_WINDOWS, _BASE_STEPS, _BASE_PENALTY = 3000, 32, 0.01
_LARGEST_TARGET, _HUBER_WIDTH = 30.0, 0.35
_SMALLEST_SIZE = 1e-3


class _Sample(NamedTuple):
    rows: np.ndarray
    targets: Floats
    """The residuals of the linear base forecast, in each window's units."""
    weights: Floats


@dataclass(frozen=True, eq=False)
class _Table:
    """A panel's windows as rows. `base` is the (H, anchors) linear forecast that the trees start from."""

    windows: Windows
    design: TreeDesign
    base: Floats

    def read(self, origins: Origins, steps: Ints) -> tuple[np.ndarray, Floats, Floats, Floats]:
        """Return the (N, S, ·) rows, the (N, S) base, and the (N, 1) level and scale."""
        batch, scale = self.windows.gather(origins)
        base = (self.design.anchors(batch, steps) * self.base[steps]).sum(axis=-1)
        return self.design.rows(batch, steps, base), base, scale.level[:, None], scale.scale[:, None]

    def sample(self, origins: Origins, most: int, seed: int, power: int) -> _Sample:
        panel, framing = self.windows.panel, self.windows.framing
        horizon, units, rng = framing.task.horizon, error_units(panel), np.random.default_rng(seed)
        affordable = most * _GATHERED_PER_ROW // framing.cells
        origins = origins.sample(max(1, min(most // min(horizon, _FEWEST_STEPS), affordable)))
        count, parts = min(horizon, max(1, most // max(len(origins), 1))), []
        for chunk in self.windows.chunks(origins, max(1, 20_000 // count)):
            steps = ((np.arange(count) + rng.random((len(chunk), 1))) * horizon / count).astype(np.int64)
            rows, base, level, scale = self.read(chunk, steps)
            actual = np.take_along_axis(panel.actuals(chunk, horizon), steps, axis=1)
            weights = np.broadcast_to(scale / units[chunk.series, None], steps.shape)
            usable = ~np.isnan(actual) & (weights > 0)
            targets = (actual - level)[usable] / np.broadcast_to(scale, steps.shape)[usable] - base[usable]
            parts.append((rows[usable], targets.clip(-_LARGEST_TARGET, _LARGEST_TARGET), weights[usable] ** power))
        return _Sample(*map(np.concatenate, zip(*parts, strict=True))) if parts else _Sample(*np.empty((3, 0)))


def _fit_base(windows: Windows, design: TreeDesign, origins: Origins) -> Floats:
    """Return the (H, anchors) weights of the linear forecast that the trees correct.

    They are fitted by robust least squares at some steps, and interpolated between those. With no evidence they
    forecast the last value.
    """
    panel, horizon = windows.panel, windows.framing.task.horizon
    knots, units, parts = np.arange(horizon), error_units(panel), []
    if horizon > 2 * _BASE_STEPS:
        knots = np.unique(np.linspace(0, 1, _BASE_STEPS) ** 2 * (horizon - 1) // 1).astype(np.int64)
    for chunk in windows.chunks(origins.sample(_BASE_WINDOWS), 1024):
        batch, scale = windows.gather(chunk)
        gains = (scale.scale * scale.measured / units[chunk.series])[:, None]
        anchors = design.anchors(batch, np.tile(knots, (len(chunk), 1))) * gains[..., None]
        actual = (panel.actuals(chunk, horizon)[:, knots] - scale.level[:, None]) / units[chunk.series, None]
        seen = ~np.isnan(actual) & (gains > 0)
        parts.append((anchors * seen[..., None], np.where(seen, actual - anchors[..., 0], 0.0)))
    x, y = (np.concatenate(each).swapaxes(0, 1) for each in zip(*parts, strict=True))
    penalty = (1 + _BASE_PENALTY * (x**2).mean(axis=2).sum(axis=1))[:, None, None] * np.eye(x.shape[2])
    trust = np.ones_like(y)
    for _ in range(3):
        weighted = (x * trust[..., None]).swapaxes(1, 2)
        weights = np.linalg.solve(weighted @ x + penalty, weighted @ y[..., None])
        errors = np.abs(y - (x @ weights)[..., 0])
        trust = np.minimum(1, (errors.mean(axis=1, keepdims=True) + 1e-12) / (errors + 1e-12))
    weights[:, 0] += 1
    return np.column_stack([np.interp(np.arange(horizon), knots, each) for each in weights[..., 0].T])


def _power(task: Task) -> int:
    return 2 if task.point == "mean" else 1


def _parameters(spec: TreeSettings, task: Task, seed: int, sample: _Sample) -> dict[str, Any]:
    """Return LightGBM's parameters.

    A narrow Huber loss finds much the same median as the absolute loss, with trees that cost half as much.
    """
    return {
        "objective": "l2" if task.point == "mean" else "huber",
        "metric": "l2" if task.point == "mean" else "l1",
        "alpha": _HUBER_WIDTH * float(np.abs(sample.targets).mean()) + 1e-9,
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


def _dataset(sample: _Sample, design: TreeDesign, **more: Any) -> lightgbm.Dataset:
    return lightgbm.Dataset(
        sample.rows, sample.targets, weight=sample.weights, categorical_feature=design.categorical, **more
    )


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


def _kept(booster: lightgbm.Booster, count: int = 0) -> lightgbm.Booster:
    """Return the first trees, without the training rows that the booster holds on to."""
    return lightgbm.Booster(model_str=booster.model_to_string(num_iteration=count))


def _affordable_rows(framing: Framing, context: Context) -> int:
    features = 50 + 4 * framing.cells // (framing.lookback + framing.task.horizon)
    cells = min(_MOST_CELLS, context.rough_seconds() * _CELLS_A_SECOND)
    return int(np.clip(cells / features, _FEWEST_ROWS, _MOST_ROWS))


def fit_trees(given: TreeSettings, panel: Panel, task: Task, context: Context) -> "FittedTrees":
    """Fit a linear base forecast, trees that correct it, and smaller trees for the size of the errors."""
    training, boosting = context.plan.training(panel), context.share(_BOOSTING_SHARE)
    spec = given.replace(lookback=given.choose_lookback(training, task))
    framing = spec.framing(task, Statistics.of(training, task))
    windows, origins = Windows.of(training, framing), training_origins(training, task.horizon)
    design, unread = TreeDesign(framing, MOST_LEVELS), [each.name for each in task.columns if each.levels > MOST_LEVELS]
    reason = Notice("too-many-labels", "it reads a category only up to {most} labels", most=MOST_LEVELS - 1)
    note_unread(context, spec.name, task, unread, reason)
    most = spec.rows or _affordable_rows(framing, context)
    table = _Table(windows, design, _fit_base(windows, design, origins))
    sample = table.sample(origins, most, context.seed, _power(task))
    spec = spec.replace(rows=most, leaf_rows=spec.leaf_rows or int(np.clip(len(sample.targets) // 50, 5, 100)))
    if not len(sample.targets):
        return FittedTrees(spec, framing, table.base, np.array([np.log(q / (1 - q)) for q in task.quantiles]), {})
    parameters = _parameters(spec, task, context.seed, sample)
    data = _dataset(sample, design, params=parameters)
    booster, held = lightgbm.Booster(parameters, data), context.plan.validation(panel, task.horizon)
    check = replace(table, windows=Windows.of(panel, framing)).sample(held, most // 8 + 1, 0, _power(task))
    if validated := bool(len(check.targets)) and not spec.trees_taken:
        booster.add_valid(_dataset(check, design, params=parameters, reference=data), "validation")
    spec = spec.replace(trees_taken=_grow(booster, spec.max_trees, spec.trees_taken, boosting, validated))
    assert spec.trees_taken
    centre = _kept(booster, spec.trees_taken)

    some = _Sample(*(each[:: -(-len(each) // min(_SIZE_ROWS, most // 3 + 1))] for each in sample))
    errors = some.targets - centre.predict(some.rows)
    small = parameters | {"objective": "gamma", "num_leaves": 12, "learning_rate": 0.12, "min_data_in_leaf": 60}
    sizes = _dataset(some._replace(targets=np.abs(errors) + _SMALLEST_SIZE, weights=np.ones(len(errors))), design)
    size = _kept(lightgbm.train(small, sizes, _SIZE_TREES))
    ratios = errors / size.predict(some.rows)
    shape = np.quantile(ratios, (0.5, *task.quantiles))
    if len(check.targets):  # Trees fit their own rows too well, so the held-out ones say how large errors really are.
        missed = np.abs(check.targets - centre.predict(check.rows)) / size.predict(check.rows)
        shape *= max(1.0, float(np.quantile(missed, 0.7) / (np.quantile(np.abs(ratios), 0.7) + 1e-9)))
    template = "{model} kept {trees:,} trees, grown on {rows:,} rows."
    context.notes.append(
        Notice("trees-grown", template, model=spec.label, trees=spec.trees_taken, rows=len(sample.targets))
    )
    shape = shape[1:] - (shape[0] if task.point == "median" else 0.0)
    return FittedTrees(spec, framing, table.base, shape, {"centre": centre, "size": size})


def restore_trees(spec: TreeSettings, state: State, task: Task) -> "FittedTrees":
    names: list[str] = [name for name in ("centre", "size", "recent") if name in state]
    boosters = {name: lightgbm.Booster(model_str=checked_trees(state[name].tobytes().decode())) for name in names}
    most_levels = int(state["most_levels"].item()) if "most_levels" in state else MOST_ID_LEVELS
    return FittedTrees(spec, spec.restore_framing(state, task), state["base"], state["shape"], boosters, most_levels)


@dataclass(eq=False)
class FittedTrees(Fitted):
    spec: TreeSettings
    framing: Framing
    base: Floats
    shape: Floats
    """The (Q,) offset of each quantile from the point forecast, in units of the error's expected size."""
    boosters: dict[str, lightgbm.Booster]
    """The boosters "centre" and "size", and "recent" after a refresh. It is empty if every series was constant."""
    most_levels: int = MOST_LEVELS
    """The most codes that a column of the table may have, and still be among the trees' features."""

    def _table(self, panel: Panel) -> _Table:
        return _Table(Windows.of(panel, self.framing), TreeDesign(self.framing, self.most_levels), self.base)

    def predict(self, panel: Panel, origins: Origins) -> Prediction:
        panel, origins = self.framing.near(panel, origins)
        table, horizon, parts = self._table(panel), self.framing.task.horizon, []
        for chunk in table.windows.chunks(origins, max(1, 50_000 // horizon)):
            rows, base, level, scale = table.read(chunk, np.tile(np.arange(horizon), (len(chunk), 1)))
            rows = rows.reshape(base.size, -1)
            found = {name: np.reshape(each.predict(rows), base.shape) for name, each in self.boosters.items()}
            point = level + scale * (base + found.get("centre", 0.0) + found.get("recent", 0.0))
            parts.append((point, point[..., None] + (scale * found.get("size", 1.0))[..., None] * self.shape))
        return Prediction(*map(np.concatenate, zip(*parts, strict=True)))

    def refresh(self, panel: Panel, context: Context) -> Fitted:
        """Add trees grown on rows of which half come from the validation period, in place of an earlier refresh's."""
        spec, task = self.spec, self.framing.task
        if not self.boosters or not len(origins := refresh_origins(panel, context.plan, task.horizon)):
            return self
        assert spec.rows and spec.trees_taken
        table = self._table(panel)
        sample = table.sample(origins, spec.rows // 3 + 1, context.seed, _power(task))
        if not len(sample.targets):
            return self
        left = sample._replace(targets=sample.targets - self.boosters["centre"].predict(sample.rows))
        parameters = _parameters(spec, task, context.seed, sample)
        recent = lightgbm.Booster(parameters, _dataset(left, table.design, params=parameters))
        count = _grow(recent, max(1, round(_REFRESH_SHARE * spec.trees_taken)), spec.refresh_trees_taken, context)
        spec = spec.replace(refresh_trees_taken=count)
        return replace(self, spec=spec, boosters=self.boosters | {"recent": _kept(recent)})

    def state(self) -> State:
        texts = {name: np.frombuffer(each.model_to_string().encode(), np.uint8) for name, each in self.boosters.items()}
        own = {"base": self.base, "shape": self.shape, "most_levels": np.array([self.most_levels])}
        return texts | own | nest("statistics", self.framing.statistics.state())
