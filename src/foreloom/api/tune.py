"""The verb `tune`, and its result."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from foreloom.api.fit import Fit
from foreloom.api.jobs.job import Job
from foreloom.api.jobs.search import TESTING, SearchOutcome, SearchRun, seconds_left
from foreloom.api.model import Model
from foreloom.api.options.base import documented
from foreloom.api.options.config import write_config
from foreloom.api.options.keywords import TuneKeywords
from foreloom.api.options.task import FitOptions, Options
from foreloom.api.options.tuning import TuneOptions
from foreloom.core.errors import warn_of_cautions
from foreloom.core.model import Spec
from foreloom.core.notice import Notice
from foreloom.core.storage import all_or_none
from foreloom.models.registry import configure
from foreloom.report.charts.figures import save_figure
from foreloom.report.charts.search import search_chart
from foreloom.report.evidence import Evidence
from foreloom.report.evidenced import Evidenced
from foreloom.report.page import Report, Section, Summary
from foreloom.report.pages.backtest import backtest_sections
from foreloom.report.pages.tuning import search_section, tuning_summary
from foreloom.report.sections import sideways
from foreloom.report.text import printable
from foreloom.search.samplers import make_sampler
from foreloom.search.spaces import read_space
from foreloom.tables.write.files import write_table
from foreloom.tables.write.results import join_columns, to_frame
from foreloom.tables.write.scores import write_scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SCORED_EARLIER = Notice(
    "scored-earlier",
    "An earlier run of this study scored the test period, and kept the scores alone. To see the forecasts, "
    "run backtest with the config that `save_config` writes.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Evidenced):
    """What a search found. Tables are frames of the kind given."""

    spec: Spec
    """The model with its best settings."""
    loss: float
    """The validation loss of those settings, trained in full."""
    config: dict[str, Any]
    """The keywords for `fit`, `forecast` and `backtest`. `tuned_until` is the last time that the search saw."""
    importance: dict[str, float]
    """Each setting's share in telling good trials from bad."""
    notes: list[str]
    """The lines that say how the table was understood and how the search went."""
    _outcome: SearchOutcome
    _job: Job[TuneOptions]
    _deadline: float | None

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.notes))

    @cached_property
    def scores(self) -> Any:
        """A frame of the test period's scores for the tuned model, the untuned one and the baselines."""
        return to_frame(self._outcome.scores, self._job.frame)

    @cached_property
    def trials(self) -> Any:
        """A frame of each trial's outcome, loss, time and settings. The column `best` is the convergence curve."""
        return to_frame(join_columns(self._outcome.trials), self._job.frame)

    @cached_property
    def model(self) -> Model:
        """The model with the best settings, fitted to all the data when first asked for."""
        given = self._job.options
        budget = given.budget and (seconds_left(self._deadline) if given.save else (1 - TESTING) * given.budget)
        own = {"set": {}, "budget": budget, "tuned_until": self.config["tuned_until"]}
        job = Job(self._job.rows, FitOptions(**given.given(Options) | own))
        return Fit(self.spec, job, job.schema()).run()

    def plot(self) -> "Figure":
        """Draw the convergence curve and the settings' importance."""
        return search_chart(self._outcome.trials, self.importance).figure()

    def report(self) -> Report:
        """Return the page, which shows the search and then the test of its winner."""
        outcome, provenance = self._outcome, self._job.provenance("tune", self.notes)
        if outcome.test is None:
            test = [Section("Test scores", [_SCORED_EARLIER, sideways("", outcome.scores, folded=False)])]
        else:
            test = backtest_sections(outcome.test, self._required)
        search = search_section(outcome.trials, self.importance, self.spec.settings())
        return provenance.report(self._answer(), [search, *test, provenance.fit_section(self._job.options.clean)])

    @cached_property
    def _evidence(self) -> Evidence | str:
        return _SCORED_EARLIER if self._outcome.test is None else self._outcome.test.evidence.about_first()

    def _answer(self) -> Summary:
        targets, trials = self._job.rows.keys.targets, len(self._outcome.trials["trial"])
        return tuning_summary(self.spec.label, targets, trials, self.loss, self._outcome.scores, self._evidence)


@documented(TuneOptions)
def tune(data: Any, **options: Unpack[TuneKeywords]) -> Tuning:
    """Search for a model's best settings on a validation period, then score them once on a test period.

    `budget` bounds the whole search, and `sampler` may be any Optuna sampler.
    """
    given = TuneOptions.gather(options, data)
    [spec] = configure([given.models], given.set)
    space = read_space(spec, given.space, lookback_fixed=given.lookback is not None)
    if isinstance(given.sampler, str):  # Its settings are checked before the table is read.
        make_sampler(given.sampler, given.trials, given.seed, given.population, given.stages)
    run = SearchRun(job := Job.read(data, given), spec, space)
    found = run.search()
    config = given.repeatable() | {"tuned_until": run.until, "model": found.best.label, "set": found.best.settings()}
    result = Tuning(found.best, found.loss, config, found.importance, found.notes, found, job, run.deadline(1))
    warn_of_cautions(job.rows.source.title, result.notes)
    with all_or_none():
        if given.out:
            write_table(join_columns(found.trials), given.out)
        if given.scores:
            write_scores(found.scores, given.scores, given.metric)
        if given.save_config:
            write_config(config, given.save_config)
        if given.figure:
            save_figure(result.plot(), given.figure)
        if given.save:
            result.model.save(given.save)
        given.write_report(result.report)
    return result
