"""What `tune` returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from foreloom.api.fit import Fit
from foreloom.api.jobs.job import Job
from foreloom.api.model import Model
from foreloom.api.options.task import FitOptions, Options
from foreloom.api.options.tuning import TESTING, TuneOptions, seconds_left
from foreloom.api.results.backtest import Backtest
from foreloom.core.model import Spec
from foreloom.report.charts.search import search_chart
from foreloom.report.evidence import Evidence
from foreloom.report.evidenced import Evidenced
from foreloom.report.page import Block, Fact, Report, Section, Summary, Table
from foreloom.report.pages.provenance import (
    given_options,
    read_panel,
    reading_section,
    repeat_section,
    settings_block,
    source_line,
)
from foreloom.report.sections import main_scores, sideways
from foreloom.report.text import amount, counted, percent, printable
from foreloom.report.timeline import Timeline
from foreloom.report.verdict import gain_in_words, trust_in_words
from foreloom.tables.write.results import join_columns, to_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LISTED_TRIALS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Evidenced):
    """What a search found. Tables are frames of the kind given."""

    spec: Spec
    """The model with its best settings."""
    loss: float
    """Their validation loss, trained in full."""
    config: dict[str, Any]
    """Keywords for `fit`, `forecast` and `backtest`. `tuned_until` among them is the last time that the search saw."""
    importance: dict[str, float]
    """Each setting's share in telling good trials from bad."""
    notes: list[str]
    _scores: pa.Table
    _trials: dict[str, Any]
    _job: Job[TuneOptions]
    _deadline: float | None
    _tested: Backtest | None
    """None where an earlier run of the study scored the test period."""

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.notes))

    @cached_property
    def scores(self) -> Any:
        """On the test period: the tuned model, the untuned one and the baselines."""
        return to_frame(self._scores, self._job.frame)

    @cached_property
    def trials(self) -> Any:
        """Each trial's outcome, loss, time and settings. The column `best` is the convergence curve."""
        return to_frame(join_columns(self._trials), self._job.frame)

    @cached_property
    def model(self) -> Model:
        """The best settings, fitted to all the data when first asked for."""
        given = self._job.options
        budget = given.budget and (seconds_left(self._deadline) if given.save else (1 - TESTING) * given.budget)
        shared = {name: getattr(given, name) for name in given.model_fields_set & set(Options.model_fields)}
        options = FitOptions(**shared | {"set": {}, "budget": budget, "tuned_until": self.config["tuned_until"]})
        job = Job(self._job.rows, options)
        return Fit(options, self.spec, job, job.schema()).run()

    def plot(self) -> "Figure":
        """The convergence curve and the settings' importance."""
        return search_chart(self._trials, self.importance).figure()

    def report(self) -> Report:
        """The page: the search, and then the test of its winner."""
        rows, options, evidence = self._job.rows, given_options(self._job.options), self._evidence
        trials = join_columns(self._trials).drop_columns(["best", "reason"]).sort_by("loss")
        best = Table.of("The best trials", trials, most=_LISTED_TRIALS, folded=True)
        search: list[Block] = [
            search_chart(self._trials, self.importance),
            settings_block("The best settings", self.spec.settings(), folded=False),
            best,
        ]
        if isinstance(evidence, str) or self._tested is None:
            test = [Section("Test scores", [str(evidence), sideways("", self._scores, folded=False)])]
        else:
            test = self._tested.sections(evidence)
        sections = [
            Section("Search", search),
            *test,
            reading_section(self.notes, options | {"gaps": rows.reading.gaps}),
            repeat_section("tune", options, rows, read_panel(rows, self._job.schema())),
        ]
        return Report(self._answer(), source_line(rows, Timeline.of(rows)), sections)

    @cached_property
    def _evidence(self) -> Evidence | str:
        if self._tested is None:
            return (
                "An earlier run of this study scored the test period, and kept the scores alone. To see the "
                "forecasts, run backtest with the config that --save-config writes."
            )
        return replace(self._tested._evidence, subject=self._tested.labels[0])

    def _answer(self) -> Summary:
        label, trials = self.spec.label, counted(len(self._trials["trial"]), "trial")
        tuned, default = self._scores["mae"].to_pylist()[:2]
        facts = [Fact("Trials", f"{len(self._trials['trial']):,}", f"best validation loss {amount(self.loss)}")]
        if tuned == default or not default:
            answer = [f"After {trials}, {label} does no better on the test period than with its defaults."]
        else:
            gain = 1 - tuned / default
            answer = [
                f"After {trials}, the tuned {label} has a mean absolute error of {amount(tuned)} on the test period, "
                f"{abs(gain):.1%} {'below' if gain > 0 else 'above'} that of its defaults."
            ]
            facts.append(Fact("Gain from tuning", percent(gain, "+"), "in mean absolute error, on the test period"))
        if not isinstance(evidence := self._evidence, str):
            (gains, figure), (trust, figures) = gain_in_words(evidence), trust_in_words(evidence)
            answer, facts = [*answer, *gains, *trust], [*facts, *figure, *figures]
        table = main_scores(self._scores)
        title = ", ".join(self._job.rows.keys.targets[:3])
        return Summary("Tuning", f"{label} for {title}", answer, facts, self.diagnoses, table)
