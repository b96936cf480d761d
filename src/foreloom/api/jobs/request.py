"""A table made ready to forecast from."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from foreloom.api.options.base import Age, Horizon, Keywords, Moment, Total
from foreloom.core.arrays import ranges
from foreloom.core.errors import DataError, ForeloomWarning, SettingError
from foreloom.core.notice import Notice, joined
from foreloom.core.panel import Origins, Panel
from foreloom.tables.calendar.durations import in_steps
from foreloom.tables.digest import cautions_of_cells
from foreloom.tables.loader import open_future
from foreloom.tables.panel.builder import encode
from foreloom.tables.panel.future_table import SCENARIO, aligned, forecast_starts, scenarios
from foreloom.tables.panel.origins import as_of, refuse_stale, report_early
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema
from foreloom.tables.source import Source, cautions_about
from foreloom.tables.write.results import check_key_names, key_columns


class Asked(Keywords):
    """What may differ from one forecast of a model to the next."""

    horizon: Horizon | None = None
    origin: Moment | None = None
    max_age: Age | None = None
    total: Total = ()

    def steps(self, rows: Rows, trained: int) -> int:
        horizon = trained if self.horizon is None else in_steps(self.horizon, rows.calendar, "horizon")
        if not 0 < horizon <= trained:
            raise SettingError(
                f"The model was fitted for {trained} steps, not {horizon}; fit again with --horizon {self.horizon}."
            )
        return horizon

    def seen(self, rows: Rows) -> Rows:
        """The table as it stood at the origin, once it is known to be fresh enough."""
        rows = as_of(rows, self.origin) if self.origin else rows
        if self.max_age is not None:
            refuse_stale(rows, self.origin, in_steps(self.max_age, rows.calendar, "max_age", exact=False), self.max_age)
        return rows


@dataclass(frozen=True, eq=False)
class Request:
    """Every check has passed."""

    rows: Rows
    panel: Panel
    origins: Origins
    horizon: int
    """The steps to deliver after the gap."""
    gap: int = 0
    scenario: str | None = None
    notes: tuple[str, ...] = ()
    """What was done to the values of the future table."""

    def keys(self) -> dict[str, pa.Array]:
        return key_columns(self.rows, self.origins.series, self.starts, self.horizon)

    @property
    def starts(self) -> np.ndarray:
        return self.panel.ticks_at(self.origins) + 1 + self.gap


def forecast_requests(rows: Rows, schema: Schema, future: Any, asked: Asked, trained: int, gap: int) -> list[Request]:
    """One for each scenario. `rows` are what `asked.seen` gave."""
    horizon = asked.steps(rows, trained)
    requests: list[Request] = []
    if future is None or asked.origin:
        report_early(rows)
    for scenario, source in _plans(rows, schema, future).items():
        starts, future_rows = forecast_starts(rows, schema, horizon, trained, source, gap, bool(asked.origin))
        panel = encode(rows, schema, starts + horizon - 1, future_rows, warn=not requests)
        requests.append(
            Request(
                rows,
                panel,
                panel.origins(panel.offsets[1:] - horizon - gap - 1),
                horizon,
                gap,
                scenario,
                _notes(future_rows),
            )
        )
    _require_outside(requests[0], schema)
    return requests


def regression_requests(rows: Rows, schema: Schema, future: Any) -> list[Request]:
    """To estimate the rows of a future table; else those with no target; else, if there are none, all."""
    seen = replace(rows, target=np.ones_like(rows.target), until=None)
    requests: list[Request] = []
    first = seen.extent(seen.observed)[0]
    for scenario, source in _plans(rows, schema, future).items():
        part = None if source is None else aligned(source, seen, schema, seen.ends)
        chosen = slice(None) if part or rows.observed.all() else ~rows.observed
        series, ticks = (part or rows).series[chosen], (part or rows).ticks[chosen]
        if (ticks < first[series]).any():
            raise DataError("The future table starts before the data does; give its rows as the data instead.")
        ends = seen.ends.copy()
        np.maximum.at(ends, series, ticks)
        panel = encode(seen, schema, ends, part, warn=not requests)
        # A row is estimated from the origin before it, so each series' first row is given a copy of itself there.
        lengths = panel.lengths + 1
        padded = np.maximum(ranges(panel.offsets[:-1] - 1, lengths), panel.offsets[:-1].repeat(lengths))
        panel = panel.take(padded, panel.starts - 1, lengths)
        origins = Origins(series, panel.offsets[series] + ticks - first[series])
        requests.append(Request(rows, panel, origins, 1, 0, scenario, _notes(part)))
    _require_outside(requests[0], schema)
    return requests


def _notes(future: Rows | None) -> tuple[str, ...]:
    """Return a line with the cautions about a future table, if there are any."""
    if future is None:
        return ()
    cautions = [*cautions_about(future.source.noting(*future.notes)), *cautions_of_cells(future.cells)]
    return (Notice("reading", "Reading: {notes}.", notes=joined(cautions)),) if cautions else ()


def _plans(rows: Rows, schema: Schema, future: Any) -> dict[str | None, Source | None]:
    if future is None:
        return {None: None}
    plans = scenarios(open_future(future, schema), schema)
    check_key_names(rows, [SCENARIO] * (None not in plans))
    return dict(plans)


def _require_outside(request: Request, schema: Schema) -> None:
    """The known table must give its numbers for every delivered step, and should for the steps before the origin."""
    rows, panel, origins = request.rows, request.panel, request.origins
    numbers = [(i, each.name) for i, each in enumerate(schema.covariates) if each.outside and each.categories is None]
    for i, name in numbers:
        lacking = np.isnan(panel.ahead(i, origins, request.gap + request.horizon)[:, request.gap :])
        if lacking.any():
            window, step = np.argwhere(lacking)[0]
            series, start = origins.series[window], request.starts[window]
            issue = f" in an issue from {rows.when(series, start - request.gap - 1)} or before" * bool(panel.issues)
            raise DataError(
                f"The known table has no {name!r} for {rows.index.name(series)} at {rows.when(series, start + step)}"
                f"{issue}, and lacks {lacking.sum():,} of the {lacking.size:,} steps to forecast; add their rows."
            )
    recent, inside = panel.around(origins, -np.arange(request.gap + request.horizon))
    if thin := [name for i, name in numbers if np.isnan(panel.columns[i][recent[inside]]).mean() > 0.5]:
        told = f"The known table has no {thin[0]!r} for most of the latest steps, which the model reads too"
        warnings.warn(f"{told}; keep its earlier rows in it.", ForeloomWarning, stacklevel=2)
