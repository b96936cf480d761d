"""The page of a search for a model's settings."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from foreloom.report.charts.search import search_chart
from foreloom.report.diagnosis import diagnose
from foreloom.report.evidence import Evidence
from foreloom.report.page import Fact, Section, Summary, Table
from foreloom.report.pages.provenance import settings_block
from foreloom.report.sections import main_scores
from foreloom.report.text import amount, counted, percent
from foreloom.report.verdict import performance_in_words
from foreloom.tables.write.results import join_columns

_LISTED_TRIALS = 20


def tuning_summary(
    label: str, targets: Sequence[str], trials: int, loss: float, scores: pa.Table, evidence: Evidence | str
) -> Summary:
    """Return what tuning gained on the test period. The `scores` start with the tuned model and the untuned one."""
    tuned, default = scores["mae"].to_pylist()[:2]
    after = f"After {counted(trials, 'trial')}"
    facts = [Fact("Trials", f"{trials:,}", f"best validation loss {amount(loss)}")]
    if tuned == default or not default:
        headline = f"{after}, {label} does no better on the test period than with its defaults."
    else:
        gain = 1 - tuned / default
        headline = (
            f"{after}, the tuned {label} has a mean absolute error of {amount(tuned)} on the test period, "
            f"{abs(gain):.1%} {'below' if gain > 0 else 'above'} that of its defaults."
        )
        facts.append(Fact("Gain from tuning", percent(gain, "+"), "in mean absolute error, on the test period"))
    title, table = f"{label} for {', '.join(targets[:3])}", main_scores(scores)
    if isinstance(evidence, str):
        return Summary("Tuning", title, [headline], facts, table=table)
    lines, figures = performance_in_words(evidence)
    return Summary("Tuning", title, [headline, *lines], [*facts, *figures], diagnose(evidence), table)


def search_section(trials: Mapping[str, Any], importance: Mapping[str, float], best: Mapping[str, Any]) -> Section:
    """Return the section on the search's convergence, its `best` settings and its best trials."""
    ranked = join_columns(trials).drop_columns(["best", "reason"]).sort_by("loss")
    listed = Table.of("The best trials", ranked, most=_LISTED_TRIALS, folded=True)
    settings = settings_block("The best settings", best, folded=False)
    return Section("Search", [search_chart(trials, importance), settings, listed])
