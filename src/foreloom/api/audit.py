"""The verb `audit`: how much a whole-series decomposition flatters a model, and whether a column leaks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from foreloom.analysis.leaks.giveaways import Giveaway, find_giveaways
from foreloom.api.backtest import run_backtest, with_baselines, write_outputs
from foreloom.api.jobs.cutoffs import choose_cutoffs
from foreloom.api.jobs.job import Job, history_panel
from foreloom.api.options.task import BacktestOptions
from foreloom.api.results.backtest import Backtest
from foreloom.core.errors import SettingError
from foreloom.core.model import Spec
from foreloom.models.registry import configure
from foreloom.pipeline.cleaning import Cleaner
from foreloom.report.evidence import Evidence
from foreloom.report.evidenced import Evidenced
from foreloom.report.page import Fact, Report, Summary
from foreloom.report.sections import leaderboard
from foreloom.report.text import percent, printable
from foreloom.report.verdict import gain_in_words
from foreloom.tables.panel.leaks import LeakCheck

_MODEL = "ceemdan-ridge"


@dataclass(frozen=True, eq=False, repr=False)
class ModelAudit(Evidenced):
    scores: Any
    """A backtest's scores: the model with causal and with whole-series components, without any, and the baselines."""
    flattery: float | None
    """The share by which whole-series components lower the RMSE; None for a model without a prefix."""
    giveaways: list[Giveaway]
    """Columns that give the target away, each with the reason. Some may have been left out of the forecast for it."""
    findings: list[str]
    """All of it in words."""
    notes: list[str]
    _backtest: Backtest
    _sees_future: bool

    @property
    def forecasts(self) -> Any:
        """Those behind `scores`, as a backtest gives them. The whole-series rows have seen the future."""
        return self._backtest.forecasts

    @property
    def leaks(self) -> bool:
        """Whether any column gives the target away. Whole-series components never reach a forecast."""
        return bool(self.giveaways)

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.findings))

    def report(self) -> Report:
        """The page. Its headline figures and diagnoses are those of the causal form."""
        return self._backtest.page(self._answer(), "audit", self._evidence)

    @cached_property
    def _evidence(self) -> Evidence:
        return replace(self._backtest._evidence, subject=self._backtest.labels[0])

    def _answer(self) -> Summary:
        evidence, (gains, gain) = self._evidence, gain_in_words(self._evidence)
        headline = "No leak was found in a forecast with these options."
        if self._sees_future:
            headline = "A forecast with these options would see the future."
        elif self.leaks:
            headline = "The table has columns that hold the future, and a forecast with these options leaves them out."
        facts = [Fact("Leaking columns", str(len(self.giveaways)), "that give the target away")]
        if self.flattery is not None:
            facts.append(Fact("Flattery", percent(self.flattery), "off the RMSE, from decomposing the whole series"))
        table = leaderboard(evidence, self._backtest._overall)
        answer = [headline, *self.findings, *gains]
        return Summary("Leak audit", evidence.timeline.subject, answer, [*facts, *gain], self.diagnoses, table)


def audit(subject: Any, data: Any = None, /, **options: Any) -> Any:
    """Look for leaks from the future.

    `audit(function, data)` checks feature code, from an array or frame to one of the same length. It changes the
    data after several cutoffs and reports which output columns moved before them, and how far back. `time` and
    `id` name columns that order the rows and must not be changed.

    `audit(data, horizon=1, model="ceemdan-ridge", ...)` takes the keywords of `backtest`. It scores the model with
    causal components, with whole-series ones and with none, and checks the input columns. `report` and
    `figures` write the page and its figures.
    """
    if callable(subject):
        from foreloom.api.feature_audit import audit_features

        return audit_features(subject, options.pop("data", data), **options)
    if data is not None:
        raise SettingError("audit takes a function and its data, or a table and keywords; pass the function first.")
    return _audit_model(subject, options)


