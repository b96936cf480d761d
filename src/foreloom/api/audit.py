"""The verb `audit`: how much a whole-series decomposition flatters a model, and whether a column leaks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack, overload

from foreloom.analysis.leaks.giveaways import Giveaway, find_giveaways
from foreloom.api.backtest import write_outputs
from foreloom.api.jobs.backtest_job import BacktestJob, with_baselines
from foreloom.api.jobs.cutoffs import choose_cutoffs
from foreloom.api.jobs.job import Job, history_panel
from foreloom.api.jobs.kinds import later_values, task_kind
from foreloom.api.options.base import documented
from foreloom.api.options.inspection import FeatureAuditOptions
from foreloom.api.options.keywords import AuditKeywords, FeatureAuditKeywords
from foreloom.api.options.task import AuditOptions
from foreloom.core.errors import SettingError
from foreloom.core.model import Spec
from foreloom.core.notice import Notice
from foreloom.models.registry import configure
from foreloom.pipeline.steps.cleaning import Cleaner
from foreloom.report.backtest_scores import BacktestScores
from foreloom.report.evidence import Evidence
from foreloom.report.evidenced import Evidenced
from foreloom.report.page import Report, Summary
from foreloom.report.pages.backtest import audit_summary, backtest_page
from foreloom.report.text import printable
from foreloom.tables.write.results import to_frame

if TYPE_CHECKING:
    from foreloom.api.feature_audit import FeatureAudit


@dataclass(frozen=True, eq=False, repr=False)
class ModelAudit(Evidenced):
    """What the audit of a table and a model found."""

    scores: Any
    """A frame that scores the baselines, and the model with causal components, whole-series ones and none."""
    flattery: float | None
    """The share by which whole-series components lower the RMSE, or None for a model without a prefix."""
    giveaways: list[Giveaway]
    """The columns that give the target away, each with the reason. A forecast may have left some out for it."""
    findings: list[str]
    """All that was found, in sentences."""
    notes: list[str]
    """The lines that say how the table was understood and how the fits went."""
    _scores: BacktestScores
    _job: BacktestJob
    _sees_future: bool

    @cached_property
    def forecasts(self) -> Any:
        """The forecasts behind `scores`, as a backtest gives them. The whole-series rows have seen the future."""
        return to_frame(self._scores.forecast_table(self._job.options.seed), self._job.frame)

    @property
    def leaks(self) -> bool:
        """Whether any column gives the target away. Whole-series components never reach a forecast."""
        return bool(self.giveaways)

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.findings))

    def report(self) -> Report:
        """Return the page. Its headline figures and diagnoses are those of the causal form."""
        return backtest_page(self._answer(), self._scores, self._evidence, self._job.provenance("audit", self.notes))

    @cached_property
    def _evidence(self) -> Evidence:
        return self._scores.evidence.about_first()

    def _answer(self) -> Summary:
        return audit_summary(
            self._evidence,
            self._scores.of_steps,
            self.findings,
            leaking_columns=len(self.giveaways),
            sees_future=self._sees_future,
            flattery=self.flattery,
        )


@overload
def audit(subject: Callable[[Any], Any], /, data: Any, **options: Unpack[FeatureAuditKeywords]) -> "FeatureAudit": ...
@overload
def audit(subject: Any, /, **options: Unpack[AuditKeywords]) -> ModelAudit: ...
@documented(AuditOptions)
def audit(subject: Any, /, data: Any = None, **options: Any) -> Any:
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

        return audit_features(subject, data, FeatureAuditOptions.gather(options))
    if data is not None:
        raise SettingError(
            "audit-arguments", "audit takes a function and its data, or a table and keywords; pass the function first."
        )
    return _audit_model(subject, AuditOptions.gather(options, subject))


def _audit_model(data: Any, options: AuditOptions) -> ModelAudit:
    spec, *baselines = configure(with_baselines(options.models, task_kind(options.regression)), options.set)
    table = Job.read(data, options)
    rows, cutoffs, schema = table.rows, choose_cutoffs(table), table.schema()
    panel = history_panel(rows, schema)
    task = table.task(schema, panel)
    # A row of an issued column holds its last issue, which no forecast read.
    issued, doubts = {task.columns[i].name for i in panel.issues}, dict(rows.cells.doubts)
    found = [each for each in find_giveaways(panel, task) if each.column not in issued]
    giveaways = [each for each in table.kind.leaks(found, rows, schema) if each.column not in doubts]

    models: dict[str, Spec] = {spec.label: spec}
    if whole := spec.with_whole_series(Cleaner.of(panel, task).cleaned(panel)):
        models = {
            f"{spec.label} (causal)": spec,
            f"{spec.label} (whole series)": whole,
            spec.innermost.label: spec.innermost,
        }
    models |= {baseline.label: baseline for baseline in baselines}
    job = BacktestJob(rows, options, models=models)
    scores, notes = job.run(cutoffs)
    flattery, findings = _compare(scores) if whole else (None, [])
    findings += [
        Notice(
            "giveaway",
            "The known column {name!r} gives the target away: {reason}. Unless its values really are available "
            "before the forecast is made, {remedy}.",
            name=each.column,
            reason=each.reason,
            remedy=job.kind.leak_remedy,
        )
        for each in giveaways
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
    sees_future = bool(giveaways) or not used.isdisjoint(doubts)
    for name, doubt in doubts.items():
        fate = "It is used, as it was named; leave it out" if name in used else "A forecast leaves it out"
        giveaways.append(Giveaway(name, reason := later_values(doubt.fields["reason"])))
        template = "The column {name!r} holds the future: {reason}. {fate}."
        findings.append(Notice("holds-future", template, name=name, reason=reason, fate=fate))
    frame = to_frame(scores.overall, job.frame)
    result = ModelAudit(frame, flattery, giveaways, findings, notes, scores, job, sees_future)
    write_outputs(job, scores, notes, result.report)
    return result


def _compare(scores: BacktestScores) -> tuple[float, list[str]]:
    """Return the share by which whole-series components lower the RMSE, and the comparison in sentences."""
    causal, whole, plain, *_ = scores.overall["rmse"].to_pylist()

    def against(rmse: float, reference: float) -> str:
        if not reference or abs(change := rmse / reference - 1) < 0.0005:
            return "level with" if reference or not rmse else "above"
        return f"{abs(change):.1%} {'below' if change < 0 else 'above'}"

    return 1 - whole / causal if causal else 0.0, [
        f"Decomposing the whole series first gives an RMSE of {whole:.4g}, {against(whole, causal)} the {causal:.4g} "
        "of the causal form. No real forecast can have that figure, as its inputs hold later values.",
        f"The causal form is {against(causal, plain)} the {plain:.4g} of {scores.labels[2]} without decomposition.",
    ]
