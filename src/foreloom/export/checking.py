"""Generated series on which an exported model must agree with `predict`."""

import os
from typing import NamedTuple

import numpy as np

from foreloom.core.arrays import Floats, offsets_of, ratio
from foreloom.core.panel import Panel
from foreloom.export.graph import Graph
from foreloom.export.ports import Port
from foreloom.pipeline.steps.distribution import DistributeDemand
from foreloom.tables.calendar.features import compute_features

TOLERANCE = 1e-4
"""An exported model may differ from `predict` by this share of the target's scale."""
_UNSEEN = "a label that training never met"


class Sample(NamedTuple):
    """A sample is some series in the two forms that are compared."""

    arrays: list[np.ndarray]
    """The array for each port, with categories as codes."""
    panel: Panel
    """The same series as `predict` takes them."""


def generate(graph: Graph, lengths: list[int]) -> Sample:
    """Return series of these lengths in the training data's units, with gaps, zeros and unknown categories.

    The second is a series that training never met. Rows outside the mask hold values that must be ignored.
    """
    rng, task, schema, statistics = np.random.default_rng(0), graph.task, graph.schema, graph.framing.statistics
    count, history = len(lengths), max(lengths)
    shape, starts = (count, history + task.horizon), history - np.array(lengths)
    steps, identities = np.arange(shape[1]), rng.integers(1, len(schema.series) + 1, count)
    later = steps > starts[:, None]
    target = _target(graph, identities, shape, rng)
    target[later & (rng.random(shape) < 0.05)] = np.nan
    if "zeros" in task.clean:
        target[later & (rng.random(shape) < 0.3)] = 0.0
    ids = {
        port.position: np.array(
            [(port.labels or ()).index(schema.series[i - 1][port.position]) + 1 for i in identities]
        )
        for port in graph.ports
        if port.role == "id"
    }
    if ids and count > 1:
        identities[1] = ids[0][1] = 0

    columns = []
    for i, column in enumerate(task.columns[: len(schema.covariates)]):
        values = statistics.mean[i] + statistics.spread[i] * rng.normal(size=shape)
        values = rng.integers(column.levels, size=shape) if column.levels else values
        if column.role == "static":
            values[:] = values[:, :1]
        elif i == task.open:
            values = ((rng.random(shape) < 0.8) | ~later).astype(np.float64)
            target[values == 0] = np.nan
        elif not column.levels:
            values[(rng.random(shape) < 0.05) & (steps < history)] = np.nan
        columns.append(values)
    # In a regression, `predict` is given each series' first row twice, and the graph once.
    inside = steps >= starts[:, None]
    mask = later if task.regression else inside
    rows = steps + (inside & ~mask)
    columns = [np.take_along_axis(column, rows, axis=1) for column in columns]
    given = [column.copy() for column in columns]
    for i, column in enumerate(task.columns[: len(columns)] if task.open is not None else ()):
        if i != task.open and column.role != "static":
            columns[i][given[task.open or 0] == 0] = 0 if column.levels else np.nan
    columns += [np.broadcast_to(ids[i][:, None], shape) for i in schema.id_codes()]
    ticks = graph.forecaster.seen_until - history + rows + 5 * np.arange(count)[:, None]
    phases = np.zeros(ticks.size, dtype=np.int64)
    features = compute_features(schema.features, schema.calendar, ticks.ravel(), phases, schema.holidays)
    columns += [each.reshape(shape) for each in features]

    def array(port: Port) -> np.ndarray:
        match port.role:
            case "target":
                return target[:, :history]
            case "mask":
                return mask[:, :history]
            case "time":
                return schema.calendar.wall(schema.calendar.instants(ticks.ravel(), phases)).reshape(shape)
            case "id":
                return ids[port.position]
        return given[port.position][:, {"past": slice(history), "known": slice(None), "static": 0}[port.role]]

    panel = Panel(
        offsets_of(inside.sum(axis=1)),
        ticks[:, -1] + 1 - inside.sum(axis=1),
        identities,
        np.where(steps < history, target, np.nan)[inside],
        tuple(column[inside] for column in columns),
    )
    return Sample([np.ascontiguousarray(array(port)) for port in graph.ports], panel)


def _target(graph: Graph, identities: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Return a noisy wave in each series' units. The statistics are of the cleaned target, so cleaning is undone."""
    task, statistics = graph.task, graph.framing.statistics
    means, spreads = (
        np.nan_to_num(np.resize(each, len(graph.schema.series) + 1)[identities, None], nan=1.0)
        for each in (statistics.series_mean, statistics.series_spread)
    )
    phases = rng.uniform(0, 2 * np.pi, (shape[0], 1))
    wave = np.sin(phases + np.arange(shape[1]) * 2 * np.pi / max(task.season, 7)) + 0.7 * rng.normal(size=shape)
    values = (5 * spreads if "difference" in task.clean else means) + np.where(spreads > 0, spreads, 1.0) * wave
    if isinstance(graph.forecaster.distribute, DistributeDemand):  # Every other series is a count.
        values = values.clip(0)
        values[::2] = values[::2].round()
    return np.exp(values) if "log" in task.clean else values


def disagreement(graph: Graph, content: bytes) -> float:
    """Return the largest difference from `predict` as a share of a series' scale, over several sizes of input."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    lookback, task, worst = graph.framing.lookback, graph.task, []
    for lengths in ([graph.history + 9, 3 * lookback + 4, lookback + 1, lookback // 2 + 2, 1], [lookback // 2 + 3]):
        arrays, panel = generate(graph, lengths)
        feed = {
            port.name: values if port.labels is None else np.array([_UNSEEN, *port.labels], dtype=object)[values]
            for port, values in zip(graph.ports, arrays, strict=True)
        }
        point, quantiles = session.run(None, feed)
        origins = panel.origins(panel.offsets[1:] - task.horizon - 1)
        expected = np.dstack(graph.forecaster.predict(panel, origins).steps(task.gap))  # type: ignore[arg-type]
        means, spreads = panel.moments()
        spreads = np.maximum(
            np.where(panel.lengths > task.horizon + 4, spreads, np.abs(means)), np.ptp(expected, (1, 2))
        )
        worst.append(ratio(np.abs(np.dstack([point, quantiles]) - expected).max(axis=(1, 2)), spreads, 0.0).max())
    return float(np.max(worst))
