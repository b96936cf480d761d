"""A table made ready to forecast from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from foreloom.api.options.fitted import RequestOptions
from foreloom.core.arrays import ranges
from foreloom.core.errors import DataError, SettingError, warn
from foreloom.core.notice import Notice, joined
from foreloom.core.panel import Origins, Panel
from foreloom.tables.calendar.durations import in_steps
from foreloom.tables.digest import cautions_of_cells
from foreloom.tables.loader import open_future
from foreloom.tables.panel.builder import encode
from foreloom.tables.panel.future_table import SCENARIO, aligned, forecast_starts, scenarios
from foreloom.tables.panel.hierarchy import check_members, encode_nodes, node_rows
from foreloom.tables.panel.origins import as_of, refuse_stale, report_early
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema
from foreloom.tables.source import Source, cautions_about
from foreloom.tables.write.results import check_key_names, key_columns


def requested_steps(rows: Rows, options: RequestOptions, fitted: int) -> int:
    """Return the number of steps to deliver, which is at most the number that the model was `fitted` for."""
    horizon = fitted if options.horizon is None else in_steps(options.horizon, rows.calendar, "horizon")
    if not 0 < horizon <= fitted:
        raise SettingError(
            "beyond-horizon",
            "The model was fitted for {fitted} steps, not {steps}; fit again with `horizon={horizon}`.",
            fitted=fitted,
            steps=horizon,
            horizon=options.horizon,
        )
    return horizon


def rows_at_origin(rows: Rows, options: RequestOptions) -> Rows:
    """Return the table as it stood at the origin, once it is known to be fresh enough."""
    rows = as_of(rows, options.origin) if options.origin else rows
    if (age := options.max_age) is not None:
        refuse_stale(rows, options.origin, in_steps(age, rows.calendar, "max_age", exact=False), age)
    return rows


@dataclass(frozen=True, eq=False)
class Request:
    """The windows to forecast for one scenario, after every check has passed."""

    rows: Rows
    panel: Panel
    origins: Origins
    horizon: int
    """The number of steps to deliver after the gap."""
    gap: int = 0
    scenario: str | None = None
    notes: tuple[str, ...] = ()
    """The lines that say what was done to the values of the future table."""

    def keys(self) -> dict[str, pa.Array]:
        """Return the ids and the time of each step to deliver."""
        return key_columns(self.rows, self.origins.series, self.starts, self.horizon)

    @property
    def starts(self) -> np.ndarray:
        """The tick of each window's first delivered step."""
        return self.panel.ticks_at(self.origins) + 1 + self.gap


def forecast_requests(
    rows: Rows, schema: Schema, future: Any, options: RequestOptions, fitted: int, gap: int
) -> list[Request]:
    """Return a request for each scenario. The `rows` are those that `rows_at_origin` returned."""
    horizon = requested_steps(rows, options, fitted)
    requests: list[Request] = []
    if future is None or options.origin:
        report_early(rows)
    for scenario, source in _scenario_tables(rows, schema, future).items():
        starts, future_rows = forecast_starts(rows, schema, horizon, fitted, source, gap, bool(options.origin))
        if schema.hierarchy:
            check_members(rows, schema, starts, gap)
        panel = encode_nodes(rows, schema, starts + horizon - 1, future_rows, warn=not requests)
        named = requests[0].rows if requests else node_rows(rows, schema.hierarchy)
        origins = panel.origins(panel.offsets[1:] - horizon - gap - 1)
        requests.append(Request(named, panel, origins, horizon, gap, scenario, _notes(future_rows)))
    _require_known_values(requests[0], schema)
    return requests


def regression_requests(rows: Rows, schema: Schema, future: Any) -> list[Request]:
    """Return requests for the rows of a future table; else for those with no target; else, with none blank, for all."""
    requests: list[Request] = []
    first, last = rows.extent(np.ones(len(rows.ticks), dtype=np.bool_))
    for scenario, source in _scenario_tables(rows, schema, future).items():
        part = None if source is None else aligned(source, rows, schema, last)
        chosen = slice(None) if part or rows.observed.all() else ~rows.observed
        series, ticks = (part or rows).series[chosen], (part or rows).ticks[chosen]
        if (ticks < first[series]).any():
            raise DataError(
                "future-before-data", "The future table starts before the data does; give its rows as the data instead."
            )
        ends = last.copy()
        np.maximum.at(ends, series, ticks)
        panel = encode(rows, schema, ends, part, starts=first, warn=not requests)
        # A row is estimated from the origin before it, so each series' first row is given a copy of itself there.
        lengths = panel.lengths + 1
        padded = np.maximum(ranges(panel.offsets[:-1] - 1, lengths), panel.offsets[:-1].repeat(lengths))
        panel = panel.take(padded, panel.starts - 1, lengths)
        origins = Origins(series, panel.offsets[series] + ticks - first[series])
        requests.append(Request(rows, panel, origins, 1, 0, scenario, _notes(part)))
    _require_known_values(requests[0], schema)
    return requests


def _notes(future: Rows | None) -> tuple[str, ...]:
    """Return a line with the cautions about a future table, if there are any."""
    if future is None:
        return ()
    cautions = [*cautions_about(future.source.noting(*future.notes)), *cautions_of_cells(future.cells)]
    return (Notice("reading", "Reading: {notes}.", notes=joined(cautions)),) if cautions else ()


def _scenario_tables(rows: Rows, schema: Schema, future: Any) -> dict[str | None, Source | None]:
    """Return the future table's rows for each scenario, under None if it names no scenario."""
    if future is None:
        return {None: None}
    plans = scenarios(open_future(future, schema), schema)
    if None not in plans:
        check_key_names(rows, [SCENARIO])
    return dict(plans)


def _require_known_values(request: Request, schema: Schema) -> None:
    """Refuse a known table that lacks a delivered step, and warn of one that lacks most steps before the origin."""
    rows, panel, origins = request.rows, request.panel, request.origins
    numbers = [(i, each.name) for i, each in enumerate(schema.covariates) if each.outside and each.categories is None]
    for i, name in numbers:
        lacking = np.isnan(panel.ahead(i, origins, request.gap + request.horizon)[:, request.gap :])
        if lacking.any():
            window, step = np.argwhere(lacking)[0]
            series, start = origins.series[window], request.starts[window]
            issue = f" in an issue from {rows.when(series, start - request.gap - 1)} or before" if panel.issues else ""
            raise DataError(
                "known-table-misses-future",
                "The known table has no {name!r} for {series} at {time}{issue}, and lacks {lacking:,} of the "
                "{steps:,} steps to forecast; add their rows.",
                name=name,
                series=rows.index.name(series),
                time=rows.when(series, start + step),
                issue=issue,
                lacking=lacking.sum(),
                steps=lacking.size,
            )
    recent, inside = panel.around(origins, -np.arange(request.gap + request.horizon))
    if thin := [name for i, name in numbers if np.isnan(panel.columns[i][recent[inside]]).mean() > 0.5]:
        template = (
            "The known table has no {name!r} for most of the latest steps, which the model reads too; "
            "keep its earlier rows in it."
        )
        warn(Notice("known-table-misses-recent", template, name=thin[0]))
