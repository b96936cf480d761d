"""The pages of a backtest and of an audit, which differ only in their summaries."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from foreloom.report.backtest_scores import BacktestScores
from foreloom.report.diagnosis import diagnose
from foreloom.report.evidence import Evidence
from foreloom.report.page import Fact, Notes, Report, Section, Summary
from foreloom.report.pages.provenance import Provenance, settings_block
from foreloom.report.sections import evidence_sections, leaderboard, levels_table, sideways
from foreloom.report.text import counted, percent
from foreloom.report.verdict import gain_in_words, performance_in_words

_STEPS = "These are the scores of the totals. The rest of the page is about the single steps that they add up."


def backtest_summary(scores: BacktestScores) -> Summary:
    """Return the head of a backtest's page: which model is best, by how much, and how far to trust it."""
    evidence, lead = scores.evidence, scores.evidence.lead
    better = [each for each in evidence.baselines if evidence.compared.gain(lead, each) <= 0]
    if not evidence.learned:
        headline = f"{lead} is the best of the baselines."
    elif better:
        headline = f"No model beat the baseline {better[0]}."
    else:
        headline = f"{lead} is the best of the {len(scores.labels)} models tested, baselines included."
    lines, facts = performance_in_words(evidence)
    if scores.results.sums and (verdicts := scores.comparisons.sentences()):
        lines.append(f"For the totals, {verdicts[0]}")
    cutoffs = counted(len(np.unique(scores.results.cutoffs)), "cutoff")
    facts.insert(0, Fact("Closest model" if better else "Best model", lead, f"over {cutoffs}"))
    table = leaderboard(evidence, scores.of_steps)
    return Summary("Backtest", evidence.timeline.subject, [headline, *lines], facts, diagnose(evidence), table)


def audit_summary(
    evidence: Evidence,
    scores: pa.Table,
    findings: Sequence[str],
    *,
    leaking_columns: int,
    sees_future: bool,
    flattery: float | None,
) -> Summary:
    """Return whether a forecast would see the future, with the findings and the causal model's gain."""
    if sees_future:
        headline = "A forecast with these options would see the future."
    elif leaking_columns:
        headline = "The table has columns that hold the future, and a forecast with these options leaves them out."
    else:
        headline = "No leak was found in a forecast with these options."
    facts = [Fact("Leaking columns", str(leaking_columns), "that give the target away")]
    if flattery is not None:
        facts.append(Fact("Flattery", percent(flattery), "off the RMSE, from decomposing the whole series"))
    lines, gain = gain_in_words(evidence)
    answer, table = [headline, *findings, *lines], leaderboard(evidence, scores)
    return Summary("Leak audit", evidence.timeline.subject, answer, [*facts, *gain], diagnose(evidence), table)


def backtest_sections(scores: BacktestScores, evidence: Evidence) -> list[Section]:
    """Return the sections on the scores and the errors. The `evidence` says which model they are about."""
    steps = evidence_sections(evidence, scores.of_steps)
    if scores.by_level:
        steps.insert(1, Section("Levels", [levels_table(scores.by_level, evidence.lead)]))
    if not scores.results.sums:
        return steps
    totals = sideways("", scores.overall, folded=False, note=_STEPS)
    return [Section("Totals", [Notes(scores.comparisons.sentences()), totals]), *steps]


def backtest_page(summary: Summary, scores: BacktestScores, evidence: Evidence, provenance: Provenance) -> Report:
    """Return the page of a backtest under this summary."""
    chosen = [
        settings_block(f"What the fit of {label} chose", fit.settings)
        for label, fit in evidence.fits.items()
        if fit.settings
    ]
    sections = [*backtest_sections(scores, evidence), provenance.fit_section(scores.results.task.clean)]
    return provenance.report(summary, sections, chosen)
