"""`Forecaster.predict` as one module: from inputs in the user's units to forecasts in them."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foreloom.core.quantiles import mean_of
from foreloom.core.windows import batches_graph as windows
from foreloom.core.windows.arrays_graph import blank, carried, constant, places
from foreloom.core.windows.batches import Batch
from foreloom.export.operations import Traceable
from foreloom.export.ports import Port, ports_of
from foreloom.models.linear import features as ridge_features
from foreloom.models.linear.ridge import FittedRidge
from foreloom.models.neural.fitted import FittedNetwork, output_levels
from foreloom.pipeline import cleaning_graph as cleaning
from foreloom.pipeline.calibration_graph import calibrated, rows_calibrating
from foreloom.pipeline.forecaster import Forecaster
from foreloom.pipeline.signs import SIGN_SPAN, goes_negative
from foreloom.tables.calendar import features_graph as calendar
from foreloom.tables.calendar.features import COUNTED_FEATURES
from foreloom.tables.parse.columns import LARGEST
from foreloom.tables.schema.schema import Schema


class _Ridge(nn.Module):
    """`Design.apply`."""

    def __init__(self, model: FittedRidge) -> None:
        super().__init__()
        self.design, self.weights = ridge_features.Design(model.framing), model.weights
        self.effects = model.effects

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        design, lookback = self.design, self.design.lookback
        past, known, recent = batch.past.double(), batch.known.double(), constant(design.recent.T)

        def flags(codes: Tensor, levels: tuple[int, ...]) -> list[Tensor]:
            kept = [(j, count) for j, count in enumerate(levels) if 1 < count <= ridge_features.MOST_LEVELS]
            return [(codes[..., j : j + 1] == constant(np.arange(1, count))).double() for j, count in kept]

        shared = [
            torch.ones_like(past[:, -1, :1]),
            past[..., 0] @ constant(design.blocks),
            *([(recent @ known[:, :lookback]).flatten(1)] if design.known.reals else []),
            (recent @ past[..., 1:]).flatten(1),
            batch.static.double(),
            *flags(batch.past_codes[:, -1], design.past.levels),
            *flags(batch.static_codes, design.static.levels),
        ]
        change = torch.cat(shared, dim=-1) @ constant(self.weights[:, : design.shared].T)
        if design.size > design.shared:
            each = torch.cat(
                [known[:, lookback:], *flags(batch.known_codes[:, lookback:], design.known.levels)], dim=-1
            )
            change = change + (each * constant(self.weights[:, design.shared :])).sum(-1)
        for j, table in self.effects.items():
            change = change + constant(table)[batch.known_codes[:, lookback:, j]]
        return (past[:, -1, :1] + change)[..., None]


class Graph(nn.Module):
    """Takes a tensor for each port, with categories as codes. Returns the forecast and its quantiles."""

    def __init__(self, forecaster: Forecaster, schema: Schema) -> None:
        super().__init__()
        model, task, self.cleaner = forecaster.model, forecaster.task, forecaster.cleaner
        assert isinstance(model, FittedNetwork | FittedRidge)
        self.forecaster, self.schema, self.task, self.framing = forecaster, schema, task, model.framing
        self.ports = ports_of(schema, model.framing)
        self.core: nn.Module = _Ridge(model) if isinstance(model, FittedRidge) else copy.deepcopy(model.network).cpu()
        self.levels = output_levels(model.spec, model.framing.task) if isinstance(model, FittedNetwork) else (0.5,)
        self.own_quantiles = isinstance(model, FittedNetwork) and model.spec.loss == "quantile"
        dated = model.framing.calendar and set(schema.features) & set(COUNTED_FEATURES)
        self.years = calendar.holiday_years(schema, forecaster.seen_until) if dated else range(0)
        self.eval().requires_grad_(False)

    @property
    def history(self) -> int:
        """How many rows of a history without long gaps have a bearing on a forecast."""
        if self.task.regression:
            return self.framing.lookback
        read = max(windows.rows_read(self.framing), rows_calibrating(self.task))
        return max(read + self.cleaner.clip_span + 8 * bool(self.task.clean), SIGN_SPAN if self.task.min is None else 0)

    def forward(self, *values: Tensor) -> tuple[Tensor, Tensor]:
        values = self._with_first_row_twice(values) if self.task.regression else values
        task, given = self.task, list(zip(self.ports, values, strict=True))
        main = {port.role: value for port, value in given}
        exists, closed = F.pad(main["mask"].long(), (0, task.horizon), value=1) > 0, None
        if task.open is not None:
            flags = next(value for port, value in given if port.role == "known" and port.position == task.open)
            exists = exists & (flags.abs() > 0)
            closed = ~exists[:, -task.horizon :]
        if task.regression:
            target = blank(constant(1.0), main["mask"])
        else:
            target = blank(_usable(main["target"]), exists[:, : -task.horizon])
        begun = (~target.isnan()).long().cumsum(-1) > 0
        columns, identities = self._columns(values, begun, exists)

        levels, revised = cleaning.levels(self.cleaner, target)
        inputs = levels
        if "difference" in task.clean:
            inputs, revised = cleaning.differences(levels), None
        scale = windows.scale_of(self.framing, inputs, identities)
        batch = windows.gather(self.framing, inputs, revised, columns, begun, scale)
        with Traceable():
            outputs = self.core(batch)
        point, quantiles = self._read(scale.level[..., None] + scale.scale[..., None] * outputs.double())
        if "difference" in task.clean:
            point, quantiles = carried(levels)[:, -1:] + point.cumsum(-1), None
        point = cleaning.undo_log(self.cleaner, point)
        quantiles = None if quantiles is None else cleaning.undo_log(self.cleaner, quantiles)
        both = self._limited(
            calibrated(self.forecaster, point, quantiles, target, identities), target, identities, closed
        )
        valid = begun.long().sum(-1, keepdim=True) > 0
        if self.years:
            inside = calendar.holiday_rows(main["time"][:, -task.horizon :], self.years)[1]
            valid = valid & inside
        both = blank(both, valid[..., None])[:, task.gap :]
        return both[..., 0], both[..., 1:]

    def _with_first_row_twice(self, values: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """A regression estimates a row from the origin before it, so the first row is given a copy of itself there."""
        mask = next(value for port, value in zip(self.ports, values, strict=True) if port.role == "mask")
        exists = F.pad(mask.long(), (0, 1), value=1)
        first = (exists.cumsum(-1) == 0).long().sum(-1, keepdim=True)
        places_now = places(F.pad(exists, (0, 1)))
        rows = (places_now - 1).maximum(first)

        def moved(port: Port, value: Tensor) -> Tensor:
            if port.role == "mask":
                return ((exists.gather(-1, rows) > 0) & (places_now >= first))[:, :-1]
            return value.gather(-1, rows) if port.role in ("known", "time") else value

        return tuple(map(moved, self.ports, values))

    def _columns(self, values: tuple[Tensor, ...], begun: Tensor, exists: Tensor) -> tuple[dict[int, Tensor], Tensor]:
        """The task's columns by position, blank on absent and closed rows; and the (B, 1) identities."""
        task, schema = self.task, self.schema
        spanned = F.pad(begun.long(), (0, task.horizon), value=1) > 0
        inside = {"past": (spanned & exists)[:, : -task.horizon], "known": spanned & exists}
        columns: dict[int, Tensor] = {}
        ids = []
        for port, value in zip(self.ports, values, strict=True):
            if port.role == "id":
                ids.append(value[:, None])
            elif port.role == "time":
                wall = value * spanned.long()
                dated = [i for i, column in enumerate(task.columns) if column.source == "calendar"]
                columns |= {i: calendar.feature(task.columns[i].name, wall, schema, self.years) for i in dated}
            elif port.role == "known" and port.position == task.open:
                columns[port.position] = inside["known"].double()
            elif port.role == "static":
                columns[port.position] = (_usable(value) if port.labels is None else value)[:, None]
            elif port.role in inside and port.labels is not None:
                columns[port.position] = value * inside[port.role].long()
            elif port.role in inside:
                numbers = blank(_usable(value), inside[port.role])
                columns[port.position] = (
                    cleaning.past_numbers(self.cleaner, numbers) if port.role == "past" else numbers
                )
        columns |= {len(schema.covariates) + j: ids[i] for j, i in enumerate(schema.id_codes())}
        same = torch.ones_like(begun.long().sum(-1, keepdim=True))  # (B, series), once it has been broadcast
        for port, codes in zip([port for port in self.ports if port.role == "id"], ids, strict=True):
            numbered = {label: code for code, label in enumerate(port.labels or (), 1)}
            same = same * (codes == constant([numbered[label[port.position]] for label in schema.series])).long()
        return columns, (same * constant(np.arange(1, len(schema.series) + 1))).sum(-1, keepdim=True)

    def _read(self, outputs: Tensor) -> tuple[Tensor, Tensor | None]:
        """The point forecast and any quantiles, from (B, H, levels) outputs."""
        if not self.own_quantiles:
            return outputs[..., 0], None
        task, levels = self.framing.task, np.array(self.levels)
        shares = mean_of(np.eye(len(levels)), levels) if task.point == "mean" else 1.0 * (levels == 0.5)
        middle = outputs[..., self.levels.index(0.5)]
        point = middle + ((outputs - middle[..., None]) * constant(shares)).sum(-1)
        return point, outputs.index_select(-1, constant(np.searchsorted(levels, task.quantiles)))

    def _limited(self, values: Tensor, target: Tensor, identities: Tensor, closed: Tensor | None) -> Tensor:
        """`Forecaster.limits`, applied to (B, H, ·) values."""
        task = self.task
        if task.min is None:
            recent = F.pad(target, (SIGN_SPAN, 0), value=math.nan)[:, -SIGN_SPAN:]
            seen = ~recent.isnan()
            signed = goes_negative(torch.where(seen, recent, constant(0.0)), seen).long()[:, None]
            signed = signed + constant(self.forecaster.bound.signed * 1)[identities]
            values = values.maximum(torch.where(signed > 0, constant(-math.inf), constant(0.0))[..., None])
        else:
            values = values.maximum(constant(float(task.min)))
        values = values if task.max is None else values.minimum(constant(float(task.max)))
        return values if closed is None else torch.where(closed[..., None], constant(0.0), values)


def _usable(numbers: Tensor) -> Tensor:
    return blank(numbers, numbers.abs() <= constant(LARGEST))