def _audit_model(data: Any, keywords: dict[str, Any]) -> ModelAudit:
    options = BacktestOptions.gather(keywords, data)
    if "models" not in options.model_fields_set:
        options = options.replace(models="ridge" if options.regression else _MODEL)
    if len(options.models) > 1 or options.out:
        raise SettingError("audit takes one --model and writes no forecasts; use backtest for those.")
    spec, *baselines = configure(with_baselines(options.models, options.regression), options.set)
    job = Job.read(data, options)
    rows, cutoffs = job.rows, choose_cutoffs(job)
    schema = job.schema()
    panel = history_panel(rows, schema)
    task = job.task(schema, panel)
    # A row of an issued column holds its last issue, which no forecast read. A regression is meant to read the
    # same row, so only a formula for its target is suspect.
    issued = {task.columns[i].name for i in panel.issues}
    giveaways = [
        each
        for each in find_giveaways(panel, task)
        if each.column not in issued and (not task.regression or "formula" in each.reason)
    ]
    doubts = dict(rows.cells.doubts)
    planned = [each.name for each in schema.planned if each.categories is None and each.name not in doubts]
    if not task.regression:
        untold = [name for name in planned if name not in {each.column for each in giveaways}]
        later = LeakCheck(rows, rows.ticks <= rows.ends[rows.series]).find(untold)
        giveaways += [Giveaway(name, f"it {reason}") for name, reason in later.items()]
    giveaways = [each for each in giveaways if each.column not in doubts]
    fix = "leave it out" if task.regression else "name it with --past"

    models: dict[str, Spec] = {spec.label: spec}
    if whole := spec.with_whole_series(Cleaner.of(panel, task).cleaned(panel)):
        models = {
            f"{spec.label} (causal)": spec,
            f"{spec.label} (whole series)": whole,
            spec.innermost.label: spec.innermost,
        }
    models |= {baseline.label: baseline for baseline in baselines}
    backtest = run_backtest(job, list(models.values()), cutoffs, list(models))
    flattery, findings = _compare(backtest) if whole else (None, [])
    findings += [
        f"The known column {name!r} gives the target away: {reason}. Unless its values really are available before "
        f"the forecast is made, {fix}."
        for name, reason in giveaways
    ]
    if not giveaways:
        findings.append(
            "No known column was found to give the target away."
            if schema.named("known")
            else "No column is named as known."
        )
    findings += [
        f"The issued column {name!r} is read as of each cutoff, and was not tested." for name in sorted(issued)
    ]
    used = {each.name for each in schema.covariates}
    for name, doubt in doubts.items():
        fate = "It is used, as it was named; leave it out" if name in used else "A forecast leaves it out"
        findings.append(f"The column {name!r} holds the future: it {doubt.fields['reason']}. {fate}.")
    sees_future = bool(giveaways) or not used.isdisjoint(doubts)
    giveaways += [Giveaway(name, f"it {doubt.fields['reason']}") for name, doubt in doubts.items()]
    result = ModelAudit(backtest.scores, flattery, giveaways, findings, backtest.notes, backtest, sees_future)
    write_outputs(backtest, options, result.report)
    return result


def _compare(backtest: Backtest) -> tuple[float, list[str]]:
    causal, whole, plain, *_ = backtest.score_table()["rmse"].to_pylist()

    def against(rmse: float, reference: float) -> str:
        if not reference or abs(change := rmse / reference - 1) < 0.0005:
            return "level with" if reference or not rmse else "above"
        return f"{abs(change):.1%} {'below' if change < 0 else 'above'}"

    return 1 - whole / causal if causal else 0.0, [
        f"Decomposing the whole series first gives an RMSE of {whole:.4g}, {against(whole, causal)} the {causal:.4g} "
        "of the causal form. No real forecast can have that figure, as its inputs hold later values.",
        f"The causal form is {against(causal, plain)} the {plain:.4g} of {backtest.labels[2]} without decomposition.",
    ]
