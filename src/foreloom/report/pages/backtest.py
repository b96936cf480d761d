"""A backtest's report, figures and diagnoses."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from foreloom.api.jobs.job import Job
from foreloom.evaluation.backtest import Results
from foreloom.report.comparisons import Comparisons
from foreloom.report.evidence import Evidence
from foreloom.report.evidenced import Evidenced
from foreloom.report.fit_record import FitRecord
from foreloom.report.page import Fact, Notes, Report, Section, Summary
from foreloom.report.pages.provenance import (
    given_options,
    read_panel,
    reading_section,
    repeat_section,
    settings_block,
    source_line,
)
from foreloom.report.sections import evidence_sections, leaderboard, main_scores, score_table, sideways
from foreloom.report.text import counted, printable
from foreloom.report.timeline import Timeline
from foreloom.report.verdict import gain_in_words, trust_in_words
from foreloom.stats.losses import aim

_STEPS = "These are the scores of the totals. The rest of the page is about the single steps that they add up."


class BacktestReport(Evidenced):
    labels: list[str]
    notes: list[str]
    _results: Results
    _job: Job[Any]
    _baselines: frozenset[str]
    _fits: Sequence[FitRecord]

    @abstractmethod
    def score_table(self) -> pa.Table: ...

    @abstractmethod
    def compared(self) -> Comparisons: ...

    @property
    @abstractmethod
    def verdicts(self) -> list[str]: ...

    @cached_property
    def _scores(self) -> pa.Table:
        """This and the comparisons are costly on a long backtest, so its tables and its report share them."""
        return self.score_table()

    @cached_property
    def _compared(self) -> Comparisons:
        return self.compared()

    def __repr__(self) -> str:
        table = main_scores(self._scores)
        return "\n".join([*table.lines(), *map(printable, self.verdicts), *map(repr, self.diagnoses or ())])

    def report(self) -> Report:
        """The page: `save(path)` writes it, and `save_figures(folder, format)` its figures."""
        return self.page(self._answer(), "backtest", self._evidence)

    def page(self, summary: Summary, verb: str, evidence: Evidence) -> Report:
        """The report of any verb that rests on this backtest."""
        rows, options = self._job.rows, given_options(self._job.options)
        chosen = [
            settings_block(f"What the fit of {label} chose", fit.settings)
            for label, fit in evidence.fits.items()
            if fit.settings
        ]
        sections = [
            *self.sections(evidence),
            reading_section(self.notes, dict(self._job.options) | {"gaps": rows.reading.gaps}),
            repeat_section(verb, options, rows, read_panel(rows, self._job.schema()), chosen),
        ]
        return Report(summary, source_line(rows, evidence.timeline), sections)

    def sections(self, evidence: Evidence) -> list[Section]:
        steps = evidence_sections(evidence, self._overall)
        if not self._results.sums:
            return steps
        return [
            Section("Totals", [Notes(self.verdicts), sideways("", self._scores, folded=False, note=_STEPS)]),
            *steps,
        ]

    @cached_property
    def _overall(self) -> pa.Table:
        """The scores of single steps, even where totals were asked for."""
        return score_table(self._evidence) if self._results.sums else self._scores

    @cached_property
    def _evidence(self) -> Evidence:
        fits = dict(zip(self.labels, self._fits, strict=True))
        if self._results.sums:
            compared = Comparisons(self._results, self.labels, aim(self._results.task), self._baselines)
        else:
            compared = self._compared
        return Evidence(self.labels, self._results, Timeline.of(self._job.rows), compared, fits)

    def _answer(self) -> Summary:
        evidence = self._evidence
        lead, (gains, gain), (trust, figures) = evidence.lead, gain_in_words(evidence), trust_in_words(evidence)
        better = [each for each in evidence.baselines if evidence.compared.gain(lead, each) <= 0]
        if not evidence.learned:
            headline = f"{lead} is the best of the baselines."
        elif better:
            headline = f"No model beat the baseline {better[0]}."
        else:
            headline = f"{lead} is the best of the {len(self.labels)} models tested, baselines included."
        cutoffs = counted(len(np.unique(self._results.cutoffs)), "cutoff")
        facts = [Fact("Closest model" if better else "Best model", lead, f"over {cutoffs}"), *gain, *figures]
        trust += [f"For the totals, {self.verdicts[0]}"] if self._results.sums and self.verdicts else []
        table = leaderboard(evidence, self._overall)
        return Summary("Backtest", evidence.timeline.subject, [headline, *gains, *trust], facts, self.diagnoses, table)
