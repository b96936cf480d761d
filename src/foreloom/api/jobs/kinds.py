"""The two kinds of task, and all that the verbs do differently for each."""

from collections.abc import Collection
from typing import Any

from foreloom.analysis.leaks.giveaways import Giveaway
from foreloom.api.jobs.request import Request, forecast_requests, regression_requests
from foreloom.api.options.fitted import RequestOptions
from foreloom.core.errors import SettingError, warn
from foreloom.core.model import Spec
from foreloom.core.notice import Notice
from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.report.pages.provenance import panel_read
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.durations import in_steps
from foreloom.tables.panel.leaks import LeakCheck
from foreloom.tables.rows.history import to_history
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema


def later_values(cause: str) -> Notice:
    """Return the reason of a giveaway whose column was worked out from later targets."""
    return Notice("later-values", "it {cause}", cause=cause)


class Forecasting:
    """A task that forecasts the steps after each series' last observed target."""

    regression = False
    """The value of `Task.regression` for this kind."""
    actual_inputs = "Actual future values were used for the known column(s)"
    """How a backtest introduces the columns that it read as they turned out."""
    leak_remedy: str = Notice("name-as-past", "name it with `past`")
    """What to do about a known column that gives the target away."""

    def describe(self, task: Task, calendar: Calendar) -> str:
        """Return a few words on what a model of this task gives."""
        return f"{task.delivered} steps of {calendar.describe()}"

    def horizon_steps(self, horizon: int | str, calendar: Calendar) -> int:
        """Return the number of steps that are delivered for the option `horizon`."""
        return in_steps(horizon, calendar, "horizon")

    def horizon_option(self, task: Task) -> int:
        """Return the option `horizon` that gives this task."""
        return task.delivered

    def adapted(self, spec: Spec) -> Spec:
        """Return a model as this kind of task fits it, or refuse one that cannot serve."""
        return spec

    def refuse_options(self, given: Collection[str]) -> None:
        """Refuse those options of a request that mean nothing to a fitted model. A forecast takes them all."""

    def require_future_steps(self) -> None:
        """Refuse to list the steps to come if there are none. A forecast has them."""

    def history(self, rows: Rows) -> Rows:
        """Return the rows that a model can learn from, among those that were read for a request."""
        return rows.as_read

    def requests(
        self, rows: Rows, schema: Schema, future: Any, options: RequestOptions, horizon: int, gap: int
    ) -> list[Request]:
        """Return a request for each scenario, for a model that is fitted for this `horizon` and `gap` in steps."""
        return forecast_requests(rows, schema, future, options, horizon, gap)

    def warn_if_in_sample(self, rows: Rows) -> None:
        """Warn if a request would be for the rows that the model learns from. A forecast never is."""

    def inputs_read(self, request: Request, schema: Schema) -> Panel:
        """Return the panel of every input that the table holds for a request."""
        return panel_read(request.rows.as_read, schema)

    def leaks(self, found: list[Giveaway], rows: Rows, schema: Schema) -> list[Giveaway]:
        """Return the known columns that leak: those `found` to give the target away, and those written afterwards."""
        settled = {*dict(rows.cells.doubts), *(each.column for each in found)}
        untested = [each.name for each in schema.planned if each.categories is None and each.name not in settled]
        later = LeakCheck(rows, rows.ticks <= rows.ends[rows.series]).find(untested)
        return [*found, *(Giveaway(name, later_values(reason)) for name, reason in later.items())]


class Regression:
    """A task that estimates each row's target from that row's other columns. `Forecasting` describes each member."""

    regression = True
    actual_inputs = "Each row's own values were used for"
    leak_remedy = "leave it out"

    def describe(self, task: Task, calendar: Calendar) -> str:
        return "regression"

    def horizon_steps(self, horizon: int | str, calendar: Calendar) -> int:
        return 1

    def horizon_option(self, task: Task) -> int:
        return 0

    def adapted(self, spec: Spec) -> Spec:
        return spec.for_regression()

    def refuse_options(self, given: Collection[str]) -> None:
        if given:
            raise SettingError(
                "regression-option",
                "The model was fitted with `horizon=0`, so it takes no {option}; leave that out.",
                option=min(given),
            )

    def require_future_steps(self) -> None:
        raise SettingError(
            "regression-future",
            "A model fitted with `horizon=0` has no future steps; give predict the rows to estimate.",
        )

    def history(self, rows: Rows) -> Rows:
        return to_history(rows)

    def requests(
        self, rows: Rows, schema: Schema, future: Any, options: RequestOptions, horizon: int, gap: int
    ) -> list[Request]:
        return regression_requests(rows, schema, future)

    def warn_if_in_sample(self, rows: Rows) -> None:
        if rows.observed.all():
            template = (
                "No row lacks its target, so the model estimates those that it learned from; backtest scores it fairly."
            )
            warn(Notice("in-sample", template))

    def inputs_read(self, request: Request, schema: Schema) -> Panel:
        return request.panel

    def leaks(self, found: list[Giveaway], rows: Rows, schema: Schema) -> list[Giveaway]:
        """A regression is meant to read the target's own row, so only a formula for the target is suspect."""
        return [each for each in found if each.kind == "formula"]


TaskKind = Forecasting | Regression


def task_kind(regression: bool) -> TaskKind:
    """Return the kind of task that some options or a saved task name."""
    return Regression() if regression else Forecasting()
