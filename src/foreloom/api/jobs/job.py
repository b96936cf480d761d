"""The steps that the fitting verbs share."""

import time
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from foreloom.api.options.table import TableOptions
from foreloom.core.errors import DataError, ForeloomWarning, SettingError
from foreloom.core.model import Context
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan
from foreloom.core.task import MAX_HORIZON, MAX_LOOKBACK, Task
from foreloom.stats.losses import kind_of
from foreloom.stats.profile import choose_seasons
from foreloom.tables.calendar.durations import in_steps
from foreloom.tables.loader import join_known, open_table, to_grid
from foreloom.tables.panel.builder import encode
from foreloom.tables.panel.roles import infer_schema
from foreloom.tables.rows.history import check_known_on_zeros, to_history
from foreloom.tables.rows.known_table import open_known
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema
from foreloom.tables.source import FrameKind

if TYPE_CHECKING:
    from foreloom.api.options.task import Options

Given = TypeVar("Given", bound=TableOptions, covariant=True)
_Read = TypeVar("_Read", bound=TableOptions)


class Steps(NamedTuple):
    """The options that may be durations, in the table's steps."""

    horizon: int
    """The steps that are delivered: in a regression, the one row."""
    gap: int
    lookback: int | None
    max_age: int | None

    @property
    def reach(self) -> int:
        return self.gap + self.horizon


@dataclass(frozen=True, eq=False)
class Job(Generic[Given]):
    """A table, read as some options ask."""

    rows: Rows
    options: Given
    whole: Rows | None = None
    """For a regression, every row: those before the first target are estimated too."""

    @staticmethod
    def read(data: Any, options: _Read) -> "Job[_Read]":
        known_file = getattr(options, "known_file", None)
        known = None if known_file is None else open_known(known_file, options.id)
        outside = tuple(name for name in options.known if known and known.find(name))
        named = options.named._replace(inputs=tuple(name for name in options.named.inputs if name not in outside))
        source, ids = open_table(data, options.reading, named, options.static_file)
        whole = to_grid(source, options.reading, named._replace(ids=ids))
        whole = join_known(whole, known, outside) if known else whole
        return Job(
            check_known_on_zeros(to_history(whole), options.known), options, whole if options.roles.same_row else None
        )

    @cached_property
    def steps(self: "Job[Options]") -> Steps:
        options, calendar = self.options, self.rows.calendar
        horizon = 1 if options.regression else in_steps(options.horizon, calendar, "horizon")
        gap = in_steps(options.gap, calendar, "gap")
        lookback = None if options.lookback is None else in_steps(options.lookback, calendar, "lookback")
        limits = [("--horizon", horizon, MAX_HORIZON), ("--gap with --horizon", gap + horizon, MAX_HORIZON)]
        for option, count, most in [*limits, ("--lookback", 1 if lookback is None else lookback, MAX_LOOKBACK)]:
            if not 0 < count <= most:
                raise SettingError(
                    f"{option} comes to {count:,} steps of {calendar.describe()}, and may be from 1 to {most:,}; "
                    "change it, or resample with --freq and --aggregate."
                )
        age = None if options.max_age is None else in_steps(options.max_age, calendar, "max_age", exact=False)
        return Steps(horizon, gap, lookback, age)

    @property
    def seasons(self) -> tuple[int, ...] | None:
        """The periods that the user stated, in steps."""
        stated = self.options.season
        return None if stated is None else tuple(in_steps(each, self.rows.calendar, "season") for each in stated)

    @property
    def frame(self) -> FrameKind:
        return self.options.frame or self.rows.source.kind

    def schema(self, cutoff: int | None = None) -> Schema:
        """As the rows up to the cutoff show it."""
        return infer_schema(self.rows, self.options.roles, cutoff)

    def task(self: "Job[Options]", schema: Schema, history: Panel) -> Task:
        """`history` is what the fit may see, and shows which seasons there are beside the calendar's."""
        options = self.options
        _check_history(history, schema, options)
        if (seasons := self.seasons) is None:
            seasons = choose_seasons(history, schema.calendar.seasons())
        # A squared error is least at the mean.
        squared = options.metric and kind_of(options.metric) == "squared" and "log" not in options.clean
        return Task(
            **options.model_dump(include={"quantiles", "clean", "min", "max", "metric"}),
            horizon=self.steps.reach,
            gap=self.steps.gap,
            lookback=self.steps.lookback,
            regression=options.regression,
            point="mean" if squared and "point" not in options.model_fields_set else options.point,
            open=schema.open,
            interpolate=self.options.gaps != "carry",
            seasons=tuple(period for period in seasons if period > 1),
            columns=schema.columns(),
        )

    def context(self: "Job[Options]", plan: Plan, repeat: int = 0, **more: Any) -> Context:
        """For one fit, whose budget starts now."""
        options = self.options
        deadline = None if options.budget is None else time.monotonic() + options.budget
        return Context(
            plan, options.seed + repeat, options.device, deadline, progress=options.progress or Context.progress, **more
        )


def history_panel(rows: Rows, schema: Schema, *, warn: bool = False) -> Panel:
    """Each series from its first observed target to its last."""
    return encode(rows, schema, rows.extent(rows.observed)[1], warn=warn)


def _check_history(history: Panel, schema: Schema, options: "Options") -> None:
    """Bounds in the wrong units, and a known table for other times, would otherwise go unnoticed."""
    if not history.observed.any():
        return
    doubts = []
    for option, bound, beyond in (("--min", options.min, np.less), ("--max", options.max, np.greater)):
        if bound is not None and (share := beyond(history.target[history.observed], bound).mean()) > 0.5:
            doubts.append(f"{share:.0%} of the target's values lie beyond {option} {bound:g}; check its units.")
    for covariate, values in zip(schema.covariates, history.columns, strict=False):
        if not covariate.outside or covariate.categories is not None:
            continue
        if not (share := np.isfinite(values[history.observed]).mean()):
            raise DataError(f"The known table has no {covariate.name!r} for any time of the history; check its dates.")
        if share < 0.9 and not options.issued:
            doubts.append(f"The known table has {covariate.name!r} for only {share:.0%} of the history.")
    for doubt in doubts:
        warnings.warn(doubt, ForeloomWarning, stacklevel=2)
