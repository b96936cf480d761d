"""The verb `explain`."""

import time
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import Field

from foreloom.analysis.explain.influence import influence
from foreloom.analysis.explain.permutation import Effect, Importance, Shuffler
from foreloom.api.jobs.job import history_panel
from foreloom.api.model import Model
from foreloom.api.options.base import OutputPath, Seed
from foreloom.api.options.report import FigureOptions
from foreloom.api.options.table import TableOptions
from foreloom.api.results.explanation import ONLY_TFT, Explanation
from foreloom.core.errors import DataError, SettingError, listing
from foreloom.core.model import Context, Progress, Workspace
from foreloom.core.panel import Origins, Panel
from foreloom.core.plan import Plan, training_origins
from foreloom.core.storage import all_or_none
from foreloom.pipeline.forecaster import Forecaster
from foreloom.stats.intervals import separate_windows
from foreloom.stats.losses import aim
from foreloom.tables.rows.rows import Rows
from foreloom.tables.source import FrameKind
from foreloom.tables.write.files import write_table
from foreloom.tables.write.table_kinds import EXPLANATION

_ENOUGH_SEPARATE = 10
"""New rows are used by default if they hold this many independent windows, or as many as a refit would hold out."""
_TESTING_SECONDS, _REFIT_SHARE = 60.0, 0.6
"""The time for testing where no budget is given, and the most of a given one that a refit may take."""
_SHUFFLING_SHARE = 0.8
"""Of the time for testing. The rest goes to the influence of each lag."""
_SMALLEST_REFIT = 0.5
"""A refit needs this share of the values that the fit had, or it would explain some other model."""


class ExplainOptions(FigureOptions):
    rows: Literal["auto", "new", "refit", "all"] = "auto"
    windows: int | None = Field(None, ge=3, le=100_000)
    budget: float | None = Field(None, gt=0)
    seed: Seed = 0
    table: Literal["importance", "influence", "selection", "attention", "lags", "regimes"] = "importance"
    """Which goes to `out`."""
    out: Annotated[OutputPath | None, EXPLANATION] = None
    frame: FrameKind | None = None
    static_file: Any = None
    progress: Callable[[Progress], None] | None = None


class _Trial(NamedTuple):
    """A model, and windows to try it on."""

    rows: str
    forecaster: Forecaster
    origins: Origins
    note: str


def explain(model: Model, data: Any, **keywords: Any) -> Explanation:
    others = {*TableOptions.model_fields, "known_file"} - ExplainOptions.model_fields.keys()
    reading = {name: keywords.pop(name) for name in others & keywords.keys()}
    options = ExplainOptions(**keywords)
    options.check_paths(data, model._known_file(reading), model.path)
    members = [member for _, member in model.forecaster.model.members()]
    member = next((each for each in members if each.spec.innermost.has_attention), None)
    if member is None and options.table not in ("importance", "influence"):
        raise SettingError(ONLY_TFT)
    rows, schema = model._read(data, options.static_file, reading)
    panel = history_panel(rows, schema, warn=True)
    model._report_surprises(rows)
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
        notes.append(f"This explains the first of the model's {len(model.others) + 1} seeds.")
    if member:
        from foreloom.analysis.explain.tft import read_tft

        progress(Progress("reading the TFT's weights", 1.0))
        tft = read_tft(
            *member.sharing(workspace).unwrap(model.forecaster.cleaner.cleaned(panel)), importance.origins, rows
        )
        if len(members) > 1:
            notes.append(f"Selection and attention weights are those of the member {member.spec.label} alone.")
    kind = options.frame or rows.source.kind
    table = _table(importance.effects)
    result = Explanation(trial.rows, len(importance.origins), tuple(notes), table, shares, tft, rows, kind)
    with all_or_none():
        if options.out:
            write_table(result.tables[options.table], options.out)
        if options.figures:
            result.save_figures(options.figures, options.figure_format)
    return result


def _trial(model: Model, panel: Panel, rows: Rows, options: ExplainOptions, deadline: float | None) -> _Trial:
    """The most faithful way to get windows that the model has not learned from, unless the user names one."""
    forecaster, horizon, title = model.forecaster, model.task.horizon, rows.source.title
    if not len(every := training_origins(panel, horizon)):
        raise DataError(f"No series in {title} has two observed values to forecast one from; give more history.")
    if options.rows == "all":
        note = "Every row was open to testing. An input that the model has memorised looks important on rows it saw."
        return _Trial("all", forecaster, every, note)
    new = every[(panel.ticks_at(every) >= forecaster.seen_until) | (panel.identities[every.series] == 0)]
    whole = (count := int(panel.observed.sum())) >= _SMALLEST_REFIT * forecaster.seen_values
    last = rows.when(0, forecaster.seen_until)
    plenty = len(new) and (len(new) >= len(every) / 10 or separate_windows(panel, new, horizon) >= _ENOUGH_SEPARATE)
    if options.rows == "new" or (options.rows == "auto" and len(new) and (plenty or not whole)):
        if not len(new):
            raise DataError(
                f"The model has learned from all rows up to {last}, and {title} has none later; "
                "add newer rows, or use --rows refit."
            )
        return _Trial("new", forecaster, new, f"Tested on rows new to the model, which has seen those up to {last}.")
    if not whole:
        raise DataError(
            f"A held-out test needs a refit, but {title} has only {count:,} of the {forecaster.seen_values:,} values "
            "that the model learned from; give the whole history, or use --rows all if it never saw these rows."
        )
    plan = Plan(Plan.default(panel, horizon).train_end, refresh=False)
    seed = model.options.get("seed", 0)
    context = Context(plan, seed, model.device, deadline, progress=options.progress or Context.progress)
    why = "Too few rows are new to the model, so its" if options.rows == "auto" else "The model's"
    note = f"{why} settings were fitted again on the rows up to {rows.when(0, plan.train_end)} and tested on the rest."
    if deadline:
        note += " That fit had to keep to the budget, so it may be weaker than the model itself."
    refitted = Forecaster.fit(model.spec.paced(model.stated) if deadline else model.spec, panel, model.task, context)
    return _Trial("refit", refitted, plan.validation(panel, horizon), note)


def _table(effects: list[Effect]) -> pa.Table:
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


def _describe(importance: Importance, model: Model, panel: Panel, rows: Rows) -> list[str]:
    effects, origins, _ = importance
    ticks, series = panel.ticks_at(origins), len(np.unique(origins.series))
    first, last = (rows.when(origins.series[i], ticks[i]) for i in (ticks.argmin(), ticks.argmax()))
    notes = [
        f"Importance is the share by which the {aim(model.task)} loss rises when an input is shuffled, over "
        f"{len(origins):,} windows{f' of {series:,} series' * (series > 1)} with cutoffs from {first} to {last}."
    ]
    if np.isnan(effects[0].low):
        notes.append("These windows overlap too much to tell an effect from chance; give more rows.")
    elif named := [each.inputs[0].name for each in effects if each.verdict == "important"]:
        notes.append(f"The forecasts depend on {listing(named, 6)}.")
    else:
        notes.append("No input clearly matters to these forecasts.")
    if grouped := sum(len(each.inputs) for each in effects if len(each.inputs) > 1):
        notes.append(f"{grouped:,} inputs share the figure of a group, for lack of time; raise --budget to part them.")
    return notes
