"""A forecaster's steps as one module, from inputs in the user's units to forecasts in them."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foreloom.core.windows.arrays_graph import blank, constant
from foreloom.core.windows.batches_graph import PanelTensors
from foreloom.export.operations import Traceable
from foreloom.export.ports import Port, ports_of
from foreloom.pipeline.forecaster import Forecaster
from foreloom.pipeline.steps.step_graph import ForecastTensors
from foreloom.tables.calendar.features_graph import CalendarGraph
from foreloom.tables.parse.columns import LARGEST
from foreloom.tables.schema.schema import Schema


class Graph(nn.Module):
    """Map a tensor for each port, with categories as codes, to the forecast and its quantiles."""

    def __init__(self, forecaster: Forecaster, schema: Schema) -> None:
        super().__init__()
        self.forecaster, self.schema, self.task = forecaster, schema, forecaster.task
        self.steps = [step.graph() for step in forecaster.steps]
        [(self.framing, self.network)] = [step.model[:2] for step in self.steps if step.model]
        self.ports = ports_of(schema, self.framing)
        features = schema.features if self.framing.calendar else ()
        self.calendar = CalendarGraph(features, schema.calendar, schema.holidays, forecaster.seen_until)
        self.eval().requires_grad_(False)

    @property
    def history(self) -> int:
        """The number of rows of a history without long gaps that have a bearing on a forecast."""
        rows = 0
        for step in reversed(self.steps):
            rows = step.target_rows(rows)
        return max(rows, self.framing.lookback)

    def forward(self, *values: Tensor) -> tuple[Tensor, Tensor]:
        given, horizon = list(zip(self.ports, values, strict=True)), self.task.horizon
        by_role: dict[str, Tensor] = {port.role: value for port, value in given}
        panel = self._panel(given, by_role)
        forecasts = ForecastTensors(panel, panel, panel)
        with Traceable():
            for step in self.steps:
                forecasts = step.apply(forecasts)
        assert forecasts.quantiles is not None
        valid = forecasts.panel.begun[:, -horizon - 1 : -horizon]
        if self.calendar.years:
            valid = valid & self.calendar.covers(by_role["time"][:, -horizon:])
        point, quantiles = blank(forecasts.point, valid), blank(forecasts.quantiles, valid[..., None])
        return point[:, self.task.gap :], quantiles[:, self.task.gap :]

    def _panel(self, given: list[tuple[Port, Tensor]], by_role: dict[str, Tensor]) -> PanelTensors:
        """Return the inputs as a table's reader would encode them, blank on absent and closed rows.

        A series begins at its first target, or at its first row if the graph takes no target.
        """
        task, schema, past = self.task, self.schema, np.s_[:, : -self.task.horizon]
        covariates = [(port, value) for port, value in given if port.role in ("past", "known", "static")]
        exists = F.pad(by_role["mask"].long(), (0, task.horizon), value=1) > 0
        if task.open is not None:
            exists = exists & (covariates[task.open][1].abs() > 0)
        target = blank(_usable(by_role.get("target", constant(math.nan))), exists[past])
        counted = ~target.isnan() if "target" in by_role else by_role["mask"]
        begun = F.pad(counted.long(), (0, task.horizon), value=1).cumsum(-1) > 0
        inside = {"past": (begun & exists)[past], "known": begun & exists}

        ids = [(port, value[:, None]) for port, value in given if port.role == "id"]
        columns = {len(schema.covariates) + j: ids[i][1] for j, i in enumerate(schema.id_codes())}
        for port, value in covariates:
            if port.position == task.open:
                column = inside["known"].double()
            elif port.role == "static":
                column = (_usable(value) if port.labels is None else value)[:, None]
            elif port.labels is None:
                column = blank(_usable(value), inside[port.role])
            else:
                column = value * inside[port.role].long()
            columns[port.position] = column
        if "time" in by_role:
            wall = by_role["time"] * begun.long()
            dated = {i: column.name for i, column in enumerate(task.columns) if column.source == "calendar"}
            columns |= {i: self.calendar.feature(name, wall) for i, name in dated.items()}

        same = torch.ones_like(begun[:, -1:].long())  # It is (B, series) once it has been broadcast.
        for port, codes in ids:
            numbered = {label: code for code, label in enumerate(port.labels or (), 1)}
            same = same * (codes == constant([numbered[label[port.position]] for label in schema.series])).long()
        identities = (same * constant(np.arange(1, len(schema.series) + 1))).sum(-1, keepdim=True)
        return PanelTensors(target, columns, begun, identities)


def _usable(numbers: Tensor) -> Tensor:
    return blank(numbers, numbers.abs() <= constant(LARGEST))
