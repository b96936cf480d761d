"""The head of an audit's page. The rest is a backtest's."""

from collections.abc import Sequence

import pyarrow as pa

from foreloom.report.diagnosis import diagnose
from foreloom.report.evidence import Evidence
from foreloom.report.page import Fact, Summary
from foreloom.report.sections import leaderboard
from foreloom.report.text import percent
from foreloom.report.verdict import gain_in_words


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
