"""Panels as the exportable forms take them, for the tests that compare those forms with their originals."""

import numpy as np
import torch
from samples import panel_of

from foreloom.core.task import Column, Task
from foreloom.core.windows.batches_graph import PanelTensors

HORIZON, LENGTHS = 3, (150, 40, 2, 1)
COLUMNS = (
    Column(name="wind", role="past"),
    Column(name="alarm", role="past"),
    Column(name="sky", role="past", levels=3),
    Column(name="price", role="known"),
    Column(name="open", role="known"),
    Column(name="event", role="known", levels=4),
    Column(name="area", role="static"),
)
OPEN = 4


def task_with(**settings):
    return Task(**{"horizon": HORIZON, "seasons": (7,), "columns": COLUMNS} | settings)


def mixed_panel(horizon=HORIZON):
    """Series of unequal length with gaps, drops to zero and outliers; and the origin before each one's horizon."""
    rng, rows = np.random.default_rng(0), sum(LENGTHS) + horizon * len(LENGTHS)
    targets = [np.r_[rng.normal(20, 3, length), np.full(horizon, np.nan)] for length in LENGTHS]
    targets[0][[120, 121, 122, 123, 124, 139, 148, 149]] = 0.0
    targets[0][[60, 135, 136, 142]], targets[1][[7, 39]], targets[0][133] = np.nan, np.nan, 400.0
    wind, alarm = rng.normal(8, 2, rows), np.zeros(rows)
    wind[[141, 142, 149]], wind[144], alarm[[30, 147]] = np.nan, 90.0, 1.0
    columns = [wind, alarm, rng.integers(3, size=rows), rng.normal(5, 1, rows), 1.0 * (np.arange(rows) % 4 > 0)]
    columns += [rng.integers(4, size=rows), np.repeat([3.0, 5.0, 9.0, 4.0], np.add(LENGTHS, horizon))]
    panel = panel_of(*targets, columns=columns)
    return panel, panel.origins(panel.offsets[1:] - horizon - 1)


def padded(values, panel, origins, ahead=0):
    """Each series' values up to `ahead` steps after its origin, in rows of one length."""
    rows, inside = panel.around(origins, np.arange(1 - max(LENGTHS), ahead + 1))
    return torch.from_numpy(np.where(inside, values[rows], np.nan if values.dtype.kind == "f" else 0))


def tensors_of(panel, origins, task):
    columns = {}
    for i, (column, values) in enumerate(zip(task.columns, panel.columns, strict=True)):
        rows = padded(values, panel, origins, task.horizon if column.role == "known" else 0)
        columns[i] = rows[:, -1:] if column.role == "static" else rows
    begun = padded(np.ones(len(panel.target), dtype=np.int64), panel, origins, task.horizon) > 0
    identities = torch.from_numpy(panel.identities[origins.series, None])
    return PanelTensors(padded(panel.target, panel, origins), columns, begun, identities)
