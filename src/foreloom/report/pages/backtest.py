"""The page of a backtest, which an audit's page is built on too."""

import numpy as np

from foreloom.report.backtest_scores import BacktestScores
from foreloom.report.diagnosis import diagnose
from foreloom.report.evidence import Evidence
from foreloom.report.page import Fact, Notes, Report, Section, Summary
from foreloom.report.pages.provenance import Provenance, settings_block
from foreloom.report.sections import evidence_sections, leaderboard, sideways
from foreloom.report.text import counted
from foreloom.report.verdict import performance_in_words

_STEPS = "These are the scores of the totals. The rest of the page is about the single steps that they add up."


def backtest_summary(scores: BacktestScores) -> Summary:
    """Return the head of the page: which model is best, by how much, and how far to trust it."""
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


def backtest_sections(scores: BacktestScores, evidence: Evidence) -> list[Section]:
    """Return the sections on the scores and the errors. The `evidence` says which model they are about."""
    steps = evidence_sections(evidence, scores.of_steps)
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
