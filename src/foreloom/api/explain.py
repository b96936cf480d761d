"""The verb `explain`, and its result."""

import os
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from foreloom.analysis.explain.influence import Influence, influence
from foreloom.analysis.explain.permutation import Effect, Importance, Shuffler
from foreloom.api.jobs.fitted_model import FittedModel
from foreloom.api.jobs.job import history_panel
from foreloom.api.options.fitted import ExplainOptions
from foreloom.core.arrays import Floats
from foreloom.core.errors import DataError, SettingError, listing
from foreloom.core.model import Context, Progress, Workspace
from foreloom.core.notice import Notice
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import Plan, training_origins
from foreloom.core.storage import all_or_none
from foreloom.pipeline.forecaster import Forecaster
from foreloom.report.charts.chart import Chart, save_charts
from foreloom.report.charts.explanation import influence_chart
from foreloom.report.pages.explanation import attention_notes, explanation_charts, step_name
from foreloom.report.text import printable
from foreloom.stats.intervals import effective_windows
from foreloom.stats.losses import aim
from foreloom.tables.rows.rows import Rows
from foreloom.tables.source import FrameKind
from foreloom.tables.write.files import write_table
from foreloom.tables.write.results import to_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from foreloom.analysis.explain.tft import TFTSummary

_ONLY_TFT = Notice("only-tft", "Only a TFT has selection and attention weights; fit `model=tft`.")
_ENOUGH_SEPARATE = 10
"""New rows are used by default if they hold this many independent windows, or as many as a refit would hold out."""
_TESTING_SECONDS, _REFIT_SHARE = 60.0, 0.6
"""The time for testing where no budget is given, and the most of a given one that a refit may take."""
_SHUFFLING_SHARE = 0.8
"""The share of the time for testing that shuffling gets. The rest goes to the influence of each lag."""
_SMALLEST_REFIT = 0.5
"""A refit needs this share of the values that the fit had, or it would explain some other model."""


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What a model's forecasts depend on. Tables are frames of the kind given, and weights are None without a TFT."""

    rows: str
    """The rows on which the model was tested: "new", "refit" or "all"."""
    windows: int
    """The number of windows that were tested."""
    _notes: tuple[str, ...]
    _importance: pa.Table
    _influence: Influence
    _tft: "TFTSummary | None"
    _source: Rows
    _frame: FrameKind

    def __repr__(self) -> str:
        table = to_frame(self._importance, "pandas")
        table["input"] = table["input"].map(printable)
        return "\n".join([*self.notes, table.to_string(index=False, max_rows=40, float_format="{:.4f}".format)])

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """The sentences that say how the figures were measured and what they show."""
        notes = self._notes
        if self.period:
            template = "The model carries a cycle of {period} steps from the target's past into its forecasts."
            notes += (Notice("cycle", template, period=self.period),)
        return notes if self._tft is None else (*notes, *attention_notes(self._tft, self._source))

    @property
    def tables(self) -> dict[str, pa.Table]:
        """Each table that this model has, in Arrow, under its name in the option `table`."""
        influence = {"lag": np.arange(1, len(self._influence.by_lag) + 1), "influence": self._influence.by_lag}
        tables = {"importance": self._importance, "influence": pa.table(influence)}
        if tft := self._tft:
            horizon, positions = tft.attention.shape
            steps, places = np.indices(tft.attention.shape).reshape(2, -1) + 1
            attention = {"step": steps, "position": places - positions + horizon, "weight": tft.attention.ravel()}
            tables |= {"selection": tft.selection, "attention": pa.table(attention)}
            tables |= {"lags": tft.lags, "regimes": tft.regimes}
        return tables

    @cached_property
    def importance(self) -> Any:
        """A frame of the share by which shuffling each input raises the loss, with a 95% interval and a verdict."""
        return to_frame(self._importance, self._frame)

    @cached_property
    def influence(self) -> Any:
        """A frame of the share of a change in the target that passes into a forecast, for each lag in steps."""
        return to_frame(self.tables["influence"], self._frame)

    @property
    def period(self) -> int | None:
        """The length of the cycle that the model carries from the target's past into its forecasts, if there is one."""
        return self._influence.period

    @cached_property
    def selection(self) -> Any:
        """A frame of the mean and percentiles of each input's static, past and future selection weight."""
        return self._tft and to_frame(self._tft.selection, self._frame)

    @property
    def attention(self) -> Floats | None:
        """The mean attention that each forecast step pays to each position, of shape (horizon, look-back + horizon)."""
        return self._tft.attention if self._tft else None

    @cached_property
    def lags(self) -> Any:
        """A frame of the mean and percentiles of the attention paid to each lag, in steps before the row forecast."""
        return self._tft and to_frame(self._tft.lags, self._frame)

    @cached_property
    def regimes(self) -> Any:
        """A frame of how far each window's attention is from its series' usual, over the largest series' history."""
        return self._tft and to_frame(self._tft.regimes, self._frame)

    def plot(self) -> "Figure":
        """Draw the most important inputs, with their intervals."""
        return self._charts["importance"].figure()

    def plot_influence(self) -> "Figure":
        """Draw the influence of each lag of the target."""
        return influence_chart(*self._influence, step_name(self._source)).figure()

    def plot_selection(self) -> "Figure":
        """Draw a TFT's selection weights."""
        return self._of_tft("selection")

    def plot_attention(self) -> "Figure":
        """Draw a TFT's mean attention from each forecast step to each position."""
        return self._of_tft("attention")

    def plot_lags(self) -> "Figure":
        """Draw a TFT's attention by lag."""
        return self._of_tft("lags")

    def plot_regimes(self) -> "Figure":
        """Draw each traced series, above the distance of its attention from the usual."""
        return self._of_tft("regimes")

    def save_figures(self, folder: str | os.PathLike[str], format: str = "png") -> list[Path]:
        """Write each figure into a folder, which is made if it is not there."""
        return save_charts(self._charts.values(), folder, format)

    def _of_tft(self, name: str) -> "Figure":
        if self._tft is None:
            raise SettingError(_ONLY_TFT)
        return self._charts[name].figure()

    @cached_property
    def _charts(self) -> dict[str, Chart]:
        return explanation_charts(self._importance, self._influence, self._tft, self._source)


