"""A table and the options that it was read with, from which a verb gets its schema and its task."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from foreloom.api.jobs.kinds import TaskKind, task_kind
from foreloom.api.options.table import TableOptions
from foreloom.core.errors import DataError, SettingError, warn
from foreloom.core.model import Context, Spec
from foreloom.core.notice import Notice
from foreloom.core.panel import Panel
from foreloom.core.plan import Plan
from foreloom.core.task import MAX_HORIZON, MAX_LOOKBACK, Task
from foreloom.report.pages.provenance import Provenance, panel_read
from foreloom.stats.distributions.demand import sells_slowly
from foreloom.stats.hierarchy.structure import own_values
from foreloom.stats.losses import kind_of
from foreloom.stats.profile import choose_seasons
from foreloom.tables.calendar.durations import in_steps
from foreloom.tables.loader import join_known, open_table, to_grid
from foreloom.tables.panel.hierarchy import encode_nodes, with_nodes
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
    """The number of steps that are delivered. A regression delivers one row."""
    gap: int
    lookback: int | None
    max_age: int | None

    @property
    def total_steps(self) -> int:
        """The number of steps that a model forecasts, those of the gap included."""
        return self.gap + self.horizon


@dataclass(frozen=True, eq=False)
class Job(Generic[Given]):
    """A table, read as some options ask."""

    rows: Rows
    options: Given
    whole: Rows | None = None
    """Every row of the table, kept for a regression, which also estimates those before the first target."""

    @staticmethod
    def read(data: Any, options: _Read) -> "Job[_Read]":
        """Read a table, with any known table joined to it."""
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

    @property
    def kind(self: "Job[Options]") -> TaskKind:
        """The kind of task that the options ask for."""
        return task_kind(self.options.regression)

    @cached_property
    def steps(self: "Job[Options]") -> Steps:
        """The horizon, gap, look-back and greatest age in steps, each within its limits."""
        options, calendar = self.options, self.rows.calendar
        horizon = self.kind.horizon_steps(options.horizon, calendar)
        gap = in_steps(options.gap, calendar, "gap")
        lookback = None if options.lookback is None else in_steps(options.lookback, calendar, "lookback")
        for option, count, most in (
            (Notice("option", "`horizon`"), horizon, MAX_HORIZON),
            (Notice("option", "`gap` with `horizon`"), gap + horizon, MAX_HORIZON),
            (Notice("option", "`lookback`"), 1 if lookback is None else lookback, MAX_LOOKBACK),
        ):
            if not 0 < count <= most:
                raise SettingError(
                    "steps-out-of-range",
                    "{option} comes to {count:,} steps of {step}, and may be from 1 to {most:,}; "
                    "change it, or resample with `freq` and `aggregate`.",
                    option=option,
                    count=count,
                    step=calendar.describe(),
                    most=most,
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
        """The kind of frame in which results are returned."""
        return self.options.frame or self.rows.source.kind

    def schema(self, cutoff: int | None = None) -> Schema:
        """Return the schema as the rows up to the cutoff show it."""
        schema = infer_schema(self.rows, self.options.roles, cutoff)
        return with_nodes(schema, self.rows, getattr(self.options, "hierarchy", None))

    def task(self: "Job[Options]", schema: Schema, history: Panel, specs: Sequence[Spec] = ()) -> Task:
        """Return the task. `history` is what the fit may see, and `specs` are the models that will be fitted to it."""
        options = self.options
        _check_history(history, schema, options)
        if (seasons := self.seasons) is None:
            seasons = choose_seasons(history, schema.calendar.seasons())
        seasons = tuple(period for period in seasons if period > 1)
        return Task(
            **options.model_dump(include={"quantiles", "clean", "min", "max"}),
            # A hierarchy reconciles whole distributions, so those are what an ensemble must be chosen for.
            metric=options.metric or ("sql" if schema.hierarchy else None),
            horizon=self.steps.total_steps,
            gap=self.steps.gap,
            lookback=self.steps.lookback,
            regression=self.kind.regression,
            point=_point(options, history, seasons[0] if seasons else 1, specs),
            open=schema.open,
            interpolate=self.options.gaps != "carry",
            seasons=seasons,
            columns=schema.columns(),
        )

    def point_notes(self: "Job[Options]", task: Task) -> list[str]:
        """Return the note that the forecast is the mean, where it was the data that made it so."""
        options = self.options
        if task.point != "mean" or "point" in options.model_fields_set or options.hierarchy:
            return []
        if options.metric and kind_of(options.metric) == "squared":
            return []
        template = (
            "The median of many steps is zero, so the forecast is the mean, which can be added up; "
            "`point=median` gives the median."
        )
        return [Notice("mean-by-default", template)]

    def context(self: "Job[Options]", plan: Plan, repeat: int = 0, **more: Any) -> Context:
        """Return the context of one fit, whose budget starts at this call."""
        options = self.options
        deadline = None if options.budget is None else time.monotonic() + options.budget
        return Context(
            plan, options.seed + repeat, options.device, deadline, progress=options.progress or Context.progress, **more
        )

    def provenance(self, verb: str, notes: Sequence[str], panel: Panel | None = None) -> Provenance:
        """Return what a page says about this run. `panel` holds the inputs read, by default those of the schema."""
        config = self.options.for_report()
        if models := config.pop("models", None):
            config |= _as_config(models, config.get("set", {}))
        return Provenance(verb, config, self.rows, panel or panel_read(self.rows, self.schema()), notes)


def _point(options: "Options", history: Panel, season: int, specs: Sequence[Spec]) -> Literal["median", "mean"]:
    """Return what the forecast is. It is the mean by default wherever a sum of medians would mislead."""
    if "point" in options.model_fields_set or "log" in options.clean:
        return options.point
    loss = options.metric and kind_of(options.metric)
    if options.hierarchy or loss == "squared":  # A squared error is least at the mean.
        return "mean"
    learned = [spec for spec in specs if not spec.baseline]
    if loss == "absolute" or options.regression or not learned or not all(spec.can_give_mean for spec in learned):
        return "median"
    return "mean" if sells_slowly(history, season) else "median"


def _as_config(models: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """Return one model or a tuple of them as a config names them, with the settings of any specs under `set`."""
    from foreloom.models.labels import Labelled
    from foreloom.models.registry import describe

    of_specs: dict[str, Any] = {}
    several, names = isinstance(models, tuple), []
    for each in models if several else [models]:
        label, model = (each.label, each.model) if isinstance(each, Labelled) else (None, each)
        name, own = describe(model) if isinstance(model, Spec) else (model, {})
        names.append(f"{label}={name}" if label else name)
        of_specs |= {f"{label or name}.{key}": value for key, value in own.items()}
    return {"model": names if several else names[0], "set": of_specs | settings}


def history_panel(rows: Rows, schema: Schema, *, warn: bool = False) -> Panel:
    """Return the panel of each series, and of any upper node, from its first observed target to its last."""
    ends = rows.extent(rows.observed)[1]
    panel = encode_nodes(rows, schema, ends, warn=warn)
    return panel.until(int(ends.max())) if schema.hierarchy else panel


def _check_history(history: Panel, schema: Schema, options: "Options") -> None:
    """Question bounds in the wrong units and a known table for other times, which would otherwise go unnoticed."""
    if not history.observed.any():
        return
    for option, bound, beyond in (("min", options.min, np.less), ("max", options.max, np.greater)):
        if bound is not None and (share := beyond(own_values(history), bound).mean()) > 0.5:
            template = "{share:.0%} of the target's values lie beyond `{option}={bound:g}`; check its units."
            warn(Notice("beyond-bound", template, share=share, option=option, bound=bound))
    for covariate, values in zip(schema.covariates, history.columns, strict=False):
        if not covariate.outside or covariate.categories is not None:
            continue
        if not (share := np.isfinite(values[history.observed]).mean()):
            raise DataError(
                "known-table-misses-history",
                "The known table has no {name!r} for any time of the history; check its dates.",
                name=covariate.name,
            )
        if share < 0.9 and not options.issued:
            template = "The known table has {name!r} for only {share:.0%} of the history."
            warn(Notice("known-table-sparse", template, name=covariate.name, share=share))