class _Trial(NamedTuple):
    """A model, and windows to try it on."""

    rows: str
    forecaster: Forecaster
    origins: Origins
    note: str


def explain(model: FittedModel, data: Any, options: ExplainOptions) -> Explanation:
    """Shuffle each input and nudge each lag on held-out windows, and read the weights of any TFT in the model."""
    members = [member for _, member in model.forecaster.model.members()]
    member = next((each for each in members if each.spec.innermost.has_attention), None)
    if member is None and options.table not in ("importance", "influence"):
        raise SettingError(_ONLY_TFT)
    rows, schema = model.reader.read(data, options)
    panel = history_panel(rows, schema.replace(hierarchy=None), warn=True)  # Each series is explained by itself.
    model.reader.warn_of_changes(rows)
    started, budget = time.monotonic(), options.budget
    trial = _trial(model, panel, rows, options, budget and started + _REFIT_SHARE * budget)
    seconds = _TESTING_SECONDS if budget is None else max(started + budget - time.monotonic(), 0.0)

    workspace, task, progress = Workspace(), model.task, options.progress or Context.progress
    lookback = max(getattr(each.spec.innermost, "lookback", None) or 0 for each in members)
    tried, deadline = trial.forecaster.for_probing(workspace), time.monotonic() + _SHUFFLING_SHARE * seconds
    shuffler = Shuffler(tried, task, panel, trial.origins, lookback, options.seed)
    importance = shuffler.run(options.windows, deadline, progress)
    progress(Progress("nudging earlier values", 1.0))
    deadline = time.monotonic() + (1 - _SHUFFLING_SHARE) * seconds
    saved = model.forecaster.for_probing(workspace)
    shares = influence(saved, task, panel, importance.origins, lookback, deadline, importance.pace)
    notes, tft = [trial.note, *_describe(importance, model, panel, rows)], None
    if model.others:
        notes.append(
            Notice("first-seed", "This explains the first of the model's {seeds} seeds.", seeds=len(model.forecasters))
        )
    if member:
        from foreloom.analysis.explain.tft import summarise_tft

        progress(Progress("reading the TFT's weights", 1.0))
        tft = summarise_tft(
            *member.sharing(workspace).unwrap(model.forecaster.cleaner.cleaned(panel)), importance.origins, rows
        )
        if len(members) > 1:
            notes.append(
                Notice(
                    "one-member",
                    "Selection and attention weights are those of the member {label} alone.",
                    label=member.spec.label,
                )
            )
    kind = options.frame or rows.source.kind
    table = _table(importance.effects)
    result = Explanation(trial.rows, len(importance.origins), tuple(notes), table, shares, tft, rows, kind)
    with all_or_none():
        if options.out:
            write_table(result.tables[options.table], options.out)
        if options.figures:
            result.save_figures(options.figures, options.figure_format)
    return result


def _trial(model: FittedModel, panel: Panel, rows: Rows, options: ExplainOptions, deadline: float | None) -> _Trial:
    """Return windows that the model has not learned from, got in the most faithful way unless the user names one."""
    forecaster, horizon, title = model.forecaster, model.task.horizon, rows.source.title
    if not len(every := training_origins(panel, horizon)):
        raise DataError(
            "too-short",
            "No series in {title} has two observed values to forecast one from; give more history.",
            title=title,
        )
    if options.rows == "all":
        template = (
            "Every row was open to testing. An input that the model has memorised looks important on rows it saw."
        )
        return _Trial("all", forecaster, every, Notice("tested-on-all", template))
    new = every[(panel.ticks_at(every) >= forecaster.seen_until) | (panel.identities[every.series] == 0)]
    whole = (count := int(panel.observed.sum())) >= _SMALLEST_REFIT * forecaster.seen_values
    last = rows.when(0, forecaster.seen_until)
    plenty = len(new) and (len(new) >= len(every) / 10 or effective_windows(panel, new, horizon) >= _ENOUGH_SEPARATE)
    if options.rows == "new" or (options.rows == "auto" and len(new) and (plenty or not whole)):
        if not len(new):
            raise DataError(
                "no-new-rows",
                "The model has learned from all rows up to {last}, and {title} has none later; "
                "add newer rows, or use `rows=refit`.",
                last=last,
                title=title,
            )
        template = "Tested on rows new to the model, which has seen those up to {last}."
        return _Trial("new", forecaster, new, Notice("tested-on-new", template, last=last))
    if not whole:
        raise DataError(
            "too-little-to-refit",
            "A held-out test needs a refit, but {title} has only {count:,} of the {seen:,} values that the model "
            "learned from; give the whole history, or use `rows=all` if it never saw these rows.",
            title=title,
            count=count,
            seen=forecaster.seen_values,
        )
    plan = Plan(Plan.default(panel, horizon).train_end, refresh=False)
    seed = model.options.get("seed", 0)
    context = Context(plan, seed, model.device, deadline, progress=options.progress or Context.progress)
    why = "Too few rows are new to the model, so its" if options.rows == "auto" else "The model's"
    template = "{why} settings were fitted again on the rows up to {last} and tested on the rest."
    if deadline:
        template += " That fit had to keep to the budget, so it may be weaker than the model itself."
    note = Notice("tested-on-refit", template, why=why, last=rows.when(0, plan.train_end))
    refitted = Forecaster.fit(model.spec.paced(model.stated) if deadline else model.spec, panel, model.task, context)
    return _Trial("refit", refitted, plan.validation(panel, horizon), note)


def _table(effects: list[Effect]) -> pa.Table:
    """Return the table of importance, in which the inputs of a group share one figure."""
    lines = [(each, effect) for effect in effects for each in effect.inputs]
    columns = {
        "input": [each.name for each, _ in lines],
        "role": [each.role for each, _ in lines],
        "importance": [effect.rise for _, effect in lines],
        "low": pa.array([effect.low for _, effect in lines], pa.float64(), from_pandas=True),
        "high": pa.array([effect.high for _, effect in lines], pa.float64(), from_pandas=True),
        "verdict": [effect.verdict for _, effect in lines],
        "group": [len(effect.inputs) for _, effect in lines],
    }
    return pa.table(columns)


def _describe(importance: Importance, model: FittedModel, panel: Panel, rows: Rows) -> list[str]:
    """Return the notes on how importance was measured, and on what it shows."""
    effects, origins, _ = importance
    ticks, series = panel.ticks_at(origins), len(np.unique(origins.series))
    first, last = (rows.when(origins.series[i], ticks[i]) for i in (ticks.argmin(), ticks.argmax()))
    notes: list[str] = [
        Notice(
            "importance",
            "Importance is the share by which the {loss} loss rises when an input is shuffled, over {windows:,} "
            "windows{series} with cutoffs from {first} to {last}.",
            loss=aim(model.task),
            windows=len(origins),
            series=f" of {series:,} series" if series > 1 else "",
            first=first,
            last=last,
        )
    ]
    if np.isnan(effects[0].low):
        notes.append(
            Notice("windows-overlap", "These windows overlap too much to tell an effect from chance; give more rows.")
        )
    elif named := [each.inputs[0].name for each in effects if each.verdict == "important"]:
        notes.append(Notice("important-inputs", "The forecasts depend on {names}.", names=listing(named, 6)))
    else:
        notes.append(Notice("no-important-input", "No input clearly matters to these forecasts."))
    if grouped := sum(len(each.inputs) for each in effects if len(each.inputs) > 1):
        template = "{count:,} inputs share the figure of a group, for lack of time; raise `budget` to part them."
        notes.append(Notice("inputs-grouped", template, count=grouped))
    return notes
